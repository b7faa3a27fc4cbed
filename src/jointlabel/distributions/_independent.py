"""Independent labels, with or without a limit on their number."""

import numpy as np
from scipy.special import expit

from ._base import LabelDistribution
from ._form import Form, overlap
from ._independent_passes import count_chances, flip_costs, leave_one_out
from ._random import uniforms
from ._walks import best_walks, completion_chances, count_states, successors


class Independent(LabelDistribution):
    """A separate coin for each label. Every query is exact.

    Parameters
    ----------
    logits : ndarray of shape (n, L)
        Log-odds. An infinite one makes its label certain.
    """

    row_fields = ("logits",)

    def __init__(self, logits: np.ndarray) -> None:
        self.logits = np.ascontiguousarray(logits, dtype=np.float64)
        self.n_labels = logits.shape[1]

    def score_sets(self, sets: np.ndarray) -> np.ndarray:
        penalties = flip_costs(np.ascontiguousarray(self.logits), np.ascontiguousarray(sets))
        return -np.log1p(np.exp(-np.abs(self.logits))).sum(axis=1, keepdims=True) - penalties

    def label_probs(self) -> np.ndarray:
        return expit(self.logits)

    def best_sets(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        if k == 1:
            mode = (self.logits > 0).astype(np.int8)[:, None]
            return mode, self.score_sets(mode)
        unlimited = np.tile([0, self.n_labels], (len(self), 1))
        return best_walks(self.log_chances(), count_states(unlimited, self.n_labels), k)

    def draw_sets(self, n_samples: int, seeds: np.ndarray) -> np.ndarray:
        levels = uniforms(seeds, n_samples, self.n_labels)
        return (levels < expit(self.logits)[:, None]).astype(np.int8)

    def fix_cells(self, known: np.ndarray) -> tuple["Independent", np.ndarray]:
        signs = np.where(known == 1, 1.0, -1.0)
        log_chances = np.where(known < 0, 0.0, -np.logaddexp(0.0, -signs * self.logits))
        return Independent(np.where(known < 0, self.logits, signs * np.inf)), log_chances.sum(1)

    def limit_count(self, low: np.ndarray, high: np.ndarray) -> tuple[Form, np.ndarray]:
        return CountedIndependent.within(self, np.column_stack([low, high]))

    def size_moments(self) -> np.ndarray:
        chances = np.ascontiguousarray(self.label_probs())
        size_chances, largest_sizes = count_chances(chances)
        moments = np.zeros((len(self), max(1, largest_sizes.max()), self.n_labels))
        leave_one_out(chances, size_chances, largest_sizes, moments)
        return moments

    def log_chances(self) -> np.ndarray:
        """Return the log-probability of off and on, of shape (n, L, 2)."""
        return -np.logaddexp(0.0, np.stack([self.logits, -self.logits], axis=2))


class CountedIndependent(LabelDistribution):
    """Independent labels, given that their count is within limits.

    Every query is exact, except the F-measure decision, which samples beyond 12 labels.
    """

    row_fields = ("limits", "free", "log_total")

    def __init__(self, free: Independent, limits: np.ndarray, log_total: np.ndarray) -> None:
        self.free = free
        self.limits = limits
        self.log_total = log_total
        self.n_labels = free.n_labels

    @staticmethod
    def within(free: Independent, limits: np.ndarray) -> tuple["CountedIndependent", np.ndarray]:
        """Limit ``free``, and also return the log-probability that it kept the limits."""
        states = count_states(limits, free.n_labels)
        log_total = completion_chances(free.log_chances(), states)[:, 0, 0].copy()
        void = (log_total == -np.inf) | (limits[:, 0] > limits[:, 1])
        usable = np.where(void[:, None], [0, free.n_labels], limits)
        limited = CountedIndependent(free, usable, np.where(void, 0.0, log_total))
        return limited, np.where(void, -np.inf, log_total)

    def score_sets(self, sets: np.ndarray) -> np.ndarray:
        sizes = sets.sum(axis=2)
        legal = (sizes >= self.limits[:, :1]) & (sizes <= self.limits[:, 1:])
        return np.where(legal, self.free.score_sets(sets) - self.log_total[:, None], -np.inf)

    def label_probs(self) -> np.ndarray:
        on_chances, after = self._steps()
        occupancy = np.zeros(after.shape)
        occupancy[:, 0] = 1.0
        marginals = np.empty((len(self), self.n_labels))
        for label in range(self.n_labels):
            moving = occupancy * on_chances[:, label]
            marginals[:, label] = moving.sum(axis=1)
            occupancy -= moving
            np.add.at(occupancy, (np.arange(len(self))[:, None], after), moving)
        return marginals

    def best_sets(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        states = count_states(self.limits, self.n_labels)
        sets, scores = best_walks(self.free.log_chances(), states, k)
        return sets, scores - self.log_total[:, None]

    def draw_sets(self, n_samples: int, seeds: np.ndarray) -> np.ndarray:
        on_chances, after = self._steps()
        levels = uniforms(seeds, n_samples, self.n_labels)
        sets = np.empty(levels.shape, np.int8)
        state = np.zeros((len(self), n_samples), np.int64)
        for label in range(self.n_labels):
            on = levels[:, :, label] < np.take_along_axis(on_chances[:, label], state, 1)
            state = np.where(on, np.take_along_axis(after, state, 1), state)
            sets[:, :, label] = on
        return sets

    def fix_cells(self, known: np.ndarray) -> tuple[Form, np.ndarray]:
        free, log_evidence = self.free.fix_cells(known)
        limited, log_total = self.within(free, self.limits)
        return limited, log_evidence + log_total - self.log_total

    def limit_count(self, low: np.ndarray, high: np.ndarray) -> tuple[Form, np.ndarray]:
        limits = overlap(self.limits, np.column_stack([low, high]))
        limited, log_total = self.within(self.free, limits)
        return limited, log_total - self.log_total

    def _steps(self) -> tuple[np.ndarray, np.ndarray]:
        """Return P(label is on given the state), of shape (n, L, S), and the states' successors."""
        states = count_states(self.limits, self.n_labels)
        log_chances, after = self.free.log_chances(), successors(states)
        ahead = completion_chances(log_chances, states)[:, 1:]
        on = log_chances[:, :, 1:] + np.take_along_axis(ahead, after[:, None], 2)
        off = log_chances[:, :, :1] + ahead
        return expit(on - np.where(on == -np.inf, 0.0, off)), after
