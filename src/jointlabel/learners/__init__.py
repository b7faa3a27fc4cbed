"""Single-label parts that the models share."""

from ._bank import fit_bank, needs_numbers, resolve_learner
from ._banks import Bank, LinearBank
from ._classes import ClassModel, fit_classes
from ._counts import CountModel, fit_counts
from ._inputs import take_rows
from ._logistic import Logistic
from ._neighbours import Neighbours
from ._ridge import RidgeModel, fit_ridge

__all__ = [
    "Bank",
    "ClassModel",
    "CountModel",
    "LinearBank",
    "Logistic",
    "Neighbours",
    "RidgeModel",
    "fit_bank",
    "fit_classes",
    "fit_counts",
    "fit_ridge",
    "needs_numbers",
    "resolve_learner",
    "take_rows",
]
