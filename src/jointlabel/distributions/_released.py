"""Names that the first release exported from this folder, on top of what replaced them."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from ..labels import Labels
from ..runtime import Matrix, Rows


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
