"""A log-linear model that chooses among each row's few candidate sets."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy
from scipy.special import log_softmax, softmax

from ...decisions import HEAD_SIZE, Calibration

_PENALTY = 3.0
_TOLERANCE = 0.05
_RANK_STEP = 1e-6


class Candidates(NamedTuple):
    """K candidates a row: their falling log-probabilities (n, K) so far, and evidence (n, K, F)."""

    log_probs: np.ndarray
    evidence: np.ndarray

    def take(self, rows: np.ndarray) -> "Candidates":
        """Keep some of the rows."""
        return Candidates(self.log_probs[rows], self.evidence[rows])

    def mass(self) -> np.ndarray:
        """Return the probability (n,) that the truth is a candidate."""
        return np.minimum(np.exp(self.log_probs).sum(axis=1), 1.0)


@dataclass(eq=False)
class Reranker:
    """Weights on the evidence, and a calibration of the candidates' total probability."""

    weights: np.ndarray
    mass: Calibration
    head_size: int = HEAD_SIZE
    # Drawing a set takes about this many tries at worst.
    max_tail_factor: float = 4.0
    diffuse_mass: float = 0.9

    @classmethod
    def fit(cls, candidates: Candidates, places: np.ndarray) -> "Reranker":
        """Learn from the place (n,) of each row's true set among its candidates, or -1."""
        listed = places >= 0
        weights = _fit_weights(candidates.take(listed), places[listed])
        return cls(weights, Calibration.fit(candidates.mass(), listed))

    def rerank(self, candidates: Candidates) -> tuple[np.ndarray, np.ndarray]:
        """Return the candidates' new log-probabilities (n, K), and all others' log-factor (n,)."""
        mass = candidates.mass()
        tail = np.maximum(1 - mass, 1e-12)
        factor = np.clip((1 - self.mass.adjust(mass)) / tail, 1e-3, self.max_tail_factor)
        # Where candidates hold almost nothing, 1 - factor * (1 - mass) would round to zero.
        new_mass = np.maximum(1 - factor * (1 - mass), np.maximum(1e-3 * mass, 1e-300))
        within = log_softmax(candidates.log_probs + candidates.evidence @ self.weights, axis=1)
        log_probs, log_factor = within + np.log(new_mass)[:, None], np.log(factor)
        # Keeping the leaders above all other sets spares most queries a second, long search.
        rows = np.flatnonzero(mass < self.diffuse_mass)[:, None]
        leaders = np.argsort(log_probs[rows[:, 0]], axis=1, kind="stable")[:, -self.head_size :]
        ceiling = candidates.log_probs[rows, -1] + log_factor[rows]
        floors = ceiling + _RANK_STEP * np.arange(1, leaders.shape[1] + 1)
        log_probs[rows, leaders] = np.maximum(log_probs[rows, leaders], floors)
        log_total = np.log(np.exp(log_probs).sum(axis=1) + factor * (1 - mass))
        return log_probs - log_total[:, None], log_factor - log_total


def _fit_weights(candidates: Candidates, places: np.ndarray) -> np.ndarray:
    """Maximise the penalised likelihood of the true sets. Zero weights change nothing."""
    log_probs, evidence = candidates
    rows, start = np.arange(len(places)), np.zeros(evidence.shape[2])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        within = log_softmax(log_probs + evidence @ weights, axis=1)
        expected = np.tensordot(np.exp(within), evidence, 2)
        gradient = _PENALTY * weights + expected - evidence[rows, places].sum(axis=0)
        return _PENALTY * weights @ weights / 2 - within[rows, places].sum(), gradient

    def hessian(weights: np.ndarray) -> np.ndarray:
        chances = softmax(log_probs + evidence @ weights, axis=1)
        centred = evidence - chances[:, None] @ evidence
        spread = (centred * np.sqrt(chances)[:, :, None]).reshape(-1, len(weights))
        return spread.T @ spread + _PENALTY * np.eye(len(weights))

    return scipy.optimize.minimize(
        loss, start, jac=True, hess=hessian, method="trust-exact", tol=_TOLERANCE
    ).x
