"""Choosing, on held-out training rows, how far to trust each kind of classifier."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from ...distributions import LabelDistribution, dense_labels
from ...learners import Bank
from ...maxent import Prior, Solver, every_term
from ._moments import InteractionMoments, Training
from ._rescaling import Rescaling

_MIN_ROWS = 100
_MAX_HELD_OUT = 1000
_MAX_PAIR_ROWS = 30_000
_LOG_LOSS_WEIGHT = 0.02
# From the most trusting to the least. For absolute slack, that is from the widest bound.
_LABEL_SIZES = {
    "scaled": (0.01, 0.03, 0.1, 0.3, 1.0),
    "quadratic": (0.0003, 0.001, 0.003, 0.01, 0.03, 0.1),
    "absolute": (16.0, 8.0, 4.0, 2.0, 1.0),
}
_PAIR_SIZES = {
    "scaled": (0.1, 0.3, 1.0, 3.0),
    "quadratic": (0.01, 0.03, 0.1, 0.3),
    "absolute": (2.0, 1.0, 0.3, 0.1),
}
_START = 2


class Trust(NamedTuple):
    """The slack of each order, the label probabilities' rescaling, and the terms worth keeping."""

    sizes: np.ndarray
    rescaling: Rescaling
    interactions: np.ndarray
    warm_start: Bank | None = None


def choose_trust(
    training: Training,
    solver: Solver,
    make_prior: Callable[[Training], Prior],
    interactions: np.ndarray,
    *,
    conditional: bool,
) -> Trust:
    """Pick what predicts held-out sets best. "No interactions" is among the choices."""
    label_sizes, pair_sizes = _LABEL_SIZES[solver.penalty], _PAIR_SIZES[solver.penalty]
    n_rows, n_labels = training.Y.shape
    usable = np.arange(n_rows) if training.weights is None else np.flatnonzero(training.weights)
    if len(usable) < _MIN_ROWS:
        sizes = np.array([label_sizes[_START], pair_sizes[_START], pair_sizes[_START]])
        return Trust(sizes, Rescaling.identity(n_labels), interactions)
    order = np.random.default_rng(training.seed).permutation(usable)
    held_rows, rest_rows = np.split(order, [min(len(usable) // 5, _MAX_HELD_OUT)])
    held, rest = training.take(held_rows), training.take(np.sort(rest_rows))
    prior, bank = make_prior(rest), rest.fit(rest.Y)
    logits, terms = bank.logits(held.X), every_term(n_labels, 1)

    def loss(terms: np.ndarray, moments: np.ndarray, labels: float, pairs: float = 1.0) -> float:
        return _loss(solver.solve(prior, terms, moments, np.array([labels, pairs, pairs])), held)

    rescalings = [
        Rescaling.identity(n_labels),
        Rescaling.fit(logits, held.Y, held.weights, prior.marginals()),
    ]
    trials = [_descend(partial(loss, terms, each(logits)), label_sizes) for each in rescalings]
    (alone, labels), rescaling = min(zip(trials, rescalings, strict=True), key=lambda t: t[0][0])
    if not len(interactions):
        return Trust(np.full(3, labels), rescaling, interactions, bank)

    if len(rest_rows) > _MAX_PAIR_ROWS:
        rest = training.take(np.sort(rest_rows[:_MAX_PAIR_ROWS]))
    estimates = InteractionMoments(rest, interactions, conditional=conditional)
    terms, singles = np.concatenate([terms, interactions]), rescaling(logits)
    moments = np.hstack([singles, estimates.estimate(held.X, singles)])
    paired_loss = cache(partial(loss, terms, moments))
    together, pairs = _descend(lambda size: paired_loss(labels, size), pair_sizes)
    if together >= alone:
        return Trust(np.full(3, labels), rescaling, interactions[:0], bank)
    # Pairs mean little unless their labels are held too, so the labels' slack is chosen again.
    start = label_sizes.index(labels)
    _, labels = _descend(lambda size: paired_loss(size, pairs), label_sizes, start)
    return Trust(np.array([labels, pairs, pairs]), rescaling, interactions, bank)


def _loss(joint: LabelDistribution, held: Training) -> float:
    """Return the Brier score of whole sets, cut to the mode's square, plus a little log-loss.

    Log-loss alone is ruled by the sets that no setting gets right, and so favours vague models. It
    still has to decide where exact hits are too rare to count.
    """
    log_probs = joint.log_prob(held.Y)
    complete = (dense_labels(held.Y) >= 0).all(axis=1)
    brier = np.where(complete, joint.top_k(1)[1][:, 0] ** 2 - 2 * np.exp(log_probs), 0)
    # Whether a set is outside an observed support does not depend on the setting.
    losses = brier - _LOG_LOSS_WEIGHT * np.where(np.isinf(log_probs), 0, log_probs)
    return float(np.average(losses, weights=held.weights))


def _descend(
    loss: Callable[[float], float], sizes: tuple[float, ...], start: int = _START
) -> tuple[float, float]:
    """Walk along ``sizes`` while the loss falls, and return the loss and size reached."""
    best, lowest = start, loss(sizes[start])
    for step in (-1, 1):
        while 0 <= best + step < len(sizes) and (trial := loss(sizes[best + step])) < lowest:
            best, lowest = best + step, trial
        if best != start:
            break
    return lowest, sizes[best]
