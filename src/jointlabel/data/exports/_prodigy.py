"""Prodigy's ``db-out``: a task on each line, with the annotator's ``answer``."""

import pandas as pd

from .._cells import column_text
from .._label_spec import tidy
from ..formats._table_file import TableFile
from ._view import View

_BOOKKEEPING = {
    "answer",
    "accept",
    "options",
    "config",
    "meta",
    "label",
    "spans",
    "tokens",
    "score",
}
_MOST_LABELS = 2000


def has_answers(rows: pd.DataFrame, file: TableFile) -> bool:
    """Recognise tasks that were accepted, rejected or ignored."""
    if "answer" not in rows or {"accept", "_input_hash", "_task_hash"}.isdisjoint(rows.columns):
        return False
    return bool(column_text(rows["answer"]).isin(["accept", "reject", "ignore", ""]).all())


def read_answers(view: View, file: TableFile) -> None:
    """Keep the accepted choices, or else gather the yes/no answers about each text."""
    cells = view.cells
    answers = column_text(cells["answer"]).to_numpy(object)
    view.hidden |= {name for name in cells if name in _BOOKKEEPING or name.startswith("_")}
    view.left_out[answers == "ignore"] = "ignored in Prodigy"
    view.untagged = answers == ""
    if "accept" in cells:
        view.left_out[answers == "reject"] = "rejected in Prodigy"
        view.label_columns, view.checked = ["accept"], answers == "accept"
    elif "label" in cells:
        # Each task asks about one label, and says nothing of the others.
        asked = [tidy(label) for label in column_text(cells["label"])]
        names = sorted(set(asked) - {""})
        if len(names) > _MOST_LABELS or set(names) & set(cells.columns):
            raise ValueError(
                f"{file.path} asks about over {_MOST_LABELS:,} labels one at a time, or about one "
                "that is named like a key. Save one record for each text, with a list of tags."
            )
        said = list(zip(asked, ["1" if each == "accept" else "0" for each in answers], strict=True))
        view.add({name: [flag if label == name else "?" for label, flag in said] for name in names})
        view.label_columns, view.aliases = names, ["label", "answer"]
        view.options = {"merge_by": "_input_hash" if "_input_hash" in cells else "text"}
