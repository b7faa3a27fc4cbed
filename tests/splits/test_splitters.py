import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.model_selection import KFold, cross_val_score
from sklearn.tree import DecisionTreeClassifier

from jointlabel import IterativeKFold, IterativeShuffleSplit, train_test_split


def labels(n_rows, n_labels=8, seed=0):
    rng = np.random.default_rng(seed)
    return (rng.random((n_rows, n_labels)) < np.geomspace(0.5, 0.02, n_labels)).astype(int)


def folds_of(splitter, Y, groups=None):
    return [test.tolist() for _, test in splitter.split(Y, Y, groups)]


@given(st.integers(0, 1000), st.integers(5, 60), st.integers(1, 6), st.integers(2, 5))
def test_folds_partition_the_rows_evenly(seed, n_rows, n_labels, n_splits):
    Y = labels(n_rows, n_labels, seed)
    splits = list(IterativeKFold(n_splits, random_state=seed).split(Y, Y))
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(n_rows))
    assert all(sorted([*train, *test]) == list(range(n_rows)) for train, test in splits)
    assert np.ptp([len(test) for _, test in splits]) <= 1


@given(st.integers(0, 1000), st.integers(2, 7))
def test_one_hot_classes_differ_by_at_most_one_row(seed, n_splits):
    Y = np.eye(5, dtype=int)[np.random.default_rng(seed).integers(5, size=53)]
    counts = [Y[test].sum(axis=0) for test in folds_of(IterativeKFold(n_splits, random_state=0), Y)]
    assert np.ptp(counts, axis=0).max() <= 1


def test_labels_are_far_more_even_than_in_random_folds():
    Y = labels(600, 20)

    def spread(splitter):
        return np.std([Y[test].sum(axis=0) for test in folds_of(splitter, Y)], axis=0).mean()

    assert spread(IterativeKFold(random_state=0)) < spread(KFold()) / 4


def test_a_seed_fixes_the_folds_and_leaves_the_global_state():
    Y = labels(40)
    splitter = IterativeKFold(4, n_repeats=2, random_state=3)
    before = str(np.random.get_state())  # noqa: NPY002
    folds = folds_of(splitter, Y)
    assert str(np.random.get_state()) == before  # noqa: NPY002
    assert folds == folds_of(splitter, Y)
    assert len(folds) == splitter.get_n_splits() == 8
    assert sorted(folds[:4]) != sorted(folds[4:])


def test_every_form_of_labels_gives_the_same_folds():
    Y = labels(40, 3)
    names = [[name for name, on in zip("abc", row, strict=True) if on] for row in Y]
    splitter = IterativeKFold(random_state=0)
    for form in (sparse.csr_array(Y), Y.astype(bool), names, np.where(Y, 1, np.nan)):
        assert folds_of(splitter, form) == folds_of(splitter, Y)


def test_sizes_are_exact():
    rows = np.arange(100)
    train, test, _, _ = train_test_split(rows, labels(100), train_size=20, test_size=10)
    assert (len(train), len(test), len({*train, *test})) == (20, 10, 30)
    assert len(train_test_split(rows, labels(100), test_size=0.07)[1]) == 7
    assert len(train_test_split(rows, labels(100), train_size=0.29)[1]) == 71


def test_every_row_gets_its_turn_at_testing():
    Y = labels(50)
    Y[:, -1] = np.arange(50) == 7
    tested = folds_of(IterativeShuffleSplit(300, test_size=0.2, random_state=0), Y)
    shares = np.bincount(np.concatenate(tested), minlength=50) / 300
    assert 0.1 < shares.min() <= shares.max() < 0.3


def test_frames_keep_their_index_and_names():
    Y = pd.DataFrame(labels(30, 2), index=np.arange(1, 31) * 10, columns=["a", "b"])
    rows, _, _, _ = train_test_split(np.arange(30), Y.to_numpy(), random_state=0)
    _, _, Y_train, _, other, _ = train_test_split(Y, Y, list(range(30)), random_state=0)
    pd.testing.assert_frame_equal(Y_train, Y.iloc[rows])
    assert other == rows.tolist()


@pytest.mark.parametrize("seed", range(10))
def test_groups_stay_whole_and_share_a_rare_tag(seed):
    customers = np.repeat(list("abcdef"), 2)
    Y = np.column_stack([np.ones(12, int), np.isin(np.arange(12), [0, 2, 4])])
    for train, test in IterativeKFold(3, random_state=seed).split(Y, Y, customers):
        assert not set(customers[train]) & set(customers[test])
        assert (len(test), Y[test, 1].sum()) == (4, 1)


def test_uneven_groups_give_even_sizes():
    groups = np.r_[np.zeros(30), np.arange(1, 61)]
    folds = folds_of(IterativeKFold(3, random_state=0), labels(90), groups)
    assert np.ptp([len(test) for test in folds]) <= 4
    groups = np.arange(200) // 4
    train, test, _, _ = train_test_split(groups, labels(200), groups=groups, random_state=0)
    assert not set(train) & set(test)
    assert 44 <= len(test) <= 56


def test_fits_scikit_learn_with_routed_groups():
    Y, groups = labels(40, 3), np.arange(40) // 2
    with sklearn.config_context(enable_metadata_routing=True):
        scores = cross_val_score(
            DecisionTreeClassifier(), Y, Y, cv=IterativeKFold(4), params={"groups": groups}
        )
    assert len(scores) == 4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda Y: IterativeKFold(1), "n_splits"),
        (lambda Y: next(IterativeKFold().split(Y)), "needs the labels"),
        (lambda Y: folds_of(IterativeKFold(11), Y), "10 rows into 11"),
        (lambda Y: folds_of(IterativeKFold(3), Y, [0, 1] * 5), "2 groups into 3"),
        (lambda Y: folds_of(IterativeKFold(2), Y, [0, 1, 2, 3, None] * 2), "blank at row 4"),
        (lambda Y: train_test_split(Y, Y, train_size=8, test_size=3), "8 training rows"),
        (lambda Y: train_test_split(Y, Y, test_size=1.5), "test_size"),
        (lambda Y: train_test_split(Y[:5], Y), "inconsistent"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(labels(10))
