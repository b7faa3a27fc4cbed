"""Reading several answers off one pass of a model, and laying them out as columns."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..decisions import Rules
from ..distributions import LabelDistribution

# "sets" (n, L) and "confidence" (n,), which is NaN without a joint. On request "probabilities"
# (n, L), "others" (n, k, L) with "other_confidence" (n, k), and the truth's "log_prob" (n,).
Answers = dict[str, np.ndarray]
_SEPARATORS = (";", "|", ",")


@dataclass
class Question:
    """What to find for each row, besides its predicted set and the confidence in it."""

    objective: str | None = None
    rules: Rules | None = None
    probabilities: bool = False
    runners_up: int = 0


def join(parts: list[Answers]) -> Answers:
    """Stack the answers of consecutive chunks."""
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


def require_joint(model: Any, job: str) -> None:
    """Raise ``ValueError`` unless the model has a distribution over label sets."""
    if not hasattr(model, "predict_joint"):
        raise ValueError(
            f"{job} needs a distribution over label sets, and {type(model).__name__} has none. "
            "Use a method that has one, such as auto or maxent."
        )


def no_answers(question: Question, n_labels: int) -> Answers:
    """Return the answers for a table with no rows."""
    found: Answers = {"sets": np.empty((0, n_labels), np.int8), "confidence": np.empty(0)}
    if question.probabilities:
        found["probabilities"] = np.empty((0, n_labels))
    if count := question.runners_up:
        found |= {
            "others": np.empty((0, count, n_labels)),
            "other_confidence": np.empty((0, count)),
        }
    return found


def answer(model: Any, question: Question, X: Any, known: Any, truth: Any) -> Answers:
    """Answer for a chunk of features. The DataFrame ``known`` and ``truth`` are (n, L) or None."""
    if not hasattr(model, "predict_joint"):
        found = {"sets": model._answer("_predict", X, np.int8)}
        found["confidence"] = np.full(len(found["sets"]), np.nan)
        if question.probabilities:
            found["probabilities"] = model._answer("_predict_proba", X, np.float64)
        return found
    joint = original = model.predict_joint(X)
    if question.rules is not None:
        joint = question.rules.apply(joint)
    if known is not None and known.notna().any(axis=None):
        joint = _condition(joint, known.to_numpy(), known.index)
    if joint is original and question.objective is None:
        sets = model._decode(joint)
    else:
        sets = joint.decide(question.objective or model.objective)
    found = {"sets": np.asarray(sets, np.int8), "confidence": np.exp(joint.log_prob(sets))}
    if question.probabilities:
        found["probabilities"] = joint.marginals()
    if question.runners_up:
        found["others"], found["other_confidence"] = _runners_up(joint, sets, question.runners_up)
    if truth is not None:
        found["log_prob"] = joint.log_prob(truth)
    return found


def _condition(joint: LabelDistribution, known: np.ndarray, row_names: Any) -> LabelDistribution:
    try:
        return joint.condition(known)
    except ValueError:
        if not len(impossible := np.flatnonzero(joint.log_prob(known) == -np.inf)):
            raise
        raise ValueError(
            f"The known tags of row {row_names[impossible[0]]} break the model's rules or limits. "
            "Correct that row, or the rules."
        ) from None


def _runners_up(
    joint: LabelDistribution, chosen: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the likeliest sets other than the chosen one, which need not be the likeliest."""
    sets, chances = joint.top_k(count + 1)
    is_chosen = (sets == chosen[:, None]).all(axis=2) & (chances > 0)
    kept = np.argsort(is_chosen, axis=1, kind="stable")[:, :count]
    rows = np.arange(len(sets))[:, None]
    return sets[rows, kept].astype(np.int8), chances[rows, kept]


def tag_cells(sets: np.ndarray, names: list[str], separator: str | None) -> list[str]:
    """Write each set as one cell, with the training file's separator unless a name holds it."""
    marks = [mark for mark in (separator, *_SEPARATORS) if mark]
    mark = next((mark for mark in marks if not any(mark in name for name in names)), None)
    lists = ([names[index] for index in row.nonzero()[0]] for row in sets)
    return [mark.join(tags) if mark else json.dumps(tags, ensure_ascii=False) for tags in lists]


def as_columns(
    answers: Answers, names: list[str], separator: str | None, threshold: float | None
) -> pd.DataFrame:
    """Return the columns that ``jointlabel predict`` adds."""
    columns: dict[str, Any] = {
        "predicted_labels": pd.array(tag_cells(answers["sets"], names, separator), "string"),
        "confidence": answers["confidence"],
    }
    if threshold is not None:
        columns["needs_review"] = answers["confidence"] < threshold
    if "others" in answers:
        for place, chances in enumerate(answers["other_confidence"].T):
            cells = pd.array(tag_cells(answers["others"][:, place], names, separator), "string")
            cells[chances == 0] = None
            columns[f"runner_up_{place + 1}"] = cells
            columns[f"runner_up_{place + 1}_confidence"] = np.where(chances > 0, chances, np.nan)
    if "probabilities" in answers:
        titles = [f"probability_{name}" for name in names]
        columns.update(zip(titles, answers["probabilities"].T, strict=False))
    return pd.DataFrame(columns)
