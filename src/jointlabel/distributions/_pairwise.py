"""Labels that attract or repel each other in pairs."""

import numpy as np

from ._base import Deferred
from ._form import Form
from ._pairwise_regions import split_into_regions
from ._sets import LabelSets
from ._table import Table

MAX_EXACT_LABELS = 16
_N_REGIONS = 64


class Pairwise(Deferred):
    """``P(y) ∝ exp(Σ fields[i] y[i] + Σ couplings[e] y[i] y[j])``, over the edges e = (i, j).

    Up to 16 labels every set is listed, and every query is exact.

    Beyond that, each row's sets are cut into 64 regions, with one mean-field fit in each. The
    result is a normalised distribution in which every set is possible, and all queries are read
    off it. It uses no random numbers and depends on its row alone. It is close where few labels
    are both uncertain and strongly linked, and otherwise too sure of its best sets and far too low
    on unlikely ones. ``condition`` cuts the regions afresh, so that even an unlikely known label
    moves its neighbours; Bayes' rule then holds only as closely as the approximation does.

    Parameters
    ----------
    fields : ndarray of shape (n, L)
    edges : integer ndarray of shape (E, 2)
        Distinct pairs of different labels.
    couplings : ndarray of shape (n, E), or (E,) if all rows share them
    """

    row_fields = ("fields", "couplings")

    def __init__(self, fields: np.ndarray, edges: np.ndarray, couplings: np.ndarray) -> None:
        self.fields = np.asarray(fields, np.float64)
        self.edges = edges
        self.couplings = np.broadcast_to(couplings, (len(fields), len(edges)))
        self.n_labels = fields.shape[1]
        self.listed = self.n_labels <= MAX_EXACT_LABELS

    def _expand(self) -> Form:
        links = link_matrix(self.n_labels, self.edges, self.couplings)
        if not self.listed:
            return split_into_regions(self.fields, links, _N_REGIONS)
        return Table.from_scores(LabelSets.every(self.n_labels), _energies(self.fields, links))[0]

    def fix_cells(self, known: np.ndarray) -> tuple[Form, np.ndarray]:
        conditioned, log_evidence = super().fix_cells(known)
        if self.listed:
            return conditioned, log_evidence
        fields = np.where(known < 0, self.fields, np.where(known == 1, np.inf, -np.inf))
        fixed = Pairwise(fields, self.edges, self.couplings)
        fixed.listed = False
        return fixed, log_evidence

    def row_bytes(self, n_sets: int) -> float:
        if self.listed:
            return 32.0 * 2**self.n_labels + super().row_bytes(n_sets)
        return 32.0 * self.n_labels**2 + _N_REGIONS * self.n_labels * (24.0 + 2 * n_sets)


def link_matrix(n_labels: int, edges: np.ndarray, couplings: np.ndarray) -> np.ndarray:
    """Spread couplings (..., E) into symmetric matrices (..., L, L)."""
    links = np.zeros((*couplings.shape[:-1], n_labels, n_labels))
    links[..., edges[:, 0], edges[:, 1]] = links[..., edges[:, 1], edges[:, 0]] = couplings
    return links


def _energies(fields: np.ndarray, links: np.ndarray) -> np.ndarray:
    """Score the sets of ``LabelSets.every``. Each label doubles the sets that came before it."""
    n_rows, n_labels = fields.shape
    energies = np.zeros((n_rows, 2**n_labels))
    for label in range(n_labels):
        with_label = energies[:, 2**label : 2 ** (label + 1)]
        with_label[:, 0] = fields[:, label]
        for other in range(label):
            size = 2**other
            with_label[:, size : 2 * size] = with_label[:, :size] + links[:, label, [other]]
        with_label += energies[:, : 2**label]
    return energies
