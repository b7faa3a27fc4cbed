import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.tree import DecisionTreeClassifier

from jointlabel.learners import Logistic, fit_classes

from .problems import exact, problem

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("learner", [Logistic(1, False), exact()])
def test_soft_targets_equal_weighted_copies(container, learner):
    X, _ = problem()
    shares = np.random.default_rng(0).dirichlet([0.3] * 3, len(X))
    copies = exact().fit(np.repeat(X, 3, axis=0), np.tile([0, 1, 2], len(X)), shares.ravel())
    model = fit_classes(learner, container(X), shares, n_classes=3)
    assert_allclose(model.log_proba(X), copies.predict_log_proba(X), atol=1e-5)


@pytest.mark.parametrize("learner", [None, DecisionTreeClassifier()])
@pytest.mark.parametrize("present", [[2], [0, 3], [1, 2, 4]])
def test_absent_classes_are_unlikely_but_possible(learner, present):
    classes = np.repeat(present, 20)
    X = np.eye(5)[classes]
    logs = fit_classes(learner, X, classes, n_classes=5).log_proba(X)
    assert np.isfinite(logs).all()
    assert_allclose(np.exp(logs).sum(axis=1), 1)
    assert np.exp(logs[np.arange(len(X)), classes]).min() > 0.9


def test_a_warm_start_carries_on():
    X, Y = problem()
    classes, options = Y.sum(axis=1), {"n_classes": 5}
    best = fit_classes(Logistic(1), X, classes, **options)
    warm = fit_classes(Logistic(1), X, classes, warm_start=best, max_iter=1, **options)
    assert_allclose(warm.log_proba(X), best.log_proba(X), atol=1e-6)
