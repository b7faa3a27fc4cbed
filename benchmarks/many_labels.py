"""The default MaxEnt against binary relevance and a chain, from 6 to 983 labels."""

import argparse

import numpy as np
from joblib import Parallel, delayed
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score

import jointlabel as jl

from ._common import load, publish, reference_folds, reference_learner, table

FOLDS = {"scene": 10, "yeast": 10, "medical": 10, "enron": 10, "bibtex": 2, "banking": 10}


def row_f1(truth, answers):
    return 100 * f1_score(truth, answers, average="samples", zero_division=1)


def exact_match(truth, answers):
    return 100 * (truth == answers).all(axis=1).mean()


def score_fold(name, train, test):
    X, Y = load(name)
    learner = reference_learner()
    if name == "banking":
        words = TfidfVectorizer().fit(X["text"].iloc[train])
        X, learner = words.transform(X["text"]), reference_learner(C=100)
    ours, plain, chain = (
        jl.make_model(method, estimator=learner).fit(X[train], Y[train])
        for method in ("maxent", "br", "cc")
    )
    truth, joint, independent = Y[test], ours.predict_joint(X[test]), plain.predict_joint(X[test])
    return [
        exact_match(truth, joint.mode()),
        exact_match(truth, independent.mode()),
        exact_match(truth, chain.predict(X[test])),
        row_f1(truth, joint.decide("f1")),
        row_f1(truth, independent.mode()),
        row_f1(truth, independent.decide("f1")),
        -joint.log_prob(truth).mean(),
        -independent.log_prob(truth).mean(),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(FOLDS))
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    columns = []
    for name in arguments.sets:
        folds = reference_folds(len(load(name)[1]), FOLDS[name])
        scores = Parallel(arguments.jobs)(delayed(score_fold)(name, *fold) for fold in folds)
        means = np.mean(scores, axis=0)
        columns.append(
            [f"{mean:.1f}" for mean in means[:6]] + [f"{mean:.2f}" for mean in means[6:]]
        )
    names = [
        "Exact match: `maxent`",
        "Exact match: `br`",
        "Exact match: `cc`",
        'Per-row F1: `maxent`, `objective="f1"`',
        "Per-row F1: `br`",
        'Per-row F1: `br`, `objective="f1"`',
        "Log-loss: `maxent`",
        "Log-loss: `br`",
    ]
    publish("many_labels", table(["", *arguments.sets], zip(names, *columns, strict=True)))


if __name__ == "__main__":
    main()
