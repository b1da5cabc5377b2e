"""Loading a run's policy without the training stack."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from dlx.array_types import Bools, Floats, StateDict
from dlx.context import Context
from dlx.errors import InputError, Problem, SpecError
from dlx.identity import remove_label, validate_weights_fit
from dlx.options import RunOptions
from dlx.protocols import Encoder, Policy, Progress, Simulator, Turn
from dlx.registry import Registry
from dlx.spaces import DOMAIN_INDEPENDENT, ActionSpace, get_action_space
from dlx.spec.fields import accepts_path, resolve_fields
from dlx.spec.loader import load_sections
from dlx.spec.merge import RawSpec, flatten_mapping, format_diff
from dlx.spec.shipped import find_shipped_run
from dlx.storage.run_directory import RunDirectory
from dlx.training.collector import compute_scores
from dlx.training.components import add_simulator, build_encoder, build_policy, get_built_layout
from dlx.training.mixture import MixtureSimulator


@attrs.frozen(kw_only=True)
class TrainedPolicy:
    """A saved policy with its encoder. It is itself a `Policy` that never explores or learns."""

    policy: Policy  # with its weights restored
    encoder: Encoder | None  # None if the spec has none
    progress: Progress  # of its training
    context: Context  # holds the components that were built for it

    @property
    def run(self) -> RunOptions:
        """The options of the run."""
        return self.context.run

    @property
    def simulator(self) -> Simulator:
        """The task that the policy was loaded for."""
        return self.context.simulator

    @property
    def action_space(self) -> ActionSpace:
        """The A actions that the policy scores."""
        return get_action_space(self.policy, self.simulator)

    @property
    def unmasked(self) -> bool:
        """Whether the policy ignores action masks."""
        return not self.action_space.is_masked

    def compute_scores(self, state: Any, legal: Bools) -> Floats:
        """Return [D, A] action scores. A recurrent policy treats each call as a first turn.

        Args:
            state: the state of D dialogues, as the simulator or its tracker gives it.
            legal: the [D, A] action mask.
        """
        turn = Turn(
            state=state, legal=legal, exploring=False, progress=self.progress, encoder=self.encoder
        )
        return compute_scores(self.policy, turn)

    def scores(self, turn: Turn, /) -> Floats:
        """Return [D, A] action scores for the state, mask, dialogue ids and memory of `turn`."""
        own_turn = attrs.evolve(turn, exploring=False, progress=self.progress, encoder=self.encoder)
        return compute_scores(self.policy, own_turn)

    def close(self) -> None:
        """Release the resources of the components that were built for the policy."""
        self.context.close()


def load_policy(
    run_directory: str | os.PathLike[str],
    overrides: Mapping[str, Any] | None = None,
    *,
    iteration: int | None = None,
    plugins: Iterable[object] = (),
    context: Context | None = None,
) -> TrainedPolicy:
    """Load the policy of a run: the one selected by validation, or else the latest.

    Args:
        run_directory: a directory that `dlx run` has written, or the name of a shipped run.
        overrides: changes to the run's spec, by dotted key.
        iteration: load this iteration's policy, of a run with `run.keep_policies`.
        plugins: as for `load_spec`.
        context: builds the policy as a nested component, on this context's simulator. The run's
            own simulator is then not loaded, so its input files need not exist.

    Raises:
        InputError: if the directory holds no valid checkpoint, if the task's data has changed,
            or if the weights do not fit the task.
    """
    if not Path(run_directory).exists():
        run_directory = find_shipped_run(run_directory) or run_directory
    directory = RunDirectory(Path(run_directory))
    overrides, plugins = dict(overrides or {}), tuple(plugins)
    state = directory.load_inference_state(iteration)
    has_weights = state.keys() != {"progress"}
    sections = _load_policy_sections(
        directory, overrides, plugins, with_simulator=context is None, has_weights=has_weights
    )
    if context is None:
        context = add_simulator(Context(sections["run"]), sections["simulator"], sections["tasks"])
        _validate_task(directory, context.simulator, sections["simulator"], overrides, plugins)
    else:  # The policy is frozen, so the run that holds it must not checkpoint it.
        context = attrs.evolve(context, built_components={})

    options = sections["policy"]
    encoder = build_encoder(sections["encoder"], context, consumers=[options])
    context = attrs.evolve(context, encoder=encoder)
    if hasattr(options, "build_inference_policy"):
        policy_context = context.part("policy")
        policy = options.build_inference_policy(policy_context)
        context.built_components[policy_context.name] = policy
    else:
        policy, _ = build_policy(options, sections.get("replay"), context)
    if has_weights:
        validate_policy_fit(directory.path, context)
    _restore_components(context, state, directory)
    progress = Progress.from_json(state["progress"])
    return TrainedPolicy(policy=policy, encoder=encoder, progress=progress, context=context)


def validate_policy_fit(run_directory: str | os.PathLike[str], context: Context) -> None:
    """Raise InputError unless a run's weights have the same meaning on another task.

    Args:
        run_directory: the run that holds the weights.
        context: has the simulator and the encoder that the weights are to be used with.
    """
    directory = RunDirectory(Path(run_directory))
    manifest, provenance = directory.read_manifest(), context.simulator.provenance
    signature, layout = manifest.feature_signature, get_built_layout(context.optional_encoder)
    needs_signature = layout and layout.signature not in (None, DOMAIN_INDEPENDENT)
    is_other_data = manifest.provenance.get("hash") != provenance.get("hash")
    if signature is None and needs_signature and is_other_data:
        signature = _recompute_feature_signature(directory)
    validate_weights_fit(run_directory, manifest.provenance, signature, provenance, layout)


def _recompute_feature_signature(directory: RunDirectory) -> str | None:
    """Return the signature that a format-1 run lacks, or None if its data is gone or changed."""
    with contextlib.suppress(InputError):
        sections = load_sections(directory.read_raw_spec(), ["simulator", "encoder", "run"], ())
        with contextlib.closing(
            add_simulator(Context(sections["run"]), sections["simulator"])
        ) as context:
            stored_hash = directory.read_manifest().provenance.get("hash")
            if stored_hash and context.simulator.provenance.get("hash") == stored_hash:
                layout = get_built_layout(build_encoder(sections["encoder"], context))
                return layout.signature if layout else None
    return None


def check_trained_run(
    run_directory: str | os.PathLike[str], simulator_options: object | None = None
) -> None:
    """Raise InputError unless `load_policy` with a context can read a run. Nothing is built.

    Args:
        run_directory: the run to check.
        simulator_options: if given, the run must have been trained on this kind of simulator.
    """
    directory = RunDirectory(Path(run_directory))
    directory.load_inference_state()
    name = dict(flatten_mapping(directory.read_spec_table())).get("simulator.use")
    if not isinstance(name, str):
        raise InputError(f"{directory.spec_file} has no simulator.use. Restore it from a backup.")
    expected_class = Registry().find_component("simulator", name).options
    if simulator_options is not None and type(simulator_options) is not expected_class:
        raise InputError(
            f'{directory.path} was trained on the simulator "{name}", so its actions are '
            "not this task's. Give a run that was trained on this spec's simulator."
        )
    _load_policy_sections(directory, {}, (), with_simulator=False)


def _load_policy_sections(
    directory: RunDirectory,
    overrides: Mapping[str, Any],
    plugins: tuple[object, ...],
    *,
    with_simulator: bool,
    has_weights: bool = True,
) -> dict[str, Any]:
    """Validate only the tables that inference uses; the others' plugins and files may be gone."""
    stored = directory.read_raw_spec()
    raw_spec = stored.merge_overrides(overrides)
    if stored.table.get("tasks") and any(key.startswith("simulator") for key in overrides):
        raw_spec = stored.merge_overrides({"tasks": [], **overrides})  # They name a single task.
    old_values, new_values = (dict(flatten_mapping(s.table)) for s in (stored, raw_spec))
    if str(old_name := old_values.get("policy.use")).lower() != _get_policy_name(raw_spec):
        raise InputError(
            f'{directory.path} holds a policy with use = "{old_name}", which an override cannot '
            "replace. Train another policy with dlx run."
        )

    names = ["encoder", "policy", "run", *(["simulator", "tasks"] if with_simulator else [])]
    sections = load_sections(raw_spec, names, plugins)
    changed_keys = [k for k in new_values | old_values if new_values.get(k) != old_values.get(k)]
    if problems := [*_iter_override_problems(changed_keys, sections, has_weights=has_weights)]:
        raise SpecError(str(directory.spec_file), problems)
    if not hasattr(sections["policy"], "build_inference_policy"):
        sections |= load_sections(raw_spec, ["replay"], plugins)
    return sections


def _get_policy_name(raw_spec: RawSpec) -> str:
    table = raw_spec.table.get("policy")
    return str(table.get("use") if isinstance(table, Mapping) else table).lower()


def _iter_override_problems(
    keys: Iterable[str], sections: Mapping[str, Any], *, has_weights: bool
) -> Iterator[Problem]:
    """Yield a problem for each override that would be ignored or would invalidate the weights."""
    for key in keys:
        section, *names = key.split(".")
        if section == "tasks":
            continue
        if section == "encoder" and has_weights:
            yield Problem(
                key, "would change the features that the policy was trained on. Remove it."
            )
        elif section == "simulator" and names in ([], ["use"]) and has_weights:
            yield Problem(
                key, "would change the actions that the policy was trained on. Remove it."
            )
        elif section not in sections or not _affects_inference(sections[section], names):
            yield Problem(key, "applies only to training, so it cannot be changed here. Remove it.")


def _affects_inference(options: object, names: Sequence[str]) -> bool:
    for name in names:
        if name not in getattr(options, "inference_options", [name]):
            return False
        options = getattr(options, name, None)
    return True


def _validate_task(
    directory: RunDirectory,
    simulator: Simulator,
    options: object,
    overrides: Mapping[str, Any],
    plugins: tuple[object, ...],
) -> None:
    """Reject a task whose data or rules have changed by any other cause than `overrides`."""
    stored, provenance = directory.read_manifest().provenance, remove_label(simulator.provenance)
    if all(stored.get(key) == value for key, value in provenance.items()):
        return
    overridden = {key for key, _ in flatten_mapping(RawSpec().merge_overrides(overrides).table)}
    is_mixture = isinstance(simulator, MixtureSimulator)
    options_class: type = type(options)
    path_names = [f.name for f in resolve_fields(options_class) if accepts_path(f.type)]
    if directory.read_spec_table().get("tasks") and not is_mixture:
        return
    if overridden & {"tasks", "simulator", *(f"simulator.{name}" for name in ["use", *path_names])}:
        return
    if overridden - {"run.test_dialogues", "run.threads"}:
        sections = load_sections(directory.read_raw_spec(), ["simulator", "tasks", "run"], plugins)
        with contextlib.closing(
            add_simulator(Context(sections["run"]), sections["simulator"], sections["tasks"])
        ) as context:
            provenance = remove_label(context.simulator.provenance)
    # Without an option that names the data, any override of the simulator accepts the change.
    is_accepted = not path_names and any(key.startswith("simulator.") for key in overridden)
    diff = format_diff({key: stored.get(key) for key in provenance}, provenance)
    if diff and not is_accepted:
        flags = " or ".join(f"--set simulator.{name}=VALUE" for name in path_names or ["KEY"])
        raise InputError(
            f"the task is no longer the one that {directory.path} was trained on:\n{diff}\n"
            f"To evaluate on it anyway, name it with {flags}."
        )


def _restore_components(context: Context, state: StateDict, directory: RunDirectory) -> None:
    for full_name, component in context.get_stateful_components().items():
        name = full_name.removeprefix(context.name).lstrip(".")
        if name == "policy" and name not in state:
            raise InputError(f"{directory.checkpoint_file} holds no policy. Run the spec again.")
        try:
            if name in state:
                component.restore(state[name])
        except InputError as error:
            raise InputError(f"in {directory.path}, {error}") from error
