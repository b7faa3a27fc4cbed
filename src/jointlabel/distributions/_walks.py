"""Independent labels as a walk that counts the labels switched on so far.

A row's walk has states 0 to ``top``. It may end in any state from ``low`` up. With no upper limit
the top state absorbs further labels, so a row with no limits at all needs only one state.
"""

import numpy as np

from ..runtime import kernel


def count_states(limits: np.ndarray, n_labels: int) -> np.ndarray:
    """Turn count limits (n, 2) into (n, 3): ``low``, ``top``, and the state after ``top``."""
    low, high = limits[:, 0], limits[:, 1]
    absorbing = high >= n_labels
    top = np.where(absorbing, low, high)
    return np.column_stack([low, top, np.where(absorbing, top, top + 1)]).astype(np.int64)


def completion_chances(log_chances: np.ndarray, states: np.ndarray) -> np.ndarray:
    """Return the log-chance of a legal end from each state before each label: (n, L + 1, S).

    The states past a row's ``top`` are dead ends.
    """
    n_rows, n_labels, _ = log_chances.shape
    state = np.arange(states[:, 1].max() + 2)
    alive = state <= states[:, [1]]
    after = successors(states)
    ahead = np.full((n_rows, n_labels + 1, len(state)), -np.inf)
    ahead[:, -1][alive & (state >= states[:, [0]])] = 0.0
    for label in reversed(range(n_labels)):
        stay = log_chances[:, label, :1] + ahead[:, label + 1]
        step = log_chances[:, label, 1:] + np.take_along_axis(ahead[:, label + 1], after, 1)
        ahead[:, label] = np.where(alive, np.logaddexp(stay, step), -np.inf)
    return ahead


def successors(states: np.ndarray) -> np.ndarray:
    """Return the state that follows each state when a label is on, of shape (n, S)."""
    return np.minimum(np.arange(states[:, 1].max() + 2) + 1, states[:, [2]])


@kernel
def best_walks(
    log_chances: np.ndarray, states: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's k likeliest legal sets (n, k, L), and their log-chances (n, k)."""
    n_rows, n_labels, _ = log_chances.shape
    sets = np.zeros((n_rows, k, n_labels), np.int8)
    scores = np.empty((n_rows, k))
    for row in range(n_rows):
        low, top, after_top = states[row, 0], states[row, 1], states[row, 2]
        ahead = np.full((top + 2, k), -np.inf)
        here = np.full((top + 2, k), -np.inf)
        choices = np.zeros((n_labels, top + 2, k), np.int32)  # 2 * next rank + value
        for state in range(low, top + 1):
            ahead[state, 0] = 0.0
        for label in range(n_labels - 1, -1, -1):
            for state in range(top + 1):
                after = min(state + 1, after_top)
                off_rank = on_rank = 0
                for rank in range(k):
                    off = log_chances[row, label, 0] + ahead[state, off_rank]
                    on = log_chances[row, label, 1] + ahead[after, on_rank]
                    here[state, rank] = max(off, on)
                    if off >= on:
                        choices[label, state, rank] = 2 * off_rank
                        off_rank += 1
                    else:
                        choices[label, state, rank] = 2 * on_rank + 1
                        on_rank += 1
            ahead, here = here, ahead
        for index in range(k):
            scores[row, index] = ahead[0, index]
            state, rank = 0, index
            for label in range(n_labels):
                choice = choices[label, state, rank]
                rank = choice >> 1
                if choice & 1:
                    sets[row, index, label] = 1
                    state = min(state + 1, after_top)
    return sets, scores
