"""Making the probability of the best set match how often that set is right."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from ...distributions import Deferred, Form, LabelDistribution, Reweighted, Scope, log_tail
from ...labels import Labels

_IDENTITY = np.array([1.0, 1.0, 0.0])
_PULL_TO_IDENTITY = 1.0
_MIN_SLOPE = 0.01
_EDGE = 1e-12
HEAD_SIZE = 8
_MIN_POWER = 1e-4
_N_HALVINGS = 32


@dataclass
class Calibration:
    """A rising map from a confidence p to a better one: beta calibration (Kull et al. 2017).

    The new log-odds are ``coefficients @ [log p, -log(1 - p), 1]``. To flatten a row, its best
    ``head_size`` sets are reweighted, and the others grow by at most ``max_tail_factor``, which
    bounds the tries that drawing a set takes.
    """

    coefficients: np.ndarray
    head_size: int = HEAD_SIZE
    max_tail_factor: float = 8.0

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


class Recalibrated(Deferred):
    """``base``, sharpened or flattened in each row until its mode has the calibrated probability.

    To sharpen, the mode takes an equal share from every other set. To flatten, the probabilities of
    the best eight sets are raised to a power below one, and all other sets follow the eighth. So no
    set changes rank or becomes impossible. A row that cannot be flattened enough gets as near as
    it can: a mode has at least 1 / 2^L.
    """

    row_fields = ("base",)

    def __init__(self, base: Form, calibration: Calibration) -> None:
        self.base = base
        self.calibration = calibration
        self.n_labels = base.n_labels
        self.label_names = base.label_names
        self.n_unconverged = base.n_unconverged

    def scope(self) -> Scope:
        return self.base.scope()

    def _expand(self) -> Form:
        head, old = self.base.best_sets(min(self.calibration.head_size, 2**self.n_labels))
        confidence = np.exp(np.minimum(old[:, 0], 0.0))
        target = np.clip(self.calibration.adjust(confidence), 1e-300, 1 - _EDGE)
        log_factor = np.log1p(-target) - np.log1p(-np.minimum(confidence, target))
        new = old + log_factor[:, None]
        new[:, 0] = np.log(target)
        if len(rows := np.flatnonzero(target < confidence)):
            new[rows], log_factor[rows] = _flatten(
                old[rows], new[rows, 0], self.calibration.max_tail_factor
            )
        return Reweighted(self.base, head, old, new, log_factor)

    def row_bytes(self, n_sets: int) -> float:
        n_sets += self.calibration.head_size
        return max(self.base.row_bytes(n_sets), super().row_bytes(n_sets))


def confidence_and_correctness(
    joint: LabelDistribution, cells: Labels | np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the probability of the mode and whether it is right, in rows with no unknown cell."""
    labels = cells if isinstance(cells, Labels) else Labels.from_codes(cells)
    complete = labels.complete_rows()
    answer = joint[complete].answer()
    return answer.confidence, labels[complete].matches(answer.sets)


def _terms(confidence: np.ndarray) -> np.ndarray:
    chances = np.clip(confidence, _EDGE, 1 - _EDGE)
    return np.column_stack([np.log(chances), -np.log1p(-chances), np.ones(len(chances))])


def _flatten(
    old: np.ndarray, log_target: np.ndarray, max_tail_factor: float
) -> tuple[np.ndarray, np.ndarray]:
    low, high = np.full(len(old), _MIN_POWER), np.ones(len(old))
    for _ in range(_N_HALVINGS):
        middle = (low + high) / 2
        too_flat = _temper(old, middle, max_tail_factor)[0][:, 0] < log_target
        low, high = np.where(too_flat, middle, low), np.where(too_flat, high, middle)
    return _temper(old, high, max_tail_factor)


def _temper(
    old: np.ndarray, power: np.ndarray, max_tail_factor: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the head's new log-probabilities (n, K), and the other sets' log-factor (n,)."""
    weights = power[:, None] * (old - old[:, :1])
    last = np.where(old > -np.inf, old, 0.0).min(axis=1)
    log_head = np.log(np.exp(weights).sum(axis=1))
    tail = log_tail(old)
    log_factor = power * (last - old[:, 0]) - last
    # Once normalised, the factor is 1 / (head / factor + tail).
    room = np.maximum(1 / max_tail_factor - np.exp(tail), 0.0)
    with np.errstate(divide="ignore"):
        log_factor = np.minimum(log_factor, log_head - np.log(room))
    log_total = np.logaddexp(log_head, log_factor + tail)
    return weights - log_total[:, None], log_factor - log_total
