"""Correcting label probabilities that are overconfident, underconfident or biased by frequency."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, sparse
from scipy.special import expit, logit

_MAX_CELLS = 200_000
# The penalty on moving away from the bank's own probabilities.
_PENALTY = 2.0


@dataclass
class Rescaling:
    """A map from a bank's logits to probabilities: one slope, and an offset (L,) for each label."""

    slope: float
    offsets: np.ndarray

    @classmethod
    def identity(cls, n_labels: int) -> "Rescaling":
        """Leave the probabilities as they are."""
        return cls(1.0, np.zeros(n_labels))

    @classmethod
    def fit(
        cls,
        logits: np.ndarray,
        Y: sparse.csr_array,
        weights: np.ndarray | None,
        frequencies: np.ndarray,
    ) -> "Rescaling":
        """Fit three numbers on held-out rows: the slope, and a line in each label's base rate."""
        rows = slice(max(1, _MAX_CELLS // Y.shape[1]))
        truth, base = Y[rows].toarray(), logit(np.clip(frequencies, 1e-6, 1 - 1e-6))
        row, label = np.nonzero(~np.isnan(truth))
        truth, raw = truth[row, label], logits[row, label]
        weight = 1.0 if weights is None else weights[row] / weights.mean()
        design = np.array([raw, base[label], np.ones(len(raw))])
        unchanged = np.array([1.0, 0.0, 0.0])

        def loss(solution: np.ndarray) -> tuple[float, np.ndarray]:
            scores, change = solution @ design, solution - unchanged
            log_loss = np.sum(weight * (np.logaddexp(0, scores) - truth * scores))
            gradient = design @ (weight * (expit(scores) - truth)) + _PENALTY * change
            return log_loss + _PENALTY * change @ change / 2, gradient

        solution = optimize.minimize(loss, unchanged, jac=True, method="L-BFGS-B").x
        return cls(float(solution[0]), solution[1] * base + solution[2])

    def __call__(self, logits: np.ndarray) -> np.ndarray:
        """Return probabilities (n, L)."""
        return expit(self.slope * logits + self.offsets)
