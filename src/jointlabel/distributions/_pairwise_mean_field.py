"""Mean field: the independent distribution nearest to a pairwise one."""

import numpy as np
from scipy.special import entr, expit

from ..runtime import kernel

_TOLERANCE = 1e-7


def mean_field(
    fields: np.ndarray, links: np.ndarray, start: np.ndarray, max_sweeps: int = 200
) -> np.ndarray:
    """Fit independent labels Q to ``P(y) ∝ exp(fields @ y + y @ links @ y / 2)`` in each row.

    Labels are updated one at a time, so KL(Q‖P) never rises, and it ends in a local minimum. Each
    row stops on its own.

    Parameters
    ----------
    fields : ndarray of shape (n, L)
        An infinite one fixes its label.
    links : ndarray of shape (n, L, L), or (L, L) if all rows share it
        Symmetric, with a zero diagonal.
    start : ndarray of shape (n, L)
        The probabilities to begin from.
    max_sweeps : int
        The most passes over the labels.

    Returns
    -------
    ndarray of shape (n, L)
        Q's log-odds.
    """
    n_rows, n_labels = fields.shape
    links = np.ascontiguousarray(links[None] if links.ndim == 2 else links, np.float64)
    shapes = [(count, n_labels, n_labels) for count in (1, n_rows)]
    if links.shape not in shapes or start.shape != fields.shape:
        raise ValueError(f"Links {links.shape} and start {start.shape} do not fit {fields.shape}.")
    means = np.array(np.where(np.isinf(fields), fields > 0, start), np.float64, order="C")
    logits = np.ascontiguousarray(fields + pull(links, means))
    _sweep(logits, links, means, max_sweeps)
    return logits


def log_total_bound(fields: np.ndarray, links: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """Return log Z − KL(Q‖P) in each row, for the Q of ``logits``. Fixed labels add no field."""
    means = expit(logits)
    energies = means * (np.where(np.isinf(fields), 0.0, fields) + pull(links, means) / 2)
    return (energies + entr(means) + entr(1 - means)).sum(axis=1)


def pull(links: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Multiply each row's matrix (n or 1, L, L) by its vector (n, L)."""
    return (links @ values[:, :, None])[:, :, 0]


@kernel
def _sweep(logits: np.ndarray, links: np.ndarray, means: np.ndarray, max_sweeps: int) -> None:
    n_rows, n_labels = logits.shape
    for row in range(n_rows):
        matrix, current = links[row % len(links)], logits[row]
        for _ in range(max_sweeps):
            settled = True
            for label in range(n_labels):
                change = 1.0 / (1.0 + np.exp(-current[label])) - means[row, label]
                if abs(change) > _TOLERANCE:
                    settled = False
                    means[row, label] += change
                    for other in range(n_labels):
                        current[other] += change * matrix[label, other]
            if settled:
                break
