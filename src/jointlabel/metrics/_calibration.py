"""How well confidences match the share of answers that are right."""

import numpy as np
from numpy.typing import ArrayLike

from ..runtime import check_number


def calibration_curve(
    confidence: ArrayLike, correct: ArrayLike, n_bins: int = 5
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the mean confidence, the accuracy and the number of rows in bins of equal size.

    Rows with the same confidence share their mean accuracy, so row order never matters.
    """
    check_number("n_bins", n_bins, 1, integer=True)
    confidence, correct = np.asarray(confidence, float), np.asarray(correct, float)
    if confidence.ndim != 1 or confidence.shape != correct.shape or not len(confidence):
        raise ValueError(
            "confidence and correct must each hold one value a row; "
            f"got shapes {confidence.shape} and {correct.shape}."
        )
    levels, level_of_row, repeats = np.unique(confidence, return_inverse=True, return_counts=True)
    accuracy = np.bincount(level_of_row, correct) / repeats
    ordered = np.repeat(np.column_stack([levels, accuracy]), repeats, axis=0)
    bins = np.array_split(ordered, min(n_bins, len(ordered)))
    means = np.array([rows.mean(axis=0) for rows in bins])
    return means[:, 0], means[:, 1], np.array([len(rows) for rows in bins])


def calibration_error(confidence: ArrayLike, correct: ArrayLike, n_bins: int = 5) -> float:
    """Return the mean gap between confidence and accuracy, over bins of equal size."""
    claimed, achieved, sizes = calibration_curve(confidence, correct, n_bins)
    return float(np.average(np.abs(claimed - achieved), weights=sizes))
