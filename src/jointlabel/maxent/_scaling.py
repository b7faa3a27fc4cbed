"""Iterative scaling (Gerniers 2018, 3.2.3), with slack so that it converges on any moments."""

import numpy as np

from ..runtime import inner_kernel
from ._dual import Row, line_search, update_gradient
from ._problem import Problem, Work


@inner_kernel
def scaling(problem: Problem, work: Work, row: Row, value: float, tol: float, limit: int) -> bool:
    """Rescale one term at a time, for up to ``limit`` sweeps, and say whether that converged."""
    for term in range(len(row.theta)):
        row.direction[term] = 0.0
    for _ in range(limit):
        for term in range(len(row.theta)):
            if update_gradient(work, row) <= tol:
                return True
            if abs(row.gradient[term]) > 0.1 * tol:
                row.direction[term] = _log_factor(
                    work.means[term], row.gradient[term], row.slack[term]
                )
                value = line_search(problem, work, row, value)
                row.direction[term] = 0.0
    return update_gradient(work, row) <= tol


@inner_kernel
def _log_factor(mean: float, gap: float, slack: float) -> float:
    """Return the log of the factor on a term's odds that closes its gap, with slack counted."""
    mean = min(max(mean, 1e-12), 1.0 - 1e-12)
    target = mean - gap
    target = min(max(target, 0.01 * mean), 1.0 - 0.01 * (1.0 - mean))
    plain = np.log(target * (1.0 - mean) / (mean * (1.0 - target)))
    # The mean's slope between here and the target; slack closes the rest of the gap.
    slope = (target - mean) / plain if abs(plain) > 1e-6 else mean * (1.0 - mean)
    return -gap / (slope + slack)
