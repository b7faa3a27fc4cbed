import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import logit
from sklearn import metrics as sk

from jointlabel import score
from jointlabel.distributions import Independent
from jointlabel.metrics import calibration_error, label_propensities

seeds = st.integers(0, 10_000)


def draw(seed, shape=(12, 5), share=0.3):
    rng = np.random.default_rng(seed)
    truth, predicted = (rng.random((2, *shape)) < share).astype(int)
    return truth, predicted, rng.random(shape).round(1)


@given(seeds, st.sampled_from([0, 1]))
def test_set_scores_match_scikit_learn(seed, rule):
    truth, predicted, _ = draw(seed, share=0.2)
    expected = {
        "exact_match": sk.accuracy_score(truth, predicted),
        "hamming_loss": sk.hamming_loss(truth, predicted),
        "jaccard": sk.jaccard_score(truth, predicted, average="samples", zero_division=rule),
    }
    for average in ("samples", "micro", "macro", "weighted"):
        values = sk.precision_recall_fscore_support(
            truth, predicted, average=average, zero_division=rule
        )
        prefix = "" if average == "samples" else f"{average}_"
        expected |= {prefix + n: values[i] for i, n in enumerate(["precision", "recall", "f1"])}
    assert score(truth, predicted, zero_division=rule) == pytest.approx(expected)


@given(seeds)
def test_ranking_scores_match_scikit_learn(seed):
    truth, _, ranking = draw(seed, (30, 5), 0.5)
    rows = np.ptp(truth, axis=1) == 1
    truth, ranking = truth[rows], ranking[rows]
    expected = {
        "ranking_loss": sk.label_ranking_loss(truth, ranking),
        "coverage": sk.coverage_error(truth, ranking),
        "average_precision": sk.label_ranking_average_precision_score(truth, ranking),
        "micro_auc": sk.roc_auc_score(truth, ranking, average="micro"),
        "macro_auc": sk.roc_auc_score(truth, ranking, average="macro"),
    }
    assert score(truth, probabilities=ranking, metrics=expected) == pytest.approx(expected)


def test_precision_at_k_shares_tied_places_and_skips_empty_rows():
    truth, ranking = [[1, 0, 1, 0], [0, 0, 0, 0]], [[0.9, 0.5, 0.5, 0.1]] * 2
    expected = {"one_error": 0, "precision_at_2": 0.75, "precision_at_3": 2 / 3}
    expected["precision_at_10"] = 0.2
    assert score(truth, probabilities=ranking, metrics=expected) == pytest.approx(expected)


def test_a_row_rightly_left_empty():
    Y = [[1, 0], [0, 0]]
    assert score(Y, Y)["f1"] == 1
    assert score(Y, Y, zero_division=0)["f1"] == 0.5


def test_predicting_nothing_earns_nothing():
    scores = score([[1], [0], [0], [0]], [[0]] * 4)
    assert [scores[f"{a}_{b}"] for a in ("micro", "macro") for b in ("f1", "precision")] == [0] * 4


def test_a_label_that_never_occurs_is_left_out_and_reported():
    Y = pd.DataFrame({"A": [1, 0, 1], "B": [0, 0, 0]})
    scores = score(Y, Y, probabilities=Y * 0.8, metrics=["macro_f1", "macro_auc"])
    assert scores == {"macro_f1": 1, "macro_auc": 1}
    assert scores.undefined_labels == {"macro_f1": ["B"], "macro_auc": ["B"]}
    assert score(Y, Y.assign(B=1))["macro_f1"] == 0.5


def test_undefined_scores_are_absent_unless_asked_for():
    Y = np.zeros((2, 2))
    assert score(Y, probabilities=Y) == {}
    assert np.isnan(score(Y, probabilities=Y, metrics=["macro_auc"])["macro_auc"])


@given(seeds)
def test_unknown_rows_and_columns_change_nothing(seed):
    truth, predicted, ranking = draw(seed, (13, 6), 0.5)
    expected = score(truth[1:, 1:], predicted[1:, 1:], probabilities=ranking[1:, 1:])
    truth = truth.astype(float)
    truth[0] = truth[:, 0] = np.nan
    assert score(truth, predicted, probabilities=ranking) == pytest.approx(dict(expected))


def test_log_loss_sums_over_unknown_cells():
    joint = Independent(logit([[0.8, 0.5]] * 3))
    truth = [[1, 1], [np.nan, 0], [np.nan, np.nan]]
    assert score(truth, joint=joint)["log_loss"] == pytest.approx(-np.log(0.4 * 0.5) / 2)


def test_every_form_gives_the_same_scores():
    truth, predicted, _ = draw(0, (20, 3), 0.5)
    expected = score(truth, predicted)
    frames = [pd.DataFrame(Y, columns=list("abc")) for Y in (truth, predicted)]
    names = [[list(row.index[row == 1]) for _, row in frame.iterrows()] for frame in frames]
    assert score(sparse.csr_array(truth), sparse.csr_matrix(predicted)) == expected
    assert score(frames[0], frames[1][list("cab")]) == expected
    assert score(*names) == score(frames[0], names[1]) == expected
    assert score(names[0], predicted, label_names=list("abc")) == expected


def test_a_name_that_the_model_never_met_is_a_miss():
    scores = score([["a", "new"], ["a"]], [[1], [1]], label_names=["a"])
    assert (scores["exact_match"], scores["macro_f1"]) == (0.5, 0.5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "nothing to score"),
        ({"Y_pred": [[1, 0, 0]]}, r"shape \(1, 3\)"),
        ({"Y_pred": [[0.7, 0]]}, "0.7"),
        ({"Y_pred": [[np.nan, 0]]}, "blank"),
        ({"Y_pred": [["a"]]}, "label_names"),
        ({"Y_pred": [[1, 0]], "metrics": ["log_loss"]}, "needs the argument joint"),
        ({"Y_pred": [[1, 0]], "metrics": ["accuracy"]}, "exact_match"),
        ({"probabilities": [[np.nan, 0]]}, "finite"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        score([[1, 0]], **arguments)


def test_calibration_error_over_equal_bins():
    assert calibration_error([0.9, 0.1, 0.7, 0.3], [1, 0, 0, 0], 2) == pytest.approx(0.25)
    # Equal confidences are one group, however the rows are ordered.
    assert calibration_error([0.5] * 10, [0] * 5 + [1] * 5) == 0


def test_ranking_in_chunks_gives_the_same_scores(monkeypatch):
    truth, _, chances = draw(0)
    whole = score(truth, probabilities=chances)
    monkeypatch.setattr("jointlabel.runtime._memory.CHUNK_BYTES", 1)
    assert score(truth, probabilities=chances) == whole


def test_probabilities_given_as_sets_name_the_right_argument():
    truth, _, chances = draw(0)
    with pytest.raises(ValueError, match="probabilities="):
        score(truth, chances)


@given(seeds)
def test_a_weight_counts_as_that_many_rows(seed):
    truth, predicted, ranking = draw(seed)
    rng = np.random.default_rng(seed)
    truth, repeats = np.where(rng.random(truth.shape) < 0.1, np.nan, truth), rng.integers(1, 4, 12)

    def scores(rows, weights):
        joint = Independent(ranking[rows] - 0.5)
        return score(truth[rows], predicted[rows], joint=joint, sample_weight=weights)

    rows = np.arange(12)
    assert scores(rows, repeats / 7) == pytest.approx(scores(rows.repeat(repeats), None))


@given(seeds, st.integers(1, 6))
def test_scores_at_k_match_scikit_learn_and_a_plain_loop(seed, k):
    truth, _, tied = draw(seed)
    truth[:, 0] = 1
    name = f"ndcg_at_{k}"
    found = score(truth, probabilities=tied, metrics=[name])
    assert found[name] == pytest.approx(sk.ndcg_score(truth, tied, k=k))

    ranking = np.random.default_rng(seed).normal(size=truth.shape)
    chances = label_propensities([50, 0, 3, 20, 1], 100)
    top = np.argsort(-ranking)[:, :k]
    worth = truth / chances
    expected = {
        f"recall_at_{k}": np.mean([y[t].sum() / y.sum() for y, t in zip(truth, top, strict=True)]),
        f"propensity_precision_at_{k}": np.take_along_axis(worth, top, 1).sum()
        / np.sort(worth)[:, -k:].sum(),
    }
    found = score(truth, probabilities=ranking, metrics=expected, propensities=chances)
    assert found == pytest.approx(expected)


def test_propensities_follow_the_published_formula():
    scale = (np.log(1000) - 1) * 2.5**0.55
    assert label_propensities([7], 1000) == pytest.approx(1 / (1 + scale * 8.5**-0.55))
    with pytest.raises(ValueError, match="needs the argument propensities"):
        score([[1, 0]], probabilities=[[1, 0]], metrics=["propensity_precision_at_1"])


@given(seeds)
def test_sparse_scores_equal_dense_ones(seed):
    truth, predicted, ranking = draw(seed)
    ranking = (ranking - 0.2) * (ranking > 0.5) * np.array([1, -1, 1, 1, 1])
    dense = score(truth, predicted, probabilities=ranking)
    Y, P, R = map(sparse.csr_array, (truth, predicted, ranking))
    assert score(Y, P, probabilities=R) == pytest.approx(dense)


def test_labels_too_many_to_hold_dense():
    n = 200_000
    truth = sparse.eye_array(n, format="csr")
    ranking = 0.5 * truth + sparse.eye_array(n, k=1)
    found = score(truth, truth, probabilities=ranking)
    assert (found["macro_f1"], found["recall_at_3"], found["precision_at_1"]) == (1, 1, 1 / n)
