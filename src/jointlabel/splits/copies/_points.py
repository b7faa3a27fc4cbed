"""Finding points that lie far closer together than chance would put them."""

import numpy as np
import scipy
import sklearn

from ...runtime import row_chunks

_N_PROBES = 100
# The distances to these neighbours show how dense the points are. Nearer ones may be copies.
_NEAR, _FAR = 12, 48
# The radius is such that about this share of unrelated points has a neighbour inside it.
_CHANCE = 0.001
_MAX_RADIUS = 0.2
_N_SEARCH_AXES = 8
_N_CANDIDATES = 4


def similar_points(points: np.ndarray) -> np.ndarray:
    """Return pairs (P, 2) of near copies among distinct points (n, d)."""
    pairs = [np.empty((0, 2), np.intp)]
    if len(points) <= _FAR or not points.shape[1]:
        return pairs[0]
    rng = np.random.default_rng(0)
    radius = _radius(points, rng)
    # A tree is quick only along a few axes. No projection lengthens a distance.
    axes = np.linalg.qr(rng.normal(size=(points.shape[1], _N_SEARCH_AXES)))[0]
    reach = radius * min(1.0, 1.5 * np.sqrt(axes.shape[1] / points.shape[1]))
    tree = scipy.spatial.KDTree(points @ axes.astype(points.dtype), balanced_tree=False)
    for chunk in row_chunks(len(points), 16.0 * _N_CANDIDATES * points.shape[1]):
        rows = tree.indices[chunk]  # In the tree's own order, queries stay in the cache.
        _, nearest = tree.query(tree.data[rows], _N_CANDIDATES + 1, 1.0, 2, 2 * reach)
        found = np.column_stack([np.repeat(rows, _N_CANDIDATES + 1), nearest.ravel()])
        found = found[(found[:, 1] < len(points)) & (found[:, 0] != found[:, 1])]
        gaps = np.linalg.norm(points[found[:, 0]] - points[found[:, 1]], axis=1)
        pairs.append(found[gaps <= radius])
    return np.concatenate(pairs)


def _radius(points: np.ndarray, rng: np.random.Generator) -> float:
    """Extrapolate the number of neighbours, which grows as a power of distance, down to chance."""
    probes = points[rng.choice(len(points), min(_N_PROBES, len(points)), replace=False)]
    nearest = np.empty((len(probes), 0))
    for chunk in row_chunks(len(points), 32.0 * (len(probes) + points.shape[1])):
        distances = sklearn.metrics.pairwise.euclidean_distances(
            probes.astype(float), points[chunk].astype(float)
        )
        nearest = np.hstack([nearest, distances])
        nearest = np.partition(nearest, min(_FAR, nearest.shape[1] - 1))[:, : _FAR + 1]
    near, far = np.sort(nearest)[:, [_NEAR, _FAR]].T + 1e-12
    power = np.median(np.log(far / near)) / np.log(_FAR / _NEAR)
    return float(np.quantile(near, 0.25) * min((_CHANCE / _NEAR) ** power, _MAX_RADIUS))
