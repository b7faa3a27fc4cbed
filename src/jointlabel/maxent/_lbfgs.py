"""Limited-memory BFGS steps: more than Newton's, each costing little beyond the objective."""

import numpy as np

from ..runtime import inner_kernel
from ._dual import Row, is_held
from ._numerics import dot
from ._problem import Work

HISTORY = 10
# Rows of scratch space: moves, changes of gradient, and four single vectors.
LBFGS_ROWS = 2 * HISTORY + 4


@inner_kernel
def lbfgs_direction(work: Work, row: Row, memory: np.ndarray, n_stored: int) -> int:
    """Learn from the last move, write a direction, and return the number of moves remembered.

    A row's first call passes -1 for ``n_stored``.
    """
    curvatures, old_means = memory[-1], memory[-2]
    if n_stored >= 0:
        slot = n_stored % HISTORY
        move, change = memory[slot], memory[HISTORY + slot]
        for term in range(len(row.theta)):
            move[term] = row.theta[term] - row.previous[term]
            change[term] = work.means[term] - old_means[term] + row.slack[term] * move[term]
            if is_held(row, term):
                change[term] = 0.0
        curvatures[slot] = dot(move, change)
        if curvatures[slot] <= 1e-10 * dot(move, move):
            n_stored = -1
    n_stored += 1
    for term in range(len(row.theta)):
        old_means[term] = work.means[term]
    while True:
        _write_direction(work, row, memory, n_stored)
        if n_stored == 0 or dot(row.direction, row.gradient) < 0.0:
            return n_stored
        n_stored = 0


@inner_kernel
def _write_direction(work: Work, row: Row, memory: np.ndarray, n_stored: int) -> None:
    """Run the two-loop recursion, starting from each term's own variance."""
    moves, changes = memory[:HISTORY], memory[HISTORY : 2 * HISTORY]
    curvatures, amounts, inverse = memory[-1], memory[-3], memory[-4]
    direction, n_terms = row.direction, len(row.direction)
    for term in range(n_terms):
        direction[term] = -row.gradient[term]
        # Halfway to the target, the variance suits a long step as well as a short one.
        mean = work.means[term] - 0.5 * row.gradient[term]
        inverse[term] = 1.0 / (max(mean * (1.0 - mean), 1e-9) + row.slack[term])
    oldest = max(0, n_stored - HISTORY)
    for age in range(n_stored - 1, oldest - 1, -1):
        slot = age % HISTORY
        amount = amounts[slot] = dot(moves[slot], direction) / curvatures[slot]
        change = changes[slot]
        for term in range(n_terms):
            direction[term] -= amount * change[term]
    scale = 1.0
    if n_stored:
        slot = (n_stored - 1) % HISTORY
        change, spread = changes[slot], 0.0
        for term in range(n_terms):
            spread += change[term] * change[term] * inverse[term]
        scale = curvatures[slot] / spread
    for term in range(n_terms):
        direction[term] *= scale * inverse[term]
    for age in range(oldest, n_stored):
        slot = age % HISTORY
        amount = amounts[slot] - dot(changes[slot], direction) / curvatures[slot]
        move = moves[slot]
        for term in range(n_terms):
            direction[term] += amount * move[term]
    for term in range(n_terms):
        at_bound = abs(row.theta[term]) >= row.bounds[term]
        if at_bound and (row.gradient[term] == 0.0 or direction[term] * row.theta[term] > 0):
            direction[term] = 0.0
