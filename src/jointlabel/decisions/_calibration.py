"""Making the probability of the best set match how often that set is right."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from ..distributions import LabelDistribution
from ._reweighted import Reweighted, log_tail
from ._scope import Scoped, scope_of

_IDENTITY = np.array([1.0, 1.0, 0.0])
_PULL_TO_IDENTITY = 1.0
_MIN_SLOPE = 0.01
_EDGE = 1e-12
HEAD_SIZE = 8
# Drawing a set takes about this many tries at worst.
_MAX_TAIL_FACTOR = 8.0
_MIN_POWER = 1e-4
_N_HALVINGS = 32


@dataclass
class Calibration:
    """A rising map from a confidence p to a better one: beta calibration (Kull et al. 2017).

    The new log-odds are ``coefficients @ [log p, -log(1 - p), 1]``.
    """

    coefficients: np.ndarray

    @classmethod
    def fit(cls, confidence: np.ndarray, correct: np.ndarray) -> "Calibration":
        """Learn from held-out rows. With few rows, the map stays close to the identity."""
        terms = _terms(confidence)

        def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
            logits, gap = terms @ coefficients, coefficients - _IDENTITY
            value = np.logaddexp(0, logits).sum() - logits @ correct
            gradient = (expit(logits) - correct) @ terms
            return value + _PULL_TO_IDENTITY * gap @ gap / 2, gradient + _PULL_TO_IDENTITY * gap

        bounds = [(_MIN_SLOPE, None), (_MIN_SLOPE, None), (None, None)]
        return cls(minimize(loss, _IDENTITY, jac=True, method="L-BFGS-B", bounds=bounds).x)

    def apply(self, joint: LabelDistribution) -> LabelDistribution:
        """Return ``joint`` with calibrated confidences, and its sets in the same order."""
        return Recalibrated(joint, self)

    def adjust(self, confidence: np.ndarray) -> np.ndarray:
        """Return the calibrated confidences (n,)."""
        return expit(_terms(confidence) @ self.coefficients)


class Recalibrated(Scoped):
    """``base``, sharpened or flattened in each row until its mode has the calibrated probability.

    To sharpen, the mode takes an equal share from every other set. To flatten, the probabilities of
    the best eight sets are raised to a power below one, and all other sets follow the eighth. So no
    set changes rank or becomes impossible. A row that cannot be flattened enough gets as near as
    it can: a mode has at least 1 / 2^L.
    """

    def __init__(self, base: LabelDistribution, calibration: Calibration) -> None:
        super().__init__(base, scope_of(base))
        self.calibration = calibration

    def _expand(self) -> LabelDistribution:
        head, old = self.base._top_k(min(HEAD_SIZE, 2**self.n_labels))
        confidence = np.exp(np.minimum(old[:, 0], 0.0))
        target = np.clip(self.calibration.adjust(confidence), 1e-300, 1 - _EDGE)
        log_factor = np.log1p(-target) - np.log1p(-np.minimum(confidence, target))
        new = old + log_factor[:, None]
        new[:, 0] = np.log(target)
        if len(rows := np.flatnonzero(target < confidence)):
            new[rows], log_factor[rows] = _flatten(old[rows], new[rows, 0])
        return Reweighted(self.base, head, old, new, log_factor)

    def _row_bytes(self, n_sets: int) -> float:
        return self.base._row_bytes(n_sets + HEAD_SIZE)


def confidence_and_correctness(
    joint: LabelDistribution, cells: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the probability of the mode and whether it is right, in rows with no unknown cell."""
    whole = np.flatnonzero((cells >= 0).all(axis=1))
    confidence, correct = np.empty(len(whole)), np.empty(len(whole), bool)
    for rows, part in joint[whole]._parts():
        modes, log_probs = part._top_k(1)
        confidence[rows] = np.exp(np.minimum(log_probs[:, 0], 0.0))
        correct[rows] = (modes[:, 0] == cells[whole[rows]]).all(axis=1)
    return confidence, correct


def _terms(confidence: np.ndarray) -> np.ndarray:
    chances = np.clip(confidence, _EDGE, 1 - _EDGE)
    return np.column_stack([np.log(chances), -np.log1p(-chances), np.ones(len(chances))])


def _flatten(old: np.ndarray, log_target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    low, high = np.full(len(old), _MIN_POWER), np.ones(len(old))
    for _ in range(_N_HALVINGS):
        middle = (low + high) / 2
        too_flat = _temper(old, middle)[0][:, 0] < log_target
        low, high = np.where(too_flat, middle, low), np.where(too_flat, high, middle)
    return _temper(old, high)


def _temper(old: np.ndarray, power: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the head's new log-probabilities (n, K), and the other sets' log-factor (n,)."""
    weights = power[:, None] * (old - old[:, :1])
    last = np.where(old > -np.inf, old, 0.0).min(axis=1)
    log_head = np.log(np.exp(weights).sum(axis=1))
    tail = log_tail(old)
    log_factor = power * (last - old[:, 0]) - last
    # Once normalised, the factor is 1 / (head / factor + tail).
    room = np.maximum(1 / _MAX_TAIL_FACTOR - np.exp(tail), 0.0)
    with np.errstate(divide="ignore"):
        log_factor = np.minimum(log_factor, log_head - np.log(room))
    log_total = np.logaddexp(log_head, log_factor + tail)
    return weights - log_total[:, None], log_factor - log_total
