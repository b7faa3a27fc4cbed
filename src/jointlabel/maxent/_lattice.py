"""Sums over all 2^L label sets, held in the order of their bit masks.

A subset-sum transform turns multipliers into every set's energy, and a superset-sum transform turns
weights into every moment. Both skip the blocks that no term touches, and so cost a few passes.
"""

import numpy as np

from ..runtime import inner_kernel
from ._problem import Problem, Work


@inner_kernel
def lattice_energies(problem: Problem, theta: np.ndarray, energies: np.ndarray) -> None:
    """Write θ·φ(y) for every set."""
    for index in range(len(energies)):
        energies[index] = 0.0
    for term in range(len(theta)):
        energies[problem.masks[term]] = theta[term]
    _add_blocks(energies, problem.energy_steps, 1)


@inner_kernel
def lattice_means(problem: Problem, work: Work) -> None:
    """Turn ``work.weights`` into moments by mask, and read each term's mean off them."""
    _add_blocks(work.weights, problem.moment_steps, 0)
    for term in range(len(work.means)):
        work.means[term] = work.weights[problem.masks[term]] * work.totals[0]


@inner_kernel
def lattice_products(problem: Problem, work: Work, products: np.ndarray) -> None:
    """Write the lower triangle of E[φφᵀ], which is a look-up among the moments."""
    masks, scale = problem.masks, work.totals[0]
    for first in range(len(masks)):
        mask, row = masks[first], products[first]
        for second in range(first + 1):
            row[second] = work.weights[mask | masks[second]] * scale


@inner_kernel
def _add_blocks(values: np.ndarray, steps: np.ndarray, side: int) -> None:
    """Add each step's other half to its lower (0) or upper (1) half."""
    for step in range(len(steps)):
        target, source, length = steps[step, side], steps[step, 1 - side], steps[step, 2]
        if length == 1:
            values[target] += values[source]
        else:
            for index in range(np.uint64(length)):
                values[np.uint64(target) + index] += values[np.uint64(source) + index]
