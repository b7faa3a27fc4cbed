"""Balance and speed of IterativeKFold, beside the iterative-stratification package."""

import numpy as np
from iterstrat.ml_stratifiers import MultilabelStratifiedKFold
from sklearn.model_selection import KFold

import jointlabel as jl

from ._common import best_times, load, publish, table

N_FOLDS = 10
SEEDS = range(3)
SPLITTERS = {
    "IterativeKFold": lambda seed: jl.IterativeKFold(N_FOLDS, random_state=seed),
    "iterative-stratification": lambda seed: MultilabelStratifiedKFold(
        N_FOLDS, shuffle=True, random_state=seed
    ),
    "shuffled KFold": lambda seed: KFold(N_FOLDS, shuffle=True, random_state=seed),
}


def folds(make, Y, seed=0):
    return [test for _, test in make(seed).split(Y, Y)]


def balance(Y, tests):
    """Return the label error, the empty (fold, label) pairs and the range of fold sizes."""
    shares = np.array([Y[test].mean(axis=0) for test in tests])
    error = np.abs(shares / Y.mean(axis=0) - 1).mean()
    return 100 * error, np.sum(shares == 0), np.ptp([len(test) for test in tests])


def measure(name):
    Y = load(name)[1]
    times = best_times(
        *(lambda make=make: folds(make, Y) for make in SPLITTERS.values()), repeats=2
    )
    for (splitter, make), seconds in zip(SPLITTERS.items(), times, strict=True):
        error, empty, sizes = np.mean([balance(Y, folds(make, Y, seed)) for seed in SEEDS], axis=0)
        speed = "" if "shuffled" in splitter else f"{times[1] / seconds:.1f}×"
        yield name, splitter, f"{error:.2f}%", f"{empty:.1f}", f"{sizes:.0f}", speed


if __name__ == "__main__":
    header = ["Set", "Splitter", "Label error", "Empty pairs", "Size range", "Speed"]
    publish(
        "splits",
        table(
            header, [row for name in ("medical", "bibtex", "delicious") for row in measure(name)]
        ),
        f"{N_FOLDS} folds, averaged over {len(SEEDS)} seeds. Label error is the mean relative gap "
        "between a label's share in a fold and its share overall. Empty pairs counts the times "
        "that a fold lacks a label. Size range is the largest fold less the smallest, in rows. "
        "Speed is relative to iterative-stratification, in processor time after compilation.",
    )
