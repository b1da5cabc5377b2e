"""The empirical model of a task: visit counts, rewards, costs and transitions.

In shapes, S counts the states, A the actions and N the turns of a rollout.
"""

import numpy as np
from scipy import sparse  # type: ignore[import-untyped]

import dlx

MAX_STATES = 2000
UNSEEN_STATE = 0
"""The index that stands for every state that is not in the model. It has no observations."""

JEFFREYS_PRIOR = 0.5


class TabularModel:
    """Sums of observations by state and action. A state is a feature vector with a mask.

    Args:
        feature_count: The size of a feature vector.
        action_count: A.
    """

    def __init__(self, feature_count: int, action_count: int) -> None:
        self._state_indices: dict[bytes, int] = {}
        self._key_size = feature_count + action_count
        self.legal = np.ones((1, action_count), dtype=bool)  # [S, A]
        self.visit_counts = np.zeros((1, action_count))  # [S, A]
        self.reward_sums = np.zeros((1, action_count))  # [S, A]
        self.cost_sums = np.zeros((1, action_count))  # [S, A]
        self.successor_counts = sparse.csr_array((action_count, 1))  # [S * A, S]
        self.start_counts = np.zeros(1)  # [S]
        self.horizon = 1  # the turn count of the longest dialogue

    def find_states(self, features: dlx.Floats, legal: dlx.Bools) -> dlx.Ints:
        """Return the [N] indices of the states with [N, F] `features` and [N, A] masks `legal`."""
        keys = _build_keys(features, legal)
        return np.array([self._state_indices.get(key, UNSEEN_STATE) for key in keys], np.int64)

    def add_dialogues(self, transitions: dlx.Transitions, costs: dlx.Floats) -> None:
        """Count complete dialogues.

        Args:
            transitions: Their N turns.
            costs: The cost of each dialogue, which is attributed to its last turn.
        """
        actions, last, continues = transitions.action, transitions.last, transitions.discount > 0
        states = self._add_states(transitions.features, transitions.legal)
        successors = self._add_states(
            transitions.next_features[continues], transitions.next_legal[continues]
        )
        np.add.at(self.visit_counts, (states, actions), 1)
        np.add.at(self.reward_sums, (states, actions), transitions.reward)
        np.add.at(self.cost_sums, (states[last], actions[last]), costs)
        np.add.at(self.start_counts, states[np.roll(last, 1)], 1)
        pairs = np.ravel_multi_index((states[continues], actions[continues]), self.legal.shape)
        self.successor_counts += sparse.csr_array(
            (np.ones(len(pairs)), (pairs, successors)), shape=self.successor_counts.shape
        )
        self.horizon = max(self.horizon, int(np.diff(np.flatnonzero(last), prepend=-1).max()))

    def _add_states(self, features: dlx.Floats, legal: dlx.Bools) -> dlx.Ints:
        """Return the indices that `find_states` returns once the new states have been added."""
        indices, new_masks = self._state_indices, []
        for key, mask in zip(_build_keys(features, legal), legal, strict=True):
            if key not in indices:
                indices[key] = len(indices) + 1
                new_masks.append(mask)
        if len(indices) > MAX_STATES:
            raise dlx.InputError(
                f"the encoder has produced more than {MAX_STATES:,} distinct states, which is the "
                'limit of policy.use = "budgeted". Use an encoder with a few discrete features.'
            )
        if new_masks:
            self.legal, padding = np.vstack([self.legal, *new_masks]), (0, len(new_masks))
            self.visit_counts, self.reward_sums, self.cost_sums = (
                np.pad(table, (padding, (0, 0)))
                for table in (self.visit_counts, self.reward_sums, self.cost_sums)
            )
            self.start_counts = np.pad(self.start_counts, padding)
            self.successor_counts.resize(self.legal.size, len(self.legal))
        return self.find_states(features, legal)

    def compute_cost_bounds(self, pessimism: float, prior_weight: float) -> dlx.Floats:
        """Return [S, A] upper bounds on the expected immediate cost, which is from 0 to 1.

        An action's bound over all states is the prior mean in each state, so an action that has
        been costly in one state is not assumed to be free in the next.

        Args:
            pessimism: The number of posterior standard deviations above the posterior mean.
            prior_weight: The number of visits that the prior is worth.
        """

        def compute_gamma_bound(shape: dlx.Floats, rate: dlx.Floats) -> dlx.Floats:
            return np.minimum((shape + pessimism * np.sqrt(shape)) / rate, 1)

        action_bounds = compute_gamma_bound(  # [A]
            self.cost_sums.sum(axis=0) + JEFFREYS_PRIOR, self.visit_counts.sum(axis=0) + 1
        )
        return compute_gamma_bound(
            self.cost_sums + prior_weight * action_bounds, self.visit_counts + prior_weight
        )

    def save(self) -> dlx.StateDict:
        keys = np.frombuffer(b"".join(self._state_indices), dtype=np.float32)
        successors = self.successor_counts.tocoo()
        return {
            "states": keys.reshape(-1, self._key_size),
            "legal": self.legal.copy(),
            "visits": self.visit_counts.copy(),
            "rewards": self.reward_sums.copy(),
            "costs": self.cost_sums.copy(),
            "starts": self.start_counts.copy(),
            "successor_coordinates": np.array(successors.coords),
            "successor_counts": successors.data.copy(),
            "horizon": self.horizon,
        }

    def restore(self, saved: dlx.StateDict) -> None:
        self._state_indices = {key.tobytes(): i for i, key in enumerate(saved["states"], start=1)}
        self.legal, self.visit_counts, self.reward_sums, self.cost_sums, self.start_counts = (
            saved[key].copy() for key in ("legal", "visits", "rewards", "costs", "starts")
        )
        self.successor_counts = sparse.csr_array(
            (saved["successor_counts"], tuple(saved["successor_coordinates"])),
            shape=(self.legal.size, len(self.legal)),
        )
        self.horizon = saved["horizon"]


def _build_keys(features: dlx.Floats, legal: dlx.Bools) -> list[bytes]:
    return [row.tobytes() for row in np.hstack([features, legal], dtype=np.float32)]
