"""Methods in which each label's classifier also reads the labels before it."""

from ._ensemble import ChainEnsemble
from ._greedy import ClassifierChain
from ._headed import MaxEntChain
from ._probabilistic import ProbabilisticChain

__all__ = ["ChainEnsemble", "ClassifierChain", "MaxEntChain", "ProbabilisticChain"]
