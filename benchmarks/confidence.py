"""Calibration, triage and conformal sets on the test rows of the reference folds."""

import numpy as np
from joblib import Parallel, delayed

import jointlabel as jl
from jointlabel.metrics import calibration_error

from ._auto_folds import fold_results, pooled
from ._common import load, publish, reference_folds, reference_learner, table

TARGETS = (0.8, 0.9, 0.95)


def calibration_row(name):
    folds = fold_results(name)
    row = [name, *(f"{calibration_error(*pooled(folds, m)):.3f}" for m in ("auto", "maxent"))]
    _, correct = pooled(folds, "auto")
    for target in TARGETS:
        accepted = np.concatenate([f["triage"].accept(f["auto"][0], target) for f in folds])
        right = f", {correct[accepted].mean():.1%} right" if accepted.any() else ""
        row.append(f"{accepted.mean():.0%}{right}")
    return row


def conformal_fold(name, fold):
    X, Y = load(name)
    train, test = reference_folds(len(Y))[fold]
    held, rest = np.split(np.random.default_rng(fold).permutation(train), [int(0.3 * len(train))])
    model = jl.MaxEnt(reference_learner()).fit(X[rest], Y[rest])
    sets = jl.ConformalSets(0.9).fit(model.predict_joint(X[held]), Y[held])
    lists = sets.predict(model.predict_joint(X[test]))
    covered = [(listed == y).all(axis=1).any() for listed, y in zip(lists, Y[test], strict=True)]
    return np.mean(covered), np.mean([len(listed) for listed in lists])


def conformal_row(name):
    folds = Parallel(n_jobs=2)(delayed(conformal_fold)(name, fold) for fold in range(10))
    coverage, size = np.mean(folds, axis=0)
    return [name, f"{coverage:.1%}", f"{size:.1f}"]


def main():
    errors = ["Calibration error, auto", "Calibration error, maxent"]
    publish(
        "confidence",
        table(
            ["Set", *errors, *(f"Accepted at {target:.0%}" for target in TARGETS)],
            map(calibration_row, ("scene", "yeast", "banking")),
        ),
        "Conformal sets at 90%, from maxent with the reference learner, calibrated on 30% of the "
        "training rows:",
        table(
            ["Set", "Coverage", "Mean sets a row"],
            map(conformal_row, ("emotions", "yeast")),
        ),
    )


if __name__ == "__main__":
    main()
