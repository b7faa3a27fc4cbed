import pickle

import numpy as np
import pytest
from sklearn import config_context
from sklearn.datasets import make_multilabel_classification
from sklearn.metrics import get_scorer, hamming_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import jointlabel as jl

X, Y = make_multilabel_classification(60, 8, n_classes=3, random_state=0)


def test_losses_are_negated_and_trees_are_understood():
    labels = np.column_stack([Y, np.zeros(60, int)])
    tree = DecisionTreeClassifier(max_depth=2, random_state=0).fit(X, labels)
    scorer = pickle.loads(pickle.dumps(jl.make_scorer("hamming_loss")))
    assert scorer(tree, X, labels) == pytest.approx(-hamming_loss(labels, tree.predict(X)))
    expected = roc_auc_score(Y, np.column_stack([p[:, 1] for p in tree.predict_proba(X)[:3]]))
    assert jl.make_scorer("macro_auc")(tree, X, labels) == pytest.approx(expected)
    with pytest.raises(ValueError, match="needs predict_joint"):
        jl.make_scorer("log_loss")(tree, X, labels)


def test_log_loss_reaches_through_pipelines_and_searches():
    pipeline = make_pipeline(StandardScaler(), jl.make_model("br"))
    scorer = jl.make_scorer("log_loss")
    grid = {"binaryrelevance__estimator__C": [1e-6, 0.3]}
    search = GridSearchCV(pipeline, grid, scoring=scorer, cv=jl.IterativeKFold(3, random_state=0))
    chances = search.fit(X, Y).predict_proba(X)
    assert list(search.best_params_.values()) == [0.3]
    expected = np.log(np.where(Y, chances, 1 - chances)).sum(axis=1).mean()
    assert scorer(search, X, Y) == pytest.approx(expected)


def test_lists_of_names_with_one_that_training_lacks():
    tags = [[name for name, on in zip("abc", row, strict=True) if on] for row in Y]
    folds = [(np.arange(40), np.arange(40, 60))]

    def run(labels, metric):
        return cross_val_score(
            jl.make_model("br"), X, labels, cv=folds, scoring=jl.make_scorer(metric)
        )

    for metric in ("micro_f1", "average_precision", "log_loss"):
        assert run(tags, metric) == pytest.approx(run(Y, metric))
    tags[-1] = [*tags[-1], "new"]
    assert 0 < run(tags, "micro_recall") < run(Y, "micro_recall")


@pytest.mark.parametrize("routing", [False, True])
def test_a_weighted_search_scores_as_scikit_learn_does(routing):
    tree = DecisionTreeClassifier(random_state=0)
    scorers = {"ours": jl.make_scorer("exact_match"), "theirs": get_scorer("accuracy")}
    with config_context(enable_metadata_routing=routing):
        if routing:
            tree.set_fit_request(sample_weight=True)
            scorers = {k: s.set_score_request(sample_weight=True) for k, s in scorers.items()}
        search = GridSearchCV(tree, {"max_depth": [2]}, scoring=scorers, refit=False, cv=2)
        found = search.fit(X, Y, sample_weight=1 + 9 * Y[:, 0]).cv_results_
    assert found["mean_test_ours"] == pytest.approx(found["mean_test_theirs"])
