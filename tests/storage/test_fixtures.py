"""Files of every released format must always load, and predict as they did."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jointlabel as jl
from jointlabel.storage._versions import FORMAT_VERSION
from tests.storage.make_fixtures import FIXTURES, expected_answers, recipes, write


def check(path):
    with np.load(path.with_suffix(".npz")) as stored:
        expected = dict(stored)
    X = expected.pop("X")
    if "columns" in expected:
        X = pd.DataFrame(X, columns=expected.pop("columns"))
    found = expected_answers(jl.load(path), X)
    assert found.keys() == expected.keys()
    for key, values in expected.items():
        if values.dtype.kind == "f":
            # Other processors and libraries round differently, and solvers stop within a tol.
            assert_allclose(found[key], values, atol=1e-4, err_msg=key)
        else:
            assert_array_equal(found[key], values, err_msg=key)


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("*/*.jlm")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_an_old_file_predicts_as_it_did(path):
    check(path)


def test_every_method_has_a_file_of_the_current_format():
    folder = FIXTURES / f"format-{FORMAT_VERSION}"
    missing = set(recipes(folder)) - {path.stem for path in folder.glob("*.jlm")}
    assert not missing, "Run: python -m tests.storage.make_fixtures"


def test_the_check_notices_other_answers(tmp_path):
    write(tmp_path, ["br", "cc"])
    check(tmp_path / "br.jlm")
    (tmp_path / "cc.jlm").replace(tmp_path / "br.jlm")
    with pytest.raises(AssertionError):
        check(tmp_path / "br.jlm")
