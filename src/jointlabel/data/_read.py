"""One way in for every format and for the catalogue."""

import dataclasses
import os
from collections import defaultdict, deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ._catalogue import CATALOGUE, fetch
from ._dataset import Dataset, Layout
from ._label_spec import LabelSpec
from ._options import ReadOptions, suggestion
from .formats._arff import read_arff
from .formats._choose import find_format
from .formats._grid import CHUNK_ROWS
from .formats._libsvm import read_libsvm
from .tables._table import read_table, table_chunks

_READERS = {"arff": read_arff, "libsvm": read_libsvm, "table": read_table}
_FAMILIES = {"arff": "an ARFF file", "libsvm": "a LibSVM file", "table": "a table"}


def read(
    source: str | os.PathLike[str],
    labels: LabelSpec = None,
    *,
    like: Dataset | Layout | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    sheet: str | int | None = None,
    header_row: int | None = None,
    tag_separator: str | None = None,
    blank_tags: str | None = None,
) -> Dataset:
    """Read the features and labels of a file, or of a public set.

    Options left as None are found from the file.

    Parameters
    ----------
    source : str or path
        A CSV, TSV, Excel, Parquet, JSON Lines, ARFF or LibSVM file, or a catalogue name such as
        "emotions".
    labels : str, list of str, int or False, optional
        A column of tags, or 0/1 columns: "a,b,c", a list, a pattern such as "tag_*", "first:6" or
        "last:6" (also 6 or -6). For ARFF, also the path of a Mulan XML file. False reads no
        labels.
    like : Dataset, optional
        The training data, when this is a second file. The result then has the same features,
        coding and labels, followed by any labels that are new. Its labels may be absent.
    separator : str, optional
        What separates the cells of a CSV file.
    encoding : str, optional
        The encoding of a text file.
    decimal : {".", ","}, optional
        The decimal mark.
    date_order : {"dmy", "mdy", "ymd"}, optional
        How to read a date such as 01/02/03.
    sheet : str or int, optional
        An Excel sheet's name, or its number from 1.
    header_row : int, optional
        The row of a CSV or Excel file that holds the column names, from 1.
    tag_separator : str, optional
        What separates the tags in a cell, or "none" if each cell is one tag.
    blank_tags : {"none", "unknown"}, optional
        Whether a blank label cell means no tags, or not yet labelled. By default it means no
        tags, except in columns where "no" is written out.

    Returns
    -------
    Dataset
        With ``X`` of shape (n_rows, n_features), which for a table is a DataFrame to give to
        :class:`TableFeatures`; ``Y`` of shape (n_rows, n_labels), with NaN for unknown cells;
        ``feature_names``, ``label_names`` and ``name``; and ``split``, the training and test
        rows of a public set's published split, or None.
    """
    options = ReadOptions(
        separator, encoding, decimal, date_order, sheet, header_row, tag_separator, blank_tags
    )
    layout = like.layout if isinstance(like, Dataset) else like
    path, files = _locate(source)
    family = _family(path, layout)
    if files and family == "arff":
        return _read_published(str(source), files, labels, layout, options)
    if files and labels is None:
        labels = CATALOGUE[str(source)]
    return _READERS[family](path, labels, layout, options)


def read_chunks(
    source: str | os.PathLike[str], labels: LabelSpec = None, *, like: Layout, **options: Any
) -> Iterator[tuple[pd.DataFrame, Dataset]]:
    """Read a second file as :func:`read` does, but in chunks, and with the user's own cells.

    Yields ``(rows, data)`` at least once, even if the table has no rows. ``rows`` holds every
    column as it was saved, ready for :func:`write_table`, and is indexed by row number in the file.
    A table is read in bounded memory. ARFF and LibSVM files are read whole, and their ``rows``
    have the one column "row". ``data.label_names`` ends with the new labels of that chunk.
    """
    path, _ = _locate(source)
    if _family(path, like) == "table":
        yield from table_chunks(path, labels, like, ReadOptions(**options))
        return
    data = read(source, labels, like=like, **options)
    for start in range(0, data.X.shape[0], CHUNK_ROWS):
        part = slice(start, start + CHUNK_ROWS)
        X, Y = data.X[part], None if data.Y is None else data.Y[part]
        numbers = start + 1 + np.arange(X.shape[0])
        rows = pd.DataFrame({"row": numbers}, index=numbers)
        yield rows, dataclasses.replace(data, X=X, Y=Y, split=None)


def _locate(source: str | os.PathLike[str]) -> tuple[Path, dict[str, Path]]:
    """Return the file to read, and for a catalogue name all the set's files."""
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"Expected a path or a catalogue name; got a {type(source).__name__}.")
    path = Path(os.path.expanduser(source))
    if isinstance(source, str) and source in CATALOGUE and not path.is_file():
        files = fetch(source)
        return next(iter(files.values())), files
    if not path.exists():
        beside = os.listdir(path.parent) if path.parent.is_dir() else []
        close = suggestion(path.name, [*beside[:10_000], *CATALOGUE])
        public = "" if path.suffix else f" The catalogue has {', '.join(CATALOGUE)}."
        raise FileNotFoundError(f"There is no file {source}.{close}{public}")
    return path, {}


def _family(path: Path, like: Layout | None) -> str:
    name = find_format(path)
    family = name if name in _FAMILIES else "table"
    if like and like.format != family and (like.numeric or family != "table"):
        raise ValueError(
            f"{path} is {_FAMILIES[family]}, and the training data was {_FAMILIES[like.format]}. "
            "Give a file of that kind."
        )
    return family


def _read_published(
    name: str, files: dict[str, Path], labels: LabelSpec, like: Layout | None, options: ReadOptions
) -> Dataset:
    """Read a Mulan set, which comes whole, or as a training and a test file, or both."""
    labels = labels or files[f"{name}.xml"]
    whole, train, test = (files.get(f"{name}{part}.arff") for part in ("", "-train", "-test"))
    data = read_arff(whole or files[f"{name}-train.arff"], labels, like, options)
    if train and test:
        held_out = read_arff(test, None, data.layout, options)
        if whole:
            test_rows = _find_rows(held_out, data)
        else:
            test_rows = len(data.Y) + np.arange(len(held_out.Y))
            data.X, data.Y = np.vstack([data.X, held_out.X]), np.vstack([data.Y, held_out.Y])
        data.split = (np.setdiff1d(np.arange(len(data.Y)), test_rows), test_rows)
    return dataclasses.replace(data, name=name)


def _find_rows(part: Dataset, whole: Dataset) -> np.ndarray:
    """Return where each row of ``part`` stands in ``whole``, which may be shuffled."""
    places: dict[bytes, deque[int]] = defaultdict(deque)
    for index, key in enumerate(_row_keys(whole)):
        places[key].append(index)
    return np.sort([places[key].popleft() for key in _row_keys(part)])


def _row_keys(data: Dataset) -> Iterator[bytes]:
    X = data.X.toarray() if sparse.issparse(data.X) else data.X
    return (x.tobytes() + y.tobytes() for x, y in zip(X, data.Y, strict=True))
