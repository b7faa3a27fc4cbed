"""Choosing the rows that a person should tag, and estimating the errors in the others."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np
import scipy
import sklearn
from scipy import sparse

from ..runtime import Matrix

# Rows that nobody has checked for a tag mostly lack it, so together they count as this many noes.
_UNCHECKED_WEIGHT = 100.0


class ErrorEstimate(NamedTuple):
    """How many rows are wrong: the expected number, and an interval around it."""

    expected: float
    low: int
    high: int


def estimate_errors(n_wrong: int, n_sampled: int, n_rest: int, level: float) -> ErrorEstimate:
    """Estimate the wrong rows among ``n_rest``, from a random sample of the same pool.

    The interval inverts the hypergeometric test, so it holds at ``level`` or more for any size.
    """
    pool, tail = n_sampled + n_rest, (1 - level) / 2
    counts = range(n_rest + 1)

    def at_least_as_many(count: int) -> float:
        return scipy.stats.hypergeom.sf(n_wrong - 1, pool, n_wrong + count, n_sampled)

    def at_most_as_many(count: int) -> float:
        return scipy.stats.hypergeom.cdf(n_wrong, pool, n_wrong + count, n_sampled)

    low = bisect_left(counts, True, key=lambda count: at_least_as_many(count) > tail)
    high = bisect_left(counts, True, key=lambda count: at_most_as_many(count) <= tail) - 1
    return ErrorEstimate(float(np.clip(n_rest * n_wrong / n_sampled, low, high)), low, high)


def rank_for_review(confidence: np.ndarray, shuffled: np.ndarray) -> np.ndarray:
    """Order rows from the least confident. Ties, and rows with NaN, keep the shuffled order."""
    return shuffled[np.argsort(confidence[shuffled], kind="stable")]


def rank_for_tag(X: Matrix, cells: np.ndarray, hint: Matrix) -> np.ndarray:
    """Order the rows whose cell for one tag is unknown, from the likeliest to have it.

    Parameters
    ----------
    X : matrix of shape (n, n_features)
    cells : ndarray of shape (n,)
        1, 0, or NaN where unknown.
    hint : matrix of shape (1, n_features)
        The features of the tag's name, which stand as one more row that has the tag.
    """
    unknown = np.isnan(cells)
    if not unknown.any():
        return np.empty(0, int)
    has_tag = np.append(cells == 1, True)
    weights = np.append(np.where(unknown, min(1, _UNCHECKED_WEIGHT / unknown.sum()), 1.0), 1)
    weights[has_tag] *= weights[~has_tag].sum() / has_tag.sum()
    examples = sparse.vstack([sparse.csr_array(X), sparse.csr_array(hint)], format="csr")
    scores = (
        sklearn.linear_model.LogisticRegression()
        .fit(examples, has_tag, weights)
        .decision_function(X)
    )
    rows = np.flatnonzero(unknown)
    return rows[np.argsort(-scores[rows], kind="stable")]
