"""Correcting label probabilities that are all too bold, too timid, or too low for rare labels."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

_MAX_CELLS = 200_000
_N_STEPS = 8
_STIFFNESS = 2.0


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
        unchanged, solution = np.array([1.0, 0.0, 0.0]), np.array([0.5, 0.5, 0.0])
        for _ in range(_N_STEPS):
            chances = expit(solution @ design)
            gradient = design @ (weight * (chances - truth)) + _STIFFNESS * (solution - unchanged)
            hessian = (design * (weight * chances * (1 - chances))) @ design.T
            step = np.linalg.solve(hessian + _STIFFNESS * np.eye(3), gradient)
            solution -= step / max(1.0, 2 * np.abs(step).max())
        return cls(float(solution[0]), solution[1] * base + solution[2])

    def __call__(self, logits: np.ndarray) -> np.ndarray:
        """Return probabilities (n, L)."""
        return expit(self.slope * logits + self.offsets)
