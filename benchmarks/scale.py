"""What MaxEnt costs: against scikit-learn's chain, as rows grow tenfold, and on 983 labels."""

import argparse
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.multioutput import ClassifierChain
from threadpoolctl import threadpool_limits

import jointlabel as jl

from ._common import best_times, load, publish, reference_folds, table
from .many_labels import exact_match, row_f1


def fixed_learner():
    return jl.Logistic(C=1.0, standardize=False)


def cost_row(name):
    X, Y = load(name)
    [(train, test)] = reference_folds(len(Y), 1)
    Y = Y[:, Y[train].any(axis=0)]  # scikit-learn's chain refuses a constant label.
    models = [
        ClassifierChain(LogisticRegression(solver="liblinear")),
        ClassifierChain(LogisticRegression(max_iter=1000)),
        jl.MaxEnt(fixed_learner(), order=1),
        jl.MaxEnt(fixed_learner()),
        jl.MaxEnt(),
    ]
    runs = [lambda m=model: m.fit(X[train], Y[train]).predict(X[test]) for model in models]
    liblinear, lbfgs, *ours = best_times(*runs, repeats=4)
    peer = min(liblinear, lbfgs)
    return [name, f"{liblinear:.2f}", f"{lbfgs:.2f}", *(f"{own / peer:.2f}×" for own in ours)]


def cost():
    header = ["Set", "Chain, liblinear (s)", "Chain, lbfgs (s)", "`order=1`", "Default"]
    return table([*header, '`C="auto"`'], map(cost_row, ["scene", "yeast", "enron"]))


def generate(n_rows, n_labels=50, n_features=5000, n_words=20):
    """Sparse rows whose labels come in related groups, each with its own share of the words."""
    rng = np.random.default_rng(0)
    first = rng.zipf(1.3, n_rows) % n_labels
    related = (first[:, None] + rng.geometric(0.5, (n_rows, 2))) % n_labels
    others = np.where(rng.random((n_rows, 2)) < 0.5, related, first[:, None])
    labels = np.column_stack([first, others]).astype(np.int32)
    block = n_features // n_labels
    words = np.empty((n_rows, n_words), np.int32)
    for slot in range(n_words):
        topical = labels[:, slot % 3] * block + rng.integers(block, size=n_rows)
        stray = rng.integers(n_features, size=n_rows)
        words[:, slot] = np.where(rng.random(n_rows) < 0.5, topical, stray)
    return ones_at(words, n_features), ones_at(labels, n_labels).sign()


def ones_at(columns, width):
    starts = np.arange(0, columns.size + 1, columns.shape[1], dtype=np.int32)
    cells = (np.ones(columns.size, np.float32), columns.ravel(), starts)
    matrix = sparse.csr_array(cells, shape=(len(columns), width))
    matrix.sum_duplicates()
    return matrix


def peak_gigabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def grow(n_rows):
    X, Y = generate(n_rows)
    jl.MaxEnt(fixed_learner()).fit(X[:500], Y[:500]).predict(X[:500])  # Loads the kernels.
    with threadpool_limits(1):
        start = time.process_time()
        model = jl.MaxEnt(fixed_learner()).fit(X, Y)
        fitted = time.process_time()
        model.predict(X)
        end = time.process_time()
    return np.array([fitted - start, end - fitted, end - start, peak_gigabytes()])


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def growth():
    small, large = in_new_process(grow, 100_000), in_new_process(grow, 1_000_000)
    rows = [
        ["100,000", *(f"{value:.1f}" for value in small)],
        ["1,000,000", *(f"{value:.1f}" for value in large)],
        ["Growth", *(f"{value:.1f}×" for value in large / small)],
    ]
    return table(["Generated rows", "Fit (s)", "Predict (s)", "Both (s)", "Peak (GB)"], rows)


def delicious_row(method):
    X, Y = load("delicious")
    [(train, test)] = reference_folds(len(Y), 1)
    with threadpool_limits(1):
        start = time.process_time()
        joint = jl.make_model(method).fit(X[train], Y[train]).predict_joint(X[test])
        mode = joint.mode()
        seconds = time.process_time() - start
    truth = Y[test]
    scores = [exact_match(truth, mode), row_f1(truth, mode), row_f1(truth, joint.decide("f1"))]
    figures = [*scores, -joint.log_prob(truth).mean(), seconds, peak_gigabytes()]
    return [f"`{method}`", *(f"{figure:.1f}" for figure in figures)]


def delicious():
    header = ["delicious", "Exact match", "Per-row F1", 'With `objective="f1"`', "Log-loss"]
    rows = [in_new_process(delicious_row, method) for method in ("maxent", "br")]
    return table([*header, "Seconds", "Peak (GB)"], rows)


if __name__ == "__main__":
    parts = {"cost": cost, "growth": growth, "delicious": delicious}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    for part in parser.parse_args().parts:
        publish(f"scale_{part}", parts[part]())
