"""The reference protocol, timing and output that the benchmarks share."""

import time
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

import jointlabel as jl

SMALL_SETS = ("emotions", "scene", "flags", "yeast", "medical", "enron")
RESULTS = Path(__file__).parent.parent / "build" / "figures"


@cache
def load(name):
    """Return X and Y of a catalogue set. yeast* and medical* keep their commonest labels."""
    data = jl.read(name.rstrip("*"))
    Y = data.Y.toarray() if hasattr(data.Y, "toarray") else np.asarray(data.Y)
    if name.endswith("*"):
        count = {"yeast*": 5, "medical*": 4}[name]
        Y = Y[:, np.sort(np.argsort(-Y.sum(axis=0), kind="stable")[:count])]
    return data.X, Y.astype(int)


def reference_folds(n_rows, count=10):
    """Return the first ``count`` of ten folds, where row i is tested in fold i % 10."""
    fold = np.arange(n_rows) % 10
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(count)]


def reference_learner(C=1.0):
    return LogisticRegression(solver="liblinear", C=C)


def best_times(*functions, repeats=3):
    """Return each function's least processor time on one thread, running them in turns."""
    times = np.full(len(functions), np.inf)
    with threadpool_limits(1):
        for _ in range(repeats):
            for index, function in enumerate(functions):
                start = time.process_time()
                function()
                times[index] = min(times[index], time.process_time() - start)
    return times


def table(header, rows):
    """Return a Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def publish(name, *blocks):
    """Print a result, and keep it for ``python -m benchmarks.collect`` to put in the docs."""
    text = "\n\n".join(blocks) + "\n"
    print(text)
    RESULTS.mkdir(parents=True, exist_ok=True)
    (RESULTS / f"{name}.md").write_text(text, encoding="utf-8")
