"""Scores of how well labels are ranked.

scikit-learn's row-wise versions take no unknown cells, and give a row with no true label a perfect
score. These leave both out, and otherwise agree with them.
"""

import numpy as np
from scipy.stats import rankdata
from sklearn.metrics import roc_auc_score


def ranking_scores(truth: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    """Return ranking loss, coverage and average precision. A tie counts against the true label."""
    truth, scores = _rankable(truth, scores)
    on = truth == 1
    rank = rankdata(-scores, method="max", axis=1)
    rank_among_true = rankdata(-np.where(on, scores, -np.inf), method="max", axis=1)
    n_pairs = on.sum(axis=1) * (truth == 0).sum(axis=1)
    misordered = ((rank - rank_among_true) * on).sum(axis=1)
    return {
        "ranking_loss": _mean(misordered[n_pairs > 0] / n_pairs[n_pairs > 0]),
        "coverage": _mean((rank * on).max(axis=1)),
        "average_precision": _mean((rank_among_true / rank * on).sum(axis=1) / on.sum(axis=1)),
    }


def precision_at(k: int, truth: np.ndarray, scores: np.ndarray) -> float:
    """Return the share of each row's best ``k`` labels that are true. Ties share the places."""
    truth, scores = _rankable(truth, scores)
    last = np.sort(scores, axis=1)[:, [-min(k, scores.shape[1])]]
    above, tied = scores > last, scores == last
    places = np.minimum((k - above.sum(axis=1)) / tied.sum(axis=1), 1)
    return _mean(((above + tied * places[:, None]) * (truth == 1)).sum(axis=1) / k)


def auc(truth: np.ndarray, scores: np.ndarray) -> float:
    """Return the area under the ROC curve of the known cells, or NaN if they are all alike."""
    known = ~np.isnan(truth)
    if not (truth == 1).any() or not (truth == 0).any():
        return np.nan
    return float(roc_auc_score(truth[known], scores[known]))


def _rankable(truth: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Keep the rows that have a true label, and rank their unknown cells last."""
    rows = (truth == 1).any(axis=1)
    return truth[rows], np.where(np.isnan(truth[rows]), -np.inf, scores[rows])


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else np.nan
