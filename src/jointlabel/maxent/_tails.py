"""Sums over the prior's tails, in closed form.

Inside a tail, a pair or triple is replaced by its linear expansion about the row's single-label
moments c: y_i·y_j becomes c_j·y_i + c_i·y_j − c_i·c_j. The tilted tail then stays independent, the
dual stays convex, and the result is exactly normalised.
"""

import numpy as np

from ..runtime import inner_kernel
from ._numerics import exp_below
from ._problem import Problem, Work

# The rows of ``Work.by_label``. Its last column belongs to the padding of short terms.
FIELD, _OFF, _ON, _SPARE = range(4)
_FACTORS_PER_LOG = 24


@inner_kernel
def linearise(problem: Problem, centres: np.ndarray, work: Work) -> None:
    """Write each term's slopes and offset for one row."""
    n_labels = len(centres)
    for term in range(len(problem.members)):
        i, j, k = problem.members[term, 0], problem.members[term, 1], problem.members[term, 2]
        has_j, has_k = j < n_labels, k < n_labels
        a, b, c = centres[i], centres[j] if has_j else 1.0, centres[k] if has_k else 1.0
        work.slopes[term, 0] = b * c
        work.slopes[term, 1] = a * c * has_j
        work.slopes[term, 2] = a * b * has_k
        work.slopes[term, 3] = -a * b * c * has_j * (1 + has_k)


@inner_kernel
def tilt_tails(problem: Problem, theta: np.ndarray, work: Work) -> None:
    """Write the field on each label, and each tilted tail's log-weight and label chances."""
    n_tails, n_labels = problem.tail_chances.shape
    field, off, on = work.by_label[FIELD], work.by_label[_OFF], work.by_label[_ON]
    factors = work.by_label[_SPARE]
    for label in range(n_labels + 1):
        field[label] = 0.0
    shared = 0.0
    for term in range(len(theta)):
        field[problem.members[term, 0]] += theta[term] * work.slopes[term, 0]
        if problem.members[term, 1] < n_labels:
            field[problem.members[term, 1]] += theta[term] * work.slopes[term, 1]
            field[problem.members[term, 2]] += theta[term] * work.slopes[term, 2]
            shared += theta[term] * work.slopes[term, 3]
    for label in range(n_labels):
        shared += max(field[label], 0.0)
        factors[label] = -abs(field[label])
    exp_below(factors[:n_labels], 0.0)
    for label in range(n_labels):
        off[label] = factors[label] if field[label] > 0 else 1.0
        on[label] = 1.0 if field[label] > 0 else factors[label]
    for tail in range(n_tails):
        chances, means = problem.tail_chances[tail], work.tail_means[tail]
        for label in range(n_labels):
            factors[label] = chances[label] * on[label] + (1.0 - chances[label]) * off[label]
            means[label] = chances[label] * on[label] / factors[label]
        reach = work.tail_reach[tail] = _chance_of_any(means)
        for label in range(n_labels):
            means[label] /= reach
        log_weight = problem.tail_log_weights[tail] + shared + np.log(reach)
        for start in range(0, n_labels, _FACTORS_PER_LOG):
            block = factors[start : min(start + _FACTORS_PER_LOG, n_labels)]
            product = 1.0
            for index in range(len(block)):
                product *= block[index]
            log_weight += np.log(product)
        work.tail_weights[tail] = log_weight


@inner_kernel
def _chance_of_any(chances: np.ndarray) -> float:
    none, total, squares = 1.0, 0.0, 0.0
    for label in range(len(chances)):
        none *= 1.0 - chances[label]
        total += chances[label]
        squares += chances[label] * chances[label]
    # The series keeps the digits that the subtraction would cancel.
    return 1.0 - none if total > 1e-4 else total - 0.5 * (total * total - squares)


@inner_kernel
def add_tail_means(problem: Problem, work: Work) -> None:
    """Add the tails' part of each term's mean. ``work.tail_weights`` are probabilities by now."""
    blended = work.by_label[_SPARE]
    for label in range(len(blended)):
        blended[label] = 0.0
    share = 0.0
    for tail in range(len(work.tail_weights)):
        weight, means = work.tail_weights[tail], work.tail_means[tail]
        share += weight
        for label in range(len(blended)):
            blended[label] += weight * means[label]
    for term in range(len(work.means)):
        work.means[term] += (
            work.slopes[term, 0] * blended[problem.members[term, 0]]
            + work.slopes[term, 1] * blended[problem.members[term, 1]]
            + work.slopes[term, 2] * blended[problem.members[term, 2]]
            + work.slopes[term, 3] * share
        )


@inner_kernel
def add_tail_products(
    problem: Problem, work: Work, products: np.ndarray, spare: np.ndarray
) -> None:
    """Add the tails' part of the lower triangle of E[φφᵀ]. ``spare`` (T,) is overwritten."""
    members, slopes, variances = problem.members, work.slopes, work.by_label[_SPARE]
    for label in range(len(variances)):
        variances[label] = 0.0
    for tail in range(len(work.tail_weights)):
        weight, means = work.tail_weights[tail], work.tail_means[tail]
        reach = work.tail_reach[tail]
        for label in range(len(variances)):
            variances[label] += weight * means[label] * (1.0 - reach * means[label])
        for first in range(len(members)):
            linear = 0.0
            for slot in range(3):
                linear += slopes[first, slot] * means[members[first, slot]]
            spare[first] = linear
            with_linear = weight * (slopes[first, 3] + reach * linear)
            with_offset = weight * (slopes[first, 3] + linear)
            for second in range(first + 1):
                products[first, second] += (
                    with_linear * spare[second] + with_offset * slopes[second, 3]
                )
    for first in range(len(members)):
        for slot in range(3):
            label = members[first, slot]
            spread = slopes[first, slot] * variances[label]
            if spread > 0.0:
                for second in range(first + 1):
                    for other in range(3):
                        if members[second, other] == label:
                            products[first, second] += spread * slopes[second, other]
