"""Sparse Gaussian process regression with the linear kernel k(x, y) = x · y.

The dictionary is stored as an orthonormal basis of its span. Its kernel matrix is therefore the
identity and needs no inversion, and its size is at most the feature count. In shapes, N counts
points, F features and M basis vectors.
"""

from typing import Self

import attrs
import numpy as np

import dlx


@attrs.define
class GaussianProcess:
    """The posterior over the Q-function of one action."""

    basis: dlx.Floats  # [M, F]
    explained_covariance: dlx.Floats  # [M, M] prior minus posterior covariance, in that basis
    weights: dlx.Floats  # [F] the posterior mean at x is x · weights

    @classmethod
    def create_prior(cls, feature_count: int) -> Self:
        """Return a zero-mean process over `feature_count` features, with an empty dictionary."""
        return cls(np.zeros((0, feature_count)), np.zeros((0, 0)), np.zeros(feature_count))

    def compute_variance(self, points: dlx.Floats) -> dlx.Floats:
        """Return the [N] posterior variances at the [N, F] `points`.

        The component of a point that is orthogonal to the basis keeps its prior variance.
        """
        coordinates = points @ self.basis.T  # [N, M]
        explained_variance = np.vecdot(coordinates @ self.explained_covariance, coordinates)
        return np.asarray(np.maximum(np.vecdot(points, points) - explained_variance, 0))

    def extend_dictionary(self, points: dlx.Floats, threshold: float) -> None:
        """Add a basis vector for each point that the current span does not approximate.

        Args:
            points: [N, F] candidates, which are tested in order.
            threshold: Squared distance from the span above which a point is added.
        """
        residuals = points - points @ self.basis.T @ self.basis  # [N, F]
        while len(self.basis) < len(self.weights):
            residuals = residuals[np.vecdot(residuals, residuals) > threshold]
            if not len(residuals):
                break
            # Reorthogonalization keeps rounding errors from accumulating in the basis.
            vector = residuals[0] - self.basis @ residuals[0] @ self.basis
            vector /= np.linalg.norm(vector)
            self.basis = np.vstack([self.basis, vector])
            residuals = residuals[1:] - np.outer(residuals[1:] @ vector, vector)
        if added_count := len(self.basis) - len(self.explained_covariance):
            self.explained_covariance = np.pad(self.explained_covariance, (0, added_count))

    def update_posterior(self, points: dlx.Floats, values: dlx.Floats, noise: float) -> None:
        """Condition the process on noisy observations.

        Args:
            points: [N, F] inputs, each approximated by its projection on the basis.
            values: [N] observed outputs.
            noise: Standard deviation of the observation noise.
        """
        coordinates = points @ self.basis.T  # [N, M]
        # [N, M] covariance of the values with the weights
        covariance = coordinates - coordinates @ self.explained_covariance
        factor = np.linalg.cholesky(covariance @ coordinates.T + noise**2 * np.eye(len(points)))
        whitening = np.linalg.inv(factor)  # [N, N]
        gain = whitening @ covariance  # [N, M]
        errors = values - points @ self.weights  # [N]
        self.weights = self.weights + whitening @ errors @ gain @ self.basis
        self.explained_covariance = self.explained_covariance + gain.T @ gain
