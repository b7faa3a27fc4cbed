"""Rows and labels as short vectors, learnt so that a row lies near its labels.

A row's vector is the weighted sum of its features' vectors. A label's is a vector of its own plus
those of its name's features, so a rare label learns from others with like names, and from texts in
another language. The loss is a softmax over the labels of a batch and some random ones.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ...runtime import kernel, row_chunks, track
from ._products import Parts, compact, keep_largest, offer, parts

_WIDTH = 128
_N_EPOCHS = 5
_BATCH_ROWS = 512
_RANDOM_LABELS = 1024
_ROW_CELLS = 150
_DROPOUT = 0.3
_SHARPNESS = 16.0
_START_SIZE = 0.03
_OWN_WEIGHT = 0.3
_CLUSTER_LABELS = 256
_CLUSTER_SAMPLE = 50_000
_CLUSTER_STEPS = 6


@dataclass(eq=False)
class LabelEmbedding:
    """Vectors for features (m, d), as bytes with a scale each, and for labels (L, d), of length 1.

    A label's score is its cosine with the row plus its entry of ``offsets``. A search reads the
    ``n_probes`` nearest clusters of labels, which have ``members`` (C, L) and ``centres`` (C, d).
    """

    codes: np.ndarray
    scales: np.ndarray
    labels: np.ndarray
    offsets: np.ndarray
    centres: np.ndarray
    members: sparse.csr_array
    n_probes: int = 48

    @classmethod
    def fit(
        cls, X: sparse.csr_array, Y: sparse.csr_array, names: sparse.csr_array, seed: int
    ) -> "LabelEmbedding":
        """Learn from rows X (n, m) with labels Y (n, L), whose ``names`` (L, m) may be empty."""
        rng = np.random.default_rng(seed)
        n_features, n_labels = X.shape[1], Y.shape[1]
        # A feature that training never saw must add nothing to a row's vector.
        used = np.flatnonzero(X.count_nonzero(axis=0) + names.count_nonzero(axis=0))
        own = _OWN_WEIGHT * sparse.eye_array(n_labels, format="csr")
        label_features = compact(sparse.hstack([names[:, used], own], format="csr"))
        # The softmax is taken over the labels' lift above the square root of their frequency.
        log_priors = np.log1p(Y.sum(axis=0), dtype=np.float32) / 2
        vectors = _train(keep_largest(X, _ROW_CELLS)[:, used], Y, label_features, log_priors, rng)
        labels = _unit(_embed(parts(label_features), vectors))[0]
        vectors = vectors[: len(used)]
        codes, scales = np.zeros((n_features, _WIDTH), np.int8), np.zeros(n_features, np.float32)
        scales[used] = np.maximum(vectors.max(axis=1), -vectors.min(axis=1)) / 127
        vectors /= scales[used, None]
        codes[used] = np.rint(vectors, out=vectors)
        return cls(codes, scales, labels, log_priors / _SHARPNESS, *_cluster(labels, rng))

    def embed(self, X: sparse.csr_array) -> np.ndarray:
        """Return the rows' vectors (n, d), of length 1."""
        if X.shape[1] != len(self.codes):
            raise ValueError(f"The embedding takes {len(self.codes)} features; got {X.shape[1]}.")
        starts, columns, values = parts(X)
        return _unit(_embed((starts, columns, values * self.scales[columns]), self.codes))[0]

    def search(self, vectors: np.ndarray, k: int) -> np.ndarray:
        """Return the ``k`` best labels (n, k) for rows' vectors, padded with -1."""
        nearness = vectors.astype(np.float64) @ self.centres.T
        probed = np.zeros(nearness.shape, bool)
        np.put_along_axis(probed, np.argsort(-nearness, axis=1)[:, : self.n_probes], True, axis=1)
        return _search(vectors, probed, parts(self.members), self.labels, self.offsets, k)

    def cosines(self, vectors: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """Return the cosine of each row's vector with its ``chosen`` labels (n, k)."""
        if chosen.max(initial=0) >= len(self.labels):
            raise ValueError(f"The embedding has only {len(self.labels)} labels.")
        return _cosines(np.ascontiguousarray(vectors, np.float32), self.labels, chosen)

    def _check_loaded(self) -> None:
        n_labels, width = self.labels.shape
        if (
            self.codes.shape != (len(self.scales), width)
            or self.offsets.shape != (n_labels,)
            or self.members.shape != (len(self.centres), n_labels)
        ):
            raise ValueError("An embedding's arrays do not match each other.")


def _train(
    X: sparse.csr_array,
    Y: sparse.csr_array,
    label_features: sparse.csr_array,
    log_priors: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return a vector for each column of ``label_features``, whose first ones are those of X."""
    n_rows, n_labels = Y.shape
    vectors = rng.standard_normal((label_features.shape[1], _WIDTH), np.float32)
    vectors *= _START_SIZE
    vectors[X.shape[1] :] /= 10
    history = np.full(len(vectors), 1e-8, np.float32)
    labelled = np.flatnonzero(np.diff(Y.indptr))
    n_batches = -(-len(labelled) // np.clip(n_rows // 32, 64, _BATCH_ROWS))
    # A label that is often in the softmax is pushed away as often, which this makes up for.
    presence = -np.expm1(-Y.sum(axis=0) / max(n_batches, 1) - _RANDOM_LABELS / n_labels)
    offsets = (log_priors - np.log(presence)).astype(np.float32)
    for _ in track(range(_N_EPOCHS if n_batches else 0), "Embedding"):
        for batch in np.array_split(rng.permutation(labelled), n_batches):
            rows, true = X[batch], Y[batch]
            rows.data *= rng.random(rows.nnz, np.float32) > _DROPOUT
            rows.eliminate_zeros()
            labels = np.union1d(true.indices, rng.integers(n_labels, size=_RANDOM_LABELS))
            sides = parts(rows), parts(label_features[labels])
            (left, left_lengths), (right, right_lengths) = (
                _unit(_embed(s, vectors)) for s in sides
            )
            errors = _softmax_errors(_SHARPNESS * left @ right.T + offsets[labels], true, labels)
            _step(sides[0], _along_sphere(errors @ right, left) / left_lengths, vectors, history)
            _step(sides[1], _along_sphere(errors.T @ left, right) / right_lengths, vectors, history)
    return vectors


def _softmax_errors(logits: np.ndarray, true: sparse.csr_array, labels: np.ndarray) -> np.ndarray:
    """Return the loss's slope in the logits. A row weighs the square root of its label count."""
    sizes = np.diff(true.indptr)
    errors = np.exp(logits, out=logits)
    errors *= np.sqrt(sizes, dtype=np.float32)[:, None] / errors.sum(axis=1, keepdims=True)
    rows = np.repeat(np.arange(len(sizes)), sizes)
    errors[rows, np.searchsorted(labels, true.indices)] -= sizes[rows] ** -0.5
    return errors


def _along_sphere(slopes: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return slopes - vectors * np.vecdot(vectors, slopes)[:, None]


def _unit(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    lengths = np.sqrt(np.vecdot(vectors, vectors))[:, None] + 1e-6
    return np.divide(vectors, lengths, out=vectors), lengths


def _cluster(labels: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, sparse.csr_array]:
    """Return the centres (C, d) and members (C, L) that spherical k-means finds."""
    n_clusters = -(-len(labels) // _CLUSTER_LABELS)
    sample = labels[rng.permutation(len(labels))[:_CLUSTER_SAMPLE]]
    centres = sample[:n_clusters]
    for _ in range(_CLUSTER_STEPS if n_clusters > 1 else 0):
        centres = _unit(_members(sample, centres) @ sample)[0]
    return centres, _members(labels, centres)


def _members(vectors: np.ndarray, centres: np.ndarray) -> sparse.csr_array:
    chunks = row_chunks(len(vectors), 4 * len(centres))
    nearest = np.concatenate([(vectors[part] @ centres.T).argmax(axis=1) for part in chunks])
    cells = (np.ones(len(vectors)), (nearest, np.arange(len(vectors))))
    return compact(sparse.coo_array(cells, shape=(len(centres), len(vectors))))


@kernel(fastmath={"contract"})
def _embed(X: Parts, vectors: np.ndarray) -> np.ndarray:
    starts, columns, values = X
    sums = np.zeros((len(starts) - 1, vectors.shape[1]), np.float32)
    for row in range(len(sums)):
        for cell in range(starts[row], starts[row + 1]):
            value, feature = values[cell], np.uint64(columns[cell])
            for axis in range(vectors.shape[1]):
                sums[row, axis] += value * np.float32(vectors[feature, axis])
    return sums


@kernel(fastmath={"contract", "reassoc"})
def _dot(first: np.ndarray, row: int, second: np.ndarray, other: int) -> np.float32:
    total = np.float32(0.0)
    for axis in range(first.shape[1]):
        total += first[row, axis] * second[other, axis]
    return total


@kernel(fastmath={"contract"})
def _step(X: Parts, slopes: np.ndarray, vectors: np.ndarray, history: np.ndarray) -> None:
    """Take a step of AdaGrad, with one rate for each vector."""
    starts, columns, values = X
    for row in range(len(slopes)):
        square = _dot(slopes, row, slopes, row)
        for cell in range(starts[row], starts[row + 1]):
            history[columns[cell]] += values[cell] * values[cell] * square
    for row in range(len(slopes)):
        for cell in range(starts[row], starts[row + 1]):
            feature = np.uint64(columns[cell])
            step = values[cell] / np.sqrt(history[feature])
            for axis in range(slopes.shape[1]):
                vectors[feature, axis] -= step * slopes[row, axis]


@kernel
def _search(
    vectors: np.ndarray,
    probed: np.ndarray,
    members: Parts,
    labels: np.ndarray,
    offsets: np.ndarray,
    k: int,
) -> np.ndarray:
    starts, numbers, _ = members
    best = np.full((len(vectors), k), -1, np.int32)
    scores = np.full(best.shape, -np.inf, np.float32)
    # Cluster by cluster, so that its labels stay in the cache.
    for cluster in range(probed.shape[1]):
        for row in range(len(vectors)):
            if probed[row, cluster]:
                for cell in range(starts[cluster], starts[cluster + 1]):
                    score = _dot(vectors, row, labels, numbers[cell]) + offsets[numbers[cell]]
                    if score > scores[row, k - 1]:
                        offer(best[row], scores[row], numbers[cell], score)
    return best


@kernel
def _cosines(vectors: np.ndarray, labels: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    cosines = np.empty(chosen.shape, np.float32)
    for row in range(len(chosen)):
        for slot in range(chosen.shape[1]):
            cosines[row, slot] = _dot(vectors, row, labels, chosen[row, slot])
    return cosines
