"""The report of ``jointlabel evaluate``."""

import math
from typing import Any

import numpy as np

from ..decisions import Triage
from ..distributions import complete_rows
from ..metrics import calibration_error, score
from ._answers import Answers
from ._held_out import is_right


def evaluation(
    truth: np.ndarray,
    answers: Answers,
    names: list[str],
    baseline: np.ndarray | None,
    triage: Triage | None,
) -> dict[str, Any]:
    """Score answers for L labels against ``truth``, whose further columns are unseen labels."""
    n_seen = answers["sets"].shape[1]
    sets, chances = answers["sets"], answers["probabilities"]
    if n_unseen := len(names) - n_seen:
        widen = [(0, 0), (0, n_unseen)]
        sets, chances = np.pad(sets, widen), np.pad(chances, widen, constant_values=-1)
    scores = score(truth, sets, probabilities=chances, label_names=names)
    report: dict[str, Any] = {"rows": len(truth), **scores}
    if baseline is not None:
        report["baseline_exact_match"] = float(is_right(truth, baseline).mean())
    if "log_prob" in answers:
        # An unseen tag has probability 0, and JSON cannot hold the infinite loss.
        loss = math.inf if (truth[:, n_seen:] == 1).any() else -answers["log_prob"].mean()
        report["log_loss"] = float(loss) if math.isfinite(loss) else None
        if len(rows := complete_rows(truth[:, :n_seen])):
            confidence, right = answers["confidence"][rows], is_right(truth, sets)[rows]
            report["calibration_error"] = calibration_error(confidence, right)
            report["thresholds_from"] = "these rows" if triage is None else "training"
            triage = Triage().fit(confidence, right) if triage is None else triage
            report["triage"] = [_outcome(line, confidence, right) for line in triage.table()]
    on, said = truth == 1, (sets == 1) & ~np.isnan(truth)
    counts = zip(names, on.sum(axis=0), said.sum(axis=0), (on & said).sum(axis=0), strict=True)
    report["labels"] = {name: _label_scores(*map(int, rest)) for name, *rest in counts}
    unseen = {name: report["labels"][name]["rows"] for name in names[n_seen:]}
    return report | {"unseen_labels": {name: rows for name, rows in unseen.items() if rows}}


def _outcome(line: dict[str, Any], confidence: np.ndarray, right: np.ndarray) -> dict[str, Any]:
    """Return what a line's threshold does on these rows."""
    accepted = confidence >= (math.inf if line["threshold"] is None else line["threshold"])
    accuracy = float(right[accepted].mean()) if accepted.any() else None
    return line | {"coverage": float(accepted.mean()), "accuracy": accuracy}


def _label_scores(n_true: int, n_predicted: int, n_both: int) -> dict[str, Any]:
    return {
        "rows": n_true,
        "precision": n_both / n_predicted if n_predicted else None,
        "recall": n_both / n_true if n_true else None,
        "f1": 2 * n_both / (n_true + n_predicted) if n_true + n_predicted else None,
    }
