"""Growing a chain's prefixes one label at a time. Listing, searching and estimating all do this."""

import numpy as np

from ..runtime import kernel
from ._chain_links import Links, unpack


class Frontier:
    """The m prefixes under consideration, sorted by row, each with a log-weight in ``scores``.

    Parameters
    ----------
    links : Links
    known : int8 array of shape (n, L)
        In chain order: 0 or 1 where a label is fixed, and -1 where it is free.
    """

    def __init__(self, links: Links, known: np.ndarray) -> None:
        self.links = links
        self.known = known
        self.n_rows, self.n_labels = known.shape
        self.rows = np.arange(self.n_rows)
        self.prefixes = np.zeros((self.n_rows, -(-self.n_labels // 8)), np.uint8)
        self.scores = np.zeros(self.n_rows)

    def children(self, step: int) -> np.ndarray:
        """Score each prefix with the next label off and on: (m, 2), -inf where ruled out."""
        logits = self.links.logits(step, self.rows, self.prefixes)
        likelier = self.scores - np.log1p(np.exp(-np.abs(logits)))
        scores = np.empty((len(logits), 2))
        np.subtract(likelier, np.maximum(logits, 0.0), out=scores[:, 0])
        np.add(likelier, np.minimum(logits, 0.0), out=scores[:, 1])
        if (self.known[:, step] >= 0).any():
            scores[self.known[self.rows, step, None] == [1, 0]] = -np.inf
        return scores

    def advance(self, step: int, children: np.ndarray) -> None:
        """Move on to the children that have a finite score."""
        size = np.count_nonzero(children > -np.inf)
        rows, self.scores = np.empty(size, self.rows.dtype), np.empty(size)
        prefixes = np.empty((size, self.prefixes.shape[1]), np.uint8)
        _extend(step, children, self.rows, self.prefixes, rows, prefixes, self.scores)
        self.rows, self.prefixes = rows, prefixes

    def starts(self) -> np.ndarray:
        """Return where each row's prefixes begin, and where the last row's end: (n + 1,)."""
        return np.searchsorted(self.rows, np.arange(self.n_rows + 1))

    def keep_best(self, children: np.ndarray, width: int) -> np.ndarray:
        """Cut each row's children to its best ``width``, and return the best score cut (n,)."""
        best_cut = np.full(self.n_rows, -np.inf)
        scores = children.reshape(-1)
        alive = np.flatnonzero(scores > -np.inf)
        rows = self.rows[alive // 2]
        crowded = (np.bincount(rows, minlength=self.n_rows) > width)[rows]
        alive, rows = alive[crowded], rows[crowded]
        ranked = alive[np.lexsort((-scores[alive], rows))]
        ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
        best_cut[rows[ranks == width]] = scores[ranked[ranks == width]]
        scores[ranked[ranks >= width]] = -np.inf
        return best_cut

    def keep_fairly(self, children: np.ndarray, widths: np.ndarray, level: float) -> None:
        """Cut each row's children to its width (n,), keeping every expected weight.

        This is the resampling of Fearnhead and Clifford (2003), with ``level`` as its one uniform
        draw. Heavy children stay as they are, and light ones share what they weigh together.
        """
        _resample(children.reshape(-1), 2 * self.starts(), widths, level)

    def listed(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the sets (n, widest, L) and their scores (n, widest), padded by -inf."""
        counts = np.diff(self.starts())
        filled = np.arange(max(1, counts.max())) < counts[:, None]
        prefixes, scores = self.prefixes, self.scores
        if not filled.all():
            prefixes = np.zeros((filled.size, self.prefixes.shape[1]), np.uint8)
            scores = np.full(filled.size, -np.inf)
            prefixes[filled.ravel()], scores[filled.ravel()] = self.prefixes, self.scores
        sets = unpack(prefixes, self.n_labels).reshape(*filled.shape, self.n_labels)
        return sets, scores.reshape(filled.shape)


@kernel
def _extend(
    step: int,
    children: np.ndarray,
    old_rows: np.ndarray,
    old_prefixes: np.ndarray,
    rows: np.ndarray,
    prefixes: np.ndarray,
    scores: np.ndarray,
) -> None:
    slot = 0
    for parent in range(len(children)):
        for value in range(2):
            if children[parent, value] > -np.inf:
                rows[slot], scores[slot] = old_rows[parent], children[parent, value]
                for byte in range(prefixes.shape[1]):
                    prefixes[slot, byte] = old_prefixes[parent, byte]
                prefixes[slot, step >> 3] |= value << (step & 7)
                slot += 1


@kernel
def _resample(scores: np.ndarray, starts: np.ndarray, widths: np.ndarray, level: float) -> None:
    weights = np.empty(len(scores))
    for row in range(len(widths)):
        first, end, width = starts[row], starts[row + 1], widths[row]
        top, n_alive = -np.inf, 0
        for index in range(first, end):
            top = max(top, scores[index])
            n_alive += scores[index] > -np.inf
        if n_alive <= width:
            continue
        for index in range(first, end):
            weights[index] = np.exp(scores[index] - top)

        # Find the cutoff at which the chances min(1, weight / cutoff) add up to the width.
        cutoff, n_heavy = np.inf, -1
        while True:
            light, count = 0.0, 0
            for index in range(first, end):
                is_heavy = weights[index] > cutoff
                light += 0.0 if is_heavy else weights[index]
                count += is_heavy
            if count <= n_heavy or count >= width:
                break
            cutoff, n_heavy = light / (width - count), count

        shared, gap = top + np.log(cutoff), level * cutoff
        for index in range(first, end):
            if weights[index] <= cutoff:
                gap -= weights[index]
                scores[index] = shared if gap < 0.0 else -np.inf
                gap += cutoff if gap < 0.0 else 0.0
