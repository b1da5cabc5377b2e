"""Tabular Q-learning, against values derived by hand."""

import numpy as np
import pytest

import dlx
from dlx_basics.policies import QTable, TabularLearner


@pytest.mark.parametrize(("decay", "expected"), [(None, 5), (1, 3.5)])
def test_step_size_decays_per_state_action_pair_across_checkpoints(decay, expected):
    # Steps of 1/2 toward 4 and then 8 give 2 and 5. With a second step of 1/4 they give 2 and 3.5.
    options, features = QTable(step_size=0.5, step_decay=decay), np.ones((1, 1), np.float32)
    legal, one = np.ones((1, 2), dtype=bool), np.ones(1)
    saved = TabularLearner(options, 1, 2).save()
    for action, reward in [(0, 4), (1, 6), (0, 8)]:
        learner = TabularLearner(options, 1, 2)
        learner.restore(saved)
        terminal_transition = dlx.Transitions(
            features, legal, np.array([action]), reward * one, 0 * one, features, legal, one
        )
        learner.learn(terminal_transition, dlx.Progress(total_dialogues=3))
        saved = learner.save()

    assert saved["values"].tolist() == [[expected, 3]]


def test_restore_rejects_another_feature_count():
    saved = {"features": np.zeros((1, 12), np.float32), "values": np.zeros((1, 3))}

    with pytest.raises(dlx.InputError, match="Q-table has 12 features"):
        TabularLearner(QTable(), feature_count=6, action_count=3).restore(saved)
