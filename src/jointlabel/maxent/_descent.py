"""The loop that minimises each row's dual. The solvers differ only in their directions."""

import numpy as np

from ..runtime import kernel
from ._dual import Row, evaluate, line_search, update_gradient
from ._lbfgs import lbfgs_direction
from ._newton import newton_direction
from ._problem import Problem, Work
from ._scaling import scaling_direction
from ._tails import linearise

NEWTON, LBFGS, SCALING = range(3)
# Newton approaches less slack than this in stages, since contradictory moments send θ far out.
_FIRST_STAGE_SLACK = 1e-3


@kernel(_nrt=False)  # It allocates nothing, and counting references would slow each step.
def solve_rows(
    problem: Problem,
    work: Work,
    data: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    settings: tuple[int, float, int],
    scratch: np.ndarray,
    vectors: np.ndarray,
    theta: np.ndarray,
    converged: np.ndarray,
) -> None:
    """Improve ``theta`` (n, T) in place, and mark the rows that converge."""
    moments, slack, bounds, centres, limits = data
    method, tol, max_steps = settings
    for index in range(len(theta)):
        staged = vectors[0]
        row = Row(moments[index], staged, bounds, theta[index], vectors[1], vectors[2], vectors[3])
        if len(work.tail_weights):
            linearise(problem, centres[index], work)
        if len(limits):
            for position in range(len(problem.sizes)):
                legal = limits[index, 0] <= problem.sizes[position] <= limits[index, 1]
                work.log_weights[position] = problem.log_weights[position] if legal else -np.inf
        floor = _FIRST_STAGE_SLACK if method == NEWTON and bounds[0] == np.inf else 0.0
        least = np.inf
        for term in range(len(staged)):
            least = min(least, slack[index, term])
        while True:
            floor = floor if least < 0.5 * floor else 0.0
            for term in range(len(staged)):
                staged[term] = max(slack[index, term], floor)
            value = evaluate(problem, work, row)
            error, last_error, n_stored = update_gradient(work, row), 0.0, np.int64(-1)
            for step in range(max_steps):
                if error <= max(tol, floor):
                    break
                if method == NEWTON:
                    newton_direction(problem, work, row, scratch, error, last_error)
                elif method == LBFGS:
                    n_stored = lbfgs_direction(work, row, scratch, n_stored)
                else:
                    scaling_direction(work, row, step)
                value = line_search(problem, work, row, value)
                error, last_error = update_gradient(work, row), error
            if floor == 0.0:
                break
            floor *= 0.1
        converged[index] = error <= tol
