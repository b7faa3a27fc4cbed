"""The report of ``jointlabel evaluate``."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from ..decisions import Triage
from ..distributions import Answer
from ..labels import Labels
from ..metrics import calibration_error, score
from ._held_out import share_with_set, widen


def evaluation(
    truth: Labels, answer: Answer, baseline: np.ndarray | None, triage: Triage | None
) -> dict[str, Any]:
    """Score answers for L labels against ``truth``, whose further columns are unseen labels."""
    seen, unseen = truth.split(answer.sets.shape[1])
    sets = widen(answer.sets, truth.n_labels)
    chances = np.pad(answer.marginals, [(0, 0), (0, unseen.n_labels)], constant_values=-1)
    scores = score(truth.matrix, sets, probabilities=chances, label_names=truth.label_names)
    report: dict[str, Any] = {"rows": len(truth), **scores}
    if baseline is not None:
        report["baseline_exact_match"] = share_with_set(truth, baseline)
    if not np.isnan(answer.confidence).all():
        # An unseen tag has probability 0, and JSON cannot hold the infinite loss.
        loss = math.inf if unseen.on.nnz else -answer.log_prob.mean()
        report["log_loss"] = float(loss) if math.isfinite(loss) else None
        if len(rows := seen.complete_rows()):
            confidence, right = answer.confidence[rows], truth.matches(sets)[rows]
            report["calibration_error"] = calibration_error(confidence, right)
            report["thresholds_from"] = "these rows" if triage is None else "training"
            triage = Triage().fit(confidence, right) if triage is None else triage
            report["triage"] = [_outcome(line, confidence, right) for line in triage.table()]
    report["labels"] = label_scores(truth, sets)
    counts = {name: report["labels"][name]["rows"] for name in unseen.label_names}
    return report | {"unseen_labels": {name: rows for name, rows in counts.items() if rows}}


def label_scores(truth: Labels, sets: sparse.csr_array) -> dict[str, dict[str, float | None]]:
    """Return each label's ``rows``, ``precision``, ``recall`` and ``f1``, or None if undefined."""
    on, n_unknown = truth.on, truth.unknown.multiply(sets).sum(axis=0)
    counts = on.sum(axis=0), sets.sum(axis=0) - n_unknown, on.multiply(sets).sum(axis=0)
    lines = np.column_stack(counts).tolist()
    return {name: _ratios(*line) for name, line in zip(truth.label_names, lines, strict=True)}


def _outcome(line: dict[str, Any], confidence: np.ndarray, right: np.ndarray) -> dict[str, Any]:
    """Return what a line's threshold does on these rows."""
    accepted = confidence >= (math.inf if line["threshold"] is None else line["threshold"])
    accuracy = float(right[accepted].mean()) if accepted.any() else None
    return line | {"coverage": float(accepted.mean()), "accuracy": accuracy}


def _ratios(n_true: int, n_predicted: int, n_both: int) -> dict[str, float | None]:
    return {
        "rows": n_true,
        "precision": n_both / n_predicted if n_predicted else None,
        "recall": n_both / n_true if n_true else None,
        "f1": 2 * n_both / (n_true + n_predicted) if n_true + n_predicted else None,
    }
