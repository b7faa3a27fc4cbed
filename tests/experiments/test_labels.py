import numpy as np
import pytest
from scipy import sparse

from jointlabel.experiments import describe_labels


def test_a_worked_example():
    Y = np.array([[1, 1, 0], [1, 1, 0], [1, 0, 0], [0, 0, 0], [1, np.nan, 0]])
    facts = describe_labels(Y, list("abc"))
    expected = {
        "rows": 5,
        "density": 6 / 14,
        "distinct_sets": 3,
        "sets_seen_once": 2,
        "rows_without_labels": 1,
        "unknown_cells": 1,
        "mean_imbalance": 1.5,
        "max_imbalance": 2,
        "rare_labels": ["c", "b", "a"],
        "dependencies": [],
    }
    assert {key: facts[key] for key in expected} == expected
    assert facts["commonest_sets"][0] == {"labels": ["a", "b"], "rows": 2}
    assert describe_labels(sparse.csr_array(Y), list("abc")) == facts


def test_only_real_dependencies_are_listed_and_unknown_cells_are_left_out():
    rng = np.random.default_rng(0)
    Y = (rng.random((400, 6)) < 0.4).astype(float)
    Y[:250, 4] = 1 - Y[:250, 1]
    Y[::5, 1] = Y[::7, 4] = np.nan
    (pair,) = describe_labels(Y, list("abcdef"))["dependencies"]
    known = Y[~np.isnan(Y).any(axis=1)]
    assert pair["labels"] == ["b", "e"]
    assert pair["correlation"] == pytest.approx(np.corrcoef(known[:, 1], known[:, 4])[0, 1])
