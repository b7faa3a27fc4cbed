"""How badly a pairwise model fits the training labels.

A set's score is ``Σ field[i] y[i] + Σ coupling[e] c[i] c[j]``, where c is y less its training mean.
Each loss takes fields (n, L) and couplings, and returns its value and both gradients.
"""

import numpy as np
from scipy import sparse
from scipy.special import expit

from ...distributions import LabelSets, link_matrix

Gradients = tuple[float, np.ndarray, np.ndarray]


class PseudoLikelihood:
    """The log-loss of each label given all the others. Couplings are (n, E), or (E,) if shared."""

    def __init__(self, Y: np.ndarray, edges: np.ndarray) -> None:
        self.Y, self.edges = Y, edges
        self.centred = Y - Y.mean(axis=0)
        self.ends = [incidence(Y.shape[1], end) for end in edges.T]

    def __call__(self, fields: np.ndarray, couplings: np.ndarray) -> Gradients:
        first, second = self.edges.T
        if couplings.ndim == 1:
            logits = fields + self.centred @ link_matrix(self.Y.shape[1], self.edges, couplings)
        else:
            logits = fields + (couplings * self.centred[:, second]) @ self.ends[0]
            logits += (couplings * self.centred[:, first]) @ self.ends[1]
        loss = (np.log1p(np.exp(-np.abs(logits))) + np.maximum(logits, 0) - self.Y * logits).sum()
        errors = expit(logits) - self.Y
        if couplings.ndim == 2:
            return loss, errors, self.edge_errors(errors)
        crossed = errors.T @ self.centred
        return loss, errors, crossed[first, second] + crossed[second, first]

    def edge_errors(self, errors: np.ndarray) -> np.ndarray:
        """Turn the gradient in the fields (n, L) into that in each row's couplings (n, E)."""
        first, second = self.edges.T
        crossed = errors[:, first] * self.centred[:, second]
        crossed += errors[:, second] * self.centred[:, first]
        return crossed


class Likelihood:
    """The log-loss of whole sets, normalised over all 2^L, for shared couplings (E,).

    The sets form a grid, with half of the labels along each side. Fields give each row one factor
    for each side, and the couplings give all rows the same grid, so the sums are matrix products.
    """

    def __init__(self, Y: np.ndarray, edges: np.ndarray) -> None:
        self.Y, self.edges = Y, edges
        n_labels = Y.shape[1]
        self.half = n_labels // 2
        sets = LabelSets.every(n_labels).matrix.toarray().astype(float)
        self.low, self.high = sets[: 2**self.half, : self.half], sets[:: 2**self.half, self.half :]
        self.centred_sets = sets - Y.mean(axis=0)
        centred = Y - Y.mean(axis=0)
        self.observed = (centred.T @ centred)[edges[:, 0], edges[:, 1]]

    def __call__(self, fields: np.ndarray, couplings: np.ndarray) -> Gradients:
        sets = self.centred_sets
        scores = np.einsum(
            "si,si->s", sets @ link_matrix(sets.shape[1], self.edges, couplings), sets
        )
        grid, grid_top = _scaled_exp(scores[None] / 2)
        grid = grid.reshape(len(self.high), len(self.low))
        low, low_top = _scaled_exp(fields[:, : self.half] @ self.low.T)
        high, high_top = _scaled_exp(fields[:, self.half :] @ self.high.T)
        low_mass, high_mass = low * (high @ grid), high * (low @ grid.T)
        totals = low_mass.sum(axis=1, keepdims=True)

        log_totals = np.log(totals) + low_top + high_top + grid_top
        loss = log_totals.sum() - np.vdot(fields, self.Y) - couplings @ self.observed
        marginals = np.hstack([low_mass @ self.low, high_mass @ self.high]) / totals
        counts = (grid * (high.T @ (low / totals))).reshape(-1, 1)
        expected = (sets.T @ (sets * counts))[self.edges[:, 0], self.edges[:, 1]]
        return loss, marginals - self.Y, expected - self.observed


def incidence(n_labels: int, labels: np.ndarray) -> sparse.csr_array:
    """Return the matrix (E, L) that adds each edge's value to one of its labels."""
    cells = (np.arange(len(labels)), labels)
    return sparse.csr_array((np.ones(len(labels)), cells), shape=(len(labels), n_labels))


def _scaled_exp(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    top = scores.max(axis=1, keepdims=True)
    # The floor keeps a product of three factors above zero, even after a wild trial step.
    return np.exp(np.maximum(scores - top, -230.0)), top
