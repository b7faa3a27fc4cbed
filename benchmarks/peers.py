"""Time our methods against scikit-learn and scikit-multilearn-ng, with the same base learner.

The second peer is installed with ``pip install scikit-multilearn-ng``.
"""

import argparse
import warnings
from functools import partial
from importlib.metadata import version

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier

import jointlabel as jl

from ._common import best_times, load, publish, reference_folds, reference_learner, table

try:
    from skmultilearn import adapt, ensemble, problem_transform
except ImportError:
    raise SystemExit("This benchmark needs a peer: pip install scikit-multilearn-ng") from None

SETS = ("emotions", "yeast", "medical")
METHODS = ("br", "cc", "pcc", "chf", "iblr", "mlknn", "lp", "rakel")
# The peer's pcc calls a classifier L * 2^L times for each row.
PCC_ROWS, PCC_LABELS = 5, 6


def contenders(method, X, Y):
    """Return ours, then scikit-learn's or None, then scikit-multilearn-ng's."""
    if method == "mlknn":
        return jl.make_model(method, normalize=False), None, adapt.MLkNN(k=10)
    # liblinear takes two classes only.
    learner = LogisticRegression() if method in ("lp", "rakel") else reference_learner()
    dense = [not sparse.issparse(X), True]
    ours = jl.make_model(method, estimator=learner, random_state=0)
    if method == "rakel":
        return ours, None, ensemble.RakelO(learner, 2 * Y.shape[1], 3, dense)
    transform = {
        "br": problem_transform.BinaryRelevance,
        "cc": problem_transform.ClassifierChain,
        "pcc": problem_transform.ProbabilisticClassifierChain,
        "chf": problem_transform.ClassificationHeterogeneousFeature,
        "iblr": problem_transform.InstanceBasedLogisticRegression,
        "lp": problem_transform.LabelPowerset,
    }[method]
    standard = {"br": MultiOutputClassifier(learner), "cc": ClassifierChain(learner)}
    return ours, standard.get(method), transform(learner, require_dense=dense)


def first_fold(name):
    X, Y = load(name)
    ((train, test),) = reference_folds(len(Y), 1)
    if sparse.issparse(X):
        X = sparse.csr_matrix(X)
    # The peers cannot fit a label that is never on.
    Y = Y[:, Y[train].any(axis=0)]
    return X[train], Y[train], X[test], Y[test]


def race(method, name, repeats):
    X, Y, X_test, Y_test = first_fold(name)
    if method == "pcc":
        if Y.shape[1] > PCC_LABELS:
            return None
        X_test, Y_test = X_test[:PCC_ROWS], Y_test[:PCC_ROWS]
    models = contenders(method, X, Y)
    scores = {}

    def run(index):
        models[index].fit(X, Y)
        answers = models[index].predict(X_test)
        answers = answers.toarray() if sparse.issparse(answers) else answers
        scores[index] = 100 * (answers == Y_test).all(axis=1).mean()

    present = [index for index, model in enumerate(models) if model is not None]
    runs = [partial(run, index) for index in present]
    run(0)  # Compiling is not what is measured.
    times = best_times(*runs, repeats=1)
    # Only a close race is worth running again.
    if times[1:].min() < 2 * times[0]:
        times = np.minimum(times, best_times(*runs, repeats=repeats))
    cells = {i: f"{time:.3f} ({scores[i]:.1f})" for i, time in zip(present, times, strict=True)}
    ratio = f"{times[1:].min() / times[0]:.2f}"
    return [f"`{method}`", name, *(cells.get(index, "–") for index in range(3)), ratio]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = [race(m, name, options.repeats) for m in options.methods for name in options.sets]
    peers = [f"{peer} {version(peer)}" for peer in ("scikit-learn", "scikit-multilearn-ng")]
    publish(
        "peers",
        "Processor seconds to fit and predict the first reference fold, with exact match in "
        "brackets. All use scikit-learn's `LogisticRegression`, whose fitting takes most of the "
        f"time. `pcc` predicts {PCC_ROWS} rows, and only where the peer can list every set.",
        table(["Method", "Set", "jointlabel", *peers, "Faster peer ÷ ours"], filter(None, rows)),
    )


if __name__ == "__main__":
    main()
