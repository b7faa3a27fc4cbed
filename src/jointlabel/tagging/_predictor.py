"""Features and a model as one: how a pair is fitted, and how it answers raw rows."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from joblib import effective_n_jobs
from sklearn.base import clone

from ..data import Features, Layout, TableFeatures
from ..decisions import Rules
from ..distributions import Answer, ImpossibleRowError, Question
from ..labels import Labels
from ..models import HeldOut, HoldsOutRows, MultiLabelModel
from ..runtime import Matrix, count_rows, row_chunks, run_parallel, take_rows
from ._examples import Examples
from ._inputs import Table, as_in_training, is_numbers
from ._numbers import NumberFeatures

_MOST_CHUNK_ROWS = 4096
_FEWEST_CHUNK_ROWS = 32


class Query(NamedTuple):
    """The arguments of a model's ``answer`` that are the same for every row."""

    objective: str | None = None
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

    def transform(self, X: Table) -> Matrix:
        """Return what the model takes for these rows."""
        return self.features.transform(as_in_training(X, self.layout))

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
        share = max(_FEWEST_CHUNK_ROWS, -(-n_rows // effective_n_jobs(self.n_jobs)))
        chunks = row_chunks(n_rows, 1, min(share, _MOST_CHUNK_ROWS))
        if len(chunks) == 1:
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
    """What it takes to fit a Predictor, on all the rows or on a fold of them."""

    model: MultiLabelModel
    embed: str | os.PathLike[str] | None
    columns: Mapping[str, str] | None
    feature_names: list[str] | None

    def fit(self, examples: Examples) -> tuple[Predictor, Matrix, HeldOut]:
        """Return the Predictor, its training features, and the rows that its model held out."""
        features = self._new_features(examples.rows).fit(examples.rows)
        numbers, model = features.transform(examples.rows), clone(self.model)
        held_out: HeldOut = []
        with warnings.catch_warnings():
            # Tagger reports broken rules itself, by the table's own index.
            warnings.filterwarnings("ignore", "Some training rows")
            if isinstance(model, HoldsOutRows):
                held_out = model.fit_held_out(numbers, examples.labels)
            else:
                model.fit(numbers, examples.labels)
        return Predictor(features, model), numbers, held_out

    def _new_features(self, X: Table) -> TableFeatures | NumberFeatures:
        if not is_numbers(X):
            return TableFeatures(self.embed, columns=self.columns)
        if self.embed is not None or self.columns:
            raise ValueError("Embeddings and column kinds need a table, and this data is numbers.")
        return NumberFeatures(self.feature_names)
