"""The metrics by name: what each needs, and which way is better."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ._sets import RATIOS


class Metric(NamedTuple):
    """A metric's description. It needs predicted "sets", per-label "scores" or a "joint"."""

    name: str
    title: str
    needs: str
    is_loss: bool = False
    is_share: bool = True


_AT_K = {
    "precision": "Precision",
    "recall": "Recall",
    "ndcg": "nDCG",
    "propensity_precision": "Propensity-scored precision",
}


def _at(k: int, kind: str) -> Metric:
    return Metric(f"{kind}_at_{k}", f"{_AT_K[kind]} at {k}", "scores")


_AVERAGES = {"": "Per-row", "micro_": "Micro", "macro_": "Macro", "weighted_": "Weighted"}
METRICS = {
    metric.name: metric
    for metric in [
        Metric("exact_match", "Exact match", "sets"),
        Metric("hamming_loss", "Hamming loss", "sets", is_loss=True),
        Metric("jaccard", "Jaccard", "sets"),
        *(
            Metric(prefix + ratio, f"{title} {ratio.replace('f1', 'F1')}", "sets")
            for prefix, title in _AVERAGES.items()
            for ratio in RATIOS
        ),
        Metric("log_loss", "Log-loss", "joint", is_loss=True, is_share=False),
        Metric("ranking_loss", "Ranking loss", "scores", is_loss=True),
        Metric("coverage", "Coverage", "scores", is_loss=True, is_share=False),
        Metric("one_error", "One-error", "scores", is_loss=True),
        Metric("average_precision", "Average precision", "scores"),
        *(_at(k, kind) for kind in _AT_K for k in (1, 3, 5)),
        Metric("micro_auc", "Micro AUC", "scores"),
        Metric("macro_auc", "Macro AUC", "scores"),
    ]
}


def find_metric(name: str) -> Metric:
    """Return the metric of that name, or raise an error that lists them all."""
    if name in METRICS:
        return METRICS[name]
    if match := re.fullmatch(rf"({'|'.join(_AT_K)})_at_([1-9]\d*)", str(name)):
        return _at(int(match[2]), match[1])
    raise ValueError(f"There is no metric {name!r}. Choose from: {', '.join(METRICS)}.")


def find_metrics(names: str | Iterable[str]) -> list[Metric]:
    """Return the metrics for one name or several, without repeats."""
    return list(map(find_metric, [names] if isinstance(names, str) else dict.fromkeys(names)))
