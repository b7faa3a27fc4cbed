"""Tagging a file chunk by chunk, keeping the user's own cells."""

import os
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..data import (
    Dataset,
    LabelSpec,
    Layout,
    append_columns,
    column_text,
    copy_table,
    match_columns,
)
from ..labels import Labels
from ..runtime import Rows, track
from ._read_ahead import map_ahead

Source = str | os.PathLike[str]
# From rows and their known labels, if any, to the columns to add.
Tag = Callable[[Rows, "Rows | Labels | None"], pd.DataFrame]
beside = append_columns  # Its name in the first release.


def tag_file(
    tag: Tag,
    layout: Layout,
    source: Source,
    output: Source,
    *,
    labels: LabelSpec,
    known: bool,
    prefix: str,
    escape_formulas: bool = True,
    n_jobs: int | None = None,
    reading: dict[str, Any],
) -> dict[str, int]:
    """Copy ``source`` to ``output`` with the columns of ``tag`` added, and count the rows."""
    if known:
        reading = {"blank_tags": "none"} | reading
    counts = Counter(rows=0)
    labels = labels if known else False
    settings: dict[str, Any] = {"prefix": prefix, "escape_formulas": escape_formulas}
    with copy_table(source, output, labels, like=layout, **settings, **reading) as copy:
        answers = map_ahead(partial(tag_chunk, tag, known), copy.chunks(), n_jobs)
        for added in track(answers, "Tagging chunks"):
            copy.write(added)
            counts["rows"] += len(added)
            if "needs_review" in added:
                counts["needs_review"] += int(added["needs_review"].sum())
    return dict(counts)


def tag_chunk(tag: Tag, known: bool, chunk: tuple[pd.DataFrame, Dataset]) -> pd.DataFrame:
    """Return the columns to add to one chunk, indexed by row number. It needs no other chunk."""
    rows, data = chunk
    X = data.X.set_axis(rows.index) if isinstance(data.X, pd.DataFrame) else data.X
    return tag(X, _known_cells(rows, data) if known else None).set_axis(rows.index)


def _known_cells(rows: pd.DataFrame, data: Dataset) -> pd.DataFrame | Labels:
    """Return what the file writes: its tags, and the noes in any yes/no columns."""
    if (tags := data.known_tags) is None:
        raise ValueError(
            f"The data {data.name!r} has no labels to keep. Give a tagged file, or name its label "
            "columns with --labels (labels= in Python)."
        )
    label_columns = [name for name in rows.columns if name not in data.feature_names]
    places = match_columns(data.label_names, label_columns)
    if data.layout.format != "arff" and set(places) <= {None}:
        return tags
    cells = np.array(data.labels, np.float32)
    for label, place in enumerate(places if data.layout.format != "arff" else []):
        blank = place is None or column_text(rows[label_columns[place]]).str.strip() == ""
        cells[(cells[:, label] == 0) & np.asarray(blank, bool), label] = np.nan
    return pd.DataFrame(cells, index=rows.index, columns=data.label_names)
