"""A mixture of independent-label components, fitted to labels alone."""

import numpy as np
from scipy import sparse
from scipy.special import logit, softmax

_N_ITERATIONS = 20


def fit_bernoulli_mixture(
    Y: sparse.csr_array, weights: np.ndarray | None, n_components: int, seed: int, n_starts: int = 1
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Run EM on 0/1 rows (n, L), and keep the likeliest start.

    Returns
    -------
    shares : ndarray of shape (K,)
    chances : ndarray of shape (K, L)
        Strictly inside (0, 1).
    responsibilities : ndarray of shape (n, K)
    """
    Y = sparse.csr_array(Y, dtype=np.float64)
    weights = np.ones(Y.shape[0]) if weights is None else weights
    rng = np.random.default_rng(seed)
    starts = (rng.dirichlet(np.ones(n_components), Y.shape[0]) for _ in range(n_starts))
    fits = (_improve(Y, weights, start) for start in starts)
    return max(fits, key=lambda fit: fit[0])[1:]


def _improve(
    Y: sparse.csr_array, weights: np.ndarray, responsibilities: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
    by_label = Y.T
    overall = (by_label @ weights + 0.5) / (weights.sum() + 1)
    for _ in range(_N_ITERATIONS if responsibilities.shape[1] > 1 else 1):
        owned = responsibilities * weights[:, None]
        # Each component also owns a few average rows, which keeps it off 0 and 1.
        totals = owned.sum(axis=0) + 5
        chances = ((by_label @ owned).T + 5 * overall) / totals[:, None]
        shares = totals / totals.sum()
        scores = Y @ logit(chances).T + np.log1p(-chances).sum(axis=1) + np.log(shares)
        responsibilities = softmax(scores, axis=1)
    log_likelihoods = scores.max(axis=1) - np.log(responsibilities.max(axis=1))
    return float(weights @ log_likelihoods), shares, chances, responsibilities
