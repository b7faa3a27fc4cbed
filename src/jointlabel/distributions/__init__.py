"""P(y given x) for a batch of rows, in several forms. Knows nothing of features or fitting."""

from ._base import OBJECTIVES, LabelDistribution
from ._chain import Chain, HeadedLinks, LinearLinks, Links, unpack
from ._counted import CountLimited
from ._deferred import Deferred
from ._independent import Independent
from ._labels import dense_labels, parse_labels
from ._mixture import Mixture
from ._non_empty import NonEmpty
from ._pairwise import MAX_EXACT_LABELS, Pairwise, link_matrix
from ._pairwise_mean_field import mean_field
from ._random import fixed_seeds, substream, uniforms
from ._sets import LabelSets, set_keys
from ._table import Table
from ._tree import Tree

__all__ = [
    "MAX_EXACT_LABELS",
    "OBJECTIVES",
    "Chain",
    "CountLimited",
    "Deferred",
    "HeadedLinks",
    "Independent",
    "LabelDistribution",
    "LabelSets",
    "LinearLinks",
    "Links",
    "Mixture",
    "NonEmpty",
    "Pairwise",
    "Table",
    "Tree",
    "dense_labels",
    "fixed_seeds",
    "link_matrix",
    "mean_field",
    "parse_labels",
    "set_keys",
    "substream",
    "uniforms",
    "unpack",
]
