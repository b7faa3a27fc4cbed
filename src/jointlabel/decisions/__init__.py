"""From a distribution to something to act on: rules, calibration, triage and prediction sets."""

from ._calibration import HEAD_SIZE, Calibration, confidence_and_correctness
from ._conformal import ConformalSets
from ._constraints import Constraints
from ._reweighted import Reweighted
from ._ruled import Ruled
from ._rules import Rules
from ._triage import Triage

__all__ = [
    "HEAD_SIZE",
    "Calibration",
    "ConformalSets",
    "Constraints",
    "Reweighted",
    "Ruled",
    "Rules",
    "Triage",
    "confidence_and_correctness",
]
