"""The margin problem of maximum margin output coding.

A row whose predicted labels are r gives y the energy ``(r − y) @ Q @ (r − y) − logits @ y``.
Its slack is the most by which some y in the unit cube, less its Hamming distance from the truth,
undercuts the truth's energy. The metric Q minimises ``trace(Q) / 2 + C * mean(slack)``.
"""

import warnings

import numpy as np
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning

from ...runtime import kernel

_MAX_SWEEPS = 200
_TOLERANCE = 1e-5


class Slack:
    """The mean slack as a function of Q, with its gradient."""

    def __init__(self, Y: np.ndarray, predicted: np.ndarray, logits: np.ndarray) -> None:
        self.Y, self.predicted = Y, predicted
        # Inside the cube, the Hamming distance from the truth is linear.
        self.rewards = logits + 1 - 2 * Y
        self.true_scatter = (predicted - Y).T @ (predicted - Y)
        # Each search resumes from the last one's answers.
        self.rivals = np.array(Y, np.float64, order="C")

    def __call__(self, metric: np.ndarray) -> tuple[float, np.ndarray]:
        slopes = 2 * (self.rivals - self.predicted) @ metric - self.rewards
        _descend(self.rivals, np.ascontiguousarray(slopes), np.ascontiguousarray(2 * metric))
        gaps = self.predicted - self.rivals
        gradient = self.true_scatter - gaps.T @ gaps
        total = np.vdot(gradient, metric) + np.vdot(self.rewards, self.rivals - self.Y)
        return total / len(self.Y), gradient / len(self.Y)


def learn_metric(
    Y: np.ndarray, predicted: np.ndarray, logits: np.ndarray, C: float, max_iter: int, tol: float
) -> tuple[np.ndarray, int]:
    """Return Q (L, L) and the number of L-BFGS steps. The three arrays are (n, L)."""
    slack, identity = Slack(Y, predicted, logits), np.eye(Y.shape[1])

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        root = point.reshape(identity.shape)
        value, gradient = slack(root @ root.T)
        return value + point @ point / (2 * C), (2 * gradient @ root + root / C).ravel()

    options = {"maxiter": max_iter, "ftol": tol, "gtol": 1e-10}
    result = minimize(objective, identity.ravel(), jac=True, method="L-BFGS-B", options=options)
    if result.status == 1:
        warnings.warn(
            f"The margin problem did not converge in {max_iter} steps. Raise max_iter or tol.",
            ConvergenceWarning,
            stacklevel=2,
        )
    root = result.x.reshape(identity.shape)
    return root @ root.T, max(1, result.nit)


@kernel
def _descend(points: np.ndarray, slopes: np.ndarray, hessian: np.ndarray) -> None:
    """Minimise each row's convex quadratic over the unit cube, one coordinate at a time."""
    n_rows, n_labels = points.shape
    for row in range(n_rows):
        point, slope = points[row], slopes[row]
        for _ in range(_MAX_SWEEPS):
            settled = True
            for label in range(n_labels):
                lowest = point[label] - slope[label] / (hessian[label, label] + 1e-12)
                change = min(1.0, max(0.0, lowest)) - point[label]
                if abs(change) > _TOLERANCE:
                    settled = False
                    point[label] += change
                    for other in range(n_labels):
                        slope[other] += change * hessian[label, other]
            if settled:
                break
