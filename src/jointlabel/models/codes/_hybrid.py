"""Codewords that hold the labels themselves and some directions, decoded by mean field."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ...distributions import mean_field
from ...learners import Bank, RidgeModel
from ...runtime import Matrix
from ...splits import Groups
from ._regression import fit_scaled_ridge


@dataclass(eq=False)
class HybridCode:
    """A classifier for each label, and a regression with Gaussian errors for each direction."""

    bank: Bank
    directions: np.ndarray
    regression: RidgeModel
    variances: np.ndarray

    @classmethod
    def fit(
        cls, bank: Bank, X: Matrix, Y: np.ndarray, directions: np.ndarray, groups: Groups = None
    ) -> "HybridCode":
        """Regress on the codes ``directions @ y``, for directions (q, L) of any length."""
        lengths = np.linalg.norm(directions, axis=1)
        regression = fit_scaled_ridge(X, Y @ directions.T, groups)
        # A code that was never missed gets the error of one wrong label in the training set.
        variances = np.maximum(regression.residual_variance, lengths**2 / Y.size)
        return cls(bank, directions, regression, variances)

    def decode(self, X: Matrix, label_weight: float) -> np.ndarray:
        """Return the mean-field probabilities (n, L)."""
        logits = self.bank.logits(X)
        weighted = self.directions / self.variances[:, None]
        precision = self.directions.T @ weighted
        # A label equals its own square, so the diagonal acts as a field.
        diagonal = np.diag(precision)
        fields = label_weight * logits + self.regression.predict(X) @ weighted - diagonal / 2
        return expit(mean_field(fields, np.diag(diagonal) - precision, expit(logits)))
