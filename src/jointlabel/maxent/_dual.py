"""The dual objective of one row: log Σ q(y) exp(θ·φ(y)) − θ·g + ½ Σ s θ², with |θ| ≤ w."""

from typing import NamedTuple

import numpy as np

from ..runtime import inner_kernel
from ._lattice import lattice_energies, lattice_means, lattice_products
from ._listed import listed_energies, listed_means, listed_products
from ._numerics import exp_below, maximum
from ._problem import Problem, Work
from ._tails import add_tail_means, add_tail_products, tilt_tails

_SUFFICIENT_DECREASE = 1e-4
_MAX_HALVINGS = 40


class Row(NamedTuple):
    """One row's data and current point. Each field has shape (T,)."""

    moments: np.ndarray
    slack: np.ndarray
    bounds: np.ndarray
    theta: np.ndarray
    gradient: np.ndarray
    direction: np.ndarray
    previous: np.ndarray


@inner_kernel
def energies(problem: Problem, theta: np.ndarray, out: np.ndarray) -> None:
    """Write θ·φ(y) for each set that the prior lists."""
    if len(problem.masks):
        lattice_energies(problem, theta, out)
    else:
        listed_energies(problem, theta, out)


@inner_kernel
def evaluate(problem: Problem, work: Work, row: Row) -> float:
    """Return the objective at ``row.theta``, leaving the terms' means in ``work``."""
    energies(problem, row.theta, work.weights)
    for index in range(len(work.weights)):
        work.weights[index] += work.log_weights[index]
    top = maximum(work.weights)
    total = 0.0
    if len(work.tail_weights):
        tilt_tails(problem, row.theta, work)
        top = max(top, maximum(work.tail_weights))
        total = exp_below(work.tail_weights, top)
    total += exp_below(work.weights, top)
    work.totals[0] = 1.0 / total
    if len(problem.masks):
        lattice_means(problem, work)
    else:
        listed_means(problem, work)
    if len(work.tail_weights):
        for tail in range(len(work.tail_weights)):
            work.tail_weights[tail] /= total
        add_tail_means(problem, work)
    value = top + np.log(total)
    for term in range(len(row.theta)):
        value += row.theta[term] * (0.5 * row.slack[term] * row.theta[term] - row.moments[term])
    return value


@inner_kernel
def update_gradient(work: Work, row: Row) -> float:
    """Write the gradient, as 0 where a bound blocks descent, and return its largest size."""
    largest = 0.0
    for term in range(len(row.theta)):
        slope = work.means[term] - row.moments[term] + row.slack[term] * row.theta[term]
        if abs(row.theta[term]) >= row.bounds[term] and slope * row.theta[term] <= 0:
            slope = 0.0
        row.gradient[term] = slope
        largest = max(largest, abs(slope))
    return largest


@inner_kernel
def is_held(row: Row, term: int) -> bool:
    """Say whether a multiplier rests against its bound."""
    return row.gradient[term] == 0.0 and abs(row.theta[term]) >= row.bounds[term]


@inner_kernel
def write_hessian(problem: Problem, work: Work, row: Row, hessian: np.ndarray) -> None:
    """Write the lower triangle of the Hessian at the last evaluated point."""
    if len(problem.masks):
        lattice_products(problem, work, hessian)
    else:
        listed_products(problem, work, hessian)
    if len(work.tail_weights):
        add_tail_products(problem, work, hessian, row.previous)
    for first in range(len(work.means)):
        mean, line = work.means[first], hessian[first]
        for second in range(first + 1):
            line[second] -= mean * work.means[second]
        line[first] += row.slack[first]


@inner_kernel
def line_search(problem: Problem, work: Work, row: Row, value: float) -> float:
    """Move along ``row.direction`` within the bounds, and return the lower objective there."""
    longest = reach = 0.0
    for term in range(len(row.theta)):
        row.previous[term] = row.theta[term]
        longest = max(longest, min(abs(row.direction[term]), 2 * row.bounds[term]))
        reach = max(reach, abs(row.theta[term]))
    # The curvature changes fast far from the optimum, so very long steps rarely succeed.
    step = min(1.0, (4.0 + reach) / longest)
    rounding = 1e-14 * (1.0 + abs(value) + reach)
    trial = value
    for _ in range(_MAX_HALVINGS):
        promised = 0.0
        for term in range(len(row.theta)):
            moved = row.previous[term] + step * row.direction[term]
            row.theta[term] = min(max(moved, -row.bounds[term]), row.bounds[term])
            promised += row.gradient[term] * (row.theta[term] - row.previous[term])
        trial = evaluate(problem, work, row)
        if trial <= value + _SUFFICIENT_DECREASE * min(promised, 0.0) + rounding:
            break
        # Go to the lowest point of the parabola through what is known.
        step *= min(0.5, max(0.1, -0.5 * promised / (trial - value - promised)))
    return trial
