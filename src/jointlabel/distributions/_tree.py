"""Labels that each depend on at most one other label."""

import numpy as np
from scipy.special import expit

from ..runtime import row_chunks
from ._base import LabelDistribution
from ._random import uniforms
from ._tree_passes import best_sets, score_sets, size_moments


class Tree(LabelDistribution):
    """A forest of labels, shared by all rows. Every query is exact, by message passing.

    Parameters
    ----------
    parents : integer ndarray of shape (L,)
        Each label's parent, or -1 for a root.
    logits : ndarray of shape (n, L, 2)
        Each label's log-odds when its parent is off, and on. A root's parent counts as off.
        An infinite one makes its label certain.
    """

    row_fields = ("logits",)

    def __init__(self, parents: np.ndarray, logits: np.ndarray) -> None:
        self.order = parents_first(parents)
        self.parents = np.array(parents, dtype=np.int64)
        self.n_labels = len(parents)
        if logits.shape[1:] != (self.n_labels, 2):
            raise ValueError(f"A tree of {self.n_labels} labels got logits shaped {logits.shape}.")
        self.logits = np.asarray(logits, dtype=np.float64)

    @classmethod
    def from_scores(cls, parents: np.ndarray, scores: np.ndarray) -> tuple["Tree", np.ndarray]:
        """Normalise a sum of log-scores, and also return each row's log of their total.

        ``scores`` (n, L, 2, 2) is indexed by row, label, the parent's value and the label's value.
        """
        # Here and below, one more slot at the end stands for the parent of all roots, -1.
        below = np.zeros((len(parents) + 1, 2, len(scores)))
        logits = np.zeros((len(parents), 2, len(scores)))
        for label in parents_first(parents)[::-1]:
            off, on = (scores[:, label, :, value].T + below[label, value] for value in (0, 1))
            message = np.logaddexp(off, on)
            np.subtract(on, off, out=logits[label], where=message > -np.inf)
            below[parents[label]] += message
        return cls(parents, logits.transpose(2, 0, 1)), below[-1, 0]

    def arc_marginals(self) -> np.ndarray:
        """Return (n, L, 2, 2): the probability of each value of a label's parent and itself."""
        arcs = np.zeros((self.n_labels + 1, 2, 2, len(self)))
        arcs[-1, 0, 0] = 1.0
        for label in self.order:
            parent = arcs[self.parents[label]].sum(axis=0)
            arcs[label, :, 1] = parent * expit(self.logits[:, label].T)
            arcs[label, :, 0] = parent - arcs[label, :, 1]
        return arcs[:-1].transpose(3, 0, 1, 2)

    def score_sets(self, sets: np.ndarray) -> np.ndarray:
        return score_sets(self.log_chances(), self.parents, np.ascontiguousarray(sets, np.int8))

    def label_probs(self) -> np.ndarray:
        return self.arc_marginals()[..., 1].sum(axis=2)

    def best_sets(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        return best_sets(self.log_chances(), self.parents, self.order, k)

    def draw_sets(self, n_samples: int, seeds: np.ndarray) -> np.ndarray:
        levels, chances = uniforms(seeds, n_samples, self.n_labels), expit(self.logits)
        sets = np.zeros((len(self), n_samples, self.n_labels + 1), np.int8)
        for label in self.order:
            chance = np.take_along_axis(chances[:, label], sets[:, :, self.parents[label]], 1)
            sets[:, :, label] = levels[:, :, label] < chance
        return sets[:, :, :-1]

    def fix_cells(self, known: np.ndarray) -> tuple["Tree", np.ndarray]:
        ruled_out = known[:, :, None, None] == np.array([1, 0])
        return self.from_scores(self.parents, np.where(ruled_out, -np.inf, self.log_chances()))

    def size_moments(self) -> np.ndarray:
        parts = [
            size_moments(np.exp(self.take(rows).log_chances()), self.parents, self.order)
            for rows in row_chunks(len(self), 80.0 * (self.n_labels + 1) ** 2)
        ]
        moments = np.zeros((len(self), max(part.shape[1] for part in parts), self.n_labels))
        start = 0
        for part in parts:
            moments[start : start + len(part), : part.shape[1]] = part
            start += len(part)
        return moments

    def row_bytes(self, n_sets: int) -> float:
        return 128.0 * self.n_labels + super().row_bytes(n_sets)

    def log_chances(self) -> np.ndarray:
        """Return (n, L, 2, 2): the log-probability of a label's value, given its parent's."""
        against = np.stack([self.logits, -self.logits], axis=3)
        return np.ascontiguousarray(-np.logaddexp(0.0, against))


def parents_first(parents: np.ndarray) -> np.ndarray:
    """Order the nodes of a forest so that each follows its parent. Refuse any other graph."""
    parents = np.asarray(parents)
    order = []
    if parents.ndim == 1 and parents.dtype.kind == "i":
        children: dict[int, list[int]] = {}
        for node, parent in enumerate(parents.tolist()):
            children.setdefault(parent, []).append(node)
        order = children.get(-1, [])
        for node in order:
            order.extend(children.get(node, []))
    if len(order) != parents.size:
        raise ValueError("The parents must form a forest: -1 for a root, and no cycles.")
    return np.array(order, dtype=np.int64)
