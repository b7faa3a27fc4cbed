"""Choosing the slack on held-out training rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...learners import Bank
from ...maxent import Prior, Solver, every_term
from ._moments import InteractionMoments, Training

_MIN_ROWS = 100
_MAX_HELD_OUT = 1000
_MAX_FITTED = 30_000
# From the most trusting to the least. For absolute slack, that is from the widest bound.
_LABEL_SIZES = {
    "scaled": (0.01, 0.03, 0.1, 0.3, 1.0),
    "quadratic": (0.0003, 0.001, 0.003, 0.01, 0.03, 0.1),
    "absolute": (16.0, 8.0, 4.0, 2.0, 1.0),
}
_PAIR_SIZES = {
    "scaled": (0.03, 0.1, 0.3, 1.0, 3.0),
    "quadratic": (0.003, 0.01, 0.03, 0.1, 0.3),
    "absolute": (4.0, 2.0, 1.0, 0.3, 0.1),
}
_LABEL_START, _PAIR_START = 2, 3


class Choice(NamedTuple):
    """The slack of labels and of interactions, and a bank to start the final fit from."""

    labels: float
    interactions: float | None
    bank: Bank | None


def choose_slack(
    training: Training,
    solver: Solver,
    make_prior: Callable[[Training], Prior],
    interactions: np.ndarray,
    *,
    conditional: bool,
) -> Choice:
    """Pick the sizes under which held-out sets are likeliest. "No interactions" is a candidate."""
    label_sizes, pair_sizes = _LABEL_SIZES[solver.penalty], _PAIR_SIZES[solver.penalty]
    default = Choice(label_sizes[_LABEL_START], pair_sizes[_PAIR_START], None)
    n_rows, n_labels = training.Y.shape
    usable = np.arange(n_rows) if training.weights is None else np.flatnonzero(training.weights)
    if len(usable) < _MIN_ROWS:
        return default
    order = np.random.default_rng(training.seed).permutation(usable)
    n_held = min(len(usable) // 5, _MAX_HELD_OUT)
    held = training.take(np.sort(order[:n_held]))
    rest = training.take(np.sort(order[n_held : n_held + _MAX_FITTED]))

    prior, bank = make_prior(rest), rest.fit(rest.Y)
    terms, moments = every_term(n_labels, 1), bank.proba(held.X)

    def loss(label_size: float, pair_size: float) -> float:
        sizes = np.array([label_size, pair_size, pair_size])
        losses = -solver.solve(prior, terms, moments, sizes).log_prob(held.Y)
        # Whether a set is outside an observed support does not depend on the slack.
        return float(np.average(np.where(np.isinf(losses), 0, losses), weights=held.weights))

    labels, alone = _descend(lambda size: loss(size, 1.0), label_sizes, _LABEL_START)
    if not len(interactions):
        return Choice(labels, None, bank)
    estimates = InteractionMoments(rest, interactions, conditional=conditional)
    terms = np.concatenate([terms, interactions])
    moments = np.hstack([moments, estimates.estimate(held.X, moments)])
    pairs, together = _descend(lambda size: loss(labels, size), pair_sizes, _PAIR_START)
    return Choice(labels, pairs if together < alone else None, bank)


def _descend(
    loss: Callable[[float], float], sizes: tuple[float, ...], start: int
) -> tuple[float, float]:
    """Walk from ``sizes[start]`` while the loss falls, and return the size and loss reached."""
    best, lowest = start, loss(sizes[start])
    for step in (-1, 1):
        while 0 <= best + step < len(sizes) and (trial := loss(sizes[best + step])) < lowest:
            best, lowest = best + step, trial
        if best != start:
            break
    return sizes[best], lowest
