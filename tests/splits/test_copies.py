import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from jointlabel.splits import find_copies, fingerprint_rows


def messages(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    return [" ".join(f"w{word}" for word in rng.integers(400, size=12)) for _ in range(n_rows)]


def twice(n_rows):
    return np.tile(np.arange(n_rows), 2)


@pytest.mark.parametrize(
    "change",
    [
        "{}",
        "RE: Fwd:  {}!",
        "{}\n\nSent from my phone, so please excuse any mistakes in this message",
        "On day {number} somebody wrote:\n> {}",
        "[#{number}] {}",
    ],
)
def test_changed_copies_of_texts_are_found(change):
    texts = messages(100)
    copies = [change.format(text.upper(), number=row) for row, text in enumerate(texts)]
    found = find_copies(texts + copies)
    assert_array_equal(found.originals, twice(100))
    assert found.n_copies == 100


def test_scripts_without_spaces_are_compared_too():
    rng = np.random.default_rng(0)
    texts = ["".join(map(chr, rng.integers(0x4E00, 0x5000, size=20))) for _ in range(50)]
    assert_array_equal(find_copies(texts + [t + "谢谢" for t in texts]).originals, twice(50))


def test_recurring_messages_signatures_and_templates_are_no_copies():
    footer = (
        " This message is meant only for the person that it names, so delete it if that is not you"
    )
    orders = [f"Your order {row} has left our warehouse and arrives soon" for row in range(200)]
    notice = ["I am away from the office until next week and will answer when I am back"]
    rows = [text + footer for text in messages(200)] + orders + ["yes"] * 9 + notice * 40 + [""] * 5
    found = find_copies(rows)
    assert found.n_copies == 0
    assert found.recurring[400:].all()


def test_small_changes_do_not_chain_into_one_group():
    words = [f"w{number}" for number in range(300)]
    found = find_copies([" ".join(words[start : start + 20]) for start in range(280)])
    assert np.bincount(found.groups).max() == 1


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.integers(0, 99), st.sampled_from([0, 0.001, 0.01]), st.sampled_from([8, 100]))
def test_jittered_and_renumbered_rows_are_found(seed, jitter, n_columns):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(150, n_columns))
    X = np.vstack([X, X + jitter * rng.normal(size=X.shape)]) * rng.lognormal(0, 3, n_columns)
    assert_array_equal(find_copies(np.column_stack([np.arange(300), X])).originals, twice(150))


def test_sparse_rows_are_compared():
    X = sparse.random_array((100, 500), density=0.03, format="csr", rng=0)
    assert_array_equal(find_copies(sparse.vstack([X, X * 1.01])).originals, twice(100))


def test_rows_that_agree_by_chance_are_no_copies():
    rng = np.random.default_rng(0)
    assert find_copies(rng.integers(2, size=(500, 6))).n_copies == 0
    assert find_copies(rng.normal(size=(500, 2))).n_copies <= 2


def test_only_the_named_kinds_of_column_are_compared():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(60, 3)), columns=list("abc")).assign(
        team=list("xyz") * 20
    )
    table = pd.concat([table, table.assign(team=table.team.str.upper())])
    table["day"] = rng.random(120) * 1000
    kinds = dict.fromkeys("abc", "number") | {"team": "category", "day": "date"}
    assert_array_equal(find_copies(table, kinds).originals, twice(60))
    keys = fingerprint_rows(table, kinds)
    assert len(set(keys)) == 60
    assert_array_equal(fingerprint_rows(table.iloc[61:63], kinds), keys[1:3])


def test_given_groups_are_merged_and_labels_compared():
    texts = messages(50)
    found = find_copies(texts + texts[:3], groups=[*range(50), 7, 51, 52])
    assert found.groups[0] == found.groups[7] == found.groups[50] != found.groups[1]
    Y = np.zeros((53, 2))
    Y[[0, 1, 2, 50, 51, 52], 0] = 1, 1, 1, 1, 0, np.nan
    assert [rows.tolist() for rows in found.disagreeing(sparse.csr_array(Y))] == [[1, 51]]
    assert found.distinct_rows(sparse.csr_array(Y)).tolist() == [*range(50), 51, 52]


@pytest.mark.parametrize("X", [[], ["a"], ["", None], np.ones((3, 0)), sparse.csr_array((4, 99))])
def test_tiny_and_empty_tables(X):
    assert find_copies(X).n_copies == 0
