"""Scores of predicted label sets, all read off counts of hits and misses."""

from typing import NamedTuple

import numpy as np

RATIOS = ("precision", "recall", "f1")


class Counts(NamedTuple):
    """Labels that are both true and predicted, true, and predicted, among the known cells."""

    hits: np.ndarray
    true: np.ndarray
    predicted: np.ndarray

    def ratio(self, name: str, zero_division: str | float) -> np.ndarray:
        """Return precision, recall, F1 or Jaccard. Under "auto", empty against empty gives NaN."""
        either = self.true + self.predicted
        numerator, denominator = {
            "precision": (self.hits, self.predicted),
            "recall": (self.hits, self.true),
            "f1": (2 * self.hits, either),
            "jaccard": (self.hits, either - self.hits),
        }[name]
        fallback = np.where(either > 0, 0, np.nan) if zero_division == "auto" else zero_division
        return np.where(denominator > 0, numerator / np.maximum(denominator, 1), fallback)


def count(truth: np.ndarray, predicted: np.ndarray, axis: int | None) -> Counts:
    """Count along ``axis``, leaving out the cells where ``truth`` is NaN."""
    on, said = truth == 1, (predicted == 1) & ~np.isnan(truth)
    return Counts((on & said).sum(axis), on.sum(axis), said.sum(axis))


def label_ratios(counts: Counts, zero_division: str | float) -> dict[str, np.ndarray]:
    """Return each label's precision, recall and F1, with NaN where one is undefined."""
    ratios = {name: counts.ratio(name, zero_division) for name in RATIOS}
    if zero_division == "auto":
        ratios["recall"][counts.true == 0] = np.nan
    return ratios


def set_scores(
    truth: np.ndarray, predicted: np.ndarray, zero_division: str | float
) -> dict[str, float]:
    """Return every score of predicted sets. Each row must have a known cell."""
    rows, labels, cells = (count(truth, predicted, axis) for axis in (1, 0, None))
    mistakes = rows.true + rows.predicted - 2 * rows.hits
    scores = {
        "exact_match": np.mean(mistakes == 0),
        "hamming_loss": mistakes.sum() / np.sum(~np.isnan(truth)),
    }
    for name in ("jaccard", *RATIOS):
        scores[name] = np.nan_to_num(rows.ratio(name, zero_division), nan=1).mean()
    for name, by_label in label_ratios(labels, zero_division).items():
        micro = np.nan_to_num(cells.ratio(name, zero_division), nan=1)
        scores[f"micro_{name}"] = micro
        defined = ~np.isnan(by_label) & ~np.isnan(truth).all(axis=0)
        # Where no label is ever true there is nothing to average, and the pooled score stands in.
        scores[f"macro_{name}"] = by_label[defined].mean() if defined.any() else micro
        scores[f"weighted_{name}"] = (
            np.average(by_label[defined], weights=labels.true[defined])
            if cells.true
            else scores[f"macro_{name}"]
        )
    return {name: float(value) for name, value in scores.items()}
