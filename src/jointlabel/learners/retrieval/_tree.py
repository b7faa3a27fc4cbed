"""A wide, shallow tree of labels with a classifier at each branch (Khandagale et al. 2020)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from ...runtime import draw_seeds, kernel, run_parallel
from ._clusters import cluster_bounds, cluster_order
from ._node import fit_node
from ._products import Parts, compact, offer, parts, scatter

_LEAF_LABELS = 160
_HALVINGS_PER_LEVEL = 8
_TASK_CHILDREN = 160
_SMALLEST_WEIGHT = 0.1
# A label's own classifier counts more than its clusters', or the best cluster fills the list.
_LABEL_WEIGHT = 2.5


@dataclass(eq=False)
class LabelTree:
    """Nodes are numbered level by level, from the root at 0. The last L of them are the labels.

    The children of inner node i are ``first_child[i]`` up to ``first_child[i + 1]``, and ``labels``
    (L,) says which label each of the last nodes is. ``weights`` (m, n_nodes) and ``intercepts``
    tell whether a row that belongs under a node's parent belongs under the node too.
    """

    first_child: np.ndarray
    labels: np.ndarray
    weights: sparse.csr_array
    intercepts: np.ndarray

    @classmethod
    def fit(
        cls,
        X: sparse.csr_array,
        Y: sparse.csr_array,
        centroids: sparse.csr_array,
        C: float,
        seed: int,
        n_jobs: int | None = None,
    ) -> "LabelTree":
        """Cluster the labels' ``centroids`` (L, m), and train each node on the rows under it."""
        n_labels = Y.shape[1]
        n_halvings = max(0, math.ceil(math.log2(n_labels / _LEAF_LABELS)))
        labels = cluster_order(centroids, n_halvings, seed)
        depths = np.linspace(0, n_halvings, math.ceil(n_halvings / _HALVINGS_PER_LEVEL) + 1)
        levels = [cluster_bounds(n_labels, round(depth)) for depth in depths]
        levels.append(np.arange(n_labels + 1))
        sizes = [np.diff(np.searchsorted(lower, upper)) for upper, lower in pairwise(levels)]
        first_child = np.cumsum([1, *np.concatenate(sizes)])
        seeds = draw_seeds(seed, int((-(-np.diff(first_child) // _TASK_CHILDREN)).sum()))
        tasks = (
            (*examples, C, _SMALLEST_WEIGHT, seed)
            for examples, seed in zip(_examples(X, Y[:, labels], levels), seeds, strict=True)
        )
        nodes = run_parallel(fit_node, tasks, n_jobs, description="Label tree", total=len(seeds))
        root = compact(sparse.csr_array((1, X.shape[1])))
        weights = compact(sparse.vstack([root, *(node[0] for node in nodes)], format="csr").T)
        intercepts = np.concatenate([np.zeros(1, np.float32), *(node[1] for node in nodes)])
        return cls(first_child, labels, weights, intercepts)

    def search(self, X: sparse.csr_array, beam: int, k: int) -> tuple[np.ndarray, ...]:
        """Follow the ``beam`` best nodes of each level, and return the ``k`` best labels reached.

        The three arrays (n, k) hold the labels, their paths' log-scores and their own margins.
        """
        if X.shape[1] != self.weights.shape[0]:
            raise ValueError(f"The tree takes {self.weights.shape[0]} features; got {X.shape[1]}.")
        nodes, scores, margins = _search(
            parts(X), parts(self.weights), self.intercepts, self.first_child, beam, k
        )
        places = np.maximum(nodes - (len(self.first_child) - 1), 0)
        return np.where(nodes < 0, -1, self.labels[places]), scores, margins

    def label_weights(self) -> tuple[sparse.csr_array, np.ndarray]:
        """Return the weights (m, L) and intercepts (L,) of the labels' own classifiers."""
        nodes = len(self.first_child) - 1 + np.argsort(self.labels)
        return self.weights[:, nodes], self.intercepts[nodes]

    def _check_loaded(self) -> None:
        n_inner, n_nodes = len(self.first_child) - 1, len(self.intercepts)
        level_start = 0
        if self.first_child.ndim == 1 and n_inner > 0 and (np.diff(self.first_child) > 0).all():
            # The search expects every label at the same depth.
            while level_start < n_inner and self.first_child[level_start] > level_start:
                level_start = self.first_child[level_start]
        if (
            level_start != n_inner
            or (self.first_child[0], self.first_child[-1]) != (1, n_nodes)
            or self.weights.shape[1:] != self.intercepts.shape
            or not np.array_equal(np.sort(self.labels), np.arange(n_nodes - n_inner))
        ):
            raise ValueError("A label tree's nodes do not form a tree over its labels.")


def _examples(
    X: sparse.csr_array, Y: sparse.csr_array, levels: list[np.ndarray]
) -> Iterator[tuple[sparse.csr_array, sparse.csr_array]]:
    """Yield each node's own rows with its children's targets, a wide node in several parts."""
    for upper, lower in pairwise(levels):
        child_of = np.repeat(np.arange(len(lower) - 1), np.diff(lower))[:, None]
        under = sparse.csc_array(Y @ scatter(child_of, 1.0, len(lower) - 1) > 0)
        for start, stop in pairwise(np.searchsorted(lower, upper)):
            targets = under[:, start:stop].tocsr()
            rows = np.flatnonzero(np.diff(targets.indptr)) if len(upper) > 2 else None
            own, targets = (X, targets) if rows is None else (X[rows], targets[rows])
            for children in np.array_split(
                range(stop - start), -(-(stop - start) // _TASK_CHILDREN)
            ):
                yield own, targets[:, children]


@kernel
def _search(
    X: Parts, weights: Parts, intercepts: np.ndarray, first_child: np.ndarray, beam: int, k: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    starts, features, values = X
    weight_starts, weight_nodes, weight_values = weights
    n_inner = len(first_child) - 1
    best = np.full((len(starts) - 1, k), -1, np.int32)
    scores = np.full(best.shape, -np.inf, np.float32)
    own_margins = np.zeros(best.shape, np.float32)
    margins = np.empty(len(intercepts), np.float32)
    for row in range(len(best)):
        nodes, paths = np.zeros(1, np.int32), np.zeros(1, np.float32)
        while len(nodes) and nodes[0] < n_inner:
            order = np.argsort(nodes)
            nodes, paths = nodes[order], paths[order]
            for node in nodes:
                for child in range(first_child[node], first_child[node + 1]):
                    margins[child] = intercepts[child]
            for cell in range(starts[row], starts[row + 1]):
                place, end = weight_starts[features[cell]], weight_starts[features[cell] + 1]
                for node in nodes:
                    place = _first_at_least(weight_nodes, place, end, first_child[node])
                    while place < end and weight_nodes[place] < first_child[node + 1]:
                        margins[weight_nodes[place]] += values[cell] * weight_values[place]
                        place += 1
            room, weight = (beam, 1.0) if first_child[nodes[0]] < n_inner else (k, _LABEL_WEIGHT)
            found, found_paths = np.full(room, -1, np.int32), np.full(room, -np.inf, np.float32)
            for index in np.argsort(-paths):
                for child in range(first_child[nodes[index]], first_child[nodes[index] + 1]):
                    path = paths[index] - weight * _loss(margins[child])
                    if path > found_paths[-1]:
                        offer(found, found_paths, child, path)
            nodes, paths = found[found >= 0], found_paths[found >= 0]
        for slot, node in enumerate(nodes):
            best[row, slot], scores[row, slot] = node, paths[slot]
            own_margins[row, slot] = margins[node]
    return best, scores, own_margins


@kernel
def _loss(margin: float) -> float:
    return min(max(1.0 - margin, 0.0), 100.0) ** 2


@kernel
def _first_at_least(ascending: np.ndarray, low: int, high: int, wanted: int) -> int:
    while low < high:
        middle = (low + high) >> 1
        if ascending[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low
