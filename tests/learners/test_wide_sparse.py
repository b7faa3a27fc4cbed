"""The penalty by association, and rounded weights."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import jointlabel as jl
from jointlabel.learners import LinearBank, LinearMap, Logistic, join_banks, resolve_learner


def words(n_rows, n_words, per_row, n_labels=3):
    """Random words, of which the first few each suggest one label."""
    rng = np.random.default_rng(0)
    X = rng.random((n_rows, n_words)) < per_row / n_words
    X[:, :n_labels] = rng.random((n_rows, n_labels)) < 0.3
    Y = X[:, :n_labels] ^ (rng.random((n_rows, n_labels)) < 0.1)
    return sparse.csr_array(X, dtype=np.float32), Y.astype(float)


def test_the_penalty_by_association_equals_scaling_by_the_ratios():
    X, Y = words(150, 40, 5)
    X, Y[::7, 0] = X.astype(float), np.nan
    ours = Logistic(2, feature_penalty="association").fit(X, Y).decision_function(X)
    for label, y in enumerate(Y.T):
        known = ~np.isnan(y)
        on, off = (X[y == value].sum(axis=0) for value in (1, 0))
        expected = (on + off) * on.sum() / (on + off).sum()
        ratios = np.log((on + 1) / (expected + 1)) - np.log((off + 1) / (on + off - expected + 1))
        scaled = X.toarray() * np.sqrt(0.2 + ratios**2)
        peer = LogisticRegression(C=2, tol=1e-10, max_iter=999).fit(scaled[known], y[known])
        assert_allclose(ours[:, label], peer.decision_function(scaled), atol=1e-4)


def test_auto_takes_the_association_only_for_sparse_features_and_a_free_C():
    X, Y = words(600, 300, 30)

    def chosen(X, **settings):
        return resolve_learner(Logistic(feature_penalty="auto", **settings), X, Y).feature_penalty

    assert chosen(X) == "association"
    assert chosen(X, C=1) == chosen(X.toarray()) == "uniform"


def random_banks(X, sizes):
    rng, banks = np.random.default_rng(0), []
    for size in sizes:
        columns = np.flatnonzero(rng.random(X.shape[1]) < 0.8)
        weights = rng.normal(size=(len(columns), size)) * 0.2
        fitted = LinearMap(X.shape[1], columns, weights, rng.normal(size=size))
        banks.append(LinearBank.split(fitted, 0))
    return banks


@pytest.mark.parametrize(("n_words", "error"), [(50, 1e-12), (8000, 0.01)])
def test_joined_banks_keep_their_log_odds(n_words, error, tmp_path):
    X, _ = words(200, n_words, 20)
    banks = random_banks(X, [1, 40, 3])
    joined = join_banks(banks, X, 0.01)
    assert isinstance(joined, LinearBank) == (n_words == 50)
    logits = joined.logits(X)
    assert (logits - np.hstack([bank.logits(X) for bank in banks])).std() < 1.2 * error
    assert_allclose(joined.linear_map()(X), logits, atol=1e-5)
    assert_allclose(joined.logits(X[:5].toarray()), logits[:5])
    assert_array_equal(joined.logits(X[[7]]), logits[[7]])
    jl.save(joined, tmp_path / "bank.jlm")
    assert_array_equal(jl.load(tmp_path / "bank.jlm").logits(X), logits)


def test_weights_that_rounding_would_spoil_are_kept():
    X, _ = words(200, 8000, 20)
    [bank] = random_banks(X, [44])
    bank.features.weights[:, 0] *= 1000
    assert join_banks([bank], X, 0.01) is bank
