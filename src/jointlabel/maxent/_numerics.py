"""Small numerical loops, written so that the compiler vectorises them."""

import numpy as np

from ..runtime import inner_kernel

_LOG2_E = 1.4426950408889634
_LOG_2 = 0.6931471805599453
# Weights this far below the largest count as zero, which keeps products clear of denormals.
_EXP_FLOOR = -200.0


@inner_kernel
def dot(first: np.ndarray, second: np.ndarray) -> float:
    """Return the inner product."""
    total = 0.0
    for index in range(len(first)):
        total += first[index] * second[index]
    return total


@inner_kernel
def exp_below(values: np.ndarray, top: float) -> float:
    """Replace each value by ``exp(value - top)``, to 14 digits, and return their sum."""
    total = 0.0
    for index in range(len(values)):
        x = values[index] - top
        x = x if x > _EXP_FLOOR else _EXP_FLOOR
        power = np.floor(x * _LOG2_E + 0.5)
        r = x - power * _LOG_2
        series = 1 / 362880 + r * (1 / 3628800 + r * (1 / 39916800))
        series = 1 / 120 + r * (1 / 720 + r * (1 / 5040 + r * (1 / 40320 + r * series)))
        series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * series))))
        values[index] = series * np.int64((np.int64(np.int32(power)) + 1023) << 52).view(np.float64)
        total += values[index]
    return total


@inner_kernel
def maximum(values: np.ndarray) -> float:
    """Return the largest value, or -inf if there is none."""
    # Flipping a negative number's bits makes integer order match, and integer maxima vectorise.
    top = np.int64(-0x7FF0000000000001)
    for index in range(len(values)):
        bits = np.float64(values[index]).view(np.int64)
        top = max(top, bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF))
    return np.int64(top ^ ((top >> 63) & 0x7FFFFFFFFFFFFFFF)).view(np.float64)


@inner_kernel
def cholesky_solve(matrix: np.ndarray, vector: np.ndarray) -> None:
    """Overwrite ``vector`` (T,) with the solution of a positive definite system.

    The system is the lower triangle of ``matrix`` (T + 4, T), which becomes its factor. Spare rows
    let four rows advance together, and the first of them carries the forward substitution.
    """
    size = len(vector)
    for column in range(size):
        matrix[size, column] = vector[column]
    for column in range(size):
        pivot = matrix[column]
        scale = 0.0
        for row in range(column, size + 1, 4):
            a, b, c, d = matrix[row], matrix[row + 1], matrix[row + 2], matrix[row + 3]
            sum_a = sum_b = sum_c = sum_d = 0.0
            for index in range(column):
                sum_a += a[index] * pivot[index]
                sum_b += b[index] * pivot[index]
                sum_c += c[index] * pivot[index]
                sum_d += d[index] * pivot[index]
            if row == column:
                scale = 1.0 / np.sqrt(max(a[column] - sum_a, 1e-14))
                a[column] = scale  # The diagonal is kept inverted.
            else:
                a[column] = (a[column] - sum_a) * scale
            b[column] = (b[column] - sum_b) * scale
            c[column] = (c[column] - sum_c) * scale
            d[column] = (d[column] - sum_d) * scale
    _substitute_back(matrix, vector)


@inner_kernel
def solve_again(matrix: np.ndarray, vector: np.ndarray) -> None:
    """Solve for another ``vector``, with the factor that ``cholesky_solve`` left in ``matrix``."""
    rest = matrix[len(vector)]
    for row in range(len(vector)):
        factors, value = matrix[row], vector[row]
        for index in range(row):
            value -= factors[index] * rest[index]
        rest[row] = value * factors[row]
    _substitute_back(matrix, vector)


@inner_kernel
def _substitute_back(matrix: np.ndarray, vector: np.ndarray) -> None:
    rest = matrix[len(vector)]
    for row in range(len(vector) - 1, -1, -1):
        factors = matrix[row]
        value = vector[row] = rest[row] * factors[row]
        for index in range(row):
            rest[index] -= value * factors[index]
