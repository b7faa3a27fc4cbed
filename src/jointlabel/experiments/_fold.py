"""One method on one fold: fit once, answer each metric's question, and score."""

import threading
import time
import warnings
from collections import Counter
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from ..metrics import count, final_step, find_metrics, ranking_of, score
from ..models.wrappers._thresholds import TunedThresholds, held_out_probabilities, tune_thresholds
from ._record import Record

TUNING_FOLDS = 3


class Fold(NamedTuple):
    """The rows of one fold, with features ready for a model."""

    X_train: Any
    Y_train: pd.DataFrame
    X_test: Any
    Y_test: pd.DataFrame
    train_groups: np.ndarray | None


class Scoring(NamedTuple):
    """The settings that a fold's scores depend on."""

    metrics: tuple[str, ...]
    decisions: str
    zero_division: str | float
    seed: int


def run_fold(model: Any, fold: Fold, scoring: Scoring) -> Record:
    """Return the fold's findings as plain data, or ``{"error": message}``."""
    # Python's warning filters are global, so only a main thread may swap them.
    alone = threading.current_thread() is threading.main_thread()
    with warnings.catch_warnings(record=True) if alone else nullcontext() as caught:
        try:
            findings = _fit_and_score(model, fold, scoring)
        except Exception as error:  # Any estimator may fail in any way, and the rest must go on.
            kind = "" if isinstance(error, ValueError) else f"{type(error).__name__}: "
            return {"error": f"{kind}{error}".strip() or "ValueError"}
    return {**findings, "warnings": list(dict.fromkeys(str(w.message) for w in caught or []))}


def _fit_and_score(model: Any, fold: Fold, scoring: Scoring) -> Record:
    start = time.perf_counter()
    fitted = clone(model).fit(fold.X_train, fold.Y_train)
    fit_end = time.perf_counter()
    own = fitted.predict(fold.X_test)
    seconds = {"fit": fit_end - start, "predict": time.perf_counter() - fit_end, "tuning": 0.0}
    truth = fold.Y_test.to_numpy()
    own = np.asarray(own.toarray() if sparse.issparse(own) else own).reshape(len(truth), -1)

    last, X_last = final_step(fitted, fold.X_test)
    joint = last.predict_joint(X_last) if hasattr(last, "predict_joint") else None
    ranking = ranking_of(last, X_last) if joint is None else joint.marginals()
    if ranking is not None and truth.shape[1] == 1:
        ranking = ranking.reshape(len(truth), -1)[:, -1:]

    metrics = find_metrics(scoring.metrics)
    rules = {m.name: _rule(m.name, last, scoring.decisions) for m in metrics if m.needs == "sets"}
    answers = {"predict": own}
    if joint is not None:
        for objective in {"exact_match", "hamming", "f1"}.intersection(rules.values()):
            answers[objective] = joint.decide(objective)
    if any(rule.endswith("_thresholds") for rule in rules.values()):
        start = time.perf_counter()
        held_out = held_out_probabilities(
            model,
            fold.X_train,
            fold.Y_train,
            TUNING_FOLDS,
            groups=fold.train_groups,
            random_state=scoring.seed,
        )
        for name, thresholds in tune_thresholds(*held_out).items():
            answers[name.replace("f1", "thresholds")] = ranking > thresholds
        seconds["tuning"] = time.perf_counter() - start

    scores: dict[str, float] = {}
    undefined: dict[str, list[str]] = {}
    available = {"sets": own, "scores": ranking, "joint": joint}
    for metric in metrics:
        if available[metric.needs] is not None:
            found = score(
                truth,
                answers[rules[metric.name]] if metric.needs == "sets" else None,
                probabilities=ranking,
                joint=joint,
                metrics=[metric.name],
                label_names=list(fold.Y_test.columns),
                zero_division=scoring.zero_division,
            )
            scores |= found
            undefined |= found.undefined_labels
    by_label = count(truth, answers[rules.get("macro_f1", "predict")], 0)
    return {
        "scores": scores,
        "decisions": rules,
        "seconds": seconds,
        "undefined_labels": undefined,
        "label_counts": np.array(by_label).tolist(),
        **_row_findings(truth, answers[rules.get("exact_match", "predict")], joint),
    }


def _rule(metric: str, model: Any, decisions: str) -> str:
    """Name the way of answering that suits a metric, among those that the model allows."""
    if decisions == "own" or isinstance(model, TunedThresholds):
        return "predict"
    if metric.startswith(("micro_", "macro_", "weighted_")):
        if not hasattr(model, "predict_proba"):
            return "predict"
        return "micro_thresholds" if metric.startswith("micro_") else "macro_thresholds"
    if not hasattr(model, "predict_joint"):
        return "predict"
    if metric == "exact_match":
        # A model that aims at exact match keeps its own search, so a greedy chain stays greedy.
        return "predict" if getattr(model, "objective", metric) == metric else metric
    return "hamming" if metric == "hamming_loss" else "f1"


def _row_findings(truth: np.ndarray, predicted: np.ndarray, joint: Any) -> Record:
    """Return the confidences and the mistakes of the rows whose labels are all known."""
    complete = ~np.isnan(truth).any(axis=1)
    right = (truth == predicted).all(axis=1)
    confusions = Counter(
        (tuple(np.flatnonzero(truth[row]).tolist()), tuple(np.flatnonzero(predicted[row]).tolist()))
        for row in np.flatnonzero(complete & ~right)
    )
    return {
        "confidence": [] if joint is None else np.exp(joint.log_prob(predicted))[complete].tolist(),
        "right": right[complete].tolist(),
        "confusions": [[*sets, rows] for sets, rows in confusions.items()],
    }
