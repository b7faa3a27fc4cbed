"""Damped Newton steps: few, each costing T³/6."""

import numpy as np

from ..runtime import inner_kernel
from ._dual import Row, is_held, write_hessian
from ._numerics import cholesky_solve, solve_again
from ._problem import Problem, Work

# When a step cuts the gradient this much, the Hessian has barely changed, and its factor is kept.
_REUSE_RATIO = 0.1


@inner_kernel
def newton_direction(
    problem: Problem, work: Work, row: Row, hessian: np.ndarray, error: float, last_error: float
) -> None:
    """Write the direction at an evaluated point, whose largest gradient is ``error``."""
    for term in range(len(row.theta)):
        row.direction[term] = -row.gradient[term]
    if error < _REUSE_RATIO * last_error and row.bounds[0] == np.inf:
        solve_again(hessian, row.direction)
        return
    write_hessian(problem, work, row, hessian)
    for term in range(len(row.theta)):
        if row.bounds[term] < np.inf:
            # Absolute slack adds no curvature, so damp the directions that the support lacks.
            hessian[term, term] += 0.1 * error / max(1.0, row.bounds[term])
            near = row.bounds[term] - abs(row.theta[term]) < min(error, 1e-3)
            if is_held(row, term) or (near and row.gradient[term] * row.theta[term] < 0):
                _detach(hessian, term, len(row.theta))
    cholesky_solve(hessian, row.direction)


@inner_kernel
def _detach(hessian: np.ndarray, term: int, n_terms: int) -> None:
    """Take a multiplier at its bound out of the others' system (Bertsekas 1982)."""
    for other in range(n_terms):
        if other != term:
            hessian[max(term, other), min(term, other)] = 0.0
