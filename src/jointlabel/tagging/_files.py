"""Tagging a file chunk by chunk, keeping the user's own cells."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ..data import Dataset, Layout, match_columns, read_chunks, write_table
from ..runtime import track
from ._examples import Examples

Source = str | os.PathLike[str]
_DECIMALS = 6


def tag_file(
    tag: Callable[[Any, Any], pd.DataFrame],
    layout: Layout,
    source: Source,
    output: Source,
    *,
    labels: Any,
    known: bool,
    prefix: str,
    reading: dict[str, Any],
) -> dict[str, int]:
    """Write ``source``'s rows and ``tag(X, known_cells)`` to ``output``, and count the rows."""
    if known:
        reading = {"blank_tags": "none"} | reading
    counts = {"rows": 0}
    with write_table(output, source=source) as write:
        chunks = read_chunks(source, labels if known else False, like=layout, **reading)
        for rows, data in track(chunks, "Tagging chunks"):
            X = data.X.set_axis(rows.index) if hasattr(data.X, "iloc") else data.X
            added = tag(X, _known_cells(rows, data, layout.label_names) if known else None)
            counts["rows"] += len(rows)
            if "needs_review" in added:
                so_far = counts.get("needs_review", 0)
                counts["needs_review"] = so_far + int(added["needs_review"].sum())
            write(append_columns(rows, added.set_axis(rows.index), prefix, source))
    return counts


def append_columns(
    rows: pd.DataFrame, added: pd.DataFrame, prefix: str, source: object
) -> pd.DataFrame:
    """Append the predictions to the user's columns. Raise if a name is taken."""
    added = added.round(_DECIMALS).add_prefix(prefix)
    taken = {str(name).casefold() for name in rows.columns}
    if clashes := [name for name in added.columns if name.casefold() in taken]:
        raise ValueError(
            f"{source} already has a column {clashes[0]!r}. To keep both, start the new columns' "
            "names with something else: --prefix new_ (prefix= in Python)."
        )
    return pd.concat([rows, added], axis=1)


beside = append_columns  # Its name in the first release.


def _known_cells(rows: pd.DataFrame, data: Dataset, names: list[str]) -> pd.DataFrame:
    """Return 1 for a tag that is written, 0 for a written no, and NaN for everything else."""
    labels = Examples.parse(data, None, names).labels
    cells, names = labels.toarray(), labels.label_names
    if data.layout.format != "arff":
        label_columns = [name for name in rows.columns if name not in data.feature_names]
        for label, place in enumerate(match_columns(names, label_columns)):
            silent = True if place is None else _is_blank(rows[label_columns[place]])
            cells[(cells[:, label] == 0) & silent, label] = np.nan
    return pd.DataFrame(cells, index=rows.index, columns=names)


def _is_blank(column: pd.Series) -> np.ndarray:
    return (column.isna() | (column.astype(str).str.strip() == "")).to_numpy(bool)
