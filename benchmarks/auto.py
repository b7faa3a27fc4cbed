"""Exact match of ``auto`` in the reference folds, against strong scikit-learn models."""

import numpy as np
from joblib import Memory
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.multioutput import ClassifierChain
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.svm import SVC, LinearSVC

from ._auto_folds import fold_results
from ._common import RESULTS, SMALL_SETS, load, publish, reference_folds, table

CHAIN = ClassifierChain(LogisticRegression(solver="liblinear"))
TREES = ExtraTreesClassifier(200, random_state=0)
RBF_SVM = make_pipeline(MaxAbsScaler(), SVC(C=3))
LINEAR_SVM = make_pipeline(MaxAbsScaler(), LinearSVC(C=0.1, random_state=0))
# Each peer's model for dense features, and for sparse words.
PEERS = {
    "Chain of logistic regressions": (CHAIN, CHAIN),
    "Label powerset, 200 extra trees": (TREES, TREES),
    "Label powerset, SVM (RBF, or linear on words)": (RBF_SVM, LINEAR_SVM),
}


@Memory(RESULTS.parent / "auto_peers", verbose=0).cache
def peer_score(model, name):
    X, Y = load(name)
    scores = []
    for train, test in reference_folds(len(Y)):
        if isinstance(model, ClassifierChain):
            # It cannot fit a label that is never on.
            seen, answers = Y[train].any(axis=0), np.zeros_like(Y[test])
            answers[:, seen] = model.fit(X[train], Y[train][:, seen]).predict(X[test])
        else:
            sets, classes = np.unique(Y[train], axis=0, return_inverse=True)
            answers = sets[model.fit(X[train], classes.ravel()).predict(X[test])]
        scores.append((answers == Y[test]).all(axis=1).mean())
    return 100 * np.mean(scores)


def peer_scores():
    return {
        title: [peer_score(clone(pair[issparse(load(name)[0])]), name) for name in SMALL_SETS]
        for title, pair in PEERS.items()
    }


def main():
    peers = peer_scores()
    ours = [100 * np.mean([f["auto"][1].mean() for f in fold_results(name)]) for name in SMALL_SETS]
    leads = ours - np.max(list(peers.values()), axis=0)
    rows = [[title, *(f"{score:.1f}" for score in scores)] for title, scores in peers.items()]
    rows.append(["Lead of `auto` over the best of these", *(f"{lead:+.1f}" for lead in leads)])
    publish("auto", table(["Exact match", *SMALL_SETS], rows))


if __name__ == "__main__":
    main()
