"""Searching the legal sets for the best Hamming and F-measure answers."""

from typing import NamedTuple

import numpy as np

from ._inequalities import Inequalities, with_known


class AnswerSearch(NamedTuple):
    """The answers allowed in n rows: by rules, count limits (n, 2), and cells (n, L) or -1."""

    constraints: Inequalities
    limits: np.ndarray
    known: np.ndarray

    def for_hamming(self, marginals: np.ndarray) -> np.ndarray:
        """Return the allowed answers (n, L) with the fewest expected mistakes."""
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
