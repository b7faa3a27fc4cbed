"""Removing the sets that break rules, by the best route that each form of distribution has."""

import numpy as np

from ..distributions import (
    Deferred,
    Independent,
    LabelDistribution,
    LabelSets,
    Mixture,
    Table,
    uniforms,
)
from ..distributions._table import pad
from ._constraints import Constraints
from ._diagram import Diagram
from ._reweighted import Reweighted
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
    if isinstance(joint, RuledIndependent):
        restricted, log_kept = restrict(joint.free, constraints)
        return restricted, log_kept - joint.log_total
    if isinstance(joint, Independent) and constraints.diagram is not None:
        return RuledIndependent.of(joint, constraints.diagram)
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


class RuledIndependent(LabelDistribution):
    """Independent labels, given that they obey the rules in a diagram.

    Every query is exact, except the F-measure decision, which samples beyond 12 labels.
    """

    _row_fields = ("log_total", "free")

    def __init__(self, free: Independent, diagram: Diagram, log_total: np.ndarray) -> None:
        self.free = free
        self.diagram = diagram
        self.log_total = log_total
        self.n_labels = free.n_labels

    @classmethod
    def of(cls, free: Independent, diagram: Diagram) -> tuple["RuledIndependent", np.ndarray]:
        """Restrict ``free``, and also return the log-probability that it obeyed the rules."""
        log_total = diagram.totals(free._log_chances())[0][:, 0]
        if (void := log_total == -np.inf).any():
            usable = Independent(np.where(void[:, None], 0.0, free.logits))
            return cls.of(usable, diagram)[0], log_total
        return cls(free, diagram, log_total), log_total

    def _log_prob(self, sets: np.ndarray) -> np.ndarray:
        log_probs = self.free._log_prob(sets) - self.log_total[:, None]
        return np.where(self.diagram.allow(sets), log_probs, -np.inf)

    def _marginals(self) -> np.ndarray:
        return self.diagram.marginals(self.free._log_chances())

    def _top_k(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        sets, scores = self.diagram.best(self.free._log_chances(), k)
        return pad(sets, scores - self.log_total[:, None], k)

    def _sample(self, n_samples: int, seeds: np.ndarray) -> np.ndarray:
        levels = uniforms(seeds, n_samples, self.n_labels)
        return self.diagram.draw(self.free._log_chances(), levels)

    def _condition(self, known: np.ndarray) -> tuple[LabelDistribution, np.ndarray]:
        free, log_evidence = self.free._condition(known)
        ruled, log_total = self.of(free, self.diagram)
        return ruled, log_evidence + log_total - self.log_total

    def _row_bytes(self, n_sets: int) -> float:
        return 16.0 * self.diagram.n_nodes + super()._row_bytes(n_sets)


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
