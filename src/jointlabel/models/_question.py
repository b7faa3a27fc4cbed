"""What a caller wants to know about each row."""

from typing import NamedTuple

import numpy as np

from ..decisions import Rules
from ..distributions import Answer, Independent, LabelDistribution
from ..labels import Labels


class Question(NamedTuple):
    """The arguments of a model's ``answer`` that are the same for every row."""

    objective: str | None = None
    rules: Rules | None = None
    marginals: bool = False
    top_labels: int = 0
    runners_up: int = 0

    def restrict(self, joint: LabelDistribution, known: Labels | None) -> LabelDistribution:
        """Return ``joint`` under the rules and known labels, or itself if there are none."""
        if self.rules is not None:
            joint = self.rules.apply(joint)
        if known is None:
            return joint
        n_known = known.matrix.nnz if known.partial else np.prod(known.shape) - known.unknown.nnz
        return joint.condition(known) if n_known else joint

    def no_rows(self, n_labels: int, truth: Labels | None) -> Answer:
        """Return the answer for no rows, which base learners cannot be asked for."""
        return Independent(np.empty((0, n_labels))).answer(
            marginals=self.marginals,
            top_labels=self.top_labels,
            runners_up=self.runners_up,
            truth=truth,
        )
