"""From fold scores to tests, and from tests to plain words."""

import math
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from ..metrics import find_metric
from ._record import Record
from ._statistics import critical_difference, friedman, holm, holm_against, t_test

TESTS = {"corrected": "corrected resampled t-test", "paired": "paired t-test"}
POST_HOC_TESTS = {"nemenyi": "Nemenyi's test", "holm": "Holm's procedure"}


def judge_dataset(dataset: Record, results: list[Record], metric: str, settings: Record) -> Record:
    """Test every pair of methods on one data set, and say which trail the best."""
    scored = [result for result in results if result["scores"][metric] is not None]
    scored.sort(key=lambda result: _as_loss(result["scores"][metric], metric))
    ratio = dataset["test_to_train"] if settings["test"] == "corrected" else 0.0
    pairs: list[Record] = []
    for ahead, behind in combinations(scored, 2):
        folds = np.array([ahead["fold_scores"][metric], behind["fold_scores"][metric]], float)
        differences = np.subtract(*folds[:, ~np.isnan(folds).any(axis=0)])
        if len(differences) > 1:
            statistic, p_value = t_test(differences, ratio)
            pairs.append(
                {
                    "methods": [ahead["method"], behind["method"]],
                    "difference": float(differences.mean()),
                    "t": finite(statistic),
                    "p_value": p_value,
                }
            )
    # The best method is picked after seeing the scores, so every pair counts as a test made.
    for pair, adjusted in zip(pairs, holm([pair["p_value"] for pair in pairs]), strict=True):
        pair["adjusted_p_value"] = float(adjusted)
    order = [result["method"] for result in scored]
    return {
        "dataset": dataset["name"],
        "metric": metric,
        "order": order,
        "worse_than_best": [
            pair["methods"][1]
            for pair in pairs
            if pair["methods"][0] == order[0] and pair["adjusted_p_value"] < settings["alpha"]
        ],
        "pairs": pairs,
    }


def judge_across(results: list[Record], metric: str, settings: Record) -> Record | None:
    """Rank the methods that scored on every data set, or return None if there are too few."""
    columns: dict[str, list[Any]] = {}
    for result in results:
        columns.setdefault(result["method"], []).append(result["scores"][metric])
    methods = [method for method, column in columns.items() if None not in column]
    if len(methods) < 2 or (n_sets := len(columns[methods[0]])) < 2:
        return None
    test = friedman(_as_loss(np.transpose([columns[method] for method in methods]), metric))
    order = np.argsort(test.mean_ranks, kind="stable")
    methods, ranks = [methods[i] for i in order], test.mean_ranks[order]
    alpha = settings["alpha"]
    gap, p_values = critical_difference(len(methods), n_sets, alpha), holm_against(0, ranks, n_sets)
    worse = ranks - ranks[0] > gap if settings["post_hoc"] == "nemenyi" else p_values < alpha
    return {
        "metric": metric,
        "order": methods,
        "worse_than_best": [methods[i] for i in np.flatnonzero(worse) if test.p_value < alpha],
        "mean_ranks": ranks.tolist(),
        "chi_squared": test.chi_squared,
        "f": finite(test.f_statistic),
        "p_value": test.p_value,
        "critical_difference": gap,
        "holm_p_values": p_values.tolist(),
    }


def dataset_verdict(test: Record, results: list[Record]) -> str:
    """Say who leads on one data set and metric, and which gaps are real."""
    if not test["order"]:
        return "No method has this score."
    best, *others = test["order"]
    scores = {result["method"]: result["scores"][test["metric"]] for result in results}
    figure = format_score(scores[best], test["metric"]) + "%" * find_metric(test["metric"]).is_share
    if not others:
        return f"{best} scores {figure}."
    level = [method for method in test["order"] if scores[method] == scores[best]]
    lead = f"{join(level)} {'lead' if level[1:] else 'leads'} with {figure}."
    if not test["pairs"]:
        return f"{lead} One split cannot show whether that is more than chance."
    return f"{lead} {_gaps(test, level)}".strip()


def across_verdict(test: Record, alpha: float) -> str:
    """Say who ranks best over the data sets, and which gaps are real."""
    ranks = test["mean_ranks"]
    level = test["order"][: ranks.count(ranks[0])]
    lead = f"{join(level)} {'have' if level[1:] else 'has'} the best mean rank, {ranks[0]:.2f}."
    p_value = (
        "Friedman p < 0.001" if test["p_value"] < 1e-3 else f"Friedman p = {test['p_value']:.3f}"
    )
    if test["p_value"] >= alpha:
        return f"{lead} The order could be chance ({p_value})."
    if not test["worse_than_best"]:
        return f"{lead} The methods differ ({p_value}), but no single gap is clearly real."
    return f"{lead} The methods differ ({p_value}). {_gaps(test, level)}"


def format_score(value: float | None, metric: str) -> str:
    """Write a share as a percentage and any other score as it is. A missing one is blank."""
    if value is None:
        return ""
    if not find_metric(metric).is_share:
        return f"{value:.2f}"
    return f"{100 * value:.{2 if metric in ('hamming_loss', 'ranking_loss') else 1}f}"


def join(names: Sequence[str], most: int = 8, word: str = "and") -> str:
    """List names in prose."""
    names = list(names)
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most} more"]
    return f"{', '.join(names[:-1])} {word} {names[-1]}" if names[1:] else "".join(names)


def finite(value: float) -> float | None:
    """Return a number that strict JSON can hold."""
    return float(value) if math.isfinite(value) else None


def _gaps(test: Record, leaders: Iterable[str]) -> str:
    worse = test["worse_than_best"]
    unclear = [method for method in test["order"] if method not in (*worse, *leaders)]
    if not worse:
        return "The lead could be chance." if unclear else ""
    real = f"The lead over {join(worse)} is real"
    return f"{real}; over {join(unclear)} it could be chance." if unclear else f"{real}."


def _as_loss(value: Any, metric: str) -> Any:
    return value if find_metric(metric).is_loss else -value
