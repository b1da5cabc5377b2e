import pytest
from dqn.factories import create_constant_learner, create_transition


@pytest.mark.parametrize(
    ("transition", "expected_error"),
    [
        # The prediction and the scaled reward are both 1, so the error is half the next value.
        (create_transition(), 2 / 2),  # The online network selects action 1.
        (create_transition(next_action_mask=(True, False, True)), 4 / 2),  # It selects action 2.
        (create_transition(discount=0), 0),
    ],
    ids=["unmasked", "masked", "terminal"],
)
def test_target_network_evaluates_online_greedy_action(transition, expected_error):
    learner = create_constant_learner(
        {"policy.target": "double"}, online_outputs=(1, 5, 3), target_outputs=(8, 2, 4)
    )

    _, errors = learner.compute_losses(transition)

    assert errors.item() == pytest.approx(expected_error)
