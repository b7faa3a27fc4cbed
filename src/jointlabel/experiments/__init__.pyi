from ._compare import compare as compare
from ._comparison import Comparison as Comparison
from ._comparison import check_destination as check_destination
from ._labels import RARE_BELOW as RARE_BELOW
from ._labels import describe_labels as describe_labels
from ._methods import build_models as build_models
from ._methods import split_methods as split_methods
