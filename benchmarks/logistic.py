"""The built-in logistic learner against scikit-learn's, on one thread."""

import warnings
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.multioutput import ClassifierChain

from jointlabel.learners import Logistic

from ._common import best_times, load, publish, table

N_TARGETS = 100


def generated(n_rows, n_features, words_per_row=None):
    """Return correlated dense features, or rows of words with Zipf's law, and 100 noisy labels."""
    rng = np.random.default_rng(0)
    if words_per_row is None:
        X = rng.normal(size=(n_rows, n_features))
        X += rng.normal(size=(n_rows, 10)) @ rng.normal(size=(10, n_features)) / 3
    else:
        words = (n_features ** rng.random(n_rows * words_per_row)).astype(np.int32)
        rows = np.repeat(np.arange(n_rows, dtype=np.int32), words_per_row)
        X = sparse.csr_array((np.full(len(rows), words_per_row**-0.5), (rows, words)))
    scores = X @ rng.normal(size=(X.shape[1], N_TARGETS))
    scores = 3 * (scores - scores.mean(axis=0)) / scores.std(axis=0)
    scores += rng.logistic(size=scores.shape) - rng.uniform(0, 7, N_TARGETS)
    return X, (scores > 0).astype(int)


def objective(X, Y, coef, intercept):
    scores = X @ coef.T + intercept
    return (np.logaddexp(0, scores) - Y * scores).sum() + (coef**2).sum() / 2


def bank_row(name, X, Y):
    fitted = {}

    def loop(solver, targets=Y.T):
        fitted[solver] = [LogisticRegression(solver=solver).fit(X, y) for y in targets]

    def fit(C):
        fitted[C] = Logistic(C=C, standardize=False).fit(X, Y)

    solvers = ["lbfgs", "liblinear"]
    trials = best_times(*(partial(loop, solver, Y.T[::20]) for solver in solvers), repeats=1)
    solver = solvers[trials.argmin()]
    ours, peer, auto = best_times(
        partial(fit, 1.0), partial(loop, solver), partial(fit, "auto"), repeats=2
    )
    coef = np.vstack([model.coef_ for model in fitted[solver]])
    intercept = np.concatenate([model.intercept_ for model in fitted[solver]])
    loss = objective(X, Y, fitted[1.0].coef_, fitted[1.0].intercept_)
    return [
        name,
        f"{X.shape[0]:,} × {X.shape[1]:,}",
        f"{ours:.2f}",
        f"{peer:.2f} ({solver})",
        f"{peer / ours:.1f}",
        f"{loss / objective(X, Y, coef, intercept):.5f}",
        f"{auto:.2f}",
    ]


def chain_row(name):
    X, Y = load(name)
    ours, auto, peer = best_times(
        lambda: Logistic(C=1.0, standardize=False).fit(X, Y),
        lambda: Logistic().fit(X, Y),
        lambda: ClassifierChain(LogisticRegression()).fit(X, Y),
    )
    return [name, Y.shape[1], f"{ours:.3f}", f"{peer:.3f}", f"{peer / ours:.1f}", f"{auto:.3f}"]


def main():
    warnings.filterwarnings("ignore", category=ConvergenceWarning, module="sklearn")
    X, Y = load("bibtex")
    banks = [
        bank_row("generated, dense", *generated(5_000, 200)),
        bank_row("generated, sparse", *generated(5_000, 20_000, words_per_row=40)),
        bank_row("bibtex, first 100 labels", X, Y[:, :N_TARGETS]),
    ]
    times = ["`Logistic`, s", "scikit-learn, s", "Times as fast"]
    publish(
        "logistic",
        "Fitting 100 targets at `C=1`, against a loop over scikit-learn's faster solver. "
        "A loss ratio under 1 means that `Logistic` reached the lower penalised loss.",
        table(["Data", "Size", *times, "Loss ratio", '`C="auto"`, s'], banks),
        "Fitting every label at `C=1`, against `ClassifierChain(LogisticRegression())`.",
        table(
            ["Data", "Labels", *times, "`Logistic()`, s"],
            [chain_row(name) for name in ("scene", "yeast", "enron")],
        ),
    )


if __name__ == "__main__":
    main()
