"""Terms: the labels, pairs and triples whose moments are matched.

A table of T terms is an integer array (T, 3), padded with -1.
"""

from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np
from scipy import sparse

MAX_ORDER = 3


def term_table(terms: Iterable[Sequence[int]]) -> np.ndarray:
    """Check terms such as ``[(0,), (1,), (0, 1)]``, and return their table."""
    rows: dict[tuple[int, ...], None] = {}
    for term in terms:
        labels = (
            sorted(term) if isinstance(term, tuple | list | set | frozenset | np.ndarray) else []
        )
        valid = all(isinstance(label, int | np.integer) for label in labels)
        if not (valid and 1 <= len(labels) == len(set(labels)) <= MAX_ORDER and labels[0] >= 0):
            raise ValueError(
                f"The term {term!r} is not a tuple of one to three different label numbers, "
                "such as (0,) or (0, 1)."
            )
        row = (*labels, -1, -1)[:MAX_ORDER]
        if row in rows:
            raise ValueError(f"The term {term!r} is listed twice.")
        rows[row] = None
    return np.array(list(rows), dtype=np.int64).reshape(-1, MAX_ORDER)


def every_term(n_labels: int, order: int) -> np.ndarray:
    """Return the table of all terms with exactly ``order`` labels."""
    members = np.array(list(combinations(range(n_labels), order)), np.int64).reshape(-1, order)
    return np.hstack([members, np.full((len(members), MAX_ORDER - order), -1)])


def term_orders(terms: np.ndarray) -> np.ndarray:
    """Return the number of labels in each term."""
    return (terms >= 0).sum(axis=1)


def term_values(Y: sparse.csr_array, terms: np.ndarray) -> sparse.csr_array:
    """Return (n, T) with a 1 wherever a row of 0/1 labels has all of a term's labels on."""
    hits = members_hit(Y, terms)
    hits.data = (hits.data == term_orders(terms)[hits.indices]).astype(np.float32)
    hits.eliminate_zeros()
    return hits.sorted_indices()


def members_hit(Y: sparse.csr_array, terms: np.ndarray) -> sparse.csr_array:
    """Count, for each row and term, the term's labels that the row stores."""
    term, slot = np.nonzero(terms >= 0)
    cells = (np.ones(len(term), np.int8), (terms[term, slot], term))
    return Y.astype(np.int8) @ sparse.csr_array(cells, shape=(Y.shape[1], len(terms)))
