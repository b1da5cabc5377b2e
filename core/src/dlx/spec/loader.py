"""Loading and validating a spec."""

import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import attrs

from dlx.errors import InputError
from dlx.options import REQUIRED, Options, RunOptions, component
from dlx.protocols import Encoder, ExperienceSource, Policy, Replay, Selector, Simulator
from dlx.registry import Registry
from dlx.spec.compatibility import check_compatibility
from dlx.spec.merge import RawSpec, Table, read_raw_spec
from dlx.spec.tables import unstructure_options
from dlx.spec.validation import Validator
from dlx.storage.input_files import InputFile
from dlx.training.observers import Observer


@attrs.frozen(kw_only=True)
class Sections:
    """The top-level tables of a spec."""

    simulator: Options[Simulator] = component("simulator", REQUIRED, "The task.")
    tasks: tuple[Options[Simulator], ...] = component(
        "simulator", (), "Variations of the simulator to train on together.", base="simulator"
    )
    encoder: Options[Encoder] | None = component("encoder", None, "For a policy that needs one.")
    policy: Options[Policy] = component("policy", REQUIRED, "The policy to train and evaluate.")
    replay: Options[Replay] | None = component("replay", None, "For a policy that needs one.")
    selector: Options[Selector] = component("selector", REQUIRED, "The exploration strategy.")
    experience: Options[ExperienceSource] | None = component(
        "experience", None, "Replaces the simulator and the selector in training."
    )
    observers: tuple[Options[Observer], ...] = component("observer", (), "Progress callbacks.")
    run: RunOptions = attrs.Factory(RunOptions)


@attrs.frozen(kw_only=True)
class Spec(Sections):
    """A validated spec."""

    name: str  # the stem of its file
    table: Table  # with all defaults; loading it gives this spec again
    versions: Mapping[str, str]  # of the plugins that its results depend on
    plugins: tuple[object, ...]  # as passed to `load_spec`
    inputs: Mapping[str, InputFile]  # the files that a run copies, by dotted key

    def inherit_options(self, implied_options: Mapping[str, Any]) -> Spec:
        """Return this spec with its automatic options set as they were when a stored run started.

        Args:
            implied_options: from `RunDirectory.read_implied_options`. Those of a component that
                this spec does not use are ignored.
        """
        overrides = {}
        for key, value in implied_options.items():
            kind, _, name = key.partition(".")
            table = self.table.get(kind, {})
            if name not in table and table.get("use") == implied_options.get(f"{kind}.use"):
                overrides[key] = value
        return load_spec(self, overrides)


def load_spec(
    source: Spec | str | os.PathLike[str] | Mapping[str, Any] | RawSpec,
    overrides: Mapping[str, Any] | None = None,
    *,
    plugins: Iterable[object] = (),
    run_directories: Iterable[Path] = (),
) -> Spec:
    """Read and validate a spec, as `dlx check` does.

    Args:
        source: a TOML file, the table that one would hold, or a loaded spec.
        overrides: values by dotted key, as `--set` gives them.
        plugins: modules or objects with hooks, to use in addition to the installed plugins.
        run_directories: runs whose copies of input files are read if the originals no longer exist.

    Raises:
        SpecError: with every problem of the spec.
    """
    plugins = tuple(plugins)
    if isinstance(source, Spec):
        if not overrides:
            return source
        changed = load_spec(source.table, overrides, plugins=source.plugins + plugins)
        return attrs.evolve(changed, name=source.name)
    if isinstance(source, Mapping):
        source = RawSpec().merge_overrides(source)
    raw_spec = source if isinstance(source, RawSpec) else read_raw_spec(Path(source))
    raw_spec = raw_spec.merge_overrides(overrides or {})
    validator = Validator(raw_spec, Registry(plugins), tuple(run_directories))
    sections = _validate_sections(validator, attrs.fields_dict(Sections))
    return Spec(
        **sections,
        name=raw_spec.source.stem if raw_spec.source else "run",
        table=unstructure_options(Sections(**sections), validator.registry),
        inputs=validator.inputs,
        plugins=plugins,
        versions={
            plugin.name: plugin.version
            for key, component in validator.components.items()
            if not key.startswith("observers[")
            for plugin in (component.plugin, *validator.registry.get_kind_owners(component.kind))
        },
    )


def load_sections(
    raw_spec: RawSpec,
    names: Collection[str],
    plugins: Iterable[object],
) -> dict[str, Any]:
    """Return the options of the top-level tables in `names`, without validating the others."""
    return _validate_sections(Validator(raw_spec, Registry(plugins)), names)


def _validate_sections(validator: Validator, names: Collection[str]) -> dict[str, Any]:
    raw_spec, registry = validator.raw_spec, validator.registry
    for key in registry.spec_tables.keys() & raw_spec.table.keys():
        raise InputError(f"{raw_spec.source or 'the spec'} has a [{key}] table. Use dlx {key}.")
    sections = validator.structure_fields(Sections, raw_spec.table, "", "a spec", names)
    skipped_kinds = attrs.fields_dict(Sections).keys() - {*names, "tasks"}
    unresolved_kinds = validator.unresolved_kinds | skipped_kinds
    for problem in check_compatibility(validator.components, unresolved_kinds, registry):
        validator.add_problem(problem.key, problem.message)
    validator.run_checks(sections)
    validator.raise_problems()
    return sections
