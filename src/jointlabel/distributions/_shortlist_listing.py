"""The working form of ``Shortlisted``: a small distribution over the labels that a query needs."""

import numpy as np
from scipy import sparse

from ..runtime import Matrix
from ._base import LabelDistribution
from ._form import Form, Scope
from ._lists import largest
from ._mixture import Mixture


class Listing(LabelDistribution):
    """A mixture of cases as in ``Shortlisted``, over W columns, within ``scope``.

    ``columns`` (n, W) gives each column's label among ``n_all``. Where it is -1, the column stands
    in for unlisted labels: it takes its share of the probability, and is never part of an answer.
    ``log_kept`` (n,) is the log-probability that the mixture gave to the sets in ``scope``.
    """

    row_fields = ("columns", "form", "free", "log_kept", "limits", "known")

    def __init__(self, free: Mixture, scope: Scope, columns: np.ndarray, n_all: int) -> None:
        self.rules, self.limits, self.known = scope
        steps: list[tuple[Form, np.ndarray]] = [(free, np.zeros(len(columns)))]
        if self.limits is not None:
            steps.append(steps[-1][0].limit_count(*self.limits.T))
        if self.rules is not None:
            steps.append(steps[-1][0].restrict(self.rules))
        if self.known is not None:
            steps.append(steps[-1][0].fix_cells(self.known))
        self.free, self.form = free, _as_mixture(steps[-1][0])
        self.log_kept = np.sum([log_kept for _, log_kept in steps], axis=0)
        self.columns, self.n_all, self.n_labels = columns, n_all, columns.shape[1]

    def narrow(self, sets: sparse.csr_array) -> np.ndarray:
        """Return sets (n, n_all) of listed labels as cells (n, W)."""
        rows, slots = np.nonzero(self.columns >= 0)
        cells = np.zeros(self.columns.shape, np.int8)
        cells[rows, slots] = sets[rows, self.columns[rows, slots]]
        return cells

    def widen(self, cells: Matrix) -> sparse.csr_array:
        """Return the listed columns of cells (n, W) in their places among all the labels."""
        values = cells if isinstance(cells, np.ndarray) else cells.toarray()
        rows, slots = np.nonzero((values != 0) & (self.columns >= 0))
        places = (rows.astype(np.int32), self.columns[rows, slots].astype(np.int32))
        return sparse.csr_array((values[rows, slots], places), shape=(len(self), self.n_all))

    def stand_in_factors(self) -> np.ndarray:
        """Return what to multiply an unlisted label's free probability by, in each case (n, C)."""
        stand_ins, factors = self.columns < 0, []
        free_columns = stand_ins if self.known is None else stand_ins & (self.known < 0)
        for free, case in zip(self.free.components, self.form.components, strict=True):
            coins = getattr(free, "free", free)
            before = (coins.label_probs() * free_columns).sum(axis=1)
            after = (case.label_probs() * free_columns).sum(axis=1)
            factors.append(after / np.maximum(before, 1e-300))
        return np.exp(self.form.log_weights) * np.column_stack(factors)

    def scope(self) -> Scope:
        return Scope(self.rules, self.limits, self._without_stand_ins(self.known))

    def score_sets(self, sets: np.ndarray) -> np.ndarray:
        return self.form.score_sets(sets)

    def label_probs(self) -> np.ndarray:
        return np.where(self.columns < 0, 0.0, self.form.label_probs())

    def best_sets(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        listed, log_listed = self.form.fix_cells(self._without_stand_ins(None))
        mixture = _as_mixture(listed)
        lists = [case.best_sets(k) for case in mixture.components]
        sets, scores = (np.concatenate(part, axis=1) for part in zip(*lists, strict=True))
        scores += np.repeat(mixture.log_weights + log_listed[:, None], k, axis=1)
        # The first case's best set may be in another case too.
        is_first = (sets == sets[:, :1]).all(axis=2)
        scores[is_first] = -np.inf
        scores[:, 0] = mixture.score_sets(sets[:, :1])[:, 0] + log_listed
        best = np.arange(len(self))[:, None], largest(scores, k)
        return sets[best], scores[best]

    def size_moments(self) -> np.ndarray:
        """Return moments for the F-measure's search, which then picks no stand-in.

        The search takes whatever the moments leave of 1 for the empty set's probability. Scaling
        them keeps that in proportion once the stand-ins are gone.
        """
        moments = self.form.size_moments() * (self.columns >= 0)[:, None]
        listed = moments.sum(axis=2) @ (1 / np.arange(1, moments.shape[1] + 1))
        empty = np.exp(self.score_sets(np.zeros((len(self), 1, self.n_labels), np.int8))[:, 0])
        return moments / np.maximum(listed + empty, 1e-300)[:, None, None]

    def draw_sets(self, n_samples: int, seeds: np.ndarray) -> np.ndarray:
        return self.form.draw_sets(n_samples, seeds)

    def fix_cells(self, known: np.ndarray) -> tuple[Form, np.ndarray]:
        return self.form.fix_cells(known)

    def row_bytes(self, n_sets: int) -> float:
        return self.form.row_bytes(n_sets)

    def _without_stand_ins(self, known: np.ndarray | None) -> np.ndarray:
        return np.where(self.columns < 0, 0, -1 if known is None else known).astype(np.int8)


def distinct_columns(needed: np.ndarray, spare: np.ndarray, n_spare: int) -> np.ndarray:
    """Return each row's ``needed`` labels once, in order, then ``n_spare`` new ``spare`` ones.

    All three arrays are padded with -1.
    """
    labels = np.hstack([needed, spare])
    order = np.argsort(labels, axis=1, kind="stable")
    is_new = np.empty(labels.shape, bool)
    ascending = np.take_along_axis(labels, order, axis=1)
    np.put_along_axis(is_new, order, np.diff(ascending, axis=1, prepend=-1) > 0, axis=1)
    is_new[:, needed.shape[1] :] &= is_new[:, needed.shape[1] :].cumsum(axis=1) <= n_spare
    sizes = is_new.sum(axis=1, keepdims=True)
    columns = np.full((len(labels), sizes.max(initial=0)), -1)
    columns[np.arange(columns.shape[1]) < sizes] = labels[is_new]
    return columns


def _as_mixture(form: Form) -> Mixture:
    if not isinstance(form, Mixture):
        raise TypeError(f"Restricting a mixture gave a {type(form).__name__}.")
    return form
