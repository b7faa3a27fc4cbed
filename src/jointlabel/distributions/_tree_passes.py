"""Message passing over a forest of labels.

Tables are shaped (n, L, 2, 2): row, label, the parent's value, the label's value. ``order`` puts
parents first. Working arrays have one more slot at the end, where a root's parent, -1, points.
"""

import heapq

import numpy as np
import scipy

from ..runtime import kernel

_ROUNDING_ERROR = 1e-14


@kernel
def score_sets(log_chances: np.ndarray, parents: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """Return the log-probabilities (n, m) of sets (n, m, L)."""
    scores = np.empty((sets.shape[0], sets.shape[1]))
    for row in range(sets.shape[0]):
        for index in range(sets.shape[1]):
            score = 0.0
            for label in range(len(parents)):
                given = sets[row, index, parents[label]] if parents[label] >= 0 else 0
                score += log_chances[row, label, given, sets[row, index, label]]
            scores[row, index] = score
    return scores


@kernel
def best_sets(
    log_chances: np.ndarray, parents: np.ndarray, order: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's k likeliest sets (n, k, L), and their log-probabilities (n, k).

    Max-sum finds each label's best value under either value of its parent, and the loss from
    taking the other. Every set is an earlier set with one more such detour, later in ``order``
    than its others, so a heap of detours lists the sets best first (Lawler 1972).
    """
    n_rows, n_labels = len(log_chances), len(order)
    sets = np.zeros((n_rows, k, n_labels), np.int8)
    scores = np.empty((n_rows, k))
    gaps = np.empty((n_labels, 2))
    below = np.empty((n_labels + 1, 2))
    for row in range(n_rows):
        scores[row] = -np.inf
        below[:] = 0.0
        for place in range(n_labels - 1, -1, -1):
            label = order[place]
            for given in range(2):
                off = log_chances[row, label, given, 0] + below[label, 0]
                on = log_chances[row, label, given, 1] + below[label, 1]
                gaps[label, given] = on - off
                below[parents[label], given] += max(off, on)
        heap = [(-below[-1, 0], 0, -1)]  # Cost, the earlier set's rank, the detour's place.
        for rank in range(k):
            if len(heap) == 0:
                break
            cost, earlier, detour = heapq.heappop(heap)
            scores[row, rank] = -cost
            for place in range(n_labels):
                label = order[place]
                gap = gaps[label, sets[row, rank, parents[label]] if parents[label] >= 0 else 0]
                if place < detour:
                    sets[row, rank, label] = sets[row, earlier, label]
                    continue
                sets[row, rank, label] = (gap > 0) != (place == detour)
                if place > detour and rank + 1 < k and abs(gap) < np.inf:
                    heapq.heappush(heap, (cost + abs(gap), rank, place))
    return sets, scores


def size_moments(chances: np.ndarray, parents: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Return P(label i is on and the set has s labels) at [row, s - 1, i].

    These are the coefficients of the polynomials E[y_i z^size]. Sum-product evaluates them at the
    roots of unity, and a Fourier transform recovers the coefficients.
    """
    n_rows, n_labels = chances.shape[:2]
    n_points = scipy.fft.next_fast_len(n_labels + 1, real=True)
    points = np.exp(-2j * np.pi * scipy.fft.rfftfreq(n_points))
    tables = chances.transpose(1, 2, 3, 0)[..., None]
    inside = np.ones((n_labels + 1, 2, n_rows, len(points)), complex)
    inside[:, 1] = points
    # A message can be zero, so the siblings' product is kept rather than found by dividing.
    messages, later_siblings = np.empty_like(inside), np.empty_like(inside)
    for label in order[::-1]:
        messages[label] = (tables[label] * inside[label]).sum(axis=1)
        later_siblings[label] = inside[parents[label]]
        inside[parents[label]] *= messages[label]
    outside = np.zeros_like(inside)
    outside[-1, 0] = 1.0
    for label in order:
        above = outside[parents[label]] * later_siblings[label]
        outside[parents[label]] *= messages[label]
        outside[label] = (above[:, None] * tables[label]).sum(axis=0)
        inside[label, 1] *= outside[label, 1]
    moments = scipy.fft.irfft(inside[:-1, 1], n_points)[:, :, 1 : n_labels + 1].transpose(1, 2, 0)
    moments[moments < _ROUNDING_ERROR] = 0.0
    return moments[:, : np.flatnonzero(moments.any(axis=(0, 2))).max(initial=0) + 1]
