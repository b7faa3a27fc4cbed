"""Choosing which rows to accept without review, at a promised accuracy."""

import math
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ...runtime import check_number
from ._bound import Tally, weigh_groups


class Triage(BaseEstimator):
    """The confidence above which predictions reach a target accuracy, with a finite-sample bound.

    With probability ``confidence_level`` over the held-out rows, new rows at or above the threshold
    are right at least as often as the target. This assumes that held-out and new rows are
    independent draws from one source, scored by one model, and that accuracy does not fall as
    confidence rises. The confidences need not be calibrated.

    Each threshold gets an exact binomial test, with tied rows kept together, and the search over
    thresholds is paid for.

    Parameters
    ----------
    confidence_level : float, default=0.9
        The chance that the promise holds, for any one target.

    Attributes
    ----------
    n_rows_ : int
        The number of held-out rows.
    """

    def __init__(self, confidence_level: float = 0.9) -> None:
        self.confidence_level = confidence_level

    def fit(
        self, confidence: ArrayLike, correct: ArrayLike, groups: ArrayLike | None = None
    ) -> Self:
        """Record how predictions fared on rows that the model did not train on.

        Parameters
        ----------
        confidence : array of shape (n,)
        correct : boolean array of shape (n,)
            Whether every label of the row was right. With no rows, nothing is ever accepted.
        groups : array of shape (n,), optional
            Rows that share a value, such as copies, together count as one row.

        Returns
        -------
        self
        """
        check_number("confidence_level", self.confidence_level, 0, 1, exclusive=True)
        confidence, correct = _read_confidence(confidence), np.asarray(correct)
        if correct.shape != confidence.shape or not np.isin(correct, [0, 1]).all():
            raise ValueError(
                f"correct must hold True or False for each of the {len(confidence)} rows."
            )
        numbers, weights = weigh_groups(groups, len(confidence))
        tally = Tally.of(confidence, correct == 1, weights, numbers)
        self._levels, self._n_above, self._n_right, _ = tally
        self.n_rows_ = len(confidence)
        return self

    def threshold(self, target_accuracy: float) -> float:
        """Return the lowest confidence to accept, or infinity if the data supports none.

        Parameters
        ----------
        target_accuracy : float
            Above 0 and below 1.

        Returns
        -------
        float
        """
        level = self._lowest_level(target_accuracy)
        return math.inf if level is None else float(self._levels[level])

    def accept(self, confidence: ArrayLike, target_accuracy: float) -> np.ndarray:
        """Mark the rows that need no review.

        Parameters
        ----------
        confidence : array of shape (n,)
        target_accuracy : float

        Returns
        -------
        boolean ndarray of shape (n,)
        """
        return _read_confidence(confidence) >= self.threshold(target_accuracy)

    def table(
        self, target_accuracies: Iterable[float] = (0.7, 0.8, 0.9, 0.95, 0.99)
    ) -> list[dict[str, Any]]:
        """Show how many of the held-out rows are accepted at each target.

        Parameters
        ----------
        target_accuracies : floats, default=(0.7, 0.8, 0.9, 0.95, 0.99)

        Returns
        -------
        list of dict
            Each holds ``target_accuracy``, ``threshold``, ``coverage`` (the share accepted) and
            ``accuracy`` (among those). Where none is accepted, threshold and accuracy are None.
        """
        lines = []
        for target in target_accuracies:
            line = {"target_accuracy": target, "threshold": None, "coverage": 0.0, "accuracy": None}
            if (level := self._lowest_level(target)) is not None:
                line["threshold"] = float(self._levels[level])
                line["coverage"] = float(self._n_above[level] / self._n_above[-1])
                line["accuracy"] = float(self._n_right[level] / self._n_above[level])
            lines.append(line)
        return lines

    def _lowest_level(self, target: float) -> int | None:
        check_is_fitted(self)
        check_number("confidence_level", self.confidence_level, 0, 1, exclusive=True)
        check_number("target_accuracy", target, 0, 1, exclusive=True)
        tally = Tally(self._levels, self._n_above, self._n_right)
        return tally.lowest_level(target, self.confidence_level)


def _read_confidence(confidence: ArrayLike) -> np.ndarray:
    values = np.asarray(confidence, dtype=np.float64)
    if values.ndim != 1:
        raise ValueError(f"confidence must hold one number a row; got shape {values.shape}.")
    if len(wrong := np.flatnonzero(~np.isfinite(values))):
        raise ValueError(f"The confidence of row {wrong[0]} is {values[wrong[0]]}.")
    return values
