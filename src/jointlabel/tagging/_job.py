"""Tagging rows under checked options, and laying the answers out as columns."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..data import LabelSpec, Layout, join_tags, read
from ..distributions import Answer, ImpossibleRowError
from ..labels import Labels
from ..runtime import Rows, TooLargeError
from ._examples import known_labels
from ._files import Source, tag_file
from ._inputs import Table, is_numbers, row_index
from ._predictor import Predictor, Query
from ._reasons import Explainer
from ._review import BatchWatch, Guard, Review

_MOST_PROBABILITY_COLUMNS = 5000

# A list holds each row's tags as a list, or None. An array holds numbers or text.
Columns = dict[str, Any]


@dataclass
class Job:
    """A model and what is asked of it, ready for any number of chunks, on any worker."""

    predictor: Predictor
    layout: Layout
    query: Query
    probabilities: bool
    guard: Guard
    review: Review | None
    explainer: Explainer | None

    def frame(self, X: Table, known: Rows | None = None) -> pd.DataFrame:
        """Return the columns that ``jointlabel predict`` adds, with each set of tags as a cell."""
        columns, names = self._columns(X, known)
        if self.explainer is not None:
            columns["why"] = self.explainer.cells(columns["why"], columns.pop("similar_rows"))
        for title, values in columns.items():
            if isinstance(values, list):
                cells = join_tags([tags or [] for tags in values], names, self.layout.tag_separator)
                values = [
                    None if tags is None else c for tags, c in zip(values, cells, strict=True)
                ]
            if isinstance(values, list) or values.dtype == object:
                texts = pa.array(values, pa.large_string(), from_pandas=True)
                columns[title] = pd.arrays.ArrowStringArray(texts)
        # Making an index of the titles costs more than the rest of a small table.
        table = pd.DataFrame(dict(enumerate(columns.values())), index=row_index(X), copy=False)
        table.columns = _title_index(tuple(columns)).view()
        return table

    def records(self, X: Table, known: Rows | None = None) -> list[dict[str, Any]]:
        """Return the same as one dict a row, with lists of tags, and None for a missing number."""
        columns, _ = self._columns(X, known)
        values = [
            column if isinstance(column, list) else [v if v == v else None for v in column.tolist()]
            for column in columns.values()
        ]
        return [dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True)]

    def _columns(self, X: Table, known: Rows | None) -> tuple[Columns, list[str]]:
        """Return the columns, and every tag that they may name."""
        names = self.layout.label_names
        own, new = (None, None) if known is None else known_labels(X, known, self.layout)
        try:
            answer = self.predictor.answer(X, self.query, own)
        except ImpossibleRowError as error:
            named = known if isinstance(known, pd.DataFrame) and is_numbers(X) else X
            raise ValueError(
                f"The known tags of row {row_index(named)[error.row]} break the model's rules or "
                "limits. Correct that row, or the rules."
            ) from None
        columns: Columns = {
            "predicted_labels": Labels(answer.sets, names).to_lists(),
            "confidence": answer.confidence,
        }
        if self.review is not None:
            columns |= self.review.columns(answer, self.guard.reasons(X), names)
        columns |= _runners_up(answer, names) | _top_labels(answer, names)
        if self.probabilities:
            columns |= _probabilities(answer, names)
        if self.explainer is not None:
            columns |= self.explainer.columns(X, answer.sets)
        if new is None or not new.n_labels:
            return columns, names
        for title in {"predicted_labels", "sure_labels"}.intersection(columns):
            columns[title] = [a + b for a, b in zip(columns[title], new.to_lists(), strict=True)]
        return columns, names + new.label_names


@dataclass
class FileJob:
    """A job with the options of ``Tagger.tag_file``, to call on each file."""

    job: Job
    has_layout: bool
    labels: LabelSpec
    known: bool
    prefix: str
    escape_formulas: bool
    reading: dict[str, Any]

    def __call__(self, source: Source, output: Source, n_jobs: int | None) -> dict[str, int]:
        """Tag one file, and return the counts of rows."""
        layout, watch = self.job.layout, BatchWatch(self.job.guard)
        if not self.has_layout:
            # A model that was fitted on a bare matrix takes the file's columns as they come.
            found = read(source, self.labels or False, **self.reading).layout
            layout = replace(found, label_names=layout.label_names)

        def tag(X: Table, known: Rows | None) -> pd.DataFrame:
            columns = self.job.frame(X, known)
            watch.add(X)
            return columns

        counts = tag_file(
            tag,
            layout,
            source,
            output,
            labels=self.labels,
            known=self.known,
            prefix=self.prefix,
            n_jobs=n_jobs,
            escape_formulas=self.escape_formulas,
            reading=self.reading,
        )
        watch.warn()
        return counts


@lru_cache(maxsize=16)
def _title_index(titles: tuple[str, ...]) -> pd.Index:
    return pd.Index(titles)


def _runners_up(answer: Answer, names: list[str]) -> Columns:
    columns: Columns = {}
    if answer.runner_up_confidence is not None:
        pairs = zip(answer.runners_up, answer.runner_up_confidence.T, strict=True)
        for place, (sets, chances) in enumerate(pairs, start=1):
            lists = zip(Labels(sets, names).to_lists(), chances, strict=True)
            columns[f"runner_up_{place}"] = [tags if chance else None for tags, chance in lists]
            columns[f"runner_up_{place}_confidence"] = np.where(chances > 0, chances, np.nan)
    return columns


def _top_labels(answer: Answer, names: list[str]) -> Columns:
    columns: Columns = {}
    if answer.top_labels is not None and answer.top_probabilities is not None:
        pairs = zip(answer.top_labels.T, answer.top_probabilities.T, strict=True)
        for place, (labels, chances) in enumerate(pairs, start=1):
            columns[f"top_{place}"] = np.array([names[label] for label in labels], object)
            columns[f"top_{place}_probability"] = chances
    return columns


def _probabilities(answer: Answer, names: list[str]) -> Columns:
    marginals: Any = answer.marginals
    if not isinstance(marginals, np.ndarray):
        if len(names) > _MOST_PROBABILITY_COLUMNS:
            raise TooLargeError(
                f"The probabilities of {len(names):,} tags would take a column each. Ask for each "
                "row's likeliest tags with --top K (top= in Python)."
            )
        marginals = marginals.toarray()
    return dict(zip((f"probability_{name}" for name in names), marginals.T, strict=True))
