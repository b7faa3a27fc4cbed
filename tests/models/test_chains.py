import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import multioutput
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

import jointlabel as jl
from tests.distributions.suite import every_set, listed_probabilities


def linked(n_rows=120, n_labels=4, n_features=5):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_features))
    noise = rng.normal(size=(n_rows, n_labels)) + 2 * rng.normal(size=(n_rows, 1))
    return X, (X[:, :5] @ rng.normal(size=(5, n_labels)) + noise > 0).astype(int)


@pytest.mark.parametrize("learner", [LogisticRegression(), GaussianNB()])
def test_chains_equal_scikit_learns(learner):
    X, Y = linked()
    order = [2, 0, 3, 1]
    peer = multioutput.ClassifierChain(learner, order=order).fit(X, Y)
    options = {"estimator": learner, "label_order": order}
    chain = jl.make_model("cc", **options).fit(X, Y)
    single = jl.make_model("ecc", n_estimators=1, bootstrap=False, **options).fit(X, Y)
    assert_array_equal(chain.predict(X), peer.predict(X))
    assert_array_equal(single.predict(X), peer.predict(X))

    truth = np.ones((len(X), 16))
    for index, labels in enumerate(every_set(4)[:, order]):
        for step, link in enumerate(peer.estimators_):
            inputs = np.hstack([X, np.tile(labels[:step], (len(X), 1))])
            truth[:, index] *= link.predict_proba(inputs)[:, labels[step]]
    assert_allclose(listed_probabilities(chain.predict_joint(X)), truth, atol=1e-7)
    assert_allclose(chain.predict_proba(X), truth @ every_set(4), atol=1e-7)


@pytest.mark.parametrize(
    ("search", "expected"),
    [
        ({"search": "greedy"}, [0, 1]),
        ({"search": "beam", "beam_width": 1}, [0, 1]),
        ({"search": "epsilon", "epsilon": 0.5}, [0, 1]),
        ({"search": "auto"}, [1, 0]),
        ({"search": "exact"}, [1, 0]),
        ({"search": "beam"}, [1, 0]),
        ({"search": "epsilon"}, [1, 0]),
    ],
)
def test_greedy_search_can_miss_the_best_set(search, expected):
    Y = np.repeat([[0, 0], [1, 0], [0, 1]], [20, 45, 35], axis=0)
    model = jl.make_model("pcc").fit(np.zeros((100, 1)), Y)
    assert model.set_params(**search).predict([[0.0]]).tolist() == [expected]


def test_an_order_may_use_names():
    X, Y = linked()
    frame = pd.DataFrame(Y, columns=list("abcd"))
    named = jl.make_model("pcc", label_order=list("cadb")).fit(X, frame).predict_proba(X)
    numbered = jl.make_model("pcc", label_order=np.array([2, 0, 3, 1])).fit(X, Y).predict_proba(X)
    assert_array_equal(named, numbered)
    assert not np.allclose(named, jl.make_model("pcc").fit(X, Y).predict_proba(X))


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("cc", {"label_order": [0, 1, 2]}, "'3' 0 times"),
        ("cc", {"label_order": [0, 0, 1, 2]}, "'0' 2 times"),
        ("cc", {"label_order": [0, 1, 2, -1]}, "holds -1"),
        ("ecc", {"label_order": ["rock"]}, "holds 'rock'"),
        ("cc", {"label_order": "random"}, "must be a list"),
        ("pcc", {"search": "best"}, "search must be"),
        ("pcc", {"epsilon": -1}, "epsilon must be"),
        ("mecc", {"head_size": 0}, "head_size must be"),
        ("ecc", {"subsample": 1.5}, "subsample must be"),
        ("ecc", {"threshold": 50}, "threshold must be"),
    ],
)
def test_bad_settings_are_named(name, settings, message):
    with pytest.raises(ValueError, match=message):
        jl.make_model(name, **settings).fit(*linked(20))


def test_a_huge_head_is_refused():
    with pytest.raises(ValueError, match=r"head_size.*maxent"):
        jl.make_model("mecc", head_size=50).fit(*linked(20, 50))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_strong_penalty_on_features_spares_the_labels(form):
    rng = np.random.default_rng(0)
    X, first = form(rng.normal(size=(200, 30))), rng.integers(2, size=200)
    model = jl.make_model("pcc").fit(X, np.column_stack([first, 1 - first]))
    assert listed_probabilities(model.predict_joint(X))[:, [1, 2]].sum(axis=1).min() > 0.9


def test_the_first_link_is_binary_relevance_in_any_units():
    X, Y = linked()
    X = X * [1e-3, 1, 50, 1e4, 1] + 7
    chain, plain = (jl.make_model(name).fit(X, Y).predict_proba(X) for name in ("pcc", "br"))
    assert_allclose(chain[:, 0], plain[:, 0], atol=1e-5)


def test_rows_with_an_unknown_first_label_still_train_the_second():
    X = np.arange(8.0)[:, None]
    Y = np.array([[0, 0], [1, 0]] * 3 + [[np.nan, 1]] * 2)
    assert jl.make_model("cc", estimator__C=100).fit(X, Y).predict(X)[-2:, 1].all()


@pytest.mark.parametrize("head_size", [2, 9])
def test_mecc_is_the_classic_model_followed_by_a_chain(head_size):
    X, Y = linked()
    learner, order = LogisticRegression(), [2, 0, 3, 1]
    first = order[:head_size]
    model = jl.make_model("mecc", estimator=learner, head_size=head_size, label_order=order)
    head = jl.make_model("maxent-classic", estimator=learner).fit(X, Y[:, first])
    assert_allclose(model.fit(X, Y).predict_proba(X)[:, first], head.predict_proba(X), atol=1e-6)

    guesses = head.predict(X)
    for step in range(len(first), 4):
        link = LogisticRegression().fit(np.hstack([X, Y[:, order[:step]]]), Y[:, order[step]])
        guesses = np.column_stack([guesses, link.predict(np.hstack([X, guesses]))])
    assert_array_equal(model.predict(X)[:, order], guesses)


def test_an_ensemble_predicts_from_its_vote_shares():
    X, Y = linked()
    model = jl.make_model("ecc", n_estimators=4, random_state=0).fit(X, Y)
    votes = 4 * model.predict_proba(X)
    assert set(votes.round(9).ravel()) == {0, 1, 2, 3, 4}
    assert_array_equal(model.predict(X), votes.round() >= 2)
    assert_array_equal(model.set_params(threshold=1).predict(X), votes.round() == 4)
