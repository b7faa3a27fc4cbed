"""Choosing thresholds on label probabilities, for micro or macro F1."""

import numpy as np
import scipy
from scipy import sparse
from scipy.special import expit, logit

from ..labels import Labels
from ..runtime import Matrix, Rows

F1_OBJECTIVES = ("micro_f1", "macro_f1")
_N_CANDIDATES = 512
_MAX_LOGIT = 14.0
_LABELS_AT_ONCE = 2048
# The best threshold on a few positive rows is mostly luck. So each F1 curve is blurred over this
# many logits, and mixed with the mean curve of all labels as if that were this many positive rows.
_BLUR = 0.25
_PRIOR_ROWS = 20


def tune_thresholds(probabilities: Matrix, truth: "Rows | Labels") -> dict[str, np.ndarray]:
    """Return the (L,) thresholds for "micro_f1" and for "macro_f1", from held-out rows.

    Unknown cells of ``truth`` are skipped. Cells that sparse ``probabilities`` (n, L) do not store
    are never predicted.
    """
    truth = Labels.parse(truth)
    n_labels, n_true = truth.n_labels, truth.on.sum(axis=0)
    labels, chances, outcomes = _known_cells(probabilities, truth)
    if not outcomes.any():
        return dict.fromkeys(F1_OBJECTIVES, np.full(n_labels, 0.5))
    logits = np.clip(logit(np.clip(chances, 0, 1)), -_MAX_LOGIT, _MAX_LOGIT)
    blur = _BLUR * np.clip(logits.std(), 1e-6, 1)
    candidates, step = np.linspace(
        logits.min() - 4 * blur, logits.max() + 4 * blur, _N_CANDIDATES, retstep=True
    )
    cells, shape = (labels, np.searchsorted(candidates, logits)), (n_labels, _N_CANDIDATES)
    hits = sparse.csr_array((outcomes.astype(float), cells), shape)
    predicted = sparse.csr_array((np.ones(len(labels)), cells), shape)

    def above(counts: np.ndarray) -> np.ndarray:
        totals = counts.sum(axis=-1, keepdims=True) - counts.cumsum(axis=-1)
        return scipy.ndimage.gaussian_filter1d(totals, blur / step, mode="nearest")

    def f1_curves(block: np.ndarray) -> np.ndarray:
        sizes = above(predicted[block].toarray()) + n_true[block, None]
        return 2 * above(hits[block].toarray()) / sizes

    def best(curve: np.ndarray) -> float:
        ties = np.flatnonzero(curve >= curve.max() - 1e-9)
        return float(expit(candidates[ties[len(ties) // 2]]))

    micro = best(2 * above(hits.sum(axis=0)) / (above(predicted.sum(axis=0)) + n_true.sum()))
    seen = np.flatnonzero(n_true)
    blocks = np.array_split(seen, -(-len(seen) // _LABELS_AT_ONCE))
    prior = _PRIOR_ROWS * np.sum([f1_curves(block).sum(axis=0) for block in blocks], 0) / len(seen)
    macro = np.full(n_labels, best(prior))
    for block in blocks:
        macro[block] = [best(curve) for curve in n_true[block, None] * f1_curves(block) + prior]
    return {"micro_f1": np.full(n_labels, micro), "macro_f1": macro}


def _known_cells(probabilities: Matrix, truth: Labels) -> tuple[np.ndarray, ...]:
    """Return the label, probability and outcome of each cell that has all three."""
    if sparse.issparse(probabilities):
        stored = sparse.coo_array(probabilities)
        labels, chances = stored.col, stored.data
        outcomes = truth.matrix[stored.row, labels] if stored.nnz else np.empty(0)
    else:
        labels, chances = np.tile(np.arange(truth.n_labels), len(truth)), probabilities.ravel()
        outcomes = truth.toarray().ravel()
    known = ~np.isnan(outcomes)
    return labels[known], chances[known], outcomes[known] == 1
