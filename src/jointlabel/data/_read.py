"""One way in for every format and for the catalogue."""

import dataclasses
import os
from collections import defaultdict, deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from ._arff import read_arff
from ._catalogue import CATALOGUE, fetch
from ._dataset import Dataset, Layout
from ._options import ReadOptions


def read(
    source: str | os.PathLike[str], labels: Any = None, *, like: Any = None, **options: Any
) -> Dataset:
    """Read a file or a catalogue set."""
    settings = ReadOptions(**options)
    if not Path(source).is_file() and str(source) in CATALOGUE:
        name = str(source)
        files = fetch(name)
        return _read_published(name, files, labels, like, settings)
    return read_arff(Path(source), labels, like, settings)


def _read_published(
    name: str, files: dict[str, Path], labels: Any, like: Layout | None, options: ReadOptions
) -> Dataset:
    """Read a Mulan set, which comes whole, or as a training and a test file, or both."""
    labels = files[f"{name}.xml"] if labels is None else labels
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
