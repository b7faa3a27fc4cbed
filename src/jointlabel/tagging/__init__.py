"""From a raw table to tags: the model that ``jointlabel train`` saves, and what it can do."""

from ._bare import as_tagger
from ._evaluation import weakest_first
from ._files import append_columns, beside
from ._outside_predictions import evaluate_predictions, read_predictions
from ._selection import estimate_errors, rank_for_review, rank_for_tag
from ._tagger import Tagger
from .checks._screening import screen

__all__ = [
    "Tagger",
    "append_columns",
    "as_tagger",
    "beside",
    "estimate_errors",
    "evaluate_predictions",
    "rank_for_review",
    "rank_for_tag",
    "read_predictions",
    "screen",
    "weakest_first",
]
