"""Rules on a distribution that offers no exact way to sum over the legal sets."""

import numpy as np
from scipy.special import logit

from ...distributions import (
    Form,
    Independent,
    LabelDistribution,
    draw_positions,
    fixed_seeds,
    largest,
    normalise,
    pad,
    repeats,
    set_keys,
    size_moments_of,
)
from ...runtime import row_chunks
from ._inequalities import Inequalities

_DEPTH = 64
_N_DRAWS = 1000


class Searched(LabelDistribution):
    """``base`` given some rules, estimated from a weighted list of legal sets in each row.

    The list holds the legal ones among the best sets of ``base``, and the best legal sets under its
    marginals, at their true probabilities. Fixed draws stand in for the rest. No answer breaks a
    rule, and the ratio between any two sets' probabilities is exact.
    """

    row_fields = ("log_total", "base")

    def __init__(self, base: Form, constraints: Inequalities) -> None:
        self.base = base
        self.constraints = constraints
        self.n_labels = base.n_labels
        self.log_total = np.zeros(len(base))

    @classmethod
    def of(cls, base: Form, constraints: Inequalities) -> tuple["Searched", np.ndarray]:
        """Restrict ``base``, and also estimate the log-probability that it obeyed the rules."""
        searched = cls(base, constraints)
        totals = [normalise(part._weighted_list()[1])[1] for part in searched._small_parts()]
        log_total = np.concatenate(totals)
        searched.log_total = np.where(log_total == -np.inf, 0.0, log_total)
        return searched, log_total

    def score_sets(self, sets: np.ndarray) -> np.ndarray:
        return np.minimum(self._legal_scores(sets) - self.log_total[:, None], 0.0)

    def label_probs(self) -> np.ndarray:
        lists = (part._normalised_list() for part in self._small_parts())
        return np.concatenate([np.einsum("nm,nml->nl", chances, sets) for sets, chances in lists])

    def size_moments(self) -> np.ndarray:
        return size_moments_of(part._normalised_list() for part in self._small_parts())

    def best_sets(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        found = []
        for part in self._small_parts(4 * k):
            sets = part._candidates(max(_DEPTH, 4 * k))
            scores = np.where(repeats(sets), -np.inf, part.score_sets(sets))
            best, rows = largest(scores, min(k, sets.shape[1])), np.arange(len(part))[:, None]
            found.append(pad(sets[rows, best], scores[rows, best], k))
        return np.concatenate([sets for sets, _ in found]), np.concatenate([s for _, s in found])

    def draw_sets(self, n_samples: int, seeds: np.ndarray) -> np.ndarray:
        samples = np.empty((len(self), n_samples, self.n_labels), np.int8)
        for rows in row_chunks(len(self), self.base.row_bytes(_N_DRAWS)):
            sets, log_weights = self.take(rows)._weighted_list()
            chosen = draw_positions(normalise(log_weights)[0], n_samples, seeds[rows])
            samples[rows] = sets[np.arange(len(sets))[:, None], chosen]
        return samples

    def fix_cells(self, known: np.ndarray) -> tuple[Form, np.ndarray]:
        base, log_evidence = self.base.fix_cells(known)
        searched, log_total = self.of(base, self.constraints)
        return searched, np.minimum(log_evidence + log_total - self.log_total, 0.0)

    def row_bytes(self, n_sets: int) -> float:
        return self.base.row_bytes(n_sets)

    def _small_parts(self, depth: int = 0) -> list["Searched"]:
        row_bytes = self.base.row_bytes(_N_DRAWS + depth) + 16.0 * self.constraints.n_nodes
        return [self.take(rows) for rows in row_chunks(len(self), row_bytes)]

    def _legal_scores(self, sets: np.ndarray) -> np.ndarray:
        return np.where(self.constraints.allow(sets), self.base.score_sets(sets), -np.inf)

    def _candidates(self, depth: int) -> np.ndarray:
        """Return the sets found by search, followed by the draws."""
        best = self.base.best_sets(depth)[0]
        draws = self.base.draw_sets(_N_DRAWS, fixed_seeds(len(self)))
        chances = np.clip(self.base.label_probs(), 1e-12, 1 - 1e-12)
        scores = Independent(logit(chances)).log_chances()
        if self.constraints.diagram is not None:
            guided = self.constraints.diagram.best(scores, depth)[0]
        else:
            guided = self.constraints.best(scores)[0][:, None]
        return np.concatenate([best, guided, draws], axis=1)

    def _weighted_list(self) -> tuple[np.ndarray, np.ndarray]:
        """Return sets (n, m, L), and log-weights whose total estimates the legal probability."""
        sets = self._candidates(_DEPTH)
        n_found = sets.shape[1] - _N_DRAWS
        log_weights = np.empty(sets.shape[:2])
        found, draws = sets[:, :n_found], sets[:, n_found:]
        log_weights[:, :n_found] = np.where(repeats(found), -np.inf, self._legal_scores(found))
        pairs = zip(set_keys(draws), set_keys(found), strict=True)
        counted = np.array([np.isin(drawn, listed) for drawn, listed in pairs])
        fresh = self.constraints.allow(draws) & ~counted
        log_weights[:, n_found:] = np.where(fresh, -np.log(_N_DRAWS), -np.inf)
        return sets, log_weights

    def _normalised_list(self) -> tuple[np.ndarray, np.ndarray]:
        sets, log_weights = self._weighted_list()
        return sets, np.exp(normalise(log_weights)[0])
