"""Searching a chain for its most probable sets. Sets and known cells are in chain order."""

import numpy as np

from ..runtime import require_memory, row_chunks
from ._chain_frontier import Frontier
from ._chain_links import Links
from ._lists import largest, pad

_GROWTH = 16
_ROUNDING = 1e-9


def prefix_bytes(n_labels: int) -> float:
    """Estimate the working memory of one prefix."""
    return 128.0 + 4 * n_labels


def beam_search(
    links: Links, known: np.ndarray, width: int, k: int = 1, floor: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Keep the best ``width`` prefixes at each label, ignoring those that score under ``floor``.

    Returns the best sets (n, k, L), their scores (n, k), and a ceiling (n,) on the score of any set
    that the beam was too narrow for.
    """
    frontier = Frontier(links, known)
    ceiling = np.full(len(known), -np.inf)
    for step in range(frontier.n_labels):
        children = frontier.children(step)
        if floor is not None:
            children[children < floor[frontier.rows, None] - _ROUNDING] = -np.inf
        np.maximum(ceiling, frontier.keep_best(children, width), out=ceiling)
        frontier.advance(step, children)
    return *_best_of(frontier, k), ceiling


def widening_search(
    links: Links, known: np.ndarray, k: int, max_width: int, *, strict: bool = False
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Widen a beam until nothing that it cut could be among the best k, or until ``max_width``.

    Returns the sets (n, k, L), their scores (n, k), and whether all are proven best. A ``strict``
    search gives up at the first row that it cannot prove.
    """
    sets = np.zeros((len(known), k, known.shape[1]), np.int8)
    scores = np.full((len(known), k), -np.inf)

    def search(pending: np.ndarray, width: int) -> bool:
        proven = True
        for chunk in row_chunks(len(pending), width * prefix_bytes(known.shape[1])):
            rows = pending[chunk]
            floor = scores[rows, -1]
            found, found_scores, ceiling = beam_search(links[rows], known[rows], width, k, floor)
            # A wider beam can still lose a set that a narrower one found.
            better = found_scores[:, -1] >= floor - _ROUNDING
            sets[rows[better]], scores[rows[better]] = found[better], found_scores[better]
            if len(unsure := rows[ceiling > scores[rows, -1]]):
                proven &= width < max_width and search(unsure, min(_GROWTH * width, max_width))
            if strict and not proven:
                break
        return proven

    return sets, scores, search(np.arange(len(known)), min(4 * k, max_width))


def epsilon_search(links: Links, known: np.ndarray, epsilon: float) -> np.ndarray:
    """Follow every prefix likelier than ``epsilon``, and finish the others greedily: (n, L)."""
    n_labels = known.shape[1]
    sets, floor, _ = beam_search(links, known, 1)
    row_bytes = min(1 / epsilon, 2.0 ** min(n_labels, 100)) * prefix_bytes(n_labels)
    require_memory(row_bytes, f"A search with epsilon={epsilon:g}", "Raise epsilon.")
    for rows in row_chunks(len(known), row_bytes):
        frontier = Frontier(links[rows], known[rows])
        for step in range(n_labels):
            children = frontier.children(step)
            cut = children <= np.log(epsilon)
            cut[np.arange(len(cut)), children.argmax(axis=1)] = False
            children[cut | (children < floor[rows][frontier.rows] - _ROUNDING)] = -np.inf
            frontier.advance(step, children)
        sets[rows] = _best_of(frontier, 1)[0]
    return sets[:, 0]


def _best_of(frontier: Frontier, k: int) -> tuple[np.ndarray, np.ndarray]:
    sets, scores = frontier.listed()
    best = largest(scores, min(k, scores.shape[1]))
    rows = np.arange(len(best))[:, None]
    return pad(sets[rows, best], scores[rows, best], k)
