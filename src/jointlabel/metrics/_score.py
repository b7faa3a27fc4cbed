"""Many metrics at once."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..runtime import check_choice
from ._catalogue import METRICS, Metric, find_metrics
from ._inputs import names_of, read_truth
from ._ranking import auc, precision_at, ranking_scores
from ._sets import count, label_ratios, set_scores

ZERO_DIVISION_RULES = ("auto", 0, 1)
_ARGUMENTS = {"sets": "Y_pred", "scores": "probabilities or joint", "joint": "joint"}


class Scores(dict[str, float]):
    """A dict from metric names to values.

    Attributes
    ----------
    undefined_labels : dict of str to list
        For each macro average that left labels out, their names (or column numbers).
    """

    undefined_labels: dict[str, list[Any]]


def score(
    Y_true: Any,
    Y_pred: Any = None,
    *,
    probabilities: Any = None,
    joint: Any = None,
    metrics: Iterable[str] | None = None,
    label_names: Sequence[str] | None = None,
    zero_division: str | float = "auto",
) -> Scores:
    """Score predicted label sets, probabilities and distributions.

    Parameters
    ----------
    Y_true : 0/1 array, sparse matrix or DataFrame of shape (n, L), or lists of label names
        Unknown cells (NaN) are left out of every score.
    Y_pred : the same kinds, optional
        Gives ``exact_match``, ``hamming_loss``, ``jaccard``, and ``precision``, ``recall`` and
        ``f1``, each per row and with the prefixes ``micro_``, ``macro_`` and ``weighted_``.
    probabilities : array of shape (n, L), optional
        Or any scores that rank labels; by default the marginals of ``joint``. Gives
        ``ranking_loss``, ``coverage``, ``one_error``, ``average_precision``, ``precision_at_K``,
        ``micro_auc`` and ``macro_auc``.
    joint : LabelDistribution, optional
        Gives ``log_loss``, the mean of −ln P(true set). It is infinite if one is impossible.
    metrics : list of str, optional
        By default, all that the arguments allow and the rows define. One that is asked for by name
        and is undefined, such as an AUC with nothing on, is NaN.
    label_names : list of str, optional
        The columns' names. Needed when ``Y_true`` holds names and the predictions are arrays.
    zero_division : "auto", 0 or 1, default="auto"
        Under "auto", a row that is rightly left empty scores 1, and any other 0/0 scores 0. Macro
        averages leave out labels that are neither true nor predicted, and macro recall those that
        are never true. With 0 or 1, every 0/0 takes that value, as in scikit-learn.

    Returns
    -------
    dict of str to float
        Its attribute ``undefined_labels`` lists the labels that each macro average left out.
    """
    check_choice("zero_division", zero_division, ZERO_DIVISION_RULES)
    if label_names is None and joint is not None:
        label_names = names_of(joint.label_names)
    reader = read_truth(Y_true, Y_pred, label_names)
    truth, names = reader.Y, reader.names
    given = {
        "sets": Y_pred is not None,
        "scores": probabilities is not None or joint is not None,
        "joint": joint is not None,
    }
    wanted = _choose(metrics, given)
    needs = {metric.needs for metric in wanted}
    rows = ~np.isnan(truth).all(axis=1)
    if not rows.any():
        raise ValueError("Y_true has no known label to score.")

    values: dict[str, float] = {}
    by_label: dict[str, np.ndarray] = {}
    if "sets" in needs:
        predicted = reader.align_sets(Y_pred)
        values |= set_scores(truth[rows], predicted[rows], zero_division)
        by_label |= label_ratios(count(truth, predicted, 0), zero_division)
    if "scores" in needs:
        ranking = reader.align_scores(joint.marginals() if probabilities is None else probabilities)
        if any(metric.name == "macro_auc" for metric in wanted):
            by_label["auc"] = areas = np.array(list(map(auc, truth.T, ranking.T)))
            values["macro_auc"] = np.nan if np.isnan(areas).all() else float(np.nanmean(areas))
        values |= _rank(wanted, truth, ranking)
    if "joint" in needs:
        values["log_loss"] = float(-reader.log_prob(joint)[rows].mean())

    scores = Scores(
        (metric.name, values[metric.name])
        for metric in wanted
        if metrics is not None or not np.isnan(values[metric.name])
    )
    never_known = np.isnan(truth).all(axis=0)
    scores.undefined_labels = {
        f"macro_{name}": [names[j] if names else int(j) for j in left_out]
        for name, ratios in by_label.items()
        if len(left_out := np.flatnonzero(np.isnan(ratios) | never_known))
        and any(metric.name == f"macro_{name}" for metric in wanted)
    }
    return scores


def _choose(names: Iterable[str] | None, given: dict[str, bool]) -> list[Metric]:
    if not any(given.values()):
        raise ValueError("There is nothing to score. Give Y_pred, probabilities or joint.")
    if names is None:
        return [metric for metric in METRICS.values() if given[metric.needs]]
    wanted = find_metrics(names)
    for metric in wanted:
        if not given[metric.needs]:
            raise ValueError(f"{metric.name} needs the argument {_ARGUMENTS[metric.needs]}.")
    return wanted


def _rank(wanted: list[Metric], truth: np.ndarray, ranking: np.ndarray) -> dict[str, float]:
    values: dict[str, float] = {}
    for metric in wanted:
        if metric.name in ("ranking_loss", "coverage", "average_precision"):
            if metric.name not in values:
                values |= ranking_scores(truth, ranking)
        elif metric.name == "one_error":
            values[metric.name] = 1 - precision_at(1, truth, ranking)
        elif metric.name == "micro_auc":
            values[metric.name] = auc(truth, ranking)
        elif metric.name.startswith("precision_at_"):
            values[metric.name] = precision_at(int(metric.name.split("_")[-1]), truth, ranking)
    return values
