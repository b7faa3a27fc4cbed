import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

from jointlabel.learners import Neighbours

containers = st.sampled_from([np.asarray, sparse.csr_array])


@given(st.integers(0, 999), st.integers(1, 20), st.integers(1, 6), containers, containers)
def test_equals_brute_force_with_ties_and_copies(seed, n_rows, k, stored, asked):
    X, queries = np.random.default_rng(seed).integers(3, size=(2, n_rows, 3)).astype(float)
    search = Neighbours(stored(X))
    expected = np.argsort(cdist(queries, X), axis=1, kind="stable")[:, :k]
    assert_array_equal(search.query(asked(queries), k), expected)
    others = cdist(X, X) + np.diag([np.inf] * n_rows)
    expected = np.argsort(others, axis=1, kind="stable")[:, : min(k, n_rows - 1)]
    assert_array_equal(search.query_training(k), expected)


def test_normalising_undoes_units_and_offsets(container):
    X = np.random.default_rng(0).random((50, 3))
    X[:2] = [[0], [1]]
    search = Neighbours(container(X * [1, 1e6, 1] + [1e8, 0, 0]), normalize=True)
    assert_array_equal(search.query_training(4), np.argsort(cdist(X, X), axis=1)[:, 1:5])


def test_no_neighbour_comes_from_a_rows_own_group():
    X, groups = np.random.default_rng(0).normal(size=(30, 2)), np.arange(30) % 7
    distances = np.where(groups[:, None] == groups, np.inf, ((X[:, None] - X) ** 2).sum(axis=2))
    assert (Neighbours(X).query_training(3, groups) == distances.argsort(axis=1)[:, :3]).all()
