"""From a table file to a Dataset, whole or chunk by chunk."""

import dataclasses
import re
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from .._dataset import Dataset, Layout
from .._label_spec import LabelSpec, match_columns, select_labels
from .._options import ReadOptions, listed, option, quoted
from .._streams import inner_name
from ..formats._choose import read_rows
from ._conventions import settle_conventions
from ._labels import LabelReader, suggest_labels
from ._margins import drop_margins
from ._values import READERS, Evidence, find_value_kind, typed_column


def read_table(path: Path, labels: LabelSpec, like: Layout | None, options: ReadOptions) -> Dataset:
    """Read a whole table."""
    options = dataclasses.replace(options)
    rows = pd.concat(drop_margins(read_rows(path, options, _expected_names(labels, like)), path))
    if not len(rows):
        raise ValueError(f"{path} has column names and no rows.")
    table = _Table(path, rows, labels, like, options)
    table.survey(rows)
    table.settle()
    return table.read(rows)


def table_chunks(
    path: Path, labels: LabelSpec, like: Layout, options: ReadOptions
) -> Iterator[tuple[pd.DataFrame, Dataset]]:
    """Yield each chunk's cells as saved, with what they mean."""
    options = dataclasses.replace(options)
    expected = _expected_names(labels, like)
    chunks = drop_margins(read_rows(path, options, expected), path)
    rows = next(chunks)
    table = _Table(path, rows, labels, like, options)
    table.survey(rows)
    if table.needs_survey:
        # The cell that settles a convention may be the last, so the file is read twice.
        for later in chunks:
            table.survey(later)
        chunks = drop_margins(read_rows(path, options, expected), path)
        rows = next(chunks)
    table.settle()
    yield rows, table.read(rows)
    for rows in chunks:
        yield rows, table.read(rows)


class _Table:
    """Decides once what a file's columns mean, so that every chunk is read alike."""

    def __init__(
        self,
        path: Path,
        rows: pd.DataFrame,
        labels: LabelSpec,
        like: Layout | None,
        options: ReadOptions,
    ) -> None:
        self._path, self._like, self._options = path, like, options
        label_columns = _label_columns(path, rows, labels, like)
        taken = set(label_columns)
        self._features = [name for name in rows.columns if name not in taken]
        self._labels = None
        if label_columns and labels is not False:
            self._labels = LabelReader(label_columns, like, options, path)
            _warn_of_spilt_tags(path, list(rows.columns), label_columns)
        self._trained: dict[str, str] = {}
        if like is None:
            if not self._features:
                raise ValueError(f"Every column of {path} is a label. Narrow {option('labels')}.")
            kinds = {name: find_value_kind(rows[name]) for name in self._features}
        else:
            kinds, names = {}, list(like.column_kinds)
            for name, index in zip(names, match_columns(names, self._features), strict=True):
                if index is not None:
                    kinds[self._features[index]] = like.column_kinds[name]
                    self._trained[self._features[index]] = like.conventions.get(name, "")
        self._evidence = {name: Evidence(kind) for name, kind in kinds.items() if kind in READERS}
        self.needs_survey = bool(self._evidence or self._labels)

    def survey(self, rows: pd.DataFrame) -> None:
        for name, evidence in self._evidence.items():
            evidence.add(rows[name])
        if self._labels:
            self._labels.survey(rows)

    def settle(self) -> None:
        self._conventions = settle_conventions(
            self._evidence, self._options, self._trained, self._path
        )
        if self._labels:
            self._labels.settle()

    def read(self, rows: pd.DataFrame) -> Dataset:
        columns = {name: rows[name] for name in self._features}
        for name, evidence in self._evidence.items():
            columns[name] = typed_column(rows[name], evidence.kind, self._conventions[name])
        X = pd.DataFrame(columns, index=rows.index).reset_index(drop=True)
        Y, names = None, list(self._like.label_names) if self._like else []
        if self._labels:
            Y, names = self._labels.read(rows)
        layout = self._like or self._describe(names)
        return Dataset(inner_name(self._path).stem, X, Y, list(self._features), names, layout)

    def _describe(self, label_names: list[str]) -> Layout:
        labels = self._labels
        if labels and not label_names:
            raise ValueError(
                f"{self._path} has no tag in {listed(labels.columns)}. Tag some rows, or choose "
                f"another column with {option('labels')}."
            )
        return Layout(
            "table",
            label_names=list(label_names),
            label_columns=labels.columns if labels else [],
            tag_separator=labels.separator if labels else None,
            blank_tags=self._options.blank_tags,
            columns=list(self._features),
            column_kinds={name: evidence.kind for name, evidence in self._evidence.items()},
            conventions=self._conventions,
            numeric=False,
        )


def _expected_names(labels: LabelSpec, like: Layout | None) -> list[str]:
    names = [*like.columns, *like.label_columns] if like else []
    if isinstance(labels, str):
        return [*names, *labels.split(",")]
    return [*names, *map(str, labels)] if isinstance(labels, Iterable) else names


def _label_columns(
    path: Path, rows: pd.DataFrame, labels: LabelSpec, like: Layout | None
) -> list[str]:
    columns = list(rows.columns)
    if labels is not None and labels is not False:
        try:
            chosen = [columns[index] for index in select_labels(labels, columns, path)]
        except ValueError as error:
            raise ValueError(f"{error}{suggest_labels(rows)}") from None
    elif like is not None:
        found = match_columns(like.label_columns, columns)
        chosen = [columns[index] for index in found if index is not None]
        if chosen and None in found and labels is None and like.tag_separator is None:
            pairs = zip(like.label_columns, found, strict=True)
            warnings.warn(
                f"{path} has no column for {listed(name for name, i in pairs if i is None)}, so "
                "those labels are unknown.",
                stacklevel=2,
            )
    elif labels is False:
        chosen = []
    else:
        raise ValueError(
            f"Say which columns of {path} hold the labels, with {option('labels')}."
            f"{suggest_labels(rows)}"
        )
    # Some exports repeat the column's name for each further tag.
    taken = set(chosen)
    repeats = [name for name in columns if re.sub(r" \(\d+\)$", "", name) in taken]
    return list(dict.fromkeys(chosen + repeats))


def _warn_of_spilt_tags(path: Path, columns: list[str], label_columns: list[str]) -> None:
    """Unquoted tags spill into the next columns, and would there give the answer away."""
    following = columns[columns.index(label_columns[-1]) + 1 :]
    if following and following[0].startswith("Unnamed: "):
        warnings.warn(
            f"{path}: the column after {quoted(label_columns[-1])} has no name, and was read as a "
            f"feature. If it holds more tags, add 'Unnamed*' to {option('labels')}.",
            stacklevel=2,
        )
