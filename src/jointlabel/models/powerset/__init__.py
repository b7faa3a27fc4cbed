"""Methods that treat each label set as one class."""

from ._plain import LabelPowerset
from ._pruned import PrunedPowerset
from ._pruned_ensemble import PrunedSetsEnsemble
from ._random_subsets import RandomLabelSubsets

__all__ = ["LabelPowerset", "PrunedPowerset", "PrunedSetsEnsemble", "RandomLabelSubsets"]
