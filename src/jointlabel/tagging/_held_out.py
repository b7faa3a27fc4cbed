"""Answering rows with models that did not learn from them, for the score, triage and audit."""

import math
import warnings
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..distributions import Answer, LabelSets
from ..labels import Labels
from ..models import HeldOut
from ..runtime import Seed
from ..splits import Split, cross_fit, make_folds
from ._examples import Examples
from ._predictor import Predictor, Query, Recipe

_FEWEST_ROWS = 10
_N_FOLDS = 5
# Enough rows for a score within about two points. More would mostly add fits.
_WANTED_ROWS = 2500
_MOST_ROWS = 20_000


class Trial(NamedTuple):
    """Rows that a model did not learn from, and its answers.

    The labels of ``examples`` may end with some that the model lacks.
    """

    source: str
    examples: Examples
    answer: Answer

    def is_right(self) -> np.ndarray:
        """Mark the rows that have every known label right."""
        return is_right(self.examples.labels, self.answer.sets)


def try_on_own_rows(
    recipe: Recipe, examples: Examples, held_out: HeldOut, query: Query, seed: Seed
) -> Trial | None:
    """Answer the rows that the model held out while fitting, or else fit folds."""
    if held_out:
        objective = query.objective or recipe.model.objective
        parts = [(rows, joint.answer(objective)) for rows, joint in held_out]
        return _join("method", examples, parts)
    if len(examples.labels.complete_rows()) < _FEWEST_ROWS:
        return None
    try:
        return try_on_folds(recipe, examples, scoring_folds(examples.labels, seed), query)
    except ValueError as error:
        message = f"There is no held-out score, as fitting on fewer rows failed: {error}"
        warnings.warn(message, stacklevel=3)
        return None


def try_on_validation(predictor: Predictor, examples: Examples, query: Query) -> Trial:
    """Answer those of the validation rows whose labels are all known."""
    own, _ = examples.labels.split(len(predictor.model.label_names_))
    if not len(complete := own.complete_rows()):
        raise ValueError("No validation row has all of its labels known.")
    examples = examples[complete]
    return Trial("validation", examples, predictor.answer(examples.rows, query))


def try_on_folds(recipe: Recipe, examples: Examples, folds: Iterable[Split], query: Query) -> Trial:
    """Answer each fold's test rows, with features and a model learnt from its other rows."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Label .* can never be on|Cells of")
        parts = cross_fit(partial(_answer_fold, recipe, examples, query), folds)
    return _join("folds", examples, parts)


def scoring_folds(labels: Labels, seed: Seed) -> list[Split]:
    """Return all five folds of a small table, and as few as one of a large table."""
    folds = make_folds(
        len(labels),
        _N_FOLDS,
        among=labels.complete_rows(),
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


def _answer_fold(
    recipe: Recipe, examples: Examples, query: Query, train: np.ndarray, test: np.ndarray
) -> Answer:
    tested = examples[test]
    return recipe.fit(examples[train])[0].answer(tested.rows, query, truth=tested.labels)


def _join(source: str, examples: Examples, parts: list[tuple[np.ndarray, Answer]]) -> Trial:
    rows, answers = zip(*parts, strict=True)
    return Trial(source, examples[np.concatenate(rows)], Answer.concatenate(list(answers)))
