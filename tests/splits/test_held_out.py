import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import GroupKFold, KFold

from jointlabel.splits import cross_fit, hold_out, in_row_order, make_folds, resolve_folds

GROUPS = st.lists(st.integers(0, 12), min_size=2, max_size=60).filter(lambda g: len(set(g)) > 1)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(GROUPS, st.integers(2, 6), st.integers(0, 99))
def test_folds_test_every_row_once_and_split_no_group(groups, n_folds, seed):
    groups = np.array(groups)
    folds = make_folds(len(groups), n_folds, groups=groups, random_state=seed)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(groups)))
    for train, test in folds:
        assert len(train)
        assert len(train) + len(test) == len(groups)
        assert not set(groups[train]) & set(groups[test])


def test_rows_that_cannot_be_tested_still_follow_their_group():
    groups = np.arange(100) // 2
    train, test = hold_out(100, 10, groups=groups, among=np.arange(0, 100, 2))
    assert (len(test), len(train)) == (10, 80)
    assert not (test % 2).any()


def test_a_huge_group_does_not_swallow_the_held_out_rows():
    groups = np.r_[np.zeros(500, int), np.arange(1, 501)]
    for seed in range(20):
        assert len(hold_out(1000, 200, groups=groups, random_state=seed).test) == 200


def test_the_limit_on_tested_rows_holds_when_every_group_is_large():
    groups = np.arange(3000) // 1000
    train, test = hold_out(3000, 100, groups=groups)
    assert (len(train), len(test)) == (2000, 125)


@pytest.mark.parametrize("cv", [3, KFold(3), GroupKFold(3), list(KFold(3).split(range(31)))])
def test_any_cv_keeps_groups_apart(cv):
    groups = np.arange(31) // 4
    folds = resolve_folds(cv, np.zeros((31, 1)), groups=groups)
    parts = cross_fit(lambda train, test: np.isin(groups[test], groups[train]), folds)
    assert (in_row_order(parts, 31) == 0).all()
