import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

import jointlabel as jl
from jointlabel.models.powerset._pruning import Pruning
from jointlabel.runtime import TooLargeError
from tests.distributions.suite import every_set, listed_probabilities, positions

from .test_chains import linked


def fit(name, X, Y, **settings):
    return jl.make_model(name, estimator=GaussianNB(), **settings).fit(X, Y)


def test_lp_is_one_multiclass_classifier():
    X, Y = linked()
    peer = LogisticRegression().fit(X, positions(Y))
    model = jl.make_model("lp", estimator=LogisticRegression(), unseen_share=0).fit(X, Y)
    found = listed_probabilities(model.predict_joint(X))
    assert_allclose(found[:, peer.classes_], peer.predict_proba(X), atol=1e-3)
    assert_array_equal(positions(model.predict(X)), peer.predict(X))


def test_a_forest_leaves_room_for_unseen_sets():
    X, Y = np.arange(6.0)[:, None], np.repeat([[1, 0, 0], [0, 1, 0]], 3, axis=0)
    model = jl.make_model("lp", estimator=ExtraTreesClassifier(5), random_state=0).fit(X, Y)
    assert_array_equal(model.predict(X), Y)
    assert listed_probabilities(model.predict_joint(X)).min() > 1e-9
    assert_allclose(model.predict_proba(X), Y, atol=0.01)


def test_methods_that_reduce_to_lp_or_br():
    X, Y = linked()
    plain = fit("lp", X, Y, unseen_share=0).predict(X)
    assert_array_equal(fit("ppt", X, Y, min_count=1, unseen_share=0).predict(X), plain)
    assert_array_equal(fit("ppt", X, Y, min_count=999, unseen_share=0).predict(X), plain)
    assert_array_equal(fit("eps", X, Y, min_count=1, subsample=1).predict(X), plain)
    assert_array_equal(fit("rakel", X, Y, subset_size=4, n_estimators=6).predict(X), plain)
    assert_array_equal(fit("rakel", X, Y, subset_size=1).predict(X), fit("br", X, Y).predict(X))


def test_ppt_learns_from_the_split_rows():
    Y = every_set(3)[[1, 1, 0, 2, 0, 2, 2, 0, 1, 3]]
    X = np.random.default_rng(0).normal(size=(10, 2))
    split = fit("lp", X[[*range(10), 9]], np.vstack([Y[:9], Y[[0, 3]]]), unseen_share=0)
    pruned = fit("ppt", X, Y, min_count=2, unseen_share=0)
    assert_allclose(pruned.predict_proba(X), split.predict_proba(X))


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ((None, 1, True), ["0110", "1000"]),
        ((2, 1, False), ["0110", "1100"]),
        ((None, 1, False), ["0110", "1100", "1000"]),
        ((None, 2, False), ["0110", "1100"]),
        ((0, 1, False), []),
    ],
)
def test_subsets_are_chosen_by_size_and_then_frequency(rule, expected):
    counts = {"1110": 1, "0001": 1, "1100": 2, "0110": 3, "1000": 4, "0011": 2, "0000": 5}
    Y = np.repeat([list(map(int, labels)) for labels in counts], list(counts.values()), axis=0)
    rows, labels = Pruning(2, *rule).apply(sparse.csr_array(Y))
    assert ["".join(map(str, row)) for row in labels[rows == 0].toarray()] == expected
    assert 1 not in rows
    assert_array_equal(labels[rows > 1].toarray(), Y[2:])


def test_rakel_gives_every_label_a_voter():
    Y = np.tile(np.eye(7, dtype=int), (5, 1))
    X = Y + np.random.default_rng(0).normal(scale=0.01, size=Y.shape)
    for seed in range(5):
        assert_array_equal(fit("rakel", X, Y, n_estimators=3, random_state=seed).predict(X), Y)
    with pytest.raises(ValueError, match="at least 3"):
        fit("rakel", X, Y, n_estimators=2)


def test_too_many_sets_are_refused():
    with pytest.raises(TooLargeError, match="maxent"):
        jl.make_model("lp").fit(np.zeros((2**13, 1)), every_set(13))
    forest = ExtraTreesClassifier(10**6)
    with pytest.raises(TooLargeError, match=r"memory.*maxent"):
        jl.make_model("lp", estimator=forest).fit(np.zeros((2**10, 1)), every_set(10))
