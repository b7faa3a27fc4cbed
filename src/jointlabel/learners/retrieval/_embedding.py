"""Rows and labels as short vectors, learnt so that a row lies near its labels.

A row's vector is the weighted sum of its features' vectors. A label's is its own vector plus those
of its name's features, so rare labels learn from others with like names, in any language.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ...runtime import kernel, track
from ._products import Parts, compact, parts

WIDTH = 128
_BATCH_ROWS = 512
_RANDOM_LABELS = 1024
_SHARPNESS = 12.0
_RATE = 0.5
_START = 0.1


def train(X, Y, Z, n_epochs, seed, cb=None, own=0.5, drop=0.3):
    rng = np.random.default_rng(seed)
    L = Y.shape[1]
    Z = compact(sparse.hstack([Z, own * sparse.eye_array(L)], format="csr"))
    E = rng.standard_normal((Z.shape[1], WIDTH), np.float32) * np.float32(_START)
    E[X.shape[1]:] *= 0.1
    acc = np.full(len(E), 1e-8, np.float32)
    counts = np.bincount(Y.indices, minlength=L)
    offset = -np.log(-np.expm1(-(counts * _BATCH_ROWS / X.shape[0] + _RANDOM_LABELS / L))) + 0.5*np.log(counts+1)
    offset = offset.astype(np.float32)
    for epoch in range(n_epochs):
        for rows in np.array_split(rng.permutation(X.shape[0]), X.shape[0] // _BATCH_ROWS + 1):
            x, y = X[rows], Y[rows]
            x.data *= rng.random(x.nnz, np.float32) > drop
            x.eliminate_zeros()
            labels = np.union1d(y.indices, rng.integers(L, size=_RANDOM_LABELS))
            z = Z[labels]
            u, ul = _unit(_embed(parts(x), E))
            v, vl = _unit(_embed(parts(z), E))
            g = (u * np.float32(_SHARPNESS)) @ v.T
            g += offset[labels]
            np.exp(g, out=g)
            size = np.diff(y.indptr)
            w = (size ** -0.5).astype(np.float32)
            g *= (w * size / g.sum(axis=1)).astype(np.float32)[:, None]
            g[np.repeat(np.arange(len(rows)), size), np.searchsorted(labels, y.indices)] -= np.repeat(w, size)
            for m, a, al, d in ((x, u, ul, g @ v), (z, v, vl, g.T @ u)):
                d = (d - a * (a * d).sum(axis=1, keepdims=True)) / al
                _step(parts(m), d, E, acc, np.float32(_RATE))
        if cb:
            cb(epoch, lambda x: _unit(_embed(parts(x), E))[0], Z, 0.5*np.log(counts+1)/_SHARPNESS)
    return E, Z


def _unit(vectors):
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None] + np.float32(1e-6)
    return vectors / lengths, lengths


@kernel(fastmath={"contract"})
def _embed(X: Parts, vectors: np.ndarray) -> np.ndarray:
    starts, columns, values = X
    sums = np.zeros((len(starts) - 1, vectors.shape[1]), np.float32)
    for row in range(len(sums)):
        for cell in range(starts[row], starts[row + 1]):
            value, feature = values[cell], np.uint64(columns[cell])
            for axis in range(vectors.shape[1]):
                sums[row, axis] += value * vectors[feature, axis]
    return sums


@kernel(fastmath={"contract", "reassoc"})
def _step(X: Parts, slopes: np.ndarray, vectors: np.ndarray, history: np.ndarray, rate: float) -> None:
    starts, columns, values = X
    for row in range(len(slopes)):
        square = np.float32(0.0)
        for axis in range(slopes.shape[1]):
            square += slopes[row, axis] ** 2
        for cell in range(starts[row], starts[row + 1]):
            history[columns[cell]] += values[cell] ** 2 * square
    for row in range(len(slopes)):
        for cell in range(starts[row], starts[row + 1]):
            feature = np.uint64(columns[cell])
            step = rate * values[cell] / np.sqrt(history[feature])
            for axis in range(slopes.shape[1]):
                vectors[feature, axis] -= step * slopes[row, axis]
