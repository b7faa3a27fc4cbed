"""P(y given x) for a batch of rows, in several forms. Knows nothing of features or fitting."""

from ._base import OBJECTIVES, LabelDistribution
from ._counted import CountLimited
from ._deferred import Deferred
from ._independent import Independent
from ._labels import dense_labels, parse_labels
from ._mixture import Mixture
from ._non_empty import NonEmpty
from ._random import fixed_seeds, substream, uniforms
from ._sets import LabelSets, set_keys
from ._table import Table

__all__ = [
    "OBJECTIVES",
    "CountLimited",
    "Deferred",
    "Independent",
    "LabelDistribution",
    "LabelSets",
    "Mixture",
    "NonEmpty",
    "Table",
    "dense_labels",
    "fixed_seeds",
    "parse_labels",
    "set_keys",
    "substream",
    "uniforms",
]
