import math

import numpy as np
import pytest
from scipy import sparse
from scipy.stats import binom

from jointlabel import Triage
from jointlabel.decisions import TagTriage
from jointlabel.distributions import Answer


def answer_for(chances, container=np.asarray):
    return Answer.from_arrays(np.asarray(chances) > 0.5, container(chances))


@pytest.mark.parametrize("together", [False, True])
def test_the_promise_holds_even_when_a_rows_tags_fail_together(together):
    rng = np.random.default_rng(0)
    broken = 0
    for _ in range(200):
        # At every threshold, the true precision is just short of the target.
        chances = 0.5 + rng.random((120, 1)) / 2 + np.zeros((120, 6))
        truth = rng.random((120, 1 if together else 6)) < np.full((120, 6), 0.795)
        broken += TagTriage().fit(answer_for(chances), truth).threshold(0.8) < math.inf
    assert broken <= binom.ppf(0.99, 200, 0.1)


def test_with_one_tag_a_row_it_is_triage_and_copies_count_once():
    rng = np.random.default_rng(1)
    chances = 0.5 + rng.random((400, 1)) / 2
    truth, rows = rng.random((400, 1)) < chances, np.repeat(np.arange(400), 3)
    expected = Triage().fit(chances[:, 0], truth[:, 0]).threshold(0.85)
    triage = TagTriage().fit(answer_for(chances[rows]), truth[rows], groups=rows)
    assert triage.threshold(0.85) == expected < 1
    [line] = triage.table([0.85])
    assert line["coverage"] == pytest.approx(truth[chances >= expected].sum() / truth.sum())
    assert line["precision"] == pytest.approx(truth[chances >= expected].mean())


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_row_splits_into_sure_tags_and_tags_to_review(container):
    chances = np.tile([0.9, 0.6, 0.0, 0.99], (100, 1))
    truth = np.tile([1, 0, 0, np.nan], (100, 1))
    triage = TagTriage().fit(answer_for(chances, container), truth)
    new = answer_for([[0.95, 0.7, 0.2, 0.05]] * 2, container)
    sure, to_review = triage.split(new, 0.9, review=[False, True])
    assert sure.toarray().tolist() == [[1, 0, 0, 0], [0, 0, 0, 0]]
    assert to_review.toarray().tolist() == [[0, 1, 1, 0], [1, 1, 1, 0]]


def test_without_predicted_tags_nothing_is_sure():
    nothing = answer_for(np.zeros((3, 2)), sparse.csr_array)
    triage = TagTriage().fit(nothing, np.ones((3, 2)))
    assert triage.table([0.9])[0]["threshold"] is None
    assert triage.split(nothing, 0.9)[0].nnz == 0
