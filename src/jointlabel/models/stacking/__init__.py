"""Methods that predict each label alone, from features that summarise the other labels."""

from ._heterogeneous import HeterogeneousFeatures
from ._instance_logistic import InstanceBasedLogistic
from ._neighbours import MultiLabelNeighbours

__all__ = ["HeterogeneousFeatures", "InstanceBasedLogistic", "MultiLabelNeighbours"]
