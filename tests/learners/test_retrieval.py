"""The retriever's parts, against dense arithmetic and scikit-learn."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.svm import LinearSVC

from jointlabel.learners import retrieval
from jointlabel.learners.retrieval import _node, _tree


def whole_numbers(rng, shape):
    """Return a sparse matrix with many ties."""
    return retrieval.compact(rng.integers(-3, 4, size=shape) * (rng.random(shape) < 0.6))


@settings(max_examples=25, deadline=None)
@given(seed=st.integers(0, 10**6), k=st.integers(1, 9))
def test_parts_of_products(seed, k):
    rng = np.random.default_rng(seed)
    left, right = whole_numbers(rng, (5, 12)), whole_numbers(rng, (12, 9))
    product = (left @ right).toarray()
    columns, values = retrieval.top_products(left, right, k)
    assert_array_equal(values, -np.sort(-product.clip(0))[:, :k])
    assert_array_equal(retrieval.pair_products(left, retrieval.compact(right.T), columns), values)
    kept = np.abs(retrieval.keep_largest(left, k).toarray())
    assert_array_equal(np.sort(kept)[:, -k:], np.sort(np.abs(left.toarray()))[:, -k:])
    assert ((kept > 0).sum(axis=1) <= k).all()


def test_a_node_approaches_the_support_vector_machine(monkeypatch):
    monkeypatch.setattr(_node, "_N_PASSES", 60)
    rng = np.random.default_rng(0)
    X = retrieval.unit_rows(whole_numbers(rng, (300, 8)))
    targets = X @ rng.normal(size=(8, 2)) + rng.normal(size=(300, 2)) > 0.8
    weights, _ = _node.fit_node(X, sparse.csr_array(targets), 1.0, 0.0, 0)
    # The two differ a little in how they penalise the intercept.
    expected = [LinearSVC().fit(X, column).coef_[0] for column in targets.T]
    assert_allclose(weights.toarray(), expected, atol=0.1)


def test_a_deep_tree_finds_each_label_and_its_tasks_get_only_their_rows(monkeypatch):
    monkeypatch.setattr(_tree, "_LEAF_LABELS", 5)
    monkeypatch.setattr(_tree, "_HALVINGS_PER_LEVEL", 2)
    sizes = []
    monkeypatch.setattr(
        _tree, "fit_node", lambda X, *rest: sizes.append(X.shape[0]) or _node.fit_node(X, *rest)
    )
    X = Y = retrieval.compact(np.tile(np.eye(70), (3, 1)))
    tree = retrieval.LabelTree.fit(X, Y, retrieval.label_centroids(X, Y, 5), 1.0, 0)
    assert_array_equal(tree.search(X[:70], 2, 3)[0][:, 0], np.arange(70))
    assert (len(sizes), sum(sizes)) == (1 + 4 + 16, 3 * 210)
    tree._check_loaded()
    with pytest.raises(ValueError, match="do not form a tree"):
        dataclasses.replace(tree, first_child=tree.first_child + 1)._check_loaded()


def test_searches_agree_with_a_full_scan():
    rng = np.random.default_rng(0)
    X = retrieval.unit_rows(sparse.random_array((200, 30), density=0.3, rng=rng))
    Y = retrieval.scatter(rng.integers(600, size=(200, 1)), 1.0, 600)
    embedding = retrieval.LabelEmbedding.fit(X, Y, retrieval.compact(np.zeros((600, 30))), 0)
    vectors = embedding.embed(X[:9])
    scores = vectors @ embedding.labels.T + embedding.offsets
    assert_array_equal(embedding.search(vectors, 3), np.argsort(-scores)[:, :3])
    nearest, _ = retrieval.RowIndex.fit(X).search(X[:9], 3)
    assert_array_equal(nearest, np.argsort(-(X[:9] @ X.T).toarray())[:, :3])
