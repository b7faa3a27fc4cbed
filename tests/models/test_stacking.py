import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict

import jointlabel as jl

from .test_chains import linked


def by_label(inputs, Y, queries):
    return np.column_stack(
        [LogisticRegression().fit(inputs, y).predict_proba(queries)[:, 1] for y in Y.T]
    )


@pytest.mark.parametrize("cv", [None, KFold(3)])
def test_chf_is_two_stacked_layers(cv):
    X, Y = linked()
    first = seen = by_label(X, Y, X)
    if cv is not None:
        held_out = [
            cross_val_predict(LogisticRegression(), X, y, cv=cv, method="predict_proba")
            for y in Y.T
        ]
        seen = np.array(held_out)[:, :, 1].T
    model = jl.make_model("chf", estimator=LogisticRegression(), cv=cv).fit(X, Y)
    expected = by_label(np.hstack([X, seen]), Y, np.hstack([X, first]))
    assert_allclose(model.predict_proba(X), expected, atol=1e-6)


@pytest.mark.parametrize("passthrough", [False, True])
def test_iblr_learns_from_leave_one_out_neighbours(passthrough):
    X, Y = linked()
    X, Y, new = X[:100], Y[:100], X[100:]
    span = np.ptp(X, axis=0)
    among = cdist(X / span, X / span) + np.diag(np.full(100, np.inf))
    inputs, queries = (
        Y[distances.argsort(axis=1)[:, :10]].mean(axis=1)
        for distances in (among, cdist(new / span, X / span))
    )
    if passthrough:
        inputs, queries = np.hstack([X, inputs]), np.hstack([new, queries])
    model = jl.make_model("iblr", estimator=LogisticRegression(), passthrough=passthrough)
    assert_allclose(model.fit(X, Y).predict_proba(new), by_label(inputs, Y, queries), atol=1e-6)


@pytest.mark.parametrize(
    ("k", "points", "labels", "query", "expected"),
    [
        (1, [0, 1, 3, 10, 12], [1, 1, 0, 0, 0], 0.4, 45 / 77),
        (1, [0, 1, 10, 11], [1, 0, 1, 0], 0.1, 0.25),
        (2, [0, 1, 2, 10, 11, 12], [1, 1, 1, 0, 0, 0], 0.5, 0.8),
        (1, [0, 0, 10, 10], [1, 0, 1, 0], 0.1, 0.25),
    ],
)
def test_mlknn_on_worked_examples(k, points, labels, query, expected):
    model = jl.make_model("mlknn", n_neighbors=k).fit(np.c_[points], np.c_[labels])
    assert_allclose(model.predict_proba([[query]]), [[expected]])
    assert model.predict([[query]]).tolist() == [[expected > 0.5]]


@pytest.mark.parametrize(
    ("name", "setting"), [("mlknn", "n_neighbors"), ("mlknn", "smoothing"), ("chf", "cv")]
)
def test_bad_settings_are_named(name, setting):
    with pytest.raises(ValueError, match=f"{setting} must be"):
        jl.make_model(name, **{setting: 0}).fit(*linked(20))
