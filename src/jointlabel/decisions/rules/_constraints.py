"""Compiled rules, applied by the most exact route that a form of distribution allows."""

from typing import Self

import numpy as np
from scipy import sparse

from ...distributions import CountedIndependent, Form, Independent, LabelSets, Mixture, Scope, Table
from ._answers import AnswerSearch
from ._diagram import Diagram
from ._inequalities import Inequalities, solve
from ._ruled_independent import RuledIndependent
from ._searched import Searched

_MAX_LISTED_SETS = 4096
_MAX_INVOLVED_LABELS = 12
_MAX_PATTERNS = 64


class Constraints(Inequalities):
    """Rules bound to label numbers, in the shape that ``Restricted`` takes."""

    def joined(self, other: Self) -> Self:
        """Return both lists of inequalities as one."""
        matrix = sparse.vstack([self.matrix, other.matrix], format="csr")
        bounds = np.vstack([self.bounds, other.bounds])
        if solve(matrix, bounds, np.zeros((matrix.shape[1], 2))) is None:
            raise ValueError("These rules contradict those that the distribution already obeys.")
        return type(self)(matrix, bounds)

    def restrict(self, form: Form) -> tuple[Form, np.ndarray]:
        """Return ``form`` given the rules, and the log-probability (n,) that it obeyed them.

        Every route is as exact as ``form``, except the last.
        """
        if self.diagram is not None:
            if isinstance(form, Independent):
                return RuledIndependent.of(form, self.diagram, np.array([0, form.n_labels]))
            if isinstance(form, CountedIndependent | RuledIndependent):
                restricted, log_kept = _within_limits(form.free, self.diagram, form.limits)
                return restricted, log_kept - form.log_total
        if (legal := _few_legal_sets(self)) is not None:
            scores = [
                part.score_sets(np.tile(legal, (len(part), 1, 1)))
                for _, part in form.chunks(len(legal))
            ]
            return Table.from_scores(LabelSets(legal), np.concatenate(scores))
        if (patterns := _few_legal_patterns(self)) is not None:
            cases = [form.fix_cells(np.tile(pattern, (len(form), 1))) for pattern in patterns]
            log_weights = np.column_stack([log_evidence for _, log_evidence in cases])
            blend = Mixture([case for case, _ in cases], log_weights)
            return blend, np.logaddexp.reduce(log_weights, axis=1)
        return Searched.of(form, self)

    def repair(
        self, form: Form, answers: np.ndarray, objective: str, beta: float, scope: Scope
    ) -> np.ndarray:
        """Replace each answer (n, L) that lies outside ``scope`` by the best one inside it."""
        n_rows, n_labels = answers.shape
        limits = np.tile([0, n_labels], (n_rows, 1)) if scope.limits is None else scope.limits
        known = np.full(answers.shape, -1, np.int8) if scope.known is None else scope.known
        if len(rows := np.flatnonzero(~self.allow(answers) | (known == 1 - answers).any(axis=1))):
            part, search = form.take(rows), AnswerSearch(self, limits[rows], known[rows])
            if objective == "hamming":
                answers[rows] = search.for_hamming(part.label_probs())
            else:
                modes = part.best_sets(1)[0][:, 0]
                answers[rows] = search.for_f_measure(part.size_moments(), beta, modes)
        return answers


def _within_limits(
    free: Independent, diagram: Diagram, limits: np.ndarray
) -> tuple[Form, np.ndarray]:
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
