import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from jointlabel.labels import Labels

CODES = arrays(np.int8, st.tuples(st.integers(1, 6), st.just(4)), elements=st.integers(-1, 1))


@settings(max_examples=25, derandomize=True, deadline=None)
@given(CODES, st.booleans(), st.randoms(use_true_random=False))
def test_every_view_agrees_with_the_dense_cells(codes, partial, random):
    labels = Labels.from_codes(codes, list("abcd"))
    if partial:
        labels, codes = Labels(labels.matrix, labels.names, True), np.where(codes == 1, 1, -1)
    sets = np.array([[random.randint(0, 1) for _ in row] for row in codes])
    assert (labels.codes() == codes).all()
    assert (np.nan_to_num(labels.toarray(), nan=-1) == codes).all()
    assert (labels.on.toarray() == (codes == 1)).all()
    assert (labels.unknown.toarray() == (codes < 0)).all()
    assert labels.complete_rows().tolist() == np.flatnonzero((codes >= 0).all(axis=1)).tolist()
    assert (labels.matches(sets) == ((codes == sets) | (codes < 0)).all(axis=1)).all()
    assert labels.to_lists() == [np.array(list("abcd"))[row == 1].tolist() for row in codes]
    assert (labels[::-1].codes() == codes[::-1]).all()


def test_alignment_by_name_keeps_new_labels_at_the_end():
    labels = Labels.parse(pd.DataFrame({"new": [1, 0], "b": [np.nan, 1]}))
    aligned = labels.align(["a", "b"])
    assert aligned.names == ["a", "b", "new"]
    assert aligned.codes().tolist() == [[0, -1, 1], [0, 1, 0]]
    known, new = labels.align(["a", "b"], absent_is_unknown=True).split(2)
    assert known.codes().tolist() == [[-1, -1], [-1, 1]]
    assert new.to_lists() == [["new"], []]


def test_parsing_reorders_named_columns_and_refuses_other_names():
    table = pd.DataFrame({"b": [1], "a": [0]})
    assert Labels.parse(Labels.parse(table), ["a", "b"]).codes().tolist() == [[0, 1]]
    with pytest.raises(ValueError, match="'b', which the model does not have"):
        Labels.parse(table, ["a", "c"])


def test_labels_too_many_for_a_dense_array_stay_sparse():
    n = 300_000
    labels = Labels.parse(sparse.eye_array(n, format="csr"))
    aligned = labels.align(labels.label_names[::-1])
    assert aligned[:2].to_lists() == [["0"], ["1"]]
    assert len(aligned.complete_rows()) == n
    assert labels.matches(labels.on).all()


def test_names_from_splitting_text_are_tidied():
    lists = pd.Series(["billing; login", "", "login;"]).str.split(";")
    assert Labels.parse(lists).to_lists() == [["billing", "login"], [], ["login"]]
    # A model that learnt a padded name still finds it.
    assert Labels.parse([[" a", " b"]], [" a", "a", "b"]).codes().tolist() == [[1, 0, 1]]
