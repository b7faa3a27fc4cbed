"""Features and a model as one: how a pair is fitted, and how it answers raw rows."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from joblib import effective_n_jobs
from sklearn import config_context
from sklearn.base import clone

from ..data import Features, Layout, TableFeatures
from ..decisions import Rules, Thresholds
from ..distributions import OBJECTIVES, Answer, ImpossibleRowError, Question
from ..labels import Labels
from ..models import (
    HeldOut,
    HoldsOutRows,
    MultiLabelModel,
    add_name_rows,
    groups_for,
    label_texts,
    make_model,
)
from ..models.auto import Auto
from ..models.entropy import FineTuned, MaxEnt
from ..models.wrappers import Constrained
from ..runtime import Matrix, Seed, check_number, count_rows, row_chunks, run_parallel, take_rows
from ._examples import Examples
from ._inputs import Table, as_in_training, is_numbers
from ._numbers import NumberFeatures, select_columns

_MOST_CHUNK_ROWS = 4096
_FEWEST_CHUNK_ROWS = 32


class Query(NamedTuple):
    """The arguments of a model's ``answer`` that are the same for every row."""

    objective: str | Thresholds | None = None
    rules: Rules | None = None
    marginals: bool = False
    top_labels: int = 0
    runners_up: int = 0


@dataclass
class Predictor:
    """Fitted features and a fitted model."""

    features: Features
    model: MultiLabelModel
    layout: Layout | None = None
    n_jobs: int | None = None

    @property
    def takes_table(self) -> bool:
        """Whether the model makes its own features from the raw rows."""
        return _takes_table(self.model) and isinstance(self.features, TableFeatures)

    def transform(self, X: Table) -> Table:
        """Return what the model takes for these rows."""
        rows = as_in_training(X, self.layout)
        return rows if self.takes_table else _transform(self.features, rows)

    def answer(
        self,
        X: Table,
        query: Query,
        known: Labels | None = None,
        truth: Labels | None = None,
    ) -> Answer:
        """Answer in bounded memory, by making the features of a chunk of rows at a time."""
        if not (n_rows := count_rows(X)):
            asked = Question(
                marginals=query.marginals,
                top_labels=query.top_labels,
                runners_up=query.runners_up,
                truth=truth,
            )
            return Answer.empty(asked, len(self.model.label_names_))
        n_workers = effective_n_jobs(self.n_jobs) if n_rows > _FEWEST_CHUNK_ROWS else 1
        size = min(max(_FEWEST_CHUNK_ROWS, -(-n_rows // n_workers)), _MOST_CHUNK_ROWS)
        if len(chunks := row_chunks(n_rows, 1, size)) == 1:
            return self._answer_chunk(query, 0, X, known, truth)
        tasks = (
            (query, rows.start, take_rows(X, rows), known and known[rows], truth and truth[rows])
            for rows in chunks
        )
        parts = run_parallel(
            self._answer_chunk, tasks, self.n_jobs, description="Predicting", total=len(chunks)
        )
        return Answer.concatenate(parts)

    def _answer_chunk(
        self, query: Query, start: int, X: Table, known: Labels | None, truth: Labels | None
    ) -> Answer:
        try:
            return self.model.answer(self.transform(X), known=known, truth=truth, **query._asdict())
        except ImpossibleRowError as error:
            row = start + error.row
            message = str(error).replace(f"row {error.row}", f"row {row}")
            raise ImpossibleRowError(message, row) from None


@dataclass
class Recipe:
    """What it takes to fit a Predictor, on all the rows or on a fold of them.

    A model with ``takes_table`` is given the raw rows, and keeps its own ``features_``.
    """

    model: MultiLabelModel
    rules: Rules | None
    embed: str | os.PathLike[str] | None
    columns: Mapping[str, str]
    feature_names: list[str] | None
    label_descriptions: Mapping[str, str]

    def fit(self, examples: Examples) -> tuple[Predictor, Table, HeldOut]:
        """Return the Predictor, its model's training input, and the rows that it held out."""
        X, model, features = examples.rows, self._new_model(), None
        texts = [] if is_numbers(X) else self._label_texts(examples.labels)
        if is_numbers(X) or not _takes_table(model):
            features = self._new_features(X)
            X = _transform(features.fit(X, more_texts=texts) if texts else features.fit(X), X)
        inputs, labels, groups = X, examples.labels, examples.groups
        if texts:
            inputs, labels, groups = add_name_rows(
                features, examples.rows, X, labels, texts, groups
            )
        held_out: HeldOut = []
        with warnings.catch_warnings():
            # Tagger reports broken rules itself, by the table's own row names.
            warnings.filterwarnings("ignore", "Some training rows")
            if isinstance(model, HoldsOutRows):
                held_out = model.fit_held_out(inputs, labels, groups=groups)
            else:
                model.fit(inputs, labels, **groups_for(model.fit, groups))
        if texts:  # Only real rows are scored.
            n_real = len(examples)
            held_out = [(rows[rows < n_real], joint[rows < n_real]) for rows, joint in held_out]
        return Predictor(features or _own_features(model, X), model), X, held_out

    def _label_texts(self, labels: Labels) -> list[str]:
        """Return the tags' words, for the methods that take them as generated rows."""
        takes_rows = isinstance(self.model, Auto | MaxEnt)
        return label_texts(labels, self.label_descriptions) if takes_rows else []

    def _new_model(self) -> MultiLabelModel:
        model = clone(self.model)
        settings = ("embed", "columns") if _takes_table(model) else ()
        for name in (*settings, "label_descriptions"):
            if getattr(self, name) and hasattr(model, name):
                model.set_params(**{name: getattr(self, name)})
        if self.rules is None:
            return model
        return Constrained(model, self.rules, objective=plain_objective(model.objective))

    def _new_features(self, X: Table) -> TableFeatures | NumberFeatures:
        if not is_numbers(X):
            return TableFeatures(self.embed, columns=self.columns or None)
        if self.embed is not None or self.columns:
            raise ValueError("Embeddings and column kinds need a table, and this data is numbers.")
        return NumberFeatures(self.feature_names)


def new_model(
    estimator: str | MultiLabelModel, n_labels: int, n_jobs: int | None, random_state: Seed
) -> MultiLabelModel:
    """Return an unfitted model, with the cores and the seed unless it has its own."""
    if isinstance(estimator, str):
        model = make_model(estimator)
    elif isinstance(estimator, MultiLabelModel):
        model = clone(estimator)
    else:
        raise ValueError(
            "estimator must be a method's name or one of jointlabel's models, such as "
            f"'maxent' or MaxEnt(LogisticRegression()); got {estimator!r}."
        )
    for name, value in {"n_jobs": n_jobs, "random_state": random_state}.items():
        if hasattr(model, name) and (isinstance(estimator, str) or getattr(model, name) is None):
            model.set_params(**{name: value})
    # auto hands very many labels to another method, which wants other features.
    return model.for_labels(n_labels) if hasattr(model, "for_labels") else model


def with_training_options(
    model: MultiLabelModel,
    fine_tune: str | os.PathLike[str] | None,
    time_budget: float | None,
    n_jobs: int | None,
) -> MultiLabelModel:
    """Return the unfitted model, or the fine-tuned one that replaces it, under a time budget."""
    if fine_tune is not None:
        if not isinstance(model, Auto):
            raise ValueError(
                f"Fine-tuning is a method of its own, so it cannot go with {type(model).__name__}. "
                "Leave the method at auto. It is not for many thousands of labels."
            )
        model = FineTuned(fine_tune, n_jobs=n_jobs, random_state=model.random_state)
    if time_budget is None:
        return model
    check_number("time_budget", time_budget, 0, exclusive=True)
    if not hasattr(model, "time_budget"):
        raise ValueError(f"A time budget is for auto and fine-tuning, not {type(model).__name__}.")
    return model.set_params(time_budget=time_budget)


def require_joint(model: MultiLabelModel, job: str) -> None:
    """Raise ``ValueError`` unless the model has a distribution over label sets."""
    if not hasattr(model, "predict_joint"):
        raise ValueError(
            f"{job} needs a distribution over label sets, and {type(model).__name__} has none. "
            "Use a method that has one, such as auto or maxent."
        )


def plain_objective(objective: str | None) -> str:
    """Return an objective that needs no tuned thresholds."""
    return objective if objective in OBJECTIVES else "exact_match"


def _transform(features: Features, X: Table) -> Matrix:
    if not isinstance(features, TableFeatures):
        return features.transform(X)
    # Under scikit-learn's setting of pandas output, sparse features would be an error.
    with config_context(transform_output="default"):
        return features.transform(X)


def _own_features(model: MultiLabelModel, X: Table) -> Features:
    """Return the features that a model made itself, or else the columns of numbers it picked."""
    inner = _without_rules(model)
    if inner.features_ is not None:
        return inner.features_
    names = list(map(str, inner.feature_names_in_))
    return NumberFeatures(names).fit(select_columns(X, names))


def _without_rules(model: MultiLabelModel) -> MultiLabelModel:
    return (
        getattr(model, "estimator_", model.estimator) if isinstance(model, Constrained) else model
    )


def _takes_table(model: MultiLabelModel) -> bool:
    return getattr(_without_rules(model), "takes_table", False)
