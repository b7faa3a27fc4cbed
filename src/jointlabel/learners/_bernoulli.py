"""The label-only Bernoulli mixture, which lives beside the prior that it smooths."""

from ..maxent import fit_bernoulli_mixture

__all__ = ["fit_bernoulli_mixture"]
