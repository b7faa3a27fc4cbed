"""Removing the sets that break rules, by the best route that each form of distribution has."""

import numpy as np

from ..distributions import (
    CountedIndependent,
    Deferred,
    Independent,
    LabelDistribution,
    LabelSets,
    Mixture,
    Table,
)
from ._constraints import Constraints
from ._diagram import Diagram
from ._reweighted import Reweighted
from ._ruled_independent import RuledIndependent
from ._searched import Searched

_MAX_LISTED_SETS = 4096
_MAX_INVOLVED_LABELS = 12
_MAX_PATTERNS = 64


def restrict(
    joint: LabelDistribution, constraints: Constraints
) -> tuple[LabelDistribution, np.ndarray]:
    """Return ``joint`` given the rules, and the log-probability (n,) that it obeyed them.

    Every route is as exact as ``joint``, except the last. ``constraints`` include any that
    ``joint`` already obeys.
    """
    if isinstance(joint, Deferred):
        return restrict(joint._expanded, constraints)
    if isinstance(joint, Table):
        return joint._keep(constraints.allow(joint.sets.matrix))
    if isinstance(joint, Mixture):
        return joint._reweigh([restrict(part, constraints) for part in joint.components])
    if isinstance(joint, Reweighted):
        return joint._keep(constraints.allow(joint.head), *restrict(joint.base, constraints))
    if constraints.diagram is not None:
        if isinstance(joint, Independent):
            return RuledIndependent.of(joint, constraints.diagram, np.array([0, joint.n_labels]))
        if isinstance(joint, CountedIndependent | RuledIndependent):
            restricted, log_kept = _within_limits(joint.free, constraints.diagram, joint.limits)
            return restricted, log_kept - joint.log_total
    if (legal := _few_legal_sets(constraints)) is not None:
        scores = [
            part._log_prob(np.tile(legal, (len(part), 1, 1)))
            for _, part in joint._parts(len(legal))
        ]
        return Table.from_scores(LabelSets(legal), np.concatenate(scores))
    if (patterns := _few_legal_patterns(constraints)) is not None:
        cases = [joint._condition(np.tile(pattern, (len(joint), 1))) for pattern in patterns]
        log_weights = np.column_stack([log_evidence for _, log_evidence in cases])
        blend = Mixture([case for case, _ in cases], log_weights)
        return blend, np.logaddexp.reduce(log_weights, axis=1)
    return Searched.of(joint, constraints)


def _within_limits(
    free: Independent, diagram: Diagram, limits: np.ndarray
) -> tuple[LabelDistribution, np.ndarray]:
    """Restrict ``free`` by rules and count limits (n, 2), with one case for each pair of limits."""
    pairs = np.unique(limits.reshape(-1, 2), axis=0)
    cases = [RuledIndependent.of(free, diagram.counted(*pair), pair) for pair in pairs]
    if len(cases) == 1:
        return cases[0]
    own = (limits[:, None] == pairs).all(axis=2)
    log_kept = np.column_stack([log_total for _, log_total in cases])[own]
    return Mixture([case for case, _ in cases], np.where(own, 0.0, -np.inf)), log_kept


def _few_legal_sets(constraints: Constraints) -> np.ndarray | None:
    n_labels = constraints.matrix.shape[1]
    if 2**n_labels <= _MAX_LISTED_SETS:
        every = LabelSets.every(n_labels).matrix.toarray()
        return every[constraints.allow(every)]
    if constraints.diagram is None:
        return None
    level = np.zeros((1, n_labels, 2))
    log_count = constraints.diagram.totals(level)[0][0, 0]
    if log_count > np.log(_MAX_LISTED_SETS):
        return None
    return constraints.diagram.best(level, round(np.exp(log_count)))[0][0]


def _few_legal_patterns(constraints: Constraints) -> np.ndarray | None:
    """Return the legal settings of the labels that rules name, with -1 for the others."""
    involved = np.unique(constraints.matrix.indices)
    if len(involved) > _MAX_INVOLVED_LABELS:
        return None
    patterns = np.full((2 ** len(involved), constraints.matrix.shape[1]), -1, np.int8)
    patterns[:, involved] = np.arange(len(patterns))[:, None] >> np.arange(len(involved)) & 1
    legal = patterns[constraints.allow(patterns)]
    return legal if len(legal) <= _MAX_PATTERNS else None
