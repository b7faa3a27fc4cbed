"""Iterative stratification (Sechidis et al. 2011), followed by swaps that even out the rest.

A *unit* is what stays together: a row, or a group of rows. A *part* is a fold, or one side of a
train/test split.
"""

import numpy as np
from scipy import sparse

from ..runtime import kernel

_SWEEPS = 30
_MIN_SWAPS_PER_SWEEP = 200


def stratify(
    Y: sparse.csr_array, sizes: np.ndarray, groups: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    """Return each row's part, where part ``p`` should hold ``sizes[p]`` rows.

    ``groups`` numbers each row's group from 0. Sizes are met exactly without groups, and as nearly
    as the groups allow with them.
    """
    n_rows = Y.shape[0]
    shares = sizes / n_rows
    units = np.arange(n_rows) if groups is None else groups
    n_units = int(units.max()) + 1
    units = rng.permutation(n_units)[units]
    if groups is not None:
        # An always-on label counts the rows, so group sizes are balanced like any other label.
        Y = sparse.hstack([Y, np.ones((n_rows, 1))], format="csr")
    membership = sparse.csr_array((np.ones(n_rows), (units, np.arange(n_rows))))
    counts = sparse.csr_array(membership @ Y)
    totals = counts.sum(axis=0)
    weights = 1 / np.maximum(totals, 1)
    if groups is not None:
        weights[-1] *= len(totals)

    lacking = _quotas(totals, sizes, rng)
    room = sizes.copy() if groups is None else _apportion(n_units, shares)
    by_unit = _arrays(counts)
    parts = np.full(n_units, -1)
    first_choice = rng.integers(len(sizes), size=n_units)
    _deal(by_unit, _arrays(counts.tocsc()), weights, lacking, room, first_choice, parts)

    n_swaps = max(n_units, _MIN_SWAPS_PER_SWEEP)
    members = np.bincount(parts, minlength=len(sizes))
    for _ in range(_SWEEPS):
        pairs = rng.integers(n_units, size=(n_swaps, 2))
        one_way = rng.random(n_swaps) < (0 if groups is None else 0.5)
        _swap(by_unit, weights, lacking, members, pairs, one_way, parts)
    return parts[units]


def _quotas(totals: np.ndarray, sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return how many rows of each label each part should get, as (parts, labels)."""
    if np.ptp(sizes) <= 1:
        return np.outer(np.full(len(sizes), 1 / len(sizes)), totals)
    # Rounding at random gives a rare label's rows their fair chance of the smaller part.
    edges = np.outer(np.r_[0, np.cumsum(sizes)] / sizes.sum(), totals)
    return np.diff(np.floor(edges + rng.random(len(totals))), axis=0)


def _apportion(n_units: int, shares: np.ndarray) -> np.ndarray:
    """Share out whole units, at least one to each part."""
    edges = np.round(np.r_[0, np.cumsum(shares)] * (n_units - len(shares)))
    return np.diff(edges).astype(np.int64) + 1


def _arrays(matrix: sparse.csr_array | sparse.csc_array) -> tuple[np.ndarray, ...]:
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data


@kernel
def _deal(
    by_unit: tuple[np.ndarray, ...],
    by_label: tuple[np.ndarray, ...],
    weights: np.ndarray,
    lacking: np.ndarray,
    room: np.ndarray,
    first_choice: np.ndarray,
    parts: np.ndarray,
) -> None:
    """Deal out the rarest remaining label's units, each to the part that lacks that label most."""
    starts, labels, counts = by_unit
    label_starts, label_units, _ = by_label
    n_parts, n_labels = lacking.shape
    dealt = np.zeros(n_labels, np.int64)
    while True:
        rarest, fewest = -1, len(parts) + 1
        for label in range(n_labels):
            left = label_starts[label + 1] - label_starts[label] - dealt[label]
            if 0 < left < fewest:
                rarest, fewest = label, left
        # Units with no label go last.
        first = label_starts[rarest] if rarest >= 0 else 0
        stop = label_starts[rarest + 1] if rarest >= 0 else len(parts)
        for position in range(first, stop):
            unit = label_units[position] if rarest >= 0 else position
            if parts[unit] >= 0:
                continue
            best, best_claim = -1, (-np.inf, 0.0, 0)
            for step in range(n_parts):
                part = (first_choice[unit] + step) % n_parts
                need = 0.0
                for entry in range(starts[unit], starts[unit + 1]):
                    need += weights[labels[entry]] * counts[entry] * lacking[part, labels[entry]]
                claim = (lacking[part, rarest] if rarest >= 0 else 0.0, need, room[part])
                if room[part] > 0 and claim > best_claim:
                    best, best_claim = part, claim
            parts[unit] = best
            room[best] -= 1
            for entry in range(starts[unit], starts[unit + 1]):
                lacking[best, labels[entry]] -= counts[entry]
                dealt[labels[entry]] += 1
        if rarest < 0:
            return


@kernel
def _swap(
    by_unit: tuple[np.ndarray, ...],
    weights: np.ndarray,
    lacking: np.ndarray,
    members: np.ndarray,
    pairs: np.ndarray,
    one_way: np.ndarray,
    parts: np.ndarray,
) -> None:
    """Exchange pairs of units, or move one of them, unless that raises Σ weight · lacking²."""
    for trial in range(len(pairs)):
        a, b = pairs[trial, 0], pairs[trial, 1]
        home, away = parts[a], parts[b]
        if home == away or (one_way[trial] and members[home] == 1):
            continue
        change = _move(by_unit, weights, lacking, a, home, away)
        if not one_way[trial]:
            change += _move(by_unit, weights, lacking, b, away, home)
        if change > 1e-12:
            _move(by_unit, weights, lacking, a, away, home)
            if not one_way[trial]:
                _move(by_unit, weights, lacking, b, home, away)
        elif one_way[trial]:
            parts[a] = away
            members[home] -= 1
            members[away] += 1
        else:
            parts[a], parts[b] = away, home


@kernel
def _move(
    by_unit: tuple[np.ndarray, ...],
    weights: np.ndarray,
    lacking: np.ndarray,
    unit: int,
    source: int,
    target: int,
) -> float:
    """Shift a unit's labels between two parts, and return half the change in the imbalance."""
    starts, labels, counts = by_unit
    change = 0.0
    for entry in range(starts[unit], starts[unit + 1]):
        label, count = labels[entry], counts[entry]
        change += weights[label] * count * (lacking[source, label] - lacking[target, label] + count)
        lacking[source, label] += count
        lacking[target, label] -= count
    return change
