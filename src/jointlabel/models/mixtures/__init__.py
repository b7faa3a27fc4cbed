"""Mixtures of simpler models, fitted by expectation-maximisation."""

from ._bernoulli import BernoulliMixture
from ._trees import TreeMixture

__all__ = ["BernoulliMixture", "TreeMixture"]
