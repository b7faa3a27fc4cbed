"""The solvers' time for a row, against SciPy's L-BFGS on the same dual."""

import warnings
from itertools import combinations

import numpy as np
from scipy.optimize import minimize

import jointlabel as jl

from ._common import best_times, load, publish, reference_folds, reference_learner, table

SLACK = 0.001
SETS = ("emotions", "scene", "flags", "yeast")


def classifier_moments(name):
    """Return the first test fold's moments, from one reference learner for each label and pair."""
    X, Y = load(name)
    [(train, test)] = reference_folds(len(Y), 1)
    terms = [term for order in (1, 2) for term in combinations(range(Y.shape[1]), order)]
    columns = []
    for term in terms:
        target = Y[train][:, term].all(axis=1)
        if target.any():
            columns.append(reference_learner().fit(X[train], target).predict_proba(X[test])[:, 1])
        else:
            columns.append(np.full(len(test), 0.5 / len(train)))
    return np.column_stack(columns), terms


def scipy_modes(moments, features, sets):
    def dual(theta, g):
        energies = features @ theta
        top = energies.max()
        weights = np.exp(energies - top)
        total = weights.sum()
        value = top + np.log(total) - theta @ g + 0.5 * SLACK * theta @ theta
        return value, weights @ features / total - g + SLACK * theta

    start, options = np.zeros(features.shape[1]), {"gtol": 1e-6}
    fits = [minimize(dual, start, (g,), "L-BFGS-B", jac=True, options=options) for g in moments]
    return sets[[np.argmax(features @ fit.x) for fit in fits]]


def measure(name):
    moments, terms = classifier_moments(name)
    n_labels = max(map(max, terms)) + 1
    sets = (np.arange(2**n_labels)[:, None] >> np.arange(n_labels)) & 1
    features = np.column_stack([sets[:, term].all(axis=1) for term in terms]).astype(float)
    few = moments[: 60 if n_labels < 10 else 12]

    def ours(rows, solver):
        return jl.maxent_joint(rows, terms, slack=SLACK, solver=solver, n_jobs=1).mode()

    agreement = (ours(few, "auto") == scipy_modes(few, features, sets)).all(axis=1).mean()
    batch = np.tile(few, (20 if n_labels < 10 else 2, 1))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        times = best_times(
            lambda: scipy_modes(few, features, sets),
            lambda: ours(batch, "auto"),
            lambda: ours(few, "auto"),
            lambda: ours(few, "lbfgs"),
        )
        [scaling] = best_times(lambda: ours(few[:3], "scaling"), repeats=1)
    peer, newton, small, lbfgs = 1e6 * times / [len(few), len(batch), len(few), len(few)]
    figures = [f"{time:,.0f}" for time in (peer, newton, lbfgs, 1e6 * scaling / 3)]
    ratios = [f"{peer / newton:.0f}× ({len(batch)} rows)", f"{peer / small:.0f}× ({len(few)} rows)"]
    return [name, n_labels, *figures, *ratios, f"{agreement:.0%}"]


def main():
    header = ["Set", "Labels", "SciPy µs", "`newton` µs", "`lbfgs` µs", "`scaling` µs"]
    header += ["Speed-up", "In a small batch", "Same mode"]
    publish("solvers", table(header, [measure(name) for name in SETS]))


if __name__ == "__main__":
    main()
