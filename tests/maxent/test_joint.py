import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit

import jointlabel as jl
from jointlabel.maxent import Prior, Tilted
from jointlabel.maxent._problem import make_problem
from tests.distributions.suite import DistributionSuite, every_set
from tests.distributions.test_forms import table


class TestTiltedWithTails(DistributionSuite):
    def build(self, rng, n_rows, n_labels):
        sets, (listed, listed_weights) = every_set(n_labels), table(rng, 1, n_labels)
        chances, shares = rng.uniform(0.1, 0.9, (2, n_labels)), rng.random(2)
        prior = Prior(listed.sets, listed.log_probs[0], np.log(shares), chances)
        terms = [(i,) for i in range(n_labels)] + [(0, 1), (1, 2), (0, 1, 2)][: n_labels - 1]
        theta, centres = rng.normal(size=(n_rows, len(terms))), rng.random((n_rows, n_labels))

        exact, linear = np.zeros((2, n_rows, len(sets)))
        for multipliers, term in zip(theta.T[:, :, None], terms, strict=True):
            exact += multipliers * sets[:, term].all(axis=1)
            at_centre = centres[:, term].prod(axis=1, keepdims=True)
            offsets = sum(sets[:, i] / centres[:, [i]] - 1 for i in term)
            linear += multipliers * at_centre * (1 + offsets)
        tails = np.exp(sets @ logit(chances).T + np.log1p(-chances).sum(axis=1))
        tails[0] = 0
        tails = tails / tails.sum(axis=0) @ shares
        padded = np.array([(*term, -1, -1)[:3] for term in terms])
        joint = Tilted(
            prior, make_problem(prior, padded), theta, centres, np.ones(n_rows, dtype=bool)
        )
        return joint, listed_weights * np.exp(exact) + tails * np.exp(linear)


@pytest.mark.parametrize("objective", ["exact_match", "hamming"])
@pytest.mark.parametrize("n_rare", [0, 40])
def test_a_required_label_goes_to_the_likeliest(objective, n_rare):
    joint = jl.maxent_joint([[0.4, 0.35, 0.25] + [0.001] * n_rare], cardinality=(1, None))
    assert joint.decide(objective)[0].tolist() == [1, 0, 0] + [0] * n_rare


def test_known_counts_apply_row_by_row():
    joint = jl.maxent_joint(np.tile([0.9, 0.3, 0.2], (3, 1)), counts=[0, 2, np.nan], slack=0.01)
    assert joint.mode().tolist() == [[0, 0, 0], [1, 1, 0], [1, 0, 0]]


def test_an_observed_support_excludes_other_sets():
    joint = jl.maxent_joint([[0.6, 0.4]], prior=[["a"], ["b"]], support="observed")
    assert joint.log_prob([["a", "b"]]) == -np.inf
    assert_allclose(joint.top_k(3)[1], [[0.6, 0.4, 0]], atol=1e-4)


def test_no_rows():
    assert jl.maxent_joint(np.empty((0, 3))).mode().shape == (0, 3)


@pytest.mark.parametrize(
    ("moments", "settings", "message"),
    [
        ([[0.5, 1.5]], {}, "1.5 in row 0, column 1"),
        ([[0.5, np.nan]], {}, "nan in row 0"),
        ([[0.5, 0.5]], {"terms": [(0,)]}, "2 columns"),
        ([[0.5, 0.5]], {"terms": [(0, 1), (1, 0)]}, "listed twice"),
        ([[0.5]], {"terms": [(-1,)]}, "label numbers"),
        ([[0.5]], {"terms": [(0, 30)]}, "prior=Y"),
        ([[0.5]], {"terms": [(3,)], "prior": [[0, 1]]}, "label 3"),
        ([[0.5] * 40], {"support": "full"}, 'support="auto"'),
        ([[0.5]], {"slack": 0}, "slack must be"),
        ([[0.5]], {"counts": [2]}, "count 2 of row 0"),
        ([[0.5]], {"cardinality": (1, 0)}, "maximum of cardinality"),
        ([[0.5]], {"solver": "slsqp"}, "solver must be"),
    ],
)
def test_bad_input_names_the_cause(moments, settings, message):
    with pytest.raises(ValueError, match=message):
        jl.maxent_joint(moments, **settings)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"prior": pd.DataFrame({"a": [1, 0, 1], "b": [0, 1, 1]})},
        {"prior": [["a"], ["b"], ["a", "b"]]},
        {"prior": [["a"], []]},
        {"prior": [["a"], ["b"], ["c"]]},
        {"label_names": ["a", "b"]},
        {"prior": [["a"], ["b"], ["a", "b"]], "terms": [(0,), (1,)]},
    ],
)
def test_named_probabilities_keep_their_labels(settings):
    joint = jl.maxent_joint(pd.DataFrame({"b": [0.9], "a": [0.2]}), **settings)
    found = dict(zip(joint.label_names, joint.marginals()[0], strict=True))
    assert [found["a"], found["b"]] == pytest.approx([0.2, 0.9], abs=1e-3)


def test_probabilities_with_other_names_than_the_prior_are_refused():
    with pytest.raises(ValueError, match="Only one of moments and prior has the label 'a'"):
        jl.maxent_joint(pd.DataFrame({"p": [0.9], "q": [0.2]}), prior=[["a"], ["b"]])
