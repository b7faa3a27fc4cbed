"""The brute-force checks that every form of distribution inherits."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

N_ROWS = 4


def every_set(n_labels):
    return np.array(list(itertools.product([0, 1], repeat=n_labels)))


def listed_probabilities(joint):
    """Return P(set) in the order of ``every_set``, asking ``log_prob`` for one set at a time."""
    sets = every_set(joint.n_labels)
    return np.exp([joint.log_prob(np.tile(y, (len(joint), 1))) for y in sets]).T


def positions(sets):
    return sets @ 2 ** np.arange(sets.shape[-1])[::-1]


def gains(objective, sets, beta):
    """Return the score of answering row a when the truth is column b."""
    overlap, sizes = sets @ sets.T, sets.sum(axis=1)
    if objective == "exact_match":
        return np.eye(len(sets))
    if objective == "hamming":
        return 2 * overlap - sizes[:, None] - sizes
    total = sizes[:, None] + beta**2 * sizes
    return np.where(total > 0, (1 + beta**2) * overlap / np.maximum(total, 1e-9), 1.0)


def problems(test):
    strategy = given(seed=st.integers(0, 10**6), n_labels=st.integers(1, 5))
    # Hypothesis objects to a test that several classes inherit.
    return settings(max_examples=6, suppress_health_check=_ALL_CHECKS)(strategy(test))


_ALL_CHECKS = ["differing_executors", "too_slow"]


class DistributionSuite:
    """Subclass as ``TestForm`` and define ``build``."""

    def build(self, rng, n_rows, n_labels):
        """Return a distribution, and weights (n_rows, 2^L) over ``every_set`` found without it."""
        raise NotImplementedError

    def legal_answers(self, joint, sets):
        """Return a mask (n_rows, 2^L) of the sets that ``decide`` may give."""
        return np.ones((len(joint), len(sets)), dtype=bool)

    def problem(self, seed, n_labels):
        joint, weights = self.build(np.random.default_rng(seed), N_ROWS, n_labels)
        return joint, weights / weights.sum(axis=1, keepdims=True), every_set(n_labels)

    def check_queries(self, joint, truth, sets, legal):
        assert_allclose(listed_probabilities(joint), truth, atol=1e-9)
        assert_allclose(joint.marginals(), truth @ sets, atol=1e-9)
        ranked = np.pad(-np.sort(-truth), ((0, 0), (0, 3)))
        for k in (1, 3, len(sets) + 2):
            best, probabilities = joint.top_k(k)
            assert_allclose(probabilities, ranked[:, :k], atol=1e-9)
            for row, real in enumerate(probabilities > 0):
                found = positions(best[row, real])
                assert len(set(found)) == len(found)
                assert_allclose(truth[row, found], probabilities[row, real], atol=1e-9)
        rows = np.arange(len(joint))
        for objective, beta in [("exact_match", 1), ("hamming", 1), ("f1", 1), ("f1", 2.5)]:
            expected = np.where(legal, truth @ gains(objective, sets, beta).T, -np.inf)
            chosen = positions(joint.decide(objective, beta=beta))
            assert_allclose(expected[rows, chosen], expected.max(axis=1), atol=1e-9)

    @pytest.mark.parametrize("objective", ["exact_match", "hamming", "f1"])
    def test_one_pass_gives_every_answer(self, objective):
        joint, truth, sets = self.problem(3, 3)
        rows, true_sets = np.arange(N_ROWS), sets[[1, 7, 0, 4]]
        answer = joint.answer(
            objective, marginals=True, top_labels=2, runners_up=9, truth=true_sets
        )
        assert_array_equal(answer.sets.toarray(), joint.decide(objective))
        chosen = positions(answer.sets.toarray())
        assert_allclose(answer.confidence, truth[rows, chosen], atol=1e-9)
        assert_allclose(np.exp(answer.log_prob), truth[rows, [1, 7, 0, 4]], atol=1e-9)
        assert_allclose(sparse.csr_array(answer.marginals).toarray(), truth @ sets, atol=1e-9)
        assert_allclose(answer.top_probabilities, -np.sort(-truth @ sets)[:, :2], atol=1e-9)
        others = np.where(np.arange(8) == chosen[:, None], 0, truth)
        ranked = np.pad(-np.sort(-others), ((0, 0), (0, 1)))
        assert_allclose(answer.runner_up_confidence, ranked, atol=1e-9)
        second = others[rows, positions(answer.runners_up[0].toarray())]
        assert_allclose(second[ranked[:, 0] > 0], ranked[ranked[:, 0] > 0, 0], atol=1e-9)

    @problems
    def test_queries(self, seed, n_labels):
        joint, truth, sets = self.problem(seed, n_labels)
        self.check_queries(joint, truth, sets, self.legal_answers(joint, sets))

    @problems
    def test_conditioning(self, seed, n_labels):
        joint, truth, sets = self.problem(seed, n_labels)
        rng = np.random.default_rng(seed)
        legal = self.legal_answers(joint, sets)
        for _ in range(2):
            known = np.array([sets[rng.choice(len(sets), p=row)] for row in truth], dtype=float)
            known[rng.random(known.shape) < 0.6] = np.nan
            agrees = ((sets == known[:, None]) | np.isnan(known)[:, None]).all(axis=2)
            evidence = (truth * agrees).sum(axis=1)
            assert_allclose(np.exp(joint.log_prob(known)), evidence, atol=1e-9)
            joint, truth = joint.condition(known), truth * agrees / evidence[:, None]
            legal = legal & agrees
            self.check_queries(joint, truth, sets, legal)

    def test_impossible_condition_names_the_row(self):
        joint, truth, sets = self.problem(0, 3)
        likeliest = sets[truth.argmax(axis=1)]
        contradiction = likeliest.copy()
        contradiction[2, 1] ^= 1
        with pytest.raises(ValueError, match="row 2"):
            joint.condition(likeliest).condition(contradiction)

    @pytest.mark.parametrize("conditioned", [False, True])
    def test_samples_follow_the_distribution(self, conditioned):
        joint, truth, sets = self.problem(1, 4)
        if conditioned:
            known = np.full((N_ROWS, 4), np.nan)
            known[:, 2] = sets[truth.argmax(axis=1), 2]
            joint, truth = joint.condition(known), truth * (sets[:, 2] == known[:, [2]])
            truth /= truth.sum(axis=1, keepdims=True)
        draws = joint.sample(5000, random_state=0)
        shares = np.array([np.bincount(row, minlength=16) for row in positions(draws)]) / 5000
        assert_allclose(shares, truth, atol=0.03)
        assert not shares[truth == 0].any()
        assert_array_equal(draws, joint.sample(5000, random_state=0))

    def test_rows_do_not_depend_on_their_batch(self):
        joint, _, _ = self.problem(2, 5)
        for rows in (slice(1, 3), [3, 0], 2, np.array([True, False, False, True]), slice(0, 0)):
            picked = np.atleast_1d(np.arange(N_ROWS)[rows])
            assert len(joint[rows]) == len(picked)
            assert_allclose(joint[rows].marginals(), joint.marginals()[picked], atol=1e-12)
            assert_array_equal(joint[rows].top_k(3)[0], joint.top_k(3)[0][picked])
            assert_array_equal(joint[rows].decide("f1"), joint.decide("f1")[picked])
