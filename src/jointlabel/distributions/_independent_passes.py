"""The compiled loops over independent labels."""

import numpy as np

from ..runtime import kernel

_NEGLIGIBLE = 1e-18


@kernel
def flip_costs(logits: np.ndarray, sets: np.ndarray) -> np.ndarray:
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
def count_chances(chances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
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
def leave_one_out(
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
