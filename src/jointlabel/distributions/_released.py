"""Names that the first release exported from this folder, on top of what replaced them."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from ..labels import Labels
from ..runtime import Matrix, Rows
from ._base import LabelDistribution, Restricted
from ._form import SetRules


class Conditioned(Restricted):
    """``base``, given cells (n, L) of 0 or 1, with -1 left free."""

    def __init__(self, base: LabelDistribution, known: np.ndarray) -> None:
        super().__init__(base, known=Labels.from_codes(known))


class CountLimited(Restricted):
    """``base`` with only the sets whose size is within ``limits`` (n, 2)."""

    def __init__(self, base: LabelDistribution, limits: np.ndarray) -> None:
        super().__init__(base, limits=limits)


class Ruled(Restricted):
    """``base``, given that its set obeys ``constraints``."""

    def __init__(self, base: LabelDistribution, constraints: SetRules) -> None:
        super().__init__(base, rules=constraints)


def parse_labels(
    Y: Rows, names: Sequence[str] | None = None
) -> tuple[sparse.csr_array, list[str] | None]:
    """Return the matrix and the names of ``Labels.parse(Y, names)``."""
    labels = Labels.parse(Y, names)
    return sparse.csr_array(labels.toarray()) if labels.partial else labels.matrix, labels.names


def dense_labels(matrix: sparse.csr_array) -> np.ndarray:
    """Return ``Labels(matrix).codes()``."""
    return Labels(matrix).codes()


def unknown_cells(matrix: sparse.csr_array) -> sparse.csr_array:
    """Return ``Labels(matrix).unknown``."""
    return Labels(matrix).unknown


def complete_rows(Y: Matrix) -> np.ndarray:
    """Return ``Labels(Y).complete_rows()``."""
    return Labels(Y).complete_rows()
