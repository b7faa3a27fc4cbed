from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning

import jointlabel as jl
from tests.distributions.suite import every_set, listed_probabilities

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
SOLVERS = ["newton", "lbfgs", "scaling"]


def all_terms(n_labels, order=2):
    return [term for size in range(1, order + 1) for term in combinations(range(n_labels), size)]


def features(sets, terms):
    return np.column_stack([sets[:, term].all(axis=1) for term in terms]).astype(float)


def primal_solution(phi, moments, penalty, slack):
    """Maximise entropy less the price of the misses, over the probabilities themselves."""
    n_sets, n_terms = phi.shape
    scale = slack * (moments * (1 - moments) + 0.01 if penalty == "scaled" else 1)

    def objective(x):
        chances, over, under = np.split(x, [n_sets, n_sets + n_terms])
        price = slack * (over + under) if penalty == "absolute" else (over - under) ** 2 / scale / 2
        return chances @ np.log(chances) + price.sum()

    lines = np.block(
        [[np.ones(n_sets), np.zeros(2 * n_terms)], [phi.T, -np.eye(n_terms), np.eye(n_terms)]]
    )
    result = minimize(
        objective,
        np.full(n_sets + 2 * n_terms, 1 / n_sets),
        method="SLSQP",
        bounds=[(1e-10, 1)] * n_sets + [(0, 1)] * 2 * n_terms,
        constraints={"type": "eq", "fun": lambda x: lines @ x - np.r_[1, moments]},
        options={"ftol": 1e-12, "maxiter": 1000},
    )
    return result.x[:n_sets]


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("penalty", "slack"), [("quadratic", 0.05), ("scaled", 0.3), ("absolute", 1)]
)
@pytest.mark.parametrize(("order", "count"), [(1, None), (2, None), (3, None), (2, 2)])
def test_solvers_agree_with_a_generic_one_on_the_primal(solver, penalty, slack, order, count):
    terms, sets = all_terms(3, order), every_set(3)
    moments = np.random.default_rng(order).uniform(0.05, 0.95, len(terms))
    legal = np.full(8, True) if count is None else sets.sum(axis=1) == count
    expected = np.zeros(8)
    expected[legal] = primal_solution(features(sets[legal], terms), moments, penalty, slack)
    joint = jl.maxent_joint(
        [moments], terms, penalty=penalty, slack=slack, solver=solver, counts=count and [count]
    )
    assert_allclose(listed_probabilities(joint)[0], expected, atol=2e-4)


@given(seed=st.integers(0, 10**6), n_labels=st.integers(1, 6), order=st.integers(1, 3))
def test_consistent_moments_are_reproduced(seed, n_labels, order):
    terms = all_terms(n_labels, order)[::-1]
    phi = features(every_set(n_labels), terms)
    moments = np.random.default_rng(seed).dirichlet(np.full(len(phi), 0.5), 3) @ phi
    assert_allclose(listed_probabilities(jl.maxent_joint(moments, terms)) @ phi, moments, atol=1e-4)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"slack": 0.001},
        {"slack": 0.001, "solver": "lbfgs"},
        {"penalty": "scaled", "slack": 0.01},
        {"penalty": "absolute", "slack": 1.0},
        {"penalty": "absolute", "slack": 10.0, "cardinality": (2, 2)},
        {"penalty": "absolute", "slack": 1.0, "cardinality": (1, 3), "solver": "lbfgs"},
    ],
    ids=str,
)
def test_contradictory_and_extreme_moments_converge(settings):
    terms = all_terms(6)
    rng = np.random.default_rng(0)
    moments = np.vstack(
        [rng.random((100, 21)), rng.random((100, 21)) ** 8, rng.integers(2, size=(50, 21))]
    )
    marginals = jl.maxent_joint(moments, terms, **settings).marginals()
    assert np.isfinite(marginals).all()


@pytest.mark.parametrize("support", ["auto", "observed"])
@pytest.mark.parametrize("order", [1, 2, 3])
def test_solvers_agree_on_candidate_sets(support, order):
    rng = np.random.default_rng(0)
    labels, terms = rng.random((300, 12)) < 0.2, all_terms(12, 1) + all_terms(4, order)[4:]
    moments = rng.random((3, len(terms))) ** 3
    settings = {"prior": labels, "support": support, "penalty": "scaled", "slack": 0.3, "tol": 1e-8}
    answers = [jl.maxent_joint(moments, terms, solver=s, **settings).top_k(5)[1] for s in SOLVERS]
    assert_allclose(answers[0], answers[1], atol=1e-6)
    assert_allclose(answers[0], answers[2], atol=1e-6)


def test_candidates_with_tails_equal_full_support_on_single_labels():
    rng = np.random.default_rng(0)
    labels, moments = rng.random((400, 12)) < 0.2, rng.random((4, 12))
    tails, full = (
        jl.maxent_joint(moments, prior=labels, support=support, slack=0.01, tol=1e-9)
        for support in ("auto", "full")
    )
    assert_allclose(tails.marginals(), full.marginals(), atol=1e-7)
    assert_allclose(tails.top_k(6)[1], full.top_k(6)[1], atol=1e-7)
    assert (tails.decide("f1") == full.decide("f1")).all()


def test_single_labels_give_independence_at_any_size():
    moments = np.random.default_rng(0).uniform(0.001, 0.999, (5, 500))
    joint = jl.maxent_joint(moments)
    assert_allclose(joint.marginals(), moments, atol=1e-4)
    assert (joint.mode() == (moments > 0.5)).all()


def test_rows_that_do_not_converge_are_counted():
    moments = [[0.5, 0.5, 0.25], [0.2, 0.3, 0.9], [0.9, 0.1, 0.8]]
    with pytest.warns(ConvergenceWarning, match="2 of 3 rows"):
        jl.maxent_joint(moments, all_terms(2), max_steps=1)


def test_threads_do_not_change_the_answer():
    moments = np.random.default_rng(0).random((600, 55))
    one, two = (jl.maxent_joint(moments, all_terms(10), slack=0.1, n_jobs=n) for n in (1, 2))
    assert (one.marginals() == two.marginals()).all()
