"""Rollout collection: running a batch of dialogues to completion."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from dlx.array_types import Bools, Floats, Ints, Seeds
from dlx.errors import RunError
from dlx.experience.transitions import Rollout, Transitions
from dlx.protocols import (
    Dialogues,
    Encoder,
    Learner,
    Policy,
    Progress,
    Selector,
    Simulator,
    Turn,
    best_legal,
    close_dialogues,
)
from dlx.spaces import get_action_space
from dlx.training.mixture import MixtureDialogues


class _StepRecord(NamedTuple):
    """One step of the dialogues at `batch_indices`."""

    batch_indices: Ints
    features: Floats
    legal: Bools
    action: Ints
    reward: Floats
    terminated: Bools
    ends_turn: Bools | None = None


class RolloutCollector:
    """Runs a policy against a simulator."""

    def __init__(self, simulator: Simulator, encoder: Encoder | None, policy: Policy) -> None:
        self.simulator, self.encoder, self.policy = simulator, encoder, policy
        self._action_space = get_action_space(policy, simulator)

    def collect_rollout(
        self,
        seeds: Seeds,
        progress: Progress,
        selector: Selector | None = None,
        step_callback: Callable[[Dialogues, Ints], None] = lambda dialogues, batch_indices: None,
    ) -> Rollout:
        """Run one dialogue per seed to completion.

        Args:
            seeds: [D] dialogue seeds.
            progress: the training progress that the policy and selector see.
            selector: explores. Without one, actions are greedy and no transitions are built.
            step_callback: called with the active dialogues after the start and after each step.
        """
        dialogues = self.simulator.start(seeds)
        try:
            return self.run_dialogues(dialogues, len(seeds), progress, selector, step_callback)
        finally:
            close_dialogues(dialogues)

    def collect_evaluation_rollout(self, seeds: Seeds, progress: Progress) -> Rollout:
        """Run one dialogue per seed without exploration."""
        return self.collect_rollout(seeds, progress)

    def run_dialogues(
        self,
        dialogues: Dialogues,
        dialogue_count: int,
        progress: Progress,
        selector: Selector | None,
        step_callback: Callable[[Dialogues, Ints], None],
    ) -> Rollout:
        """Run `dialogues`, which have just started, as `collect_rollout` describes."""
        exploring = selector is not None
        needs_transitions = exploring and isinstance(self.policy, Learner)
        active = all_indices = np.arange(dialogue_count)
        turn_counts = np.zeros(dialogue_count)
        records = []
        is_first, ends_turn = True, None
        memory: dict[int, Floats] = {}

        step_callback(dialogues, active)
        while active.size:
            turn = self.build_turn(
                dialogues, active, progress, exploring=exploring, is_first=is_first, memory=memory
            )
            actions = _select_actions(compute_scores(self.policy, turn), turn, selector)
            # The step may invalidate the state, so encode it first.
            features = turn.features if needs_transitions else None
            step = dialogues.step(active, actions)
            is_finished = step.ended | step.cut_off
            ends_turn = None if step.ends_turn is None else step.ends_turn | is_finished
            if features is not None:
                records.append(
                    _StepRecord(
                        active, features, turn.legal, actions, step.reward, step.ended, ends_turn
                    )
                )
            step_callback(dialogues, active)
            turn_counts[active] += 1 if ends_turn is None else ends_turn
            active = active[~is_finished]
            is_first = False

        metrics = _collect_metrics(dialogues, turn_counts, has_turn_marks=ends_turn is not None)
        if isinstance(dialogues, MixtureDialogues):
            metrics |= dialogues.split_metrics(metrics)
        self._validate_rewards(metrics.get("reward", turn_counts))
        if not needs_transitions:
            return Rollout(None, metrics)
        final_turn = self.build_turn(dialogues, all_indices, progress)
        transitions = _build_transitions(records, final_turn.features, final_turn.legal)
        self._validate_rewards(transitions.reward)
        return Rollout(transitions, metrics)

    def _validate_rewards(self, rewards: Floats) -> None:
        if not np.isfinite(rewards).all():
            raise RunError(
                f"the simulator ({self.simulator.provenance.get('data')}) returned the reward "
                f"{rewards[~np.isfinite(rewards)][0]}. Rewards must be finite: correct the "
                "simulator or its options."
            )

    def build_turn(
        self,
        dialogues: Dialogues,
        batch_indices: Ints,
        progress: Progress,
        *,
        exploring: bool = False,
        is_first: bool = False,
        memory: dict[int, Floats] | None = None,
    ) -> Turn:
        """Return the policy's input for the dialogues at `batch_indices`."""
        if self._action_space.is_masked:
            legal = dialogues.legal(batch_indices)
        else:
            legal = np.ones((len(batch_indices), len(self._action_space.actions)), dtype=bool)
        return Turn(
            state=dialogues.state(batch_indices),
            legal=legal,
            exploring=exploring,
            progress=progress,
            encoder=self.encoder,
            dialogue_ids=batch_indices,
            is_first=(np.ones if is_first else np.zeros)(len(batch_indices), bool),
            memory={} if memory is None else memory,
        )


def replay_actions(
    dialogues: Dialogues, actions: Sequence[Sequence[int]], encoder: Encoder
) -> Rollout:
    """Execute given actions in place of a policy's, and return the rollout with its transitions.

    Args:
        dialogues: D dialogues that have just started.
        actions: for each of them, every action up to its end.
        encoder: encodes their states.
    """
    step_counts, records = np.array([len(each) for each in actions]), []
    turn_counts = np.zeros(len(actions))
    for step_index in range(step_counts.max()):
        (active,) = (step_counts > step_index).nonzero()
        features, legal = encoder.encode(dialogues.state(active)), dialogues.legal(active)
        executed = np.array([actions[i][step_index] for i in active.tolist()], dtype=np.int64)
        step = dialogues.step(active, executed)
        records.append(
            _StepRecord(active, features, legal, executed, step.reward, step.ended, step.ends_turn)
        )
        turn_counts[active] += 1 if step.ends_turn is None else step.ends_turn
    all_indices = np.arange(len(actions))
    final_features = encoder.encode(dialogues.state(all_indices))
    transitions = _build_transitions(records, final_features, dialogues.legal(all_indices))
    has_turn_marks = transitions.ends_turn is not None
    return Rollout(transitions, _collect_metrics(dialogues, turn_counts, has_turn_marks))


def _collect_metrics(
    dialogues: Dialogues, turn_counts: Floats, has_turn_marks: bool
) -> dict[str, Floats]:
    """Return the [D] metrics. Only a simulator that sets `ends_turn` may count its own turns."""
    metrics = dict(dialogues.measures(np.arange(len(turn_counts))))
    if not (has_turn_marks and "turns" in metrics):
        metrics["turns"] = turn_counts
    return metrics


def compute_scores(policy: Policy, turn: Turn) -> Floats:
    """Return the policy's [D, A] scores. Raise RunError for a wrong shape or NaN."""
    scores = policy.scores(turn)
    if scores.shape != turn.legal.shape:
        raise RunError(
            f"policy returned scores of shape {scores.shape}; expected {turn.legal.shape}, "
            "one per dialogue and action of this task."
        )
    if np.isnan(scores).any():
        batch_index, action = np.argwhere(np.isnan(scores))[0]
        raise RunError(
            f"policy returned a score that is not finite: NaN for action {action} at batch index "
            f"{batch_index}. Train it with a lower learning rate."
        )
    return scores


def _select_actions(scores: Floats, turn: Turn, selector: Selector | None) -> Ints:
    actions = np.asarray((selector or best_legal)(scores, turn), dtype=np.int64)
    is_legal = turn.legal[np.arange(len(scores)), actions]
    if not is_legal.all():
        index = is_legal.argmin()
        raise RunError(
            f"selector returned the masked action {actions[index]} at batch index {index}: "
            f"turn.legal[{index}, {actions[index]}] is False."
        )
    return actions


def _build_transitions(
    records: list[_StepRecord], final_features: Floats, final_legal: Bools
) -> Transitions:
    """Group the steps by dialogue, and pair each with its next state."""
    columns = [np.concatenate(c) for c in zip(*records, strict=True) if c[0] is not None]
    order = np.argsort(columns[0], kind="stable")
    steps = _StepRecord(*(column[order] for column in columns))
    last = np.append(steps.batch_indices[1:] != steps.batch_indices[:-1], True)
    next_features = np.roll(steps.features, -1, axis=0)
    next_legal = np.roll(steps.legal, -1, axis=0)
    next_features[last], next_legal[last] = final_features, final_legal
    return Transitions(
        features=steps.features,
        legal=steps.legal,
        action=steps.action,
        reward=steps.reward.astype(np.float32),
        discount=(~steps.terminated).astype(np.float32),
        next_features=next_features,
        next_legal=next_legal,
        last=last,
        ends_turn=steps.ends_turn,
    )
