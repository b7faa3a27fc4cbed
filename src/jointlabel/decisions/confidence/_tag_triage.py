"""Choosing which single tags to accept without review, at a promised precision."""

import math
from collections.abc import Iterable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ...distributions import Answer
from ...labels import Labels
from ...runtime import Matrix, Rows, check_number
from ._bound import Tally, weigh_groups


class TagTriage(BaseEstimator):
    """The probability above which predicted tags reach a target precision, with a bound.

    It is ``Triage`` for single tags, under the same assumptions. The tags of one row are not
    independent, so the test shrinks its counts as if they were all right or wrong together. That
    makes the bound approximate, and usually cautious.

    Parameters
    ----------
    confidence_level : float, default=0.9
        The chance that the promise holds, for any one target.
    """

    def __init__(self, confidence_level: float = 0.9) -> None:
        self.confidence_level = confidence_level

    def fit(self, answer: Answer, truth: "Rows | Labels", groups: ArrayLike | None = None) -> Self:
        """Record how predicted tags fared on rows that the model did not train on.

        Parameters
        ----------
        answer : Answer for n rows, with marginals
        truth : labels of shape (n, L), in the model's order
            Unknown cells are left out.
        groups : array of shape (n,), optional
            Rows that share a value, such as copies, together count as one row.

        Returns
        -------
        self
        """
        labels = Labels.parse(truth)
        if labels.shape != answer.sets.shape:
            raise ValueError(f"truth has shape {labels.shape}, and answer {answer.sets.shape}.")
        numbers, weights = weigh_groups(groups, len(answer))
        rows, columns = answer.sets.nonzero()
        cells = _values_at(labels.matrix, rows, columns)
        known = cells == 1 if labels.partial else ~np.isnan(cells)
        rows, columns = rows[known], columns[known]
        chances = _values_at(_marginals(answer), rows, columns)
        self.tally_ = Tally.of(chances, cells[known] == 1, weights[rows], numbers[rows])
        self.n_true_ = float(weights @ labels.on.sum(axis=1))
        return self

    def threshold(self, target_precision: float) -> float:
        """Return the lowest probability of a sure tag, or infinity if the data supports none."""
        level = self._lowest_level(target_precision)
        return math.inf if level is None else float(self.tally_.levels[level])

    def split(
        self, answer: Answer, target_precision: float, review: np.ndarray | None = None
    ) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Divide each row's tags into the sure ones and those for a person to check.

        Parameters
        ----------
        answer : Answer for n rows, with marginals
        target_precision : float
        review : boolean array of shape (n,), optional
            The rows in which no tag is sure, whatever its probability.

        Returns
        -------
        sure : csr_array of shape (n, L)
            The predicted tags at or above the threshold.
        to_review : csr_array of shape (n, L)
            The other predicted tags, and any tag with a probability of ``1 - target_precision``
            or more.
        """
        threshold, marginals = self.threshold(target_precision), _marginals(answer)
        rows, columns = answer.sets.nonzero()
        passed = _values_at(marginals, rows, columns) >= threshold
        if review is not None:
            passed &= ~np.asarray(review, bool)[rows]
        cells = (passed[passed], (rows[passed], columns[passed]))
        sure = sparse.csr_array(cells, shape=answer.sets.shape)
        plausible = sparse.csr_array(marginals >= 1 - target_precision) + answer.sets.astype(bool)
        return sure.astype(np.int8), (plausible > sure).astype(np.int8).sorted_indices()

    def table(
        self, target_precisions: Iterable[float] = (0.8, 0.9, 0.95, 0.99)
    ) -> list[dict[str, float | None]]:
        """Show how much of the held-out tagging is settled at each target.

        Parameters
        ----------
        target_precisions : floats, default=(0.8, 0.9, 0.95, 0.99)

        Returns
        -------
        list of dict
            Each holds ``target_precision``, ``threshold``, ``coverage`` (the share of true tags
            that are sure) and ``precision``. Where none is sure, threshold and precision are None.
        """
        lines = []
        for target in target_precisions:
            line = {
                "target_precision": target,
                "threshold": None,
                "coverage": 0.0,
                "precision": None,
            }
            if (level := self._lowest_level(target)) is not None:
                levels, n_above, n_right, _ = self.tally_
                line["threshold"] = float(levels[level])
                line["coverage"] = min(float(n_right[level] / self.n_true_), 1.0)
                line["precision"] = float(n_right[level] / n_above[level])
            lines.append(line)
        return lines

    def _lowest_level(self, target: float) -> int | None:
        check_is_fitted(self)
        check_number("confidence_level", self.confidence_level, 0, 1, exclusive=True)
        check_number("target_precision", target, 0, 1, exclusive=True)
        return self.tally_.lowest_level(target, self.confidence_level)


def _marginals(answer: Answer) -> Matrix:
    if answer.marginals is None:
        raise ValueError("The answer has no probabilities. Ask for it with marginals=True.")
    return answer.marginals


def _values_at(matrix: Matrix, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    # SciPy answers an empty index with a sparse array.
    return np.asarray(matrix[rows, columns], np.float64) if len(rows) else np.empty(0)
