"""GP-SARSA on complete dialogues.

The model is r = H Q + noise, where H takes discounted differences and the noise has covariance
σ² H Hᵀ (Engel et al., 2005). For a terminated dialogue H is invertible, which reduces the model to
regression on the returns. A delta kernel on actions then factors it into one process per action.
"""

import numpy as np

import dlx
from dlx_gp_sarsa.gaussian_process import GaussianProcess
from dlx_gp_sarsa.plugin import GpSarsa

BLOCK_SIZE = 64
"""Transitions per posterior update. The cost is cubic in it; the posterior is independent of it."""


class GpSarsaLearner:
    def __init__(self, options: GpSarsa, context: dlx.Context) -> None:
        self._options = options
        self._context = context
        feature_count = context.layout.size
        self.processes = [GaussianProcess.create_prior(feature_count) for _ in context.actions]
        self.update_count = 0  # the turns that the posterior is conditioned on

    def _stack_weights(self) -> dlx.Floats:
        return np.array([process.weights for process in self.processes])  # [A, F]

    def scores(self, turn: dlx.Turn) -> dlx.Floats:
        features = turn.features.astype(np.float64)
        means = features @ self._stack_weights().T  # [D, A]
        if not turn.exploring:
            return means
        variances = np.zeros_like(means)
        for action in np.flatnonzero(turn.legal.any(axis=0)):
            is_legal, process = turn.legal[:, action], self.processes[action]
            variances[is_legal, action] = process.compute_variance(features[is_legal])
        return self._context.rng.normal(means, self._options.exploration * np.sqrt(variances))

    @np.errstate(over="ignore", invalid="ignore")  # Non-finite weights are rejected below.
    def learn(self, transitions: dlx.Transitions, progress: dlx.Progress) -> None:
        try:
            self._update_posteriors(transitions)
        except np.linalg.LinAlgError as error:
            raise _create_divergence_error(progress) from error
        if not np.isfinite(self._stack_weights()).all():
            raise _create_divergence_error(progress)
        dictionary_size = sum(len(process.basis) for process in self.processes)
        self._context.record("dictionary", dictionary_size)
        # Unlike an increment, this is also correct after a format-1 checkpoint, which has no count.
        self.update_count = progress.steps if dictionary_size else 0

    def explain_missing_updates(self, progress: dlx.Progress) -> str:
        return (
            f"policy.threshold is {self._options.threshold:g}, which admitted no state to a "
            "dictionary. Lower it."
        )

    def _update_posteriors(self, transitions: dlx.Transitions) -> None:
        options = self._options
        next_q_values = transitions.next_features @ self._stack_weights().T  # [N, A]
        bootstrap_values = np.where(transitions.next_legal, next_q_values, -np.inf).max(axis=1)
        returns = dlx.compute_discounted_returns(transitions, options.discount, bootstrap_values)
        for action, process in enumerate(self.processes):
            indices = np.flatnonzero(transitions.action == action)
            for start in range(0, len(indices), BLOCK_SIZE):
                block = indices[start : start + BLOCK_SIZE]
                points = transitions.features[block].astype(np.float64)
                process.extend_dictionary(points, options.threshold)
                process.update_posterior(points, returns[block], options.noise)

    def save(self) -> dlx.StateDict:
        training = {
            str(action): {"basis": process.basis, "explained": process.explained_covariance}
            for action, process in enumerate(self.processes)
        }
        return {
            "weights": self._stack_weights(),
            "training": training | {"updates": self.update_count},
        }

    def restore(self, saved: dlx.StateDict) -> None:
        shape, expected_shape = np.shape(saved.get("weights", ())), self._stack_weights().shape
        if shape != expected_shape:
            raise dlx.InputError(
                f'GP-SARSA checkpoint tensor "weights" has shape {shape}; expected '
                f"{expected_shape} (actions, features). "
                "Use the domain and the encoder that it was trained with."
            )
        training = saved.get("training", {})
        self.update_count = training.get("updates", 0)
        for action, weights in enumerate(saved["weights"]):
            process = self.processes[action] = GaussianProcess.create_prior(len(weights))
            process.weights = weights
            if state := training.get(str(action)):
                process.basis, process.explained_covariance = state["basis"], state["explained"]


def _create_divergence_error(progress: dlx.Progress) -> dlx.DivergenceError:
    return dlx.DivergenceError(
        "the posterior mean",
        f"{progress.dialogues:,} dialogues",
        "Check that rewards and features are finite and of moderate magnitude, or start a new run "
        "with a higher policy.noise.",
    )
