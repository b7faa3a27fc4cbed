"""Write model files and their answers: ``python -m tests.storage.make_fixtures [FOLDER]``.

The files stand for those that users hold, so they are never rewritten. Running this again only
adds what is missing, such as a new method or a new format's folder.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.pipeline import make_pipeline

import jointlabel as jl
from jointlabel.storage._versions import FORMAT_VERSION
from tests.storage.examples import answers, build, numbers, table

FIXTURES = Path(__file__).parent / "fixtures"
# Enough for auto to grow its trees.
N_ROWS = 130
RULES = {"implies": {"refund": "billing"}, "cardinality": (1, 2)}


def on_numbers(make, container=np.asarray):
    X, Y = numbers(n_rows=N_ROWS)
    Y = pd.DataFrame(Y, columns=["billing", "login", "refund"])
    return make().fit(container(X), Y), numbers(seed=1, n_rows=12)[0]


def on_many_labels(make):
    X = numbers(n_rows=N_ROWS)[0]
    Y = X @ np.random.default_rng(0).normal(size=(4, 20)) > 1
    return make().fit(X, Y), numbers(seed=1, n_rows=12)[0]


def on_table(make):
    return make().fit(*table()), table(seed=1, n_rows=12)[0]


def from_file(make, folder):
    frame, tags = table(n_rows=N_ROWS)
    path = folder / "training.csv"
    frame.assign(tags=list(map("|".join, tags))).to_csv(path, index=False, sep=";", decimal=",")
    data = jl.read(path, "tags")
    path.unlink()
    return make().fit(data), table(seed=1, n_rows=12)[0]


def recipes(folder):
    """Return, by name, a function that gives a fitted model and new rows."""
    maxent = partial(build, "maxent")
    return {name: partial(on_numbers, partial(build, name)) for name in jl.list_methods()} | {
        "maxent-sparse": partial(on_numbers, maxent, sparse.csr_array),
        "maxent-many-labels": partial(on_many_labels, partial(maxent, slack=0.1)),
        "calibrated": partial(on_numbers, lambda: jl.Calibrated(maxent())),
        "constrained": partial(on_numbers, lambda: jl.Constrained(maxent(), jl.Rules(**RULES))),
        "thresholds": partial(on_numbers, lambda: jl.TunedThresholds(build("br"))),
        "pipeline": partial(on_table, lambda: make_pipeline(jl.TableFeatures(), build("br"))),
        "tagger-numbers": partial(on_numbers, lambda: jl.Tagger("br")),
        "tagger-rules": partial(on_table, lambda: jl.Tagger("maxent", rules=jl.Rules(**RULES))),
        "tagger-maxent": partial(from_file, lambda: jl.Tagger("maxent"), folder),
        "tagger-auto": partial(from_file, jl.Tagger, folder),
    }


def expected_answers(model, X):
    found = answers(model, X)
    if isinstance(model, jl.Tagger):
        found["tags"] = model.tag(X)["predicted_labels"].to_numpy(str)
        found["threshold"] = np.array(model.triage_.threshold(0.5))
    return found


def write(folder, names=None):
    folder.mkdir(parents=True, exist_ok=True)
    for name, recipe in recipes(folder).items():
        path = folder / f"{name}.jlm"
        if path.exists() or (names and name not in names):
            continue
        model, X = recipe()
        # The rows are kept too, since NumPy may change what a seed generates.
        rows = (
            {"X": X.to_numpy(str), "columns": np.array(X.columns, str)}
            if hasattr(X, "iloc")
            else {"X": X}
        )
        np.savez_compressed(path.with_suffix(".npz"), **rows, **expected_answers(model, X))
        jl.save(model, path)


if __name__ == "__main__":
    write(Path(sys.argv[1]) if sys.argv[1:] else FIXTURES / f"format-{FORMAT_VERSION}")
