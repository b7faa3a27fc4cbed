"""Calibrating each label's logits from one source, or blending those of several."""

from dataclasses import dataclass

import numpy as np
import scipy
from scipy.special import expit

# The precisions of Gaussian priors: on the shared numbers, and on a label's own weight and offset.
_SHARED_PRECISION = 2.0
_OWN_WEIGHT_PRECISION = 25.0
_OWN_OFFSET_PRECISION = 1.0
_MAX_CELLS = 500_000


@dataclass(eq=False)
class LogitBlend:
    """A weighted sum of K sources' logits: ``weights`` (K, L), and ``offsets`` (L,)."""

    weights: np.ndarray
    offsets: np.ndarray

    @classmethod
    def fit(
        cls, logits: np.ndarray, cells: np.ndarray, base: np.ndarray, *, by_label: bool
    ) -> "LogitBlend":
        """Minimise the log-loss of held-out ``cells`` (n, L), in which NaN is unknown.

        All labels share a weight for each source, and an offset that is a line in their ``base``
        log odds (L,). ``by_label`` lets each depart from those as far as its rows support. With no
        rows, the result is the mean of the ``logits`` (K, n, L).
        """
        n_sources, _, n_labels = logits.shape
        rows = slice(max(1, _MAX_CELLS // n_labels))
        logits, known, truth = logits[:, rows], ~np.isnan(cells[rows]), cells[rows] == 1
        n_shared, n_own = n_sources + 2, n_labels * by_label
        precision = np.repeat(
            [_SHARED_PRECISION, _OWN_WEIGHT_PRECISION, _OWN_OFFSET_PRECISION],
            [n_shared, n_sources * n_own, n_own],
        )
        start = np.zeros(len(precision))
        start[:n_sources] = 1 / n_sources

        def unpack(values: np.ndarray) -> "LogitBlend":
            own = (
                values[n_shared:].reshape(n_sources + 1, -1)
                if by_label
                else np.zeros((n_sources + 1, n_labels))
            )
            slope, intercept = values[n_sources:n_shared]
            return cls(values[:n_sources, None] + own[:-1], slope * base + intercept + own[-1])

        def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
            scores, change = unpack(values)(logits), values - start
            errors = (expit(scores) - truth) * known
            by_weight, by_offset = np.einsum("knl,nl->kl", logits, errors), errors.sum(axis=0)
            shared = [*by_weight.sum(axis=1), by_offset @ base, by_offset.sum()]
            gradient = np.concatenate([shared, by_weight.ravel(), by_offset])[: len(values)]
            value = log_loss(scores, cells[rows]) + precision @ change**2 / 2
            return value, gradient + precision * change

        bounds = [(0, None)] * n_sources + [(None, None)] * (len(start) - n_sources)
        options = {"ftol": 1e-7}
        return unpack(
            scipy.optimize.minimize(
                loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
            ).x
        )

    def __call__(self, logits: np.ndarray) -> np.ndarray:
        """Return the blended logits (n, L) of ``logits`` (K, n, L)."""
        return np.einsum("knl,kl->nl", logits, self.weights) + self.offsets


def log_loss(logits: np.ndarray, cells: np.ndarray) -> float:
    """Return the summed log-loss of the known cells."""
    return float(np.sum(np.logaddexp(0, logits) - cells * logits, where=~np.isnan(cells)))
