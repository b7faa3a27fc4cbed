"""Tables 5.1 to 5.24 of Gerniers (2018) beside our figures, and the questions it leaves open."""

from functools import cache

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import accuracy_score, f1_score

import jointlabel as jl

from ._common import load, publish, reference_folds, reference_learner, table

METRICS = ["Exact match", "Per-row F1", "Micro F1", "Macro F1", "Weighted F1"]
SMALL = ["emotions", "scene", "flags", "yeast*", "medical*"]
HEAD_SIZES = [1, 3, 5, 8, 10]
FOREST = ExtraTreesClassifier(100, random_state=0)
VARIANTS = {
    "0 to 3 labels": ("maxent-classic", {"cardinality": (0, 3)}),
    "0 to 2 labels": ("maxent-classic", {"cardinality": (0, 2)}),
    "known counts": ("maxent-poisson", {}),
    "forest counts": ("maxent-poisson", {"count_estimator": FOREST}),
    **{f"head {size}": ("mecc", {"head_size": size}) for size in HEAD_SIZES},
}
# Table, set, variant, and the five published figures.
PUBLISHED = """
5.1,emotions,maxent-classic,32.1 64.4 67.0 65.0 65.9
5.1,emotions,br,26.3 57.8 64.1 62.0 62.9
5.1,emotions,cc,29.7 61.6 65.1 62.7 63.6
5.2,scene,maxent-classic,60.4 67.6 71.2 71.9 70.9
5.2,scene,br,53.6 61.9 69.3 69.9 68.8
5.2,scene,cc,66.3 71.0 71.1 72.2 71.1
5.3,flags,maxent-classic,18.5 65.0 69.1 59.3 67.0
5.3,flags,br,14.3 66.4 71.2 60.8 69.5
5.3,flags,cc,23.0 65.8 68.9 59.2 67.6
5.4,yeast*,maxent-classic,34.1 67.6 74.2 68.5 72.6
5.4,yeast*,br,29.2 69.0 74.9 69.5 73.4
5.4,yeast*,cc,32.7 67.7 73.7 68.0 72.2
5.5,medical*,maxent-classic,86.9 48.4 88.5 87.4 88.5
5.5,medical*,br,86.3 48.4 88.2 87.2 88.3
5.5,medical*,cc,87.1 48.6 88.5 87.5 88.6
5.6,emotions,maxent3,31.4 63.5 66.0 64.2 65.1
5.7,scene,maxent3,62.1 67.7 71.4 72.1 71.1
5.8,flags,maxent3,18.5 65.3 69.3 58.4 65.3
5.9,yeast*,maxent3,33.7 67.0 73.6 67.6 71.9
5.10,medical*,maxent3,86.7 48.2 88.2 87.0 88.2
5.12,emotions,0 to 3 labels,32.1 64.8 67.3 65.7 66.4
5.12,emotions,0 to 2 labels,28.3 59.4 62.8 61.5 62.0
5.12,emotions,maxent-poisson,26.5 61.1 63.7 62.4 63.5
5.13,scene,0 to 3 labels,61.2 67.7 71.2 72.0 70.9
5.13,scene,0 to 2 labels,63.3 67.5 71.4 72.1 71.0
5.13,scene,maxent-poisson,64.3 68.7 68.4 69.2 68.4
5.14,flags,maxent-poisson,23.6 66.7 69.8 59.8 67.9
5.15,yeast*,maxent-poisson,4.0 31.4 38.2 37.9 38.2
5.16,emotions,known counts,46.7 61.3 67.3 66.4 67.1
5.17,scene,known counts,68.4 69.8 70.2 70.9 70.3
5.18,flags,known counts,27.3 67.8 71.5 61.9 69.7
5.19,yeast*,known counts,57.3 69.7 82.1 78.7 81.9
5.20,medical*,known counts,98.0 52.2 96.7 96.0 96.7
5.22,yeast,head 5,23.1 61.2 64.0 40.3 59.8
5.22,yeast,br,14.9 61.1 63.5 35.0 56.3
5.22,yeast,cc,19.8 58.4 62.0 39.3 58.0
5.23,medical,head 5,72.4 76.4 82.6 61.7 79.7
5.23,medical,br,70.2 75.2 82.6 61.3 79.5
5.23,medical,cc,72.4 76.4 82.7 62.0 79.8
5.24,enron,head 5,15.1 55.1 56.0 25.2 52.8
5.24,enron,br,13.7 54.7 56.4 24.9 53.0
5.24,enron,cc,15.1 55.2 56.0 25.1 52.8
"""
PUBLISHED_COUNT_ACCURACY = ["51.3", "92.5", "83.0", "12.5", "failed"]
PUBLISHED_SHAPES = {
    "yeast": (2417, 103, 14, 4.237),
    "medical": (978, 1449, 45, 1.245),
    "enron": (1702, 1001, 53, 3.378),
}


@cache
def scores(name, variant):
    """Return the five metrics, and the share of rows with the right count, in percent."""
    X, Y = load(name)
    method, settings = VARIANTS.get(variant, (variant, {}))
    folds = []
    for train, test in reference_folds(len(Y)):
        model = jl.make_model(method, estimator=reference_learner(), **settings)
        model.fit(X[train], Y[train])
        truth = Y[test]
        if variant == "known counts":
            answers = model.predict_joint(X[test], counts=truth.sum(axis=1)).mode()
        else:
            answers = model.predict(X[test])
        averages = ("samples", "micro", "macro", "weighted")
        f1 = [f1_score(truth, answers, average=average, zero_division=0) for average in averages]
        counted = np.mean(truth.sum(axis=1) == answers.sum(axis=1))
        folds.append([accuracy_score(truth, answers), *f1, counted])
    return 100 * np.mean(folds, axis=0)


def main_table():
    rows = []
    for line in PUBLISHED.strip().splitlines():
        number, name, variant, theirs = line.split(",")
        pairs = zip(scores(name, variant)[:5], theirs.split(), strict=True)
        label = variant.replace("head 5", "mecc")
        rows.append([number, escape(name), label, *(f"{a:.1f} ({b})" for a, b in pairs)])
    return table(["Table", "Set", "Method", *METRICS], rows)


def count_table():
    def row(title, variant, metric):
        return [title, *(f"{scores(name, variant)[metric]:.1f}" for name in SMALL)]

    rows = [
        ["Count right: published Poisson (5.11)", *PUBLISHED_COUNT_ACCURACY],
        row("Count right: Poisson", "maxent-poisson", 5),
        row("Count right: extra trees", "forest counts", 5),
        row("Exact match: Poisson", "maxent-poisson", 0),
        row("Exact match: extra trees", "forest counts", 0),
        row("Exact match: `maxent-classic`", "maxent-classic", 0),
        row("Exact match: `maxent`", "maxent", 0),
    ]
    return table(["", *map(escape, SMALL)], rows)


def shape_table():
    rows = []
    for name, theirs in PUBLISHED_SHAPES.items():
        X, Y = load(name)
        ours = (*X.shape, Y.shape[1], round(Y.sum(axis=1).mean(), 3))
        rows.append([name, *(f"{a} ({b})" for a, b in zip(ours, theirs, strict=True))])
    return table(["Table 5.21", "Rows", "Features", "Labels", "Cardinality"], rows)


def head_table():
    rows = [
        [name, *(f"{scores(name, f'head {size}')[0]:.1f}" for size in HEAD_SIZES)]
        for name in ("yeast", "medical")
    ]
    return table(["`mecc` exact match, by head size", *HEAD_SIZES], rows)


def escape(name):
    return name.replace("*", r"\*")


if __name__ == "__main__":
    publish("thesis", main_table(), count_table(), shape_table(), head_table())
