"""Independent labels under rules, in closed form."""

import numpy as np

from ...distributions import Form, Independent, LabelDistribution, pad, uniforms
from ._diagram import Diagram


class RuledIndependent(LabelDistribution):
    """Independent labels, given that they obey the rules in a diagram.

    Every query is exact, except the F-measure decision, which samples beyond 12 labels.
    ``limits`` (2,) are the least and most labels that the diagram was narrowed to.
    """

    row_fields = ("log_total", "free")

    def __init__(
        self, free: Independent, diagram: Diagram, limits: np.ndarray, log_total: np.ndarray
    ) -> None:
        self.free = free
        self.diagram = diagram
        self.limits = limits
        self.log_total = log_total
        self.n_labels = free.n_labels

    @classmethod
    def of(
        cls, free: Independent, diagram: Diagram, limits: np.ndarray
    ) -> tuple["RuledIndependent", np.ndarray]:
        """Restrict ``free``, and also return the log-probability that it obeyed the rules."""
        log_total = diagram.totals(free.log_chances())[0][:, 0]
        # An impossible row needs only to stay free of NaN.
        return cls(free, diagram, limits, np.where(log_total > -np.inf, log_total, 0.0)), log_total

    def score_sets(self, sets: np.ndarray) -> np.ndarray:
        log_probs = self.free.score_sets(sets) - self.log_total[:, None]
        return np.where(self.diagram.allow(sets), log_probs, -np.inf)

    def label_probs(self) -> np.ndarray:
        return self.diagram.marginals(self.free.log_chances())

    def best_sets(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        sets, scores = self.diagram.best(self.free.log_chances(), k)
        return pad(sets, scores - self.log_total[:, None], k)

    def draw_sets(self, n_samples: int, seeds: np.ndarray) -> np.ndarray:
        levels = uniforms(seeds, n_samples, self.n_labels)
        return self.diagram.draw(self.free.log_chances(), levels)

    def fix_cells(self, known: np.ndarray) -> tuple[Form, np.ndarray]:
        free, log_evidence = self.free.fix_cells(known)
        ruled, log_total = self.of(free, self.diagram, self.limits)
        return ruled, log_evidence + log_total - self.log_total

    def row_bytes(self, n_sets: int) -> float:
        return 16.0 * self.diagram.n_nodes + super().row_bytes(n_sets)
