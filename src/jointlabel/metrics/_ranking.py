"""Scores of how well labels are ranked.

scikit-learn's row-wise versions take no unknown cells, and give a row with no true label a perfect
score. These leave both out, and otherwise agree with them.
"""

from collections.abc import Iterator

import numpy as np
from scipy.stats import rankdata

from ..runtime import row_chunks

# Ranking needs about ten arrays of the scores' size.
_BYTES_PER_CELL = 80


def ranking_scores(truth: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    """Return ranking loss, coverage and average precision. A tie counts against the true label."""
    losses, coverages, precisions = [], [], []
    for cells, values in _rankable(truth, scores):
        on = cells == 1
        rank = rankdata(-values, method="max", axis=1)
        rank_among_true = rankdata(-np.where(on, values, -np.inf), method="max", axis=1)
        n_pairs = on.sum(axis=1) * (cells == 0).sum(axis=1)
        misordered = ((rank - rank_among_true) * on).sum(axis=1)
        losses.append(misordered[n_pairs > 0] / n_pairs[n_pairs > 0])
        coverages.append((rank * on).max(axis=1))
        precisions.append((rank_among_true / rank * on).sum(axis=1) / on.sum(axis=1))
    return {
        "ranking_loss": _mean(losses),
        "coverage": _mean(coverages),
        "average_precision": _mean(precisions),
    }


def precision_at(k: int, truth: np.ndarray, scores: np.ndarray) -> float:
    """Return the share of each row's best ``k`` labels that are true. Ties share the places."""
    shares = []
    for cells, values in _rankable(truth, scores):
        last = np.sort(values, axis=1)[:, [-min(k, values.shape[1])]]
        above, tied = values > last, values == last
        places = np.minimum((k - above.sum(axis=1)) / tied.sum(axis=1), 1)
        shares.append(((above + tied * places[:, None]) * (cells == 1)).sum(axis=1) / k)
    return _mean(shares)


def auc(truth: np.ndarray, scores: np.ndarray) -> float:
    """Return the area under the ROC curve of the known cells, or NaN if they are all alike."""
    # Counting pairs takes one copy of the scores, where scikit-learn's curve takes about ten.
    on, off = scores[truth == 1], scores[truth == 0]
    if not len(on) or not len(off):
        return np.nan
    off.sort()
    twice_beaten = off.searchsorted(on, "left") + off.searchsorted(on, "right")
    return float(twice_beaten.mean() / (2 * len(off)))


def _rankable(truth: np.ndarray, scores: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield chunks of the rows that have a true label, with their unknown cells ranked last."""
    rows = np.flatnonzero((truth == 1).any(axis=1))
    for part in row_chunks(len(rows), _BYTES_PER_CELL * truth.shape[1]):
        cells = truth[rows[part]]
        yield cells, np.where(np.isnan(cells), -np.inf, scores[rows[part]])


def _mean(parts: list[np.ndarray]) -> float:
    return float(np.concatenate(parts).mean()) if any(map(len, parts)) else np.nan
