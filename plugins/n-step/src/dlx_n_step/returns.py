"""The conversion of one-step transitions to n-step transitions."""

import numpy as np

import dlx


def compute_n_step_transitions(
    transitions: dlx.Transitions, discount: float, *, steps: int
) -> dlx.Transitions:
    """Return n-step transitions (Sutton and Barto, 2018, chapter 7).

    The `discount` field of the result omits one factor of `discount`, which the learner applies.

    Args:
        transitions: N turns of complete dialogues.
        discount: the discount factor per turn.
        steps: the number of steps to span, or fewer where the dialogue ends first.
    """
    transitions = transitions.fold_turn_ends(discount)
    rewards = transitions.reward.astype(np.float64)  # [N]
    discounts = transitions.discount.astype(np.float64)  # [N]
    end_indices = np.arange(transitions.size)  # [N] the last turn that each transition spans
    for _ in range(steps - 1):
        active = np.flatnonzero(~transitions.last[end_indices])
        if not active.size:
            break
        end_indices[active] += 1
        discounts[active] *= discount
        rewards[active] += discounts[active] * transitions.reward[end_indices[active]]
        discounts[active] *= transitions.discount[end_indices[active]]
    return transitions._replace(
        reward=rewards.astype(np.float32),
        discount=discounts.astype(np.float32),
        next_features=transitions.next_features[end_indices],
        next_legal=transitions.next_legal[end_indices],
    )
