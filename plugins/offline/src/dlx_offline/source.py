"""A dialogue log as a source of training rollouts."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

import dlx
from dlx_dialogue import DeployableSimulator, DialogueLog, LoggedDialogue, ReplayableSimulator
from dlx_offline.conversation_replay import ReplayedConversation

_VALIDATION_BATCH_SIZE = 100


class LogSource:
    """A `dlx.ExperienceSource` that replays a log through the simulator's tracker.

    Args:
        log: The dialogues. All are replayed once here, so that no error interrupts training.
        simulator: The task that they must fit.
        encoder: Encodes the reconstructed states.

    Raises:
        dlx.InputError: A line is invalid or does not fit the task, or no turn has an action.
    """

    def __init__(self, log: DialogueLog, simulator: dlx.Simulator, encoder: dlx.Encoder) -> None:
        self._log, self._simulator, self._encoder = log, simulator, encoder
        has_transitions = False
        for indices in itertools.batched(range(len(log)), _VALIDATION_BATCH_SIZE, strict=False):
            rollout = replay_dialogues([log[index] for index in indices], simulator, encoder)
            has_transitions |= rollout.transitions is not None
        if not has_transitions:
            raise dlx.InputError(
                f"{log.path} has no turn in which the policy acted. Log more dialogues."
            )

    def collect_rollout(self, dialogue_count: int, progress: dlx.Progress) -> dlx.Rollout:
        positions = range(progress.dialogues, progress.dialogues + dialogue_count)
        dialogues = [self._log[position % len(self._log)] for position in positions]
        return replay_dialogues(dialogues, self._simulator, self._encoder)


def replay_dialogues(
    dialogues: Sequence[LoggedDialogue], simulator: dlx.Simulator, encoder: dlx.Encoder
) -> dlx.Rollout:
    """Return logged dialogues as a rollout, with a transition for each action of the policy.

    Args:
        dialogues: At least one dialogue, simulated or with a real user.
        simulator: The task that they must fit.
        encoder: Encodes the reconstructed states.

    Raises:
        dlx.InputError: A dialogue does not fit the task.
    """
    for dialogue in dialogues:
        _validate_task(dialogue, simulator)
    rollouts: list[dlx.Rollout] = []
    for is_simulated, group in itertools.groupby(dialogues, lambda each: each.is_simulated):
        if is_simulated:
            rollouts.append(_replay_simulated([*group], simulator, encoder))
        else:
            rollouts += (_replay_conversation(each, simulator, encoder) for each in group)
    return concatenate_rollouts(rollouts)


def concatenate_rollouts(rollouts: Sequence[dlx.Rollout]) -> dlx.Rollout:
    """Return the dialogues of one or more `rollouts` in order, with the metrics that all have."""
    if len(rollouts) == 1:
        return rollouts[0]
    parts = [rollout.transitions for rollout in rollouts if rollout.transitions is not None]
    names = [name for name in rollouts[0].metrics if all(name in r.metrics for r in rollouts)]
    return dlx.Rollout(
        dlx.Transitions(*map(np.concatenate, zip(*parts, strict=True))) if parts else None,
        {name: np.concatenate([rollout.metrics[name] for rollout in rollouts]) for name in names},
    )


def _replay_simulated(
    dialogues: Sequence[LoggedDialogue], simulator: dlx.Simulator, encoder: dlx.Encoder
) -> dlx.Rollout:
    if not isinstance(simulator, ReplayableSimulator):
        raise _create_simulator_error(dialogues[0], "start_replay")
    action_indices = _index_actions(simulator)
    actions = [[*_iter_actions(dialogue, action_indices)] for dialogue in dialogues]
    return dlx.replay_actions(simulator.start_replay(dialogues), actions, encoder)


def _replay_conversation(
    dialogue: LoggedDialogue, simulator: dlx.Simulator, encoder: dlx.Encoder
) -> dlx.Rollout:
    actions = [*_iter_actions(dialogue, _index_actions(simulator))]
    if not isinstance(simulator, DeployableSimulator):
        raise _create_simulator_error(dialogue, "create_tracker")
    batch = ReplayedConversation(simulator, dialogue)
    transitions = dlx.replay_actions(batch, [actions], encoder).transitions if actions else None
    return dlx.Rollout(transitions, dict(batch.measures(np.arange(1))))


def _create_simulator_error(dialogue: LoggedDialogue, method_name: str) -> dlx.InputError:
    return dlx.InputError(
        f"the simulator has no {method_name} method, so it cannot read {dialogue.location}. "
        "Use the simulator that the log was written with."
    )


def _validate_task(dialogue: LoggedDialogue, simulator: dlx.Simulator) -> None:
    task, provenance = dialogue.task, simulator.provenance
    if any(task.get(key) != provenance.get(key) for key in ("hash", "rules")):
        raise dlx.InputError(
            f"{dialogue.location}: the dialogue is from another task.\n"
            f"  logged:    {dlx.format_value(task)}\n"
            f"  this task: {dlx.format_value(dict(provenance))}\n"
            "Use the [simulator] options that the log was written with."
        )


def _index_actions(simulator: dlx.Simulator) -> dict[str | None, int]:
    return {action.name: index for index, action in enumerate(simulator.actions)}


def _iter_actions(dialogue: LoggedDialogue, action_indices: dict[str | None, int]) -> Iterator[int]:
    """Yield the index of each executed action, which must be legal for the learner."""
    for number, turn in enumerate(dialogue.turns, start=1):
        if turn.action is None and not dialogue.is_simulated:
            continue
        index = action_indices.get(turn.action)
        if index is None or turn.mask[index : index + 1] != "1":
            raise dlx.InputError(
                f"{dialogue.location}, turn {number}: the action "
                f"{dlx.format_value(turn.action)} is masked, or is not one of the learner's. "
                "Log a policy that keeps to the action masks."
            )
        yield index
