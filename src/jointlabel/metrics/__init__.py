"""Scores for predicted sets, rankings and distributions, and scikit-learn scorers."""

from ._calibration import calibration_curve, calibration_error
from ._catalogue import METRICS, Metric, find_metric, find_metrics
from ._ranking import label_propensities
from ._responses import final_step, joint_of, probabilities_of, ranking_of
from ._score import ZERO_DIVISION_RULES, Scores, score
from ._scorer import make_scorer
from ._sets import Counts, count, label_ratios

__all__ = [
    "METRICS",
    "ZERO_DIVISION_RULES",
    "Counts",
    "Metric",
    "Scores",
    "calibration_curve",
    "calibration_error",
    "count",
    "final_step",
    "find_metric",
    "find_metrics",
    "joint_of",
    "label_propensities",
    "label_ratios",
    "make_scorer",
    "probabilities_of",
    "ranking_of",
    "score",
]
