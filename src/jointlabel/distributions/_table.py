"""A probability for each set in a list."""

import numpy as np
from scipy import sparse

from ._base import LabelDistribution
from ._random import uniforms
from ._sets import LabelSets


class Table(LabelDistribution):
    """One probability for each of S listed sets, and none for other sets. Every query is exact.

    Parameters
    ----------
    sets : LabelSets
        The support, shared by all rows.
    log_probs : ndarray of shape (n, S)
        Normalised in each row. ``from_scores`` normalises.
    """

    _row_fields = ("log_probs",)

    def __init__(self, sets: LabelSets, log_probs: np.ndarray) -> None:
        if log_probs.shape[1] != len(sets):
            raise ValueError(f"Got {log_probs.shape[1]} probabilities for {len(sets)} label sets.")
        self.sets = sets
        self.log_probs = log_probs
        self.n_labels = sets.n_labels

    @classmethod
    def from_scores(cls, sets: LabelSets, scores: np.ndarray) -> tuple["Table", np.ndarray]:
        """Normalise log-scores (n, S), and also return each row's log of their total."""
        log_probs, log_total = normalise(scores)
        return cls(sets, log_probs), log_total

    def _log_prob(self, sets: np.ndarray) -> np.ndarray:
        positions = self.sets.find(sets)
        return np.where(positions < 0, -np.inf, np.take_along_axis(self.log_probs, positions, 1))

    def _marginals(self) -> np.ndarray:
        return np.exp(self.log_probs) @ self.sets.matrix

    def _top_k(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        positions = largest(self.log_probs, min(k, len(self.sets)))
        return pad(self.sets.take(positions), np.take_along_axis(self.log_probs, positions, 1), k)

    def _sample(self, n_samples: int, seeds: np.ndarray) -> np.ndarray:
        return self.sets.take(draw_positions(self.log_probs, n_samples, seeds))

    def _condition(self, known: np.ndarray) -> tuple[LabelDistribution, np.ndarray]:
        signs = (known == 1).astype(np.float32) - (known == 0)
        return self._keep(signs @ self.sets.matrix.T == (known == 1).sum(axis=1, keepdims=True))

    def _limit_count(
        self, low: np.ndarray, high: np.ndarray
    ) -> tuple[LabelDistribution, np.ndarray]:
        sizes = self.sets.sizes
        return self._keep((sizes >= low[:, None]) & (sizes <= high[:, None]))

    def _size_moments(self) -> np.ndarray:
        matrix, sizes = self.sets.matrix, self.sets.sizes
        n_sizes = max(1, sizes.max())
        cells = (np.repeat(sizes, sizes) - 1) * self.n_labels + matrix.indices
        shape = (len(sizes), n_sizes * self.n_labels)
        by_size = sparse.csr_array((matrix.data, cells, matrix.indptr), shape=shape)
        return (np.exp(self.log_probs) @ by_size).reshape(len(self), n_sizes, self.n_labels)

    def _row_bytes(self, n_sets: int) -> float:
        return 32.0 * len(self.sets) + super()._row_bytes(n_sets)

    def _keep(self, allowed: np.ndarray) -> tuple["Table", np.ndarray]:
        return self.from_scores(self.sets, np.where(allowed, self.log_probs, -np.inf))


def normalise(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return log-probabilities (n, S) and log-totals (n,). A row with no mass turns uniform."""
    top = scores.max(axis=1)
    void = top == -np.inf
    shifted = scores - np.where(void, 0.0, top)[:, None]
    shifted[void] = 0.0
    log_sum = np.log(np.exp(shifted).sum(axis=1))
    shifted -= log_sum[:, None]
    return shifted, top + log_sum


def largest(scores: np.ndarray, k: int) -> np.ndarray:
    """Return the positions (n, k) of each row's largest scores, best first and earliest on ties."""
    if k == 1:
        return scores.argmax(axis=1)[:, None]
    cut = np.partition(scores, -k, axis=1)[:, [-k]]
    above, level = scores > cut, scores == cut
    room = k - above.sum(axis=1, keepdims=True)
    positions = np.nonzero(above | (level & (level.cumsum(axis=1) <= room)))[1].reshape(-1, k)
    order = np.argsort(-np.take_along_axis(scores, positions, 1), axis=1, kind="stable")
    return np.take_along_axis(positions, order, 1)


def pad(sets: np.ndarray, log_probs: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Lengthen each row's list of sets to ``k``, with impossible ones."""
    if (missing := k - sets.shape[1]) == 0:
        return sets, log_probs
    return (
        np.pad(sets, ((0, 0), (0, missing), (0, 0))),
        np.pad(log_probs, ((0, 0), (0, missing)), constant_values=-np.inf),
    )


def draw_positions(log_probs: np.ndarray, n_samples: int, seeds: np.ndarray) -> np.ndarray:
    """Draw (n, n_samples) positions from each row's log-probabilities."""
    totals = np.exp(log_probs).cumsum(axis=1)
    levels = uniforms(seeds, n_samples) * totals[:, -1:]
    return np.array([np.searchsorted(*row) for row in zip(totals, levels, strict=True)])
