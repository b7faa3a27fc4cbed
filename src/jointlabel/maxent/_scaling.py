"""Iterative scaling (Gerniers 2018, 3.2.3), with slack so that it converges on any moments."""

import numpy as np

from ..runtime import inner_kernel
from ._dual import Row
from ._problem import Work


@inner_kernel
def scaling_direction(work: Work, row: Row, step: int) -> None:
    """Write a direction that rescales the one term whose turn it is."""
    for term in range(len(row.theta)):
        row.direction[term] = 0.0
    term = step % len(row.theta)
    row.direction[term] = _log_factor(work.means[term], row.gradient[term], row.slack[term])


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
