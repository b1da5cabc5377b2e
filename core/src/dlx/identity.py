"""The one definition of "the same task", "the same agent" and "these weights fit that task".

Evaluation, resuming, sweeps and reports all compare runs through this module.
"""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

import attrs

from dlx.errors import InputError
from dlx.registry import Registry
from dlx.spaces import DOMAIN_INDEPENDENT, Layout
from dlx.spec.loader import Sections, Spec
from dlx.spec.merge import Table, flatten_mapping, format_diff
from dlx.spec.tables import canonicalize_table

_OPTIONS_WITHOUT_EFFECT = (
    "observers",
    "run.threads",
    "run.keep_policies",
    "run.keep_training_state",
)
EXTENSIONS_KEY = "run.extended_after"
"""Sets an extended run apart from an uninterrupted one, whose schedules differ."""

NON_STANDARD_KEY = "non_standard"
"""The key of a simulator's provenance that lists how its options depart from its benchmark."""

type DataKind = Literal["generated", "real"] | None


def _serialize(value: Any) -> str:
    return json.dumps(value, sort_keys=True, default=str)


@attrs.frozen(kw_only=True)
class TaskIdentity:
    """Runs with equal task identities were evaluated on the same problem. It is hashable."""

    # The effective `simulator.*` options by dotted key. A path is replaced by its content's hash.
    options: Mapping[str, Any] = attrs.field(eq=_serialize)
    data_kind: DataKind
    data_hash: str | None
    rules: str | None
    # The simulator's other provenance. It may depend on the seed, so equality ignores it.
    details: Mapping[str, str] = attrs.field(eq=False)
    # The simulator's label, which follows from `options`. It is "" for a standard task.
    non_standard: str = attrs.field(default="", eq=False)

    def to_table(self) -> Table:
        """Return the compared fields as a nested table."""
        data = {"kind": self.data_kind, "hash": self.data_hash}
        return {**self.options, "data": data, "rules": self.rules}


@attrs.frozen(kw_only=True)
class AgentIdentity:
    """Runs with equal agent identities are seeds of one method. It is hashable."""

    # The other effective options by dotted key. A copied input is replaced by its content's hash.
    options: Mapping[str, Any] = attrs.field(eq=_serialize)
    plugins: Mapping[str, str] = attrs.field(eq=_serialize)  # versions by plugin name

    def to_table(self) -> Table:
        """Return the compared fields as a nested table."""
        return {**self.options, "version of plugin": self.plugins}


@attrs.frozen(kw_only=True)
class RunIdentity:
    """Runs with equal identities have equal results on one kind of CPU."""

    task: TaskIdentity
    agent: AgentIdentity
    seed: int

    def replace_agent_options(self, options: Mapping[str, Any]) -> RunIdentity:
        """Return a copy with these agent `options`, by dotted key. A value of None removes one."""
        merged = {k: v for k, v in {**self.agent.options, **options}.items() if v is not None}
        return attrs.evolve(self, agent=attrs.evolve(self.agent, options=merged))

    def format_diff(self, new: RunIdentity) -> str:
        """Return one line per difference from this identity to `new`, or "" if there is none."""
        old_table, new_table = (
            {**each.task.to_table(), **each.agent.to_table(), "run.seed": each.seed}
            for each in (self, new)
        )
        # A format-1 manifest cannot tell the simulator's details from other components' entries.
        old_details = {key: self.task.details.get(key) for key in new.task.details}
        return format_diff(old_table, new_table) or format_diff(old_details, new.task.details)


def compute_identity(spec: Spec, provenance: Mapping[str, str]) -> RunIdentity:
    """Return the identity of a run that `spec` would produce.

    Args:
        spec: a loaded spec.
        provenance: the `provenance` of its built simulator.
    """
    return build_identity(
        spec.table,
        spec.versions,
        provenance,
        lambda key: spec.inputs[key].content_hash if key in spec.inputs else None,
        spec.plugins,
    )


def build_identity(
    table: Table,
    versions: Mapping[str, str],
    provenance: Mapping[str, str],
    get_input_hash: Callable[[str], str | None],
    plugins: Iterable[object],
) -> RunIdentity:
    """Return the identity of a resolved spec `table`, whether it is loaded or stored."""
    data_hash = provenance.get("hash")

    def identify_path(key: str, is_copied_verbatim: bool) -> str | None:
        # The simulator hashes what it reads, which leaves out, for example, a domain's wording.
        uses_data_hash = data_hash and is_task_key(key) and not is_copied_verbatim
        content_hash = data_hash if uses_data_hash else get_input_hash(key)
        return content_hash and f"content {content_hash}"

    sections = {key: value for key, value in table.items() if key != "observers"}
    options = dict(
        flatten_mapping(canonicalize_table(Sections, sections, Registry(plugins), identify_path))
    )
    seed = int(options.pop("run.seed"))
    for key in _OPTIONS_WITHOUT_EFFECT:
        del options[key]
    task_options = {key: options.pop(key) for key in [*options] if key.startswith("simulator.")}
    if tasks := options.pop("tasks"):
        task_options["tasks"] = tasks
    labels = ("hash", "rules", NON_STANDARD_KEY, *(["data"] if data_hash else []))
    return RunIdentity(
        task=TaskIdentity(
            options=task_options,
            data_kind=get_data_kind(provenance),
            data_hash=data_hash,
            rules=provenance.get("rules"),
            details={key: value for key, value in provenance.items() if key not in labels},
            non_standard=provenance.get(NON_STANDARD_KEY, ""),
        ),
        agent=AgentIdentity(
            options=options,
            # The bundle's "+all" is the same code as the separately installed plugins.
            plugins={name: version.removesuffix("+all") for name, version in versions.items()},
        ),
        seed=seed,
    )


def is_task_key(key: str) -> bool:
    """Return whether the dotted spec `key` is part of a task, as opposed to an agent."""
    return key.partition(".")[0].partition("[")[0] in ("simulator", "tasks")


def remove_label(provenance: Mapping[str, str]) -> dict[str, str]:
    """Return `provenance` without `NON_STANDARD_KEY`, which only restates options."""
    return {key: value for key, value in provenance.items() if key != NON_STANDARD_KEY}


def get_data_kind(provenance: Mapping[str, str]) -> DataKind:
    """Return the kind of data, which a simulator states as the first word of `data`."""
    data = provenance.get("data", "")
    if data.startswith("generated"):
        return "generated"
    return "real" if data.startswith("real") else None


def validate_weights_fit(
    source: object,
    stored_provenance: Mapping[str, str],
    stored_signature: str | None,
    provenance: Mapping[str, str],
    layout: Layout | None,
) -> None:
    """Raise InputError unless a run's features mean the same as those of another task."""
    signature = layout.signature if layout else None
    if signature is not None and stored_signature is not None:
        fits = signature == stored_signature
    elif signature == DOMAIN_INDEPENDENT:
        fits = True
    else:  # Without both signatures, only the same data is known to fit.
        key = "hash" if signature is None or "hash" in provenance else "data"
        fits = stored_provenance.get(key) == provenance.get(key)
    if not fits:
        old = _describe_task(stored_provenance, stored_signature)
        new = _describe_task(provenance, signature)
        raise InputError(
            f"the policy of {source} does not fit this task: its features and actions have "
            f"another meaning here.\n  trained on: {old}\n  this task:  {new}\n"
            "Train on this task, or with an encoder that is independent of the domain."
        )


def _describe_task(provenance: Mapping[str, str], signature: str | None) -> str:
    details = {"hash": provenance.get("hash"), "features": signature}
    parts = (f", {name} {value}" for name, value in details.items() if value)
    return f"{provenance.get('data')}{''.join(parts)}"
