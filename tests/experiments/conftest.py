import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import jointlabel as jl

AWKWARD = "<b>R&D_1%</b>"


def generate(n_rows=90, n_labels=4, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    signal = X @ rng.normal(size=(5, n_labels)) + 0.5 * rng.normal(size=(n_rows, n_labels))
    return X, (signal > np.linspace(0, 2, n_labels)).astype(int)


def awkward_comparison(n_labels, set_names):
    """Compare with names that mean something in HTML, LaTeX, formulas and terminals."""
    names = [AWKWARD, "$\\frac{$", "請求書", "a_very_long_name_" * 6]
    names += [f"tag {number}" for number in range(len(names), n_labels)]
    sets = {}
    for seed, name in enumerate(set_names):
        X, Y = generate(60, n_labels, seed)
        sets[name] = X, pd.DataFrame(Y, columns=names)
    models = {
        AWKWARD: "br:estimator__C=1",
        "_a|b$^$\x1b[2J": DecisionTreeClassifier(max_depth=1),
        "weak " * 12: "br:estimator__C=1e-6",
    }
    return jl.compare(
        models, sets, cv=3, decisions="own", metrics=["exact_match", "f1", "log_loss"]
    )


@pytest.fixture(scope="session")
def awkward():
    return awkward_comparison(6, [AWKWARD, "=1+1"])


@pytest.fixture(scope="session")
def awkward_page(awkward):
    return awkward.to_html()
