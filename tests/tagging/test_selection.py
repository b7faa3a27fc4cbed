from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from jointlabel.tagging import estimate_errors, rank_for_review, rank_for_tag


@given(st.integers(1, 6), st.integers(1, 6), st.sampled_from([0.8, 0.9]))
def test_the_interval_holds_over_every_possible_sample(n_sampled, n_rest, level):
    pool = n_sampled + n_rest
    intervals = [estimate_errors(k, n_sampled, n_rest, level) for k in range(n_sampled + 1)]
    for n_wrong in range(pool + 1):
        seen = [sum(r < n_wrong for r in rows) for rows in combinations(range(pool), n_sampled)]
        held = [intervals[k].low <= n_wrong - k <= intervals[k].high for k in seen]
        assert np.mean(held) >= level - 1e-9


def test_with_many_rows_the_interval_is_clopper_and_pearsons():
    expected = binomtest(12, 80).proportion_ci(0.9)
    found = estimate_errors(12, 80, 100_000, 0.9)
    assert found == pytest.approx((15_000, 1e5 * expected.low, 1e5 * expected.high), rel=0.002)


def test_the_least_confident_come_first_and_ties_stay_shuffled():
    confidence = np.array([0.9, 0.5, np.nan, 0.5, 0.1])
    assert rank_for_review(confidence, np.array([2, 3, 0, 1, 4])).tolist() == [4, 3, 1, 0, 2]


def test_rows_like_a_tags_examples_or_its_name_come_first():
    X, hint = np.eye(3)[[0, 1, 1, 0, 2, 1]], np.eye(3)[[2]]
    order = rank_for_tag(X, np.array([1, 0, np.nan, np.nan, np.nan, 0]), hint).tolist()
    assert (sorted(order[:2]), order[2:]) == ([3, 4], [2])
