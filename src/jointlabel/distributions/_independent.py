"""Labels that say nothing about each other."""

import numpy as np
from scipy.special import expit

from ..runtime import kernel
from ._base import LabelDistribution
from ._random import uniforms
from ._walks import best_walks, count_states

_NEGLIGIBLE = 1e-18


class Independent(LabelDistribution):
    """A separate coin for each label. Every query is exact.

    Parameters
    ----------
    logits : ndarray of shape (n, L)
        Log-odds. An infinite one makes its label certain.
    """

    _row_fields = ("logits",)

    def __init__(self, logits: np.ndarray) -> None:
        self.logits = np.ascontiguousarray(logits, dtype=np.float64)
        self.n_labels = logits.shape[1]

    def _log_prob(self, sets: np.ndarray) -> np.ndarray:
        penalties = _flip_costs(np.ascontiguousarray(self.logits), np.ascontiguousarray(sets))
        return -np.log1p(np.exp(-np.abs(self.logits))).sum(axis=1, keepdims=True) - penalties

    def _marginals(self) -> np.ndarray:
        return expit(self.logits)

    def _top_k(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        if k == 1:
            mode = (self.logits > 0).astype(np.int8)[:, None]
            return mode, self._log_prob(mode)
        unlimited = np.tile([0, self.n_labels], (len(self), 1))
        return best_walks(self._log_chances(), count_states(unlimited, self.n_labels), k)

    def _sample(self, n_samples: int, seeds: np.ndarray) -> np.ndarray:
        levels = uniforms(seeds, n_samples, self.n_labels)
        return (levels < expit(self.logits)[:, None]).astype(np.int8)

    def _condition(self, known: np.ndarray) -> tuple["Independent", np.ndarray]:
        signs = np.where(known == 1, 1.0, -1.0)
        log_chances = np.where(known < 0, 0.0, -np.logaddexp(0.0, -signs * self.logits))
        return Independent(np.where(known < 0, self.logits, signs * np.inf)), log_chances.sum(1)

    def _limit_count(
        self, low: np.ndarray, high: np.ndarray
    ) -> tuple[LabelDistribution, np.ndarray]:
        from ._counted import CountedIndependent  # It is built on this form.

        return CountedIndependent.within(self, np.column_stack([low, high]))

    def _size_moments(self) -> np.ndarray:
        chances = np.ascontiguousarray(self._marginals())
        size_chances, largest_sizes = _size_chances(chances)
        moments = np.zeros((len(self), max(1, largest_sizes.max()), self.n_labels))
        _leave_one_out(chances, size_chances, largest_sizes, moments)
        return moments

    def _log_chances(self) -> np.ndarray:
        """Return the log-probability of off and on, of shape (n, L, 2)."""
        return -np.logaddexp(0.0, np.stack([self.logits, -self.logits], axis=2))


@kernel
def _flip_costs(logits: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """Return how far each set's log-probability lies below the mode's."""
    costs = np.empty(sets.shape[:2])
    for row in range(sets.shape[0]):
        for index in range(sets.shape[1]):
            cost = 0.0
            for label in range(sets.shape[2]):
                if (sets[row, index, label] != 0) != (logits[row, label] > 0):
                    cost += abs(logits[row, label])
            costs[row, index] = cost
    return costs


@kernel
def _size_chances(chances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's distribution of the label count, and its last count that matters."""
    n_rows, n_labels = chances.shape
    sizes = np.zeros((n_rows, n_labels + 1))
    largest = np.zeros(n_rows, np.int64)
    for row in range(n_rows):
        sizes[row, 0] = 1.0
        top = 0
        for label in range(n_labels):
            on = chances[row, label]
            if sizes[row, top] * on > _NEGLIGIBLE:
                top += 1
            for size in range(top, 0, -1):
                sizes[row, size] = sizes[row, size] * (1.0 - on) + sizes[row, size - 1] * on
            sizes[row, 0] *= 1.0 - on
        largest[row] = top
    return sizes, largest


@kernel
def _leave_one_out(
    chances: np.ndarray, sizes: np.ndarray, largest: np.ndarray, moments: np.ndarray
) -> None:
    """Divide each label out of the count distribution, from whichever end is stable."""
    n_rows, n_labels = chances.shape
    odds = np.empty(n_labels)
    for row in range(n_rows):
        for label in range(n_labels):
            on = chances[row, label]
            odds[label] = on / (1.0 - on) if on <= 0.5 else 0.0
            moments[row, 0, label] = odds[label] * sizes[row, 0]
        for size in range(1, largest[row]):
            total, smaller, current = sizes[row, size], moments[row, size - 1], moments[row, size]
            for label in range(n_labels):
                current[label] = odds[label] * max(total - smaller[label], 0.0)
        for label in range(n_labels):
            on = chances[row, label]
            if on > 0.5:
                larger = 0.0
                for size in range(largest[row], 0, -1):
                    larger = max(sizes[row, size] - larger * (1.0 - on) / on, 0.0)
                    moments[row, size - 1, label] = larger
