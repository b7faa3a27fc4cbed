"""Single-label parts that the models share."""

from ._bank import fit_bank, needs_numbers, resolve_learner
from ._banks import Bank, LinearBank
from ._classes import ClassModel, fit_classes
from ._counts import CountModel, fit_counts
from ._forest import MAX_COLUMNS, Trees
from ._inputs import count_rows, take_rows
from ._kernel_votes import KERNELS, KernelSpace, KernelVotes
from ._linear import LinearMap
from ._logistic import Logistic
from ._neighbours import Neighbours
from ._outside import fit_copy, narrow_indices
from ._ridge import RidgeModel, fit_ridge

__all__ = [
    "KERNELS",
    "MAX_COLUMNS",
    "Bank",
    "ClassModel",
    "CountModel",
    "KernelSpace",
    "KernelVotes",
    "LinearBank",
    "LinearMap",
    "Logistic",
    "Neighbours",
    "RidgeModel",
    "Trees",
    "count_rows",
    "fit_bank",
    "fit_classes",
    "fit_copy",
    "fit_counts",
    "fit_ridge",
    "narrow_indices",
    "needs_numbers",
    "resolve_learner",
    "take_rows",
]
