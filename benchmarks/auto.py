"""Exact match of ``auto`` in the reference folds, against the best peer on each set."""

import numpy as np

from ._auto_folds import fold_results
from ._common import SMALL_SETS, publish, table

# Measured earlier in the same folds, and not rerun here: the best of classifier chains, label
# powerset with extra trees or an SVM, LightGBM and BOOMER, picked in hindsight for each set.
BEST_PEER = dict(zip(SMALL_SETS, (36.9, 76.0, 23.6, 28.3, 67.9, 17.9), strict=True))


def main():
    rows, leads = [], []
    for name in (*SMALL_SETS, "banking"):
        folds = fold_results(name)
        auto, maxent = (
            100 * np.mean([fold[method][1].mean() for fold in folds])
            for method in ("auto", "maxent")
        )
        peer = ["", ""]
        if name in BEST_PEER:
            leads.append(auto - BEST_PEER[name])
            peer = [BEST_PEER[name], f"{leads[-1]:+.1f}"]
        seconds = np.median([fold["seconds"] for fold in folds])
        rows.append([name, f"{auto:.1f}", f"{maxent:.1f}", *peer, f"{seconds:.1f}"])
    header = ["Set", "auto", "maxent", "Best peer (earlier run)", "Lead", "CPU seconds a fit"]
    summary = f"The mean lead is {np.mean(leads):+.1f} points, and the least is {min(leads):+.1f}."
    publish("auto", table(header, rows), summary)


if __name__ == "__main__":
    main()
