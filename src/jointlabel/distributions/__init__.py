"""P(y given x) for a batch of rows, in several forms. Knows nothing of features or fitting."""

from ..labels import numbered_names
from ._answer import OBJECTIVES, Answer, Question, sparse_sets
from ._base import Deferred, ImpossibleRowError, LabelDistribution, Restricted, check_joint
from ._chain import Chain, HeadedLinks, LinearLinks, Links, unpack
from ._form import Form, Scope, SetRules
from ._independent import CountedIndependent, Independent
from ._lists import draw_positions, largest, normalise, pad, repeats
from ._mixture import Mixture
from ._non_empty import NonEmpty
from ._objectives import size_moments_of
from ._pairwise import MAX_EXACT_LABELS, Pairwise, link_matrix
from ._pairwise_mean_field import mean_field
from ._random import fixed_seeds, substream, uniforms
from ._released import (
    Conditioned,
    CountLimited,
    Ruled,
    complete_rows,
    dense_labels,
    parse_labels,
    unknown_cells,
)
from ._reweighted import Reweighted
from ._sets import LabelSets, set_keys
from ._shortlist import Shortlisted
from ._table import Table
from ._tree import Tree

__all__ = [
    "MAX_EXACT_LABELS",
    "OBJECTIVES",
    "Answer",
    "Chain",
    "Conditioned",
    "CountLimited",
    "CountedIndependent",
    "Deferred",
    "Form",
    "HeadedLinks",
    "ImpossibleRowError",
    "Independent",
    "LabelDistribution",
    "LabelSets",
    "LinearLinks",
    "Links",
    "Mixture",
    "NonEmpty",
    "Pairwise",
    "Question",
    "Restricted",
    "Reweighted",
    "Ruled",
    "Scope",
    "SetRules",
    "Shortlisted",
    "Table",
    "Tree",
    "check_joint",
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
    "sparse_sets",
    "substream",
    "uniforms",
    "unknown_cells",
    "unpack",
]
