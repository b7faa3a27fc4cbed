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


def _precision_at(k: int) -> Metric:
    return Metric(f"precision_at_{k}", f"Precision at {k}", "scores")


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
        *map(_precision_at, (1, 3, 5)),
        Metric("micro_auc", "Micro AUC", "scores"),
        Metric("macro_auc", "Macro AUC", "scores"),
    ]
}


def find_metric(name: str) -> Metric:
    """Return the metric of that name, or raise an error that lists them all."""
    if name in METRICS:
        return METRICS[name]
    if match := re.fullmatch(r"precision_at_([1-9]\d*)", str(name)):
        return _precision_at(int(match[1]))
    raise ValueError(f"There is no metric {name!r}. Choose from: {', '.join(METRICS)}.")


def find_metrics(names: str | Iterable[str]) -> list[Metric]:
    """Return the metrics for one name or several, without repeats."""
    return list(map(find_metric, [names] if isinstance(names, str) else dict.fromkeys(names)))
