"""The uniform random policy and tabular Q-learning."""

import itertools
from typing import ClassVar

import attrs
import numpy as np

import dlx


@attrs.frozen
class Random:
    """Samples uniformly from the legal actions."""

    def build(self, context: dlx.Context) -> dlx.Policy:
        return RandomPolicy(context.rng)


@attrs.frozen
class RandomPolicy:
    rng: np.random.Generator

    def scores(self, turn: dlx.Turn) -> dlx.Floats:
        return self.rng.random(turn.legal.shape, dtype=np.float32)


@attrs.frozen(kw_only=True)
class QTable:
    """Tabular Q-learning, for encoders with a small number of distinct feature vectors."""

    needs: ClassVar = ("encoder",)
    inference_options: ClassVar = ()

    step_size: float = dlx.option(0.1, "Learning rate of a Q-value update.", above=0, at_most=1)
    step_decay: float | None = dlx.option(
        None, "A Q-value's nth update uses step_size / n ** step_decay.", at_least=0, at_most=1
    )
    discount: float = dlx.option(0.99, "Discount factor (gamma) per turn.", at_least=0, at_most=1)
    initial: float = dlx.option(0.0, "Initial Q-value of every state-action pair.")

    def build(self, context: dlx.Context) -> dlx.Policy:
        return TabularLearner(self, context.layout.size, len(context.actions))


class TabularLearner:
    """Updates in reverse time order, so that a reward propagates through its whole dialogue."""

    def __init__(self, options: QTable, feature_count: int, action_count: int) -> None:
        self._options = options
        self._feature_count, self._action_count = feature_count, action_count
        self._initial_q_values = np.full(action_count, options.initial)
        # Both are keyed by the bytes of a feature vector, in the same order.
        self._q_values: dict[bytes, dlx.Floats] = {}
        self._update_counts: dict[bytes, list[int]] = {}

    def _get_q_values(self, features: dlx.Floats) -> dlx.Floats:
        return self._q_values.get(features.tobytes(), self._initial_q_values)

    def scores(self, turn: dlx.Turn) -> dlx.Floats:
        return np.array([self._get_q_values(features) for features in turn.features])

    def learn(self, transitions: dlx.Transitions, progress: dlx.Progress) -> None:
        # Scalar access is faster on lists than on numpy arrays.
        actions, rewards = transitions.action.tolist(), transitions.reward.tolist()
        discounts, next_legal = transitions.discount.tolist(), transitions.next_legal.tolist()
        for index in reversed(range(transitions.size)):
            next_q_values = self._get_q_values(transitions.next_features[index]).tolist()
            bootstrap_value = max(itertools.compress(next_q_values, next_legal[index]))
            target = rewards[index] + self._options.discount * discounts[index] * bootstrap_value
            self._update_q_value(transitions.features[index].tobytes(), actions[index], target)

    @property
    def update_count(self) -> int:
        """The number of Q-value updates, which is one per turn."""
        return sum(map(sum, self._update_counts.values()))

    def explain_missing_updates(self, progress: dlx.Progress) -> str:
        return "training had no turn. Raise run.train_dialogues."

    def _update_q_value(self, state_key: bytes, action: int, target: float) -> None:
        if state_key not in self._q_values:
            self._q_values[state_key] = self._initial_q_values.copy()
            self._update_counts[state_key] = [0] * self._action_count
        q_values, counts = self._q_values[state_key], self._update_counts[state_key]
        counts[action] += 1
        step_size = self._options.step_size / counts[action] ** (self._options.step_decay or 0)
        q_values[action] += step_size * (target - q_values[action])

    def save(self) -> dlx.StateDict:
        features = np.frombuffer(b"".join(self._q_values), dtype=np.float32)
        shape = -1, self._action_count
        update_counts = np.array(list(self._update_counts.values()), int)
        return {
            "features": features.reshape(-1, self._feature_count),
            "values": np.reshape(list(self._q_values.values()), shape),
            "training": {"updates": update_counts.reshape(shape)},
        }

    def restore(self, saved: dlx.StateDict) -> None:
        features, q_values = saved["features"], saved["values"]
        if (features.shape[1], q_values.shape[1]) != (self._feature_count, self._action_count):
            raise dlx.InputError(
                f"the checkpoint's Q-table has {features.shape[1]} features and "
                f"{q_values.shape[1]} actions; expected {self._feature_count} and "
                f"{self._action_count}. Use the encoder and the domain that it was trained with."
            )
        self._q_values = {
            state.tobytes(): values.copy() for state, values in zip(features, q_values, strict=True)
        }
        update_counts = (
            saved["training"]["updates"] if "training" in saved else np.zeros_like(q_values, int)
        )
        self._update_counts = dict(zip(self._q_values, update_counts.tolist(), strict=True))
