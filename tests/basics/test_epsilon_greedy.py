import numpy as np
import pytest

import dlx
from dlx_basics.selectors import EpsilonGreedy


def test_exploration_is_uniform_over_allowed_actions():
    # At half of training, ε is 0.3. Each allowed action gets ε / 2, and the greedy one also 1 - ε.
    select_actions = EpsilonGreedy(start=0.5, end=0.1).build(dlx.Context())
    action_mask = np.tile([False, True, True], (20_000, 1))
    progress = dlx.Progress(dialogues=5, total_dialogues=10)
    turn = dlx.Turn(state=None, legal=action_mask, exploring=True, progress=progress, encoder=None)

    actions = select_actions(np.tile([9.0, 1.0, 2.0], (20_000, 1)), turn)

    assert np.bincount(actions) / 20_000 == pytest.approx([0, 0.15, 0.85], abs=0.01)


@pytest.mark.parametrize(("dialogue_count", "epsilon"), [(0, 1), (40, 0.6), (95, 0.1), (500, 0.1)])
def test_warm_up_is_a_falling_lower_bound_on_epsilon(dialogue_count, epsilon):
    options = EpsilonGreedy(start=0.1, end=0.1, warm_up_dialogues=100)
    action_mask = np.ones((20_000, 2), dtype=bool)
    progress = dlx.Progress(dialogues=dialogue_count, total_dialogues=1000)
    turn = dlx.Turn(state=None, legal=action_mask, exploring=True, progress=progress, encoder=None)

    actions = options.build(dlx.Context())(np.tile([2.0, 1.0], (20_000, 1)), turn)

    assert actions.mean() == pytest.approx(epsilon / 2, abs=0.01)
