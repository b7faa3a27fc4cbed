"""From a distribution to something to act on: label rules, and confidence."""

from ..distributions import Reweighted, Ruled
from ._threshold_tuning import F1_OBJECTIVES, tune_thresholds
from ._thresholds import Thresholds, decision_rule
from .confidence import (
    HEAD_SIZE,
    Calibration,
    ConformalSets,
    TagTriage,
    Triage,
    confidence_and_correctness,
    outlier_cut,
)
from .rules import Constraints, Rules

__all__ = [
    "F1_OBJECTIVES",
    "HEAD_SIZE",
    "Calibration",
    "ConformalSets",
    "Constraints",
    "Reweighted",
    "Ruled",
    "Rules",
    "TagTriage",
    "Thresholds",
    "Triage",
    "confidence_and_correctness",
    "decision_rule",
    "outlier_cut",
    "tune_thresholds",
]
