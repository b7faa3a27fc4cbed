"""Giving a case's likeliest set its due, without changing any label's probability.

A row's surprises come together: where one unexpected label is on, others often are. So the
likeliest set is right more often than independent labels allow. A share of the case goes to that
set alone, and the labels of the remainder grow less sure to make up for it.
"""

import numpy as np
import scipy
from scipy.special import expit, logit

_PULL = 1.0
_START = np.array([-3.0, 0.0, 0.0])


def split_peak(
    logits: np.ndarray, n_outside: np.ndarray, coefficients: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Split independent labels (n, K) that expect ``n_outside`` (n,) more.

    Return the likeliest set's share (n,), and the remainder's log-odds and outside counts.
    """
    doubts = expit(-np.abs(logits))
    share = _share(doubts, n_outside, coefficients)
    with np.errstate(divide="ignore"):
        against = logit(doubts / (1 - share[:, None]))
    return share, np.where(logits > 0, -against, against), n_outside / (1 - share)


def fit_peak(
    logits: np.ndarray, n_outside: np.ndarray, truth: np.ndarray, true_outside: np.ndarray
) -> np.ndarray:
    """Return the coefficients that best predict in which rows the likeliest set is the true one."""
    is_right = ((logits > 0) == truth).all(axis=1) & (true_outside == 0)
    doubts = expit(-np.abs(logits))

    def loss(coefficients: np.ndarray) -> float:
        share = _share(doubts, n_outside, coefficients)
        rest = np.log1p(-doubts / (1 - share[:, None])).sum(axis=1) - n_outside / (1 - share)
        chance = np.clip(share + (1 - share) * np.exp(rest), 1e-12, 1 - 1e-12)
        gap = coefficients - _START
        return _PULL * gap @ gap / 2 - np.log(np.where(is_right, chance, 1 - chance)).sum()

    return scipy.optimize.minimize(loss, _START, method="L-BFGS-B", tol=1e-6).x


def _share(doubts: np.ndarray, n_outside: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Return each row's share, which leaves every label's doubt below 1 in the remainder."""
    n_wrong = doubts.sum(axis=1) + n_outside
    terms = np.column_stack([np.ones(len(doubts)), np.log(n_wrong + 0.1), doubts.max(axis=1)])
    return 0.9 * (1 - doubts.max(axis=1)) * expit((terms @ coefficients).clip(-20, 20))
