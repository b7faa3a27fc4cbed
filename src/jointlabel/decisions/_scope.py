"""Keeping Hamming and F-measure answers within rules, count limits and known cells.

Such an answer need not be a possible set, so removing sets from a distribution is not enough.
"""

from typing import NamedTuple

import numpy as np

from ..distributions import Conditioned, CountLimited, Deferred, LabelDistribution
from ._constraints import Constraints, with_known


class Scope(NamedTuple):
    """The answers allowed in n rows: by rules, count limits (n, 2), and cells (n, L) or -1."""

    constraints: Constraints | None
    limits: np.ndarray
    known: np.ndarray

    def given(self, known: np.ndarray) -> "Scope":
        """Add known cells."""
        return self._replace(known=np.where(known < 0, self.known, known))

    def within(self, limits: np.ndarray | None) -> "Scope":
        """Add count limits."""
        if limits is None:
            return self
        both = np.stack([self.limits, limits])
        return self._replace(limits=np.column_stack([both[..., 0].max(0), both[..., 1].min(0)]))

    def decide(self, joint: LabelDistribution, objective: str, beta: float) -> np.ndarray:
        """Return the allowed answers (n, L) with the best expected score under ``joint``."""
        answers = joint._decide(objective, beta, self.limits).astype(np.int8)
        if objective == "exact_match" or self.constraints is None:
            return answers
        legal = self.constraints.allow(answers) & (self.known != 1 - answers).all(axis=1)
        if len(rows := np.flatnonzero(~legal)):
            part = joint._take(rows)
            search = _Search(self.constraints, self.limits[rows], self.known[rows])
            if objective == "hamming":
                answers[rows] = search.for_hamming(part._marginals())
            else:
                answers[rows] = search.for_f_measure(part._size_moments(), beta, part.mode())
        return answers


class Scoped(Deferred):
    """``base``, whose sets all lie in a scope, with its decisions kept there too."""

    _row_fields = ("known", "limits", "base")

    def __init__(self, base: LabelDistribution, scope: Scope) -> None:
        self.base = base
        self.constraints, self.limits, self.known = scope
        self.n_labels = base.n_labels
        self.label_names = base.label_names
        self._n_unconverged = base._n_unconverged

    def _scope(self) -> Scope:
        return Scope(self.constraints, self.limits, self.known)

    def _expand(self) -> LabelDistribution:
        return self.base

    def _condition(self, known: np.ndarray) -> tuple[LabelDistribution, np.ndarray]:
        conditioned, log_evidence = self._expanded._condition(known)
        return Scoped(conditioned, self._scope().given(known)), log_evidence

    def _decide(self, objective: str, beta: float, limits: np.ndarray | None = None) -> np.ndarray:
        return self._scope().within(limits).decide(self._expanded, objective, beta)

    def _row_bytes(self, n_sets: int) -> float:
        return self.base._row_bytes(n_sets)


def scope_of(joint: LabelDistribution) -> Scope:
    """Return what the answers of ``joint`` already obey."""
    if isinstance(joint, Scoped):
        return joint._scope()
    if isinstance(joint, Conditioned):
        return scope_of(joint.base).given(joint.known)
    if isinstance(joint, CountLimited):
        return scope_of(joint.base).within(joint.limits)
    shape = (len(joint), joint.n_labels)
    return Scope(None, np.tile([0, shape[1]], (shape[0], 1)), np.broadcast_to(np.int8(-1), shape))


class _Search(NamedTuple):
    constraints: Constraints
    limits: np.ndarray
    known: np.ndarray

    def for_hamming(self, marginals: np.ndarray) -> np.ndarray:
        gains = 2 * marginals - 1
        answers, _ = self.constraints.best(self._scores(gains))
        sizes = answers.sum(axis=1)
        inside = (sizes >= self.limits[:, 0]) & (sizes <= self.limits[:, 1])
        best = np.where(inside, np.inf, -np.inf)
        for size in range(self.limits[~inside, 1].max(initial=-1) + 1):
            self._improve(answers, best, gains, size)
        return answers

    def for_f_measure(self, moments: np.ndarray, beta: float, modes: np.ndarray) -> np.ndarray:
        """For a given size of answer, the expected F-measure is a sum over its labels."""
        true_sizes = np.arange(1, moments.shape[1] + 1)
        size_chances = moments.sum(axis=2) / true_sizes
        answers, mode_sizes = modes.astype(np.int8), modes.sum(axis=1, keepdims=True)
        weights = (1 + beta**2) / (beta**2 * true_sizes + mode_sizes)
        best = np.einsum("ns,nsl,nl->n", weights, moments, modes)
        empty_chance = 1 - size_chances.sum(axis=1)
        may_be_empty = self.constraints.allow(np.zeros_like(answers)) & (self.limits[:, 0] == 0)
        empty = may_be_empty & (self.known < 1).all(axis=1) & (empty_chance >= best)
        answers[empty], best[empty] = 0, empty_chance[empty]
        for size in range(1, min(modes.shape[1], self.limits[:, 1].max()) + 1):
            weights = (1 + beta**2) / (beta**2 * true_sizes + size)
            # Even perfect recall cannot win at this size, and that ceiling only falls.
            if (size_chances @ (weights * true_sizes) <= best).all():
                break
            self._improve(answers, best, weights @ moments, size)
        return answers

    def _improve(self, answers: np.ndarray, best: np.ndarray, gains: np.ndarray, size: int) -> None:
        """Replace the answers that a legal set of ``size`` labels beats."""
        ceiling = -np.sort(-gains, axis=1)[:, :size].sum(axis=1)
        fits = (self.limits[:, 0] <= size) & (size <= self.limits[:, 1])
        rows = np.flatnonzero(fits & (ceiling > best))
        sets, sums = self.constraints.best(self._scores(gains)[rows], size)
        better = sums > best[rows]
        answers[rows[better]], best[rows[better]] = sets[better], sums[better]

    def _scores(self, gains: np.ndarray) -> np.ndarray:
        return with_known(np.stack([np.zeros_like(gains), gains], axis=2), self.known)
