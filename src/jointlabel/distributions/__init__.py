"""P(y given x) for a batch of rows, in several forms. Knows nothing of features or fitting."""

from ..labels import numbered_names
from ._answers import size_moments_of
from ._base import OBJECTIVES, LabelDistribution
from ._chain import Chain, HeadedLinks, LinearLinks, Links, unpack
from ._counted import CountedIndependent, CountLimited
from ._deferred import Conditioned, Deferred
from ._independent import Independent
from ._mixture import Mixture, repeats
from ._non_empty import NonEmpty
from ._pairwise import MAX_EXACT_LABELS, Pairwise, link_matrix
from ._pairwise_mean_field import mean_field
from ._random import fixed_seeds, substream, uniforms
from ._released import complete_rows, dense_labels, parse_labels, unknown_cells
from ._sets import LabelSets, set_keys
from ._table import Table, draw_positions, largest, normalise, pad
from ._tree import Tree

__all__ = [
    "MAX_EXACT_LABELS",
    "OBJECTIVES",
    "Chain",
    "Conditioned",
    "CountLimited",
    "CountedIndependent",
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
    "complete_rows",
    "dense_labels",
    "draw_positions",
    "fixed_seeds",
    "largest",
    "link_matrix",
    "mean_field",
    "normalise",
    "numbered_names",
    "pad",
    "parse_labels",
    "repeats",
    "set_keys",
    "size_moments_of",
    "substream",
    "uniforms",
    "unknown_cells",
    "unpack",
]
