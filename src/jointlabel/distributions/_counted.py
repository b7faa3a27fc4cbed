"""Distributions with a limit on the number of labels."""

import numpy as np
from scipy.special import expit

from ._base import LabelDistribution
from ._deferred import Deferred
from ._independent import Independent
from ._random import uniforms
from ._walks import best_walks, completion_chances, count_states, successors


class CountLimited(Deferred):
    """``base`` with only the sets whose size is within ``limits`` (n, 2). Every answer obeys them.

    ``base`` is a table, an independent distribution, or a mixture of those.
    """

    _row_fields = ("limits", "base")

    def __init__(self, base: LabelDistribution, limits: np.ndarray) -> None:
        self.base = base
        self.limits = limits
        self.n_labels = base.n_labels
        self.label_names = base.label_names

    def _expand(self) -> LabelDistribution:
        return self.base._limit_count(self.limits[:, 0], self.limits[:, 1])[0]

    def _condition(self, known: np.ndarray) -> tuple[LabelDistribution, np.ndarray]:
        conditioned, log_evidence = self._expanded._condition(known)
        return CountLimited(conditioned, self.limits), log_evidence

    def _decide(self, objective: str, beta: float, limits: np.ndarray | None = None) -> np.ndarray:
        both = self.limits if limits is None else _overlap(self.limits, limits)
        return self._expanded._decide(objective, beta, both)

    def _row_bytes(self, n_sets: int) -> float:
        n_states = count_states(self.limits, self.n_labels)[:, 1].max(initial=0) + 2
        return 2 * self.base._row_bytes(n_sets) + 32.0 * self.n_labels * n_states


class CountedIndependent(LabelDistribution):
    """Independent labels, given that their count is within limits.

    Every query is exact, except the F-measure decision, which samples beyond 12 labels.
    """

    _row_fields = ("limits", "free", "log_total")

    def __init__(self, free: Independent, limits: np.ndarray, log_total: np.ndarray) -> None:
        self.free = free
        self.limits = limits
        self.log_total = log_total
        self.n_labels = free.n_labels

    @staticmethod
    def within(free: Independent, limits: np.ndarray) -> tuple["CountedIndependent", np.ndarray]:
        """Limit ``free``, and also return the log-probability that it kept the limits."""
        states = count_states(limits, free.n_labels)
        log_total = completion_chances(free._log_chances(), states)[:, 0, 0].copy()
        void = (log_total == -np.inf) | (limits[:, 0] > limits[:, 1])
        usable = np.where(void[:, None], [0, free.n_labels], limits)
        limited = CountedIndependent(free, usable, np.where(void, 0.0, log_total))
        return limited, np.where(void, -np.inf, log_total)

    def _log_prob(self, sets: np.ndarray) -> np.ndarray:
        sizes = sets.sum(axis=2)
        legal = (sizes >= self.limits[:, :1]) & (sizes <= self.limits[:, 1:])
        return np.where(legal, self.free._log_prob(sets) - self.log_total[:, None], -np.inf)

    def _marginals(self) -> np.ndarray:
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

    def _top_k(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        states = count_states(self.limits, self.n_labels)
        sets, scores = best_walks(self.free._log_chances(), states, k)
        return sets, scores - self.log_total[:, None]

    def _sample(self, n_samples: int, seeds: np.ndarray) -> np.ndarray:
        on_chances, after = self._steps()
        levels = uniforms(seeds, n_samples, self.n_labels)
        sets = np.empty(levels.shape, np.int8)
        state = np.zeros((len(self), n_samples), np.int64)
        for label in range(self.n_labels):
            on = levels[:, :, label] < np.take_along_axis(on_chances[:, label], state, 1)
            state = np.where(on, np.take_along_axis(after, state, 1), state)
            sets[:, :, label] = on
        return sets

    def _condition(self, known: np.ndarray) -> tuple[LabelDistribution, np.ndarray]:
        free, log_evidence = self.free._condition(known)
        limited, log_total = self.within(free, self.limits)
        return limited, log_evidence + log_total - self.log_total

    def _limit_count(
        self, low: np.ndarray, high: np.ndarray
    ) -> tuple[LabelDistribution, np.ndarray]:
        limits = _overlap(self.limits, np.column_stack([low, high]))
        limited, log_total = self.within(self.free, limits)
        return limited, log_total - self.log_total

    def _steps(self) -> tuple[np.ndarray, np.ndarray]:
        """Return P(label is on given the state), of shape (n, L, S), and the states' successors."""
        states = count_states(self.limits, self.n_labels)
        log_chances, after = self.free._log_chances(), successors(states)
        ahead = completion_chances(log_chances, states)[:, 1:]
        on = log_chances[:, :, 1:] + np.take_along_axis(ahead, after[:, None], 2)
        off = log_chances[:, :, :1] + ahead
        return expit(on - np.where(on == -np.inf, 0.0, off)), after


def _overlap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.column_stack(
        [np.maximum(first[:, 0], second[:, 0]), np.minimum(first[:, 1], second[:, 1])]
    )
