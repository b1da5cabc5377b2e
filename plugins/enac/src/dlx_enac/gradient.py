"""The natural gradient of a linear softmax policy (Peters and Schaal, 2008).

In shapes, T counts a dialogue's turns, D dialogues, A actions, F features and P parameters.
"""

import numpy as np

import dlx


def compute_eligibility(
    weights: dlx.Floats, dialogue: dlx.Transitions, discounts: dlx.Floats
) -> dlx.Floats:
    """Return the [A, F] gradient of Σ discounts × log π(action | state) in `weights`.

    Args:
        weights: [A, F] parameters of π, a softmax over the legal actions.
        dialogue: The T transitions of one dialogue.
        discounts: [T] cumulative discount of each turn.
    """
    logits = np.where(dialogue.legal, dialogue.features @ weights.T, -np.inf)  # [T, A]
    exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
    logit_gradient = -exponentials / exponentials.sum(axis=1, keepdims=True)
    logit_gradient[np.arange(dialogue.size), dialogue.action] += 1
    return np.asarray((discounts[:, None] * logit_gradient).T @ dialogue.features)


def compute_natural_gradient(
    eligibilities: dlx.Floats, returns: dlx.Floats, ridge: float
) -> dlx.Floats:
    """Return the [P] w that minimizes mean((eligibilities @ w + baseline − returns)²) + ridge |w|².

    Centering eliminates the baseline. D is much smaller than P, so this solves the [D, D] dual.

    Args:
        eligibilities: [D, P] flattened eligibility of each dialogue.
        returns: [D] discounted return of each dialogue.
        ridge: L2 regularization coefficient.
    """
    centered = eligibilities - eligibilities.mean(axis=0)  # [D, P]
    gram = centered @ centered.T + ridge * len(returns) * np.eye(len(returns))
    return np.asarray(np.linalg.solve(gram, returns - returns.mean()) @ centered)
