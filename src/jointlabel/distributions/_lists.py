"""Working with a list of scored label sets in each row."""

import numpy as np

from ._random import uniforms
from ._sets import set_keys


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


def repeats(sets: np.ndarray) -> np.ndarray:
    """Mark the sets in (n, m, L) that already appeared earlier in their row."""
    keys = set_keys(sets)
    order = np.argsort(keys, axis=1, kind="stable")
    ordered = np.take_along_axis(keys, order, 1)
    marks = np.zeros(keys.shape, dtype=bool)
    np.put_along_axis(marks, order[:, 1:], ordered[:, 1:] == ordered[:, :-1], 1)
    return marks
