"""Distributions that stay compact, and build their working form a chunk at a time."""

from abc import abstractmethod
from functools import cached_property
from typing import Self

import numpy as np

from ._base import LabelDistribution


class Deferred(LabelDistribution):
    """A distribution that answers through another, built by ``_expand`` for each chunk."""

    @abstractmethod
    def _expand(self) -> LabelDistribution:
        """Build the working form of these rows."""

    @cached_property
    def _expanded(self) -> LabelDistribution:
        return self._expand()

    def _take(self, rows: slice | np.ndarray) -> Self:
        part = super()._take(rows)
        if "_expanded" in vars(self):
            part._expanded = self._expanded._take(rows)
        return part

    def _log_prob(self, sets: np.ndarray) -> np.ndarray:
        return self._expanded._log_prob(sets)

    def _marginals(self) -> np.ndarray:
        return self._expanded._marginals()

    def _top_k(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        return self._expanded._top_k(k)

    def _sample(self, n_samples: int, seeds: np.ndarray) -> np.ndarray:
        return self._expanded._sample(n_samples, seeds)

    def _condition(self, known: np.ndarray) -> tuple[LabelDistribution, np.ndarray]:
        return self._expanded._condition(known)

    def _size_moments(self) -> np.ndarray:
        return self._expanded._size_moments()

    def _limit_count(
        self, low: np.ndarray, high: np.ndarray
    ) -> tuple[LabelDistribution, np.ndarray]:
        return self._expanded._limit_count(low, high)

    def _decide(self, objective: str, beta: float, limits: np.ndarray | None = None) -> np.ndarray:
        return self._expanded._decide(objective, beta, limits)


class Conditioned(Deferred):
    """``base``, given cells (n, L) of 0 or 1, with -1 left free. As exact as ``base``."""

    _row_fields = ("known", "base")

    def __init__(self, base: LabelDistribution, known: np.ndarray) -> None:
        self.base = base
        self.known = known
        self.n_labels = base.n_labels
        self.label_names = base.label_names

    def _expand(self) -> LabelDistribution:
        return self.base._condition(self.known)[0]

    def _row_bytes(self, n_sets: int) -> float:
        return 2 * self.base._row_bytes(n_sets)
