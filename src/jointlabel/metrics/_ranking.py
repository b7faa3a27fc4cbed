"""Scores of how well labels are ranked, from dense or sparse scores.

Each is read off the places of the true labels: how many cells beat each one, and how many tie with
it. scikit-learn's row-wise versions take no unknown cells, and give a row with no true label a
perfect score. These leave both out, and otherwise agree with them.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ..labels import Labels
from ..runtime import Matrix, row_chunks

_BYTES_PER_CELL = 100
# The constants of Jain, Prabhu and Varma (2016) for data sets in general.
_PROPENSITY_POWER, _PROPENSITY_OFFSET = 0.55, 1.5

# From the rows and columns of cells to the groups within which they are ranked.
Grouping = Callable[[np.ndarray, np.ndarray], np.ndarray]


def label_propensities(counts: ArrayLike, n_rows: int) -> np.ndarray:
    """Estimate the chance that each label is recorded where it applies, as in Jain et al. 2016.

    Parameters
    ----------
    counts : array of shape (L,)
        How many of the ``n_rows`` training rows have each label.
    n_rows : int

    Returns
    -------
    ndarray of shape (L,)
    """
    rarity = (1 + _PROPENSITY_OFFSET) / (np.asarray(counts, float) + _PROPENSITY_OFFSET)
    return 1 / (1 + max(np.log(n_rows) - 1, 0) * rarity**_PROPENSITY_POWER)


class Places(NamedTuple):
    """For each true cell, the weight of the cells that beat it and that tie, itself included."""

    above: np.ndarray
    tied: np.ndarray

    @property
    def rank(self) -> np.ndarray:
        """The rank from 1, with every tie counted against the cell."""
        return self.above + self.tied


class Ranking:
    """The ranking scores of ``scores`` (n, L). A cell that a sparse matrix omits scores 0."""

    def __init__(self, truth: Labels, scores: Matrix, weights: np.ndarray) -> None:
        self.scores, self.weights, self.shape = scores, weights, truth.shape
        self.rows, self.columns = truth.on.nonzero()
        self.unknown = truth.unknown.nonzero()
        self.n_true = np.bincount(self.rows, minlength=len(truth))
        self.n_false = truth.n_labels - self.n_true - truth.unknown.sum(axis=1)

    def precision_at(self, k: int) -> float:
        """Return the share of each row's best ``k`` labels that are true."""
        return self._mean(self._row_sums(self._chance_in_top(k)) / k)

    def recall_at(self, k: int) -> float:
        """Return the share of each row's true labels that are among its best ``k``."""
        return self._mean(self._row_sums(self._chance_in_top(k)) / np.maximum(self.n_true, 1))

    def ndcg_at(self, k: int) -> float:
        """Return the discounted gain of each row's best ``k`` labels, over the most it could be."""
        k = min(k, self.shape[1])
        gain_to = np.append(0, np.cumsum(1 / np.log2(np.arange(k) + 2)))
        above, tied = self._in_row[0]
        first, last = (np.minimum(place, k).astype(int) for place in (above, above + tied))
        gains = self._row_sums((gain_to[last] - gain_to[first]) / tied)
        return self._mean(gains / gain_to[self.n_true.clip(1, k)])

    def propensity_precision_at(self, k: int, propensities: np.ndarray) -> float:
        """Return precision with each hit worth 1 / propensity, over the most it could be."""
        worth = 1 / propensities[self.columns]
        order = np.lexsort((-worth, self.rows))
        is_among_best = np.arange(len(order)) - self.rows.searchsorted(self.rows) < k
        most = self._mean(self._row_sums(worth[order] * is_among_best))
        return self._mean(self._row_sums(worth * self._chance_in_top(k))) / most

    def one_error(self) -> float:
        """Return the share of rows whose best label is false."""
        return 1 - self.precision_at(1)

    def ranking_loss(self) -> float:
        """Return the share of (true, false) pairs in the wrong order. A tie is wrong."""
        rank, rank_among_true = (places.rank for places in self._in_row)
        n_pairs = self.n_true * self.n_false
        misordered = self._row_sums(rank - rank_among_true)
        return self._mean(misordered / np.maximum(n_pairs, 1), n_pairs > 0)

    def coverage(self) -> float:
        """Return the rank of each row's last true label."""
        last = np.zeros(self.shape[0])
        np.maximum.at(last, self.rows, self._in_row[0].rank)
        return self._mean(last)

    def average_precision(self) -> float:
        """Return the mean precision at the rank of each true label."""
        rank, rank_among_true = (places.rank for places in self._in_row)
        return self._mean(self._row_sums(rank_among_true / rank) / np.maximum(self.n_true, 1))

    def micro_auc(self) -> float:
        """Return the area under the ROC curve of all known cells, or NaN if they are all alike."""
        total = self.weights.sum() * self.shape[1]
        return float(self._areas(lambda rows, _: np.zeros_like(rows), np.array([total]))[0])

    @cached_property
    def label_aucs(self) -> np.ndarray:
        """Each label's area under the ROC curve, or NaN where its known cells are all alike."""
        return self._areas(lambda _, columns: columns, np.full(self.shape[1], self.weights.sum()))

    def macro_auc(self) -> float:
        """Return the mean of the labels' areas that are defined."""
        return np.nan if np.isnan(self.label_aucs).all() else float(np.nanmean(self.label_aucs))

    @cached_property
    def _in_row(self) -> tuple[Places, Places]:
        n_rows, n_labels = self.shape
        return self._places(lambda rows, _: rows, np.full(n_rows, n_labels), np.ones(n_rows))

    def _chance_in_top(self, k: int) -> np.ndarray:
        """Return each true cell's chance of a place in its row's top ``k``, as ties share them."""
        above, tied = self._in_row[0]
        return np.clip((k - above) / tied, 0, 1)

    def _row_sums(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.rows, values, self.shape[0])

    def _mean(self, values: np.ndarray, defined: np.ndarray | None = None) -> float:
        weights = self.weights * (self.n_true > 0 if defined is None else defined)
        return float(np.average(values, weights=weights)) if weights.any() else np.nan

    def _areas(self, group_of: Grouping, totals: np.ndarray) -> np.ndarray:
        def weight_of(values: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
            return np.bincount(group_of(rows, columns), values * self.weights[rows], len(totals))

        known, true = self._places(group_of, totals, self.weights)
        beaten_by = known.above - true.above + (known.tied - true.tied) / 2
        on = weight_of(np.ones(1), self.rows, self.columns)
        off = totals - on - weight_of(np.ones(1), *self.unknown)
        # With fractional weights, an empty class sums to rounding error and not to 0.
        n_pairs = np.where((on > 0) & (off > 1e-9 * totals), on * off, np.nan)
        return 1 - weight_of(beaten_by, self.rows, self.columns) / n_pairs

    def _places(
        self, group_of: Grouping, totals: np.ndarray, weights: np.ndarray
    ) -> tuple[Places, Places]:
        """Place the true cells among the known and among the true cells of their groups.

        ``totals`` is the weight of all the cells in each group, and ``weights`` that of each row's.
        """
        true_cells = group_of(self.rows, self.columns), self._at(self.rows, self.columns)
        known, true = _Tally(*true_cells), _Tally(*true_cells)
        true.add(*true_cells, weights[self.rows])
        omitted = totals.astype(float)
        for rows, columns, values in self._stored_cells():
            known.add(group_of(rows, columns), values, weights[rows])
            omitted -= np.bincount(group_of(rows, columns), weights[rows], len(totals))
        known.add(np.arange(len(totals)), np.zeros(len(totals)), omitted)
        known.add(group_of(*self.unknown), self._at(*self.unknown), -weights[self.unknown[0]])
        return known.places(), true.places()

    def _at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self.scores[rows, columns] if len(rows) else np.empty(0)

    def _stored_cells(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        for part in row_chunks(self.shape[0], _BYTES_PER_CELL * self.scores.size / self.shape[0]):
            cells = sparse.coo_array(self.scores[part])
            yield cells.row + part.start, cells.col, cells.data


class _Tally:
    """Adds up, for each of some cells, the weight of the cells in its group at or above it."""

    def __init__(self, groups: np.ndarray, values: np.ndarray) -> None:
        # Complex numbers sort by their real part first, so one search serves every group. The
        # first level is below every cell.
        levels, self.level_of = np.unique(groups + 1j * values, return_inverse=True)
        self.levels = np.append(-1, levels)
        self.reached, self.tied = np.zeros((2, len(self.levels)))

    def add(self, groups: np.ndarray, values: np.ndarray, weights: np.ndarray) -> None:
        keys = groups + 1j * values
        below = self.levels.searchsorted(keys, "right") - 1
        nearest = self.levels[below]
        np.add.at(self.reached, below, weights * (nearest.real == groups))
        np.add.at(self.tied, below, weights * (nearest == keys))

    def places(self) -> Places:
        groups, running = self.levels.real, np.append(0, self.reached.cumsum())
        at_or_above = running[groups.searchsorted(groups, "right")] - running[:-1]
        return Places((at_or_above - self.tied)[self.level_of + 1], self.tied[self.level_of + 1])
