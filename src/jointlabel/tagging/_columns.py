"""Laying answers out as the columns that ``jointlabel predict`` adds."""

import json

import numpy as np
import pandas as pd
from scipy import sparse

from ..distributions import Answer
from ..labels import Labels

_SEPARATORS = (";", "|", ",")


def tag_cells(sets: sparse.csr_array, names: list[str], separator: str | None) -> list[str]:
    """Write each set as one cell, with the training file's separator unless a name holds it."""
    marks = [mark for mark in (separator, *_SEPARATORS) if mark]
    mark = next((mark for mark in marks if not any(mark in name for name in names)), None)
    lists = Labels(sets, names).to_lists()
    return [mark.join(tags) if mark else json.dumps(tags, ensure_ascii=False) for tags in lists]


def as_columns(
    answer: Answer, names: list[str], kept: Labels | None, separator: str | None, cut: float | None
) -> pd.DataFrame:
    """Return the columns. ``kept`` holds known tags that the model lacks."""
    sets = answer.sets if kept is None else sparse.hstack([answer.sets, kept.on], format="csr")
    cells = tag_cells(sets, names + (kept.label_names if kept else []), separator)
    columns = {"predicted_labels": pd.array(cells, "string"), "confidence": answer.confidence}
    if cut is not None:
        columns["needs_review"] = answer.confidence < cut
    for place, others in enumerate(answer.runners_up or [], start=1):
        chances = answer.runner_up_confidence[:, place - 1]
        columns[f"runner_up_{place}"] = pd.array(tag_cells(others, names, separator), "string")
        columns[f"runner_up_{place}"][chances == 0] = None
        columns[f"runner_up_{place}_confidence"] = np.where(chances > 0, chances, np.nan)
    if answer.marginals is not None:
        titles = [f"probability_{name}" for name in names]
        columns.update(zip(titles, answer.marginals.T, strict=True))
    return pd.DataFrame(columns)
