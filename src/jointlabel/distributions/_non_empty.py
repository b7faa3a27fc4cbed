"""Independent labels, given that at least one is on."""

import numpy as np

from ._form import Form
from ._independent import CountedIndependent, Independent


class NonEmpty(CountedIndependent):
    """The commonest count limit, in closed form. Every query is exact.

    Parameters
    ----------
    logits : ndarray of shape (n, L)
        Log-odds before the limit. Each row must allow some label.
    """

    def __init__(self, logits: np.ndarray) -> None:
        limits = np.tile([1, logits.shape[1]], (len(logits), 1))
        super().__init__(Independent(logits), limits, _log_chance_of_any(logits))

    def label_probs(self) -> np.ndarray:
        return np.exp(-np.logaddexp(0.0, -self.free.logits) - self.log_total[:, None])

    def best_sets(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        if k > 1:
            return super().best_sets(k)
        mode = (self.free.logits > 0).astype(np.int8)
        mode[np.arange(len(self)), self.free.logits.argmax(axis=1)] = 1
        return mode[:, None], self.score_sets(mode[:, None])

    def fix_cells(self, known: np.ndarray) -> tuple[Form, np.ndarray]:
        free, log_evidence = self.free.fix_cells(known)
        log_any = _log_chance_of_any(free.logits)
        usable = np.where((log_any == -np.inf)[:, None], 0.0, free.logits)
        return NonEmpty(usable), log_evidence + log_any - self.log_total

    def size_moments(self) -> np.ndarray:
        # Where any label is this unlikely, a second is negligible, and a shift avoids underflow.
        shift = np.maximum(-25.0 - self.log_total, 0.0)
        logits = self.free.logits + shift[:, None]
        scale = np.exp(-_log_chance_of_any(logits))
        return Independent(logits).size_moments() * scale[:, None, None]


def _log_chance_of_any(logits: np.ndarray) -> np.ndarray:
    shift = np.clip(-40.0 - logits.max(axis=1), 0.0, 1e300)
    shifted = logits + shift[:, None]
    log_none = -(np.maximum(shifted, 0) + np.log1p(np.exp(-np.abs(shifted)))).sum(axis=1)
    with np.errstate(divide="ignore"):
        return np.log(-np.expm1(log_none)) - shift
