import numpy as np
import pytest

import dlx
from dlx_prioritized.plugin import Prioritized
from dlx_prioritized.sum_tree import SumTree


def create_numbered_transitions(start, count):
    return dlx.Transitions._make([np.arange(start, start + count)] * 8)


@pytest.mark.parametrize("size", [1, 2, 5, 64, 100])
def test_sum_tree_matches_cumulative_sum(size):
    rng, tree, reference = np.random.default_rng(size), SumTree(size), np.zeros(size)
    for _ in range(50):
        indices, values = rng.integers(size, size=4), rng.integers(1, 9, size=4).astype(float)
        tree.set_values(indices, values)
        reference[indices] = values
        prefix_sums = np.arange(0, reference.sum(), 0.5)
        expected = reference.cumsum().searchsorted(prefix_sums, "right")

        assert tree.total == reference.sum()
        assert tree.find_indices(prefix_sums).tolist() == expected.tolist()


def test_prefix_sum_above_total_selects_last_nonzero_leaf():
    tree = SumTree(8)
    tree.set_values(np.arange(3), np.full(3, 0.1))

    assert tree.find_indices(np.array([tree.total, 9.0])).tolist() == [2, 2]


def test_td_errors_determine_sampling_frequencies_and_importance_weights():
    # With alpha = 1/2, errors 1 and 16 give priorities 1 and 4. A new transition gets the
    # maximum, 4. With beta = 1/2, four times the probability gives half the weight.
    replay = Prioritized(alpha=0.5, beta=0.5, floor=1e-12).build(dlx.Context())
    replay.add(create_numbered_transitions(0, 2))
    replay.update(np.array([0, 1]), np.array([1.0, 16.0]))
    replay.add(create_numbered_transitions(2, 1))

    sample = replay.sample(9)

    assert sample.transitions.action.tolist() == [0] + [1] * 4 + [2] * 4
    assert sample.weights == pytest.approx([1] + [0.5] * 8)
