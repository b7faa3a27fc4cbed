"""Pooling one method's folds into its result on a data set."""

from collections import Counter

import numpy as np

from ..metrics import Counts, calibration_curve, calibration_error, find_metric, label_ratios
from ._record import Record
from ._statistics import margin
from ._verdicts import finite

_N_CONFUSIONS = 8
_CALIBRATION_BINS = 5


def pool(method: str, folds: list[Record], dataset: Record, settings: Record) -> Record:
    """Return one entry of ``Comparison.results``. A failed method has every score None."""
    metrics, names = settings["metrics"], dataset["labels"]
    result: Record = {
        "dataset": dataset["name"],
        "method": method,
        "scores": dict.fromkeys(metrics),
        "margins": dict.fromkeys(metrics),
        "fold_scores": {metric: [] for metric in metrics},
        "error": next((fold["error"] for fold in folds if "error" in fold), None),
        "warnings": [],
        "decisions": {},
        "seconds": None,
        "undefined_labels": {},
        "label_f1": None,
        "calibration": None,
        "confusions": [],
    }
    if result["error"] is not None:
        return result

    result["warnings"] = list(dict.fromkeys(text for fold in folds for text in fold["warnings"]))
    ratio = dataset["test_to_train"] if settings["test"] == "corrected" else 0.0
    for metric in metrics:
        values = np.array([fold["scores"].get(metric, np.nan) for fold in folds])
        result["fold_scores"][metric] = list(map(finite, values))
        defined = values[~np.isnan(values)]
        if np.isinf(defined).any():
            result["warnings"].append(
                f"{metric} is infinite and left blank: a true label set had probability 0."
            )
        elif len(defined):
            result["scores"][metric] = float(defined.mean())
            result["margins"][metric] = _margin(metric, defined, ratio, settings["alpha"])
        left_out = {name for fold in folds for name in fold["undefined_labels"].get(metric, [])}
        if left_out:
            result["undefined_labels"][metric] = [name for name in names if name in left_out]

    counts = Counts(*np.sum([fold["label_counts"] for fold in folds], axis=0))
    return result | {
        "decisions": folds[0]["decisions"],
        # The median ignores the compiling that the first fold may pay for.
        "seconds": {
            stage: float(np.median([fold["seconds"][stage] for fold in folds]))
            for stage in folds[0]["seconds"]
        }
        or None,
        "label_f1": list(map(finite, label_ratios(counts, "auto")["f1"][: len(names)])),
        "calibration": _calibration(folds),
        "confusions": _confusions(folds, [*names, *folds[0].get("extra_labels", [])]),
    }


def _margin(metric: str, values: np.ndarray, test_to_train: float, alpha: float) -> float | None:
    """Return the interval's half width, unless the folds tie or it leaves the metric's range."""
    if np.ptp(values) < 1e-12:
        return None
    half, mean = margin(values, test_to_train, alpha), values.mean()
    highest = 1 if find_metric(metric).is_share else np.inf
    return half if half <= min(mean, highest - mean) else None


def _calibration(folds: list[Record]) -> Record | None:
    confidence = [value for fold in folds for value in fold["confidence"]]
    if not confidence:
        return None
    right = [value for fold in folds for value in fold["right"]]
    claimed, achieved, rows = calibration_curve(confidence, right, _CALIBRATION_BINS)
    return {
        "confidence": claimed.tolist(),
        "accuracy": achieved.tolist(),
        "rows": rows.tolist(),
        "error": calibration_error(confidence, right, _CALIBRATION_BINS),
    }


def _confusions(folds: list[Record], names: list[str]) -> list[Record]:
    totals: Counter[tuple[tuple[int, ...], tuple[int, ...]]] = Counter()
    for fold in folds:
        for true, predicted, rows in fold["confusions"]:
            totals[tuple(true), tuple(predicted)] += rows
    return [
        {"true": [names[j] for j in true], "predicted": [names[j] for j in said], "rows": rows}
        for (true, said), rows in totals.most_common(_N_CONFUSIONS)
    ]
