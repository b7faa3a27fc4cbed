"""Sums over a list of label sets, at a cost that follows the terms they contain."""

import numpy as np

from ..runtime import inner_kernel
from ._problem import Problem, Work

_NEGLIGIBLE = 1e-15


@inner_kernel
def listed_energies(problem: Problem, theta: np.ndarray, energies: np.ndarray) -> None:
    """Write θ·φ(y) for each listed set."""
    starts, terms = problem.set_starts, problem.set_terms
    for index in range(len(energies)):
        energy = 0.0
        slot, stop = np.uint64(starts[index]), np.uint64(starts[index + 1])
        while slot < stop:
            energy += theta[terms[slot]]
            slot += np.uint64(1)
        energies[index] = energy


@inner_kernel
def listed_means(problem: Problem, work: Work) -> None:
    """Write the listed sets' part of each term's mean."""
    starts, terms, means = problem.set_starts, problem.set_terms, work.means
    for term in range(len(means)):
        means[term] = 0.0
    scale = work.totals[0]
    for index in range(len(work.weights)):
        chance = work.weights[index] * scale
        if chance > _NEGLIGIBLE:
            for slot in range(starts[index], starts[index + 1]):
                means[terms[slot]] += chance


@inner_kernel
def listed_products(problem: Problem, work: Work, products: np.ndarray) -> None:
    """Write the listed sets' part of the lower triangle of E[φφᵀ]."""
    starts, terms = problem.set_starts, problem.set_terms
    for first in range(len(work.means)):
        for second in range(first + 1):
            products[first, second] = 0.0
    for index in range(len(work.weights)):
        chance = work.weights[index] * work.totals[0]
        if chance > _NEGLIGIBLE:
            for slot in range(starts[index], starts[index + 1]):
                row = products[terms[slot]]
                for earlier in range(np.uint64(starts[index]), np.uint64(slot + 1)):
                    row[terms[earlier]] += chance
