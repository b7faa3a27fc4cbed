"""How far to trust an answer: calibration, triage and prediction sets."""

from ._calibration import HEAD_SIZE, Calibration, confidence_and_correctness
from ._conformal import ConformalSets
from ._outliers import outlier_cut
from ._tag_triage import TagTriage
from ._triage import Triage

__all__ = [
    "HEAD_SIZE",
    "Calibration",
    "ConformalSets",
    "TagTriage",
    "Triage",
    "confidence_and_correctness",
    "outlier_cut",
]
