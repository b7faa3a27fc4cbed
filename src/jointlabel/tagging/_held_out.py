"""Answering rows with models that did not learn from them, for the score, triage and audit."""

import math
import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from ..decisions import F1_OBJECTIVES
from ..distributions import Answer, LabelDistribution, LabelSets
from ..labels import Labels
from ..models import HeldOut, tune_held_out
from ..runtime import Seed
from ..splits import Split, cross_fit, make_folds
from ._examples import Examples
from ._predictor import Predictor, Query
from ._recipe import Recipe, plain_objective

Result = TypeVar("Result")
_FEWEST_ROWS = 10
_N_FOLDS = 5
# Enough rows for a score within about two points. More would mostly add fits.
_WANTED_ROWS = 2500
_MOST_ROWS = 20_000


class Trial(NamedTuple):
    """Rows that a model did not learn from, its answers, and the F1 thresholds tuned on them.

    The labels of ``examples`` may end with some that the model lacks.
    """

    source: str
    examples: Examples
    answer: Answer
    thresholds: dict[str, np.ndarray] | None = None

    def is_right(self) -> np.ndarray:
        """Mark the rows that have every known label right."""
        return is_right(self.examples.labels, self.answer.sets)


class _Part(NamedTuple):
    """Some held-out rows' answer, and their distribution if thresholds may have to cut it."""

    answer: Answer
    joint: LabelDistribution | None


def try_on_own_rows(
    recipe: Recipe, examples: Examples, held_out: HeldOut, objective: str | None, seed: Seed
) -> Trial | None:
    """Answer the rows that the model held out while fitting, or else fit folds."""
    if held_out:
        plain = plain_objective(objective or recipe.model.objective)
        parts = [(rows, _Part(j.answer(plain, marginals=True), j)) for rows, j in held_out]
        return _conclude("method", examples, parts, objective)
    if len(examples.labels.complete_rows()) < _FEWEST_ROWS:
        return None
    ask = partial(_answer_part, objective)
    try:
        parts = _cross_fit(recipe, examples, scoring_folds(examples, seed), ask)
    except ValueError as error:
        message = f"There is no held-out score, as fitting on fewer rows failed: {error}"
        warnings.warn(message, stacklevel=3)
        return None
    return _conclude("folds", examples, parts, objective)


def try_on_validation(predictor: Predictor, examples: Examples, objective: str | None) -> Trial:
    """Answer those of the validation rows whose labels are all known."""
    own, _ = examples.labels.split(len(predictor.model.label_names_))
    if not len(complete := own.complete_rows()):
        raise ValueError("No validation row has all of its labels known.")
    part = _answer_part(objective, predictor, examples[complete])
    return _conclude("validation", examples, [(complete, part)], objective)


def try_on_every_row(
    recipe: Recipe, examples: Examples, n_folds: int, objective: str | None, seed: Seed
) -> Trial:
    """Answer each row, and score its own labels, with a model of the other folds."""

    def ask(predictor: Predictor, tested: Examples) -> Answer:
        query = Query(objective and plain_objective(objective))
        return predictor.answer(tested.rows, query, truth=tested.labels)

    folds = make_folds(len(examples), n_folds, groups=examples.groups, random_state=seed)
    rows, answers = zip(*_cross_fit(recipe, examples, folds, ask), strict=True)
    return Trial("folds", examples[np.concatenate(rows)], Answer.concatenate(answers))


def scoring_folds(examples: Examples, seed: Seed) -> list[Split]:
    """Return all five folds of a small table, and as few as one of a large table."""
    folds = make_folds(
        len(examples),
        _N_FOLDS,
        groups=examples.groups,
        among=examples.labels.complete_rows(),
        max_tested=_N_FOLDS * _MOST_ROWS,
        random_state=seed,
    )
    return folds[: math.ceil(_WANTED_ROWS / len(folds[0].test))]


def commonest_set(labels: Labels) -> np.ndarray:
    """Return the label set (L,) of the most rows: the best answer that ignores the features."""
    if not len(rows := labels.complete_rows()):
        return np.zeros(labels.n_labels, np.int8)
    sets, positions = LabelSets.distinct(labels.matrix[rows])
    return sets.take(np.array([np.bincount(positions).argmax()]))[0]


def is_right(truth: Labels, sets: sparse.csr_array) -> np.ndarray:
    """Mark the rows that have every known label right. ``truth`` may end with unseen labels."""
    return truth.matches(widen(sets, truth.n_labels))


def share_with_set(truth: Labels, labels: np.ndarray) -> float:
    """Return the exact match of giving every row the set ``labels`` (L,)."""
    return float(is_right(truth, sparse.csr_array(labels[None])[np.zeros(len(truth), int)]).mean())


def widen(sets: sparse.csr_array, n_labels: int) -> sparse.csr_array:
    """Add empty columns, for labels that the model lacks."""
    return sparse.csr_array((sets.data, sets.indices, sets.indptr), (sets.shape[0], n_labels))


def _cross_fit(
    recipe: Recipe,
    examples: Examples,
    folds: list[Split],
    ask: Callable[[Predictor, Examples], Result],
) -> list[tuple[np.ndarray, Result]]:
    """Ask about each fold's test rows, with features and a model learnt from its other rows."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Label .* can never be on|Cells of")
        return cross_fit(
            lambda train, test: ask(recipe.fit(examples[train])[0], examples[test]), folds
        )


def _answer_part(objective: str | None, predictor: Predictor, tested: Examples) -> _Part:
    is_tuned = objective in F1_OBJECTIVES
    answer = predictor.answer(tested.rows, Query(None if is_tuned else objective, marginals=True))
    if is_tuned and hasattr(predictor.model, "predict_joint"):
        return _Part(answer, predictor.model.predict_joint(predictor.transform(tested.rows)))
    return _Part(answer, None)


def _conclude(
    source: str, examples: Examples, parts: list[tuple[np.ndarray, _Part]], objective: str | None
) -> Trial:
    """Tune the thresholds, answer by them if the objective says so, and join the parts."""
    answers = [part.answer for _, part in parts]
    to_cut = [
        (rows, joint if objective in F1_OBJECTIVES and joint is not None else answer.marginals)
        for rows, (answer, joint) in parts
    ]
    own, _ = examples.labels.split(answers[0].sets.shape[1])
    thresholds, cut_sets = tune_held_out(to_cut, own, objective, examples.groups)
    for (_, (answer, joint)), sets in zip(parts, cut_sets or [], strict=False):
        answer.sets = sets
        if joint is not None:
            answer.confidence = np.exp(joint.log_prob(sets))
    tested = examples[np.concatenate([rows for rows, _ in parts])]
    return Trial(source, tested, Answer.concatenate(answers), thresholds)
