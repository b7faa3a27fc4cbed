"""A distribution without the sets that break some rules."""

import numpy as np

from ..distributions import LabelDistribution
from ._constraints import Constraints
from ._restrict import restrict
from ._scope import Scoped, scope_of


class Ruled(Scoped):
    """``base``, given that its set obeys ``constraints``. ``restrict`` says what is exact."""

    def __init__(self, base: LabelDistribution, constraints: Constraints) -> None:
        scope = scope_of(base)
        if scope.constraints is not None:
            constraints = scope.constraints.joined(constraints)
        super().__init__(base, scope._replace(constraints=constraints))
        self._rules = constraints

    def _restrict(self) -> tuple[LabelDistribution, np.ndarray]:
        return restrict(self.base, self._rules)

    def _expand(self) -> LabelDistribution:
        restricted, log_kept = self._restrict()
        if (log_kept == -np.inf).any():
            raise ValueError("The rules leave no set that the model's own limits allow.")
        return restricted

    def _row_bytes(self, n_sets: int) -> float:
        return 2 * self.base._row_bytes(max(n_sets, 16)) + 32.0 * self._rules.n_nodes
