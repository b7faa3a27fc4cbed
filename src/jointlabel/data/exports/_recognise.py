"""The table of tools, and the few whose exports need only a line or two."""

from collections.abc import Callable

import pandas as pd

from .._label_spec import column_key, match_columns
from ..formats._choose import LINE_FORMATS
from ..formats._table_file import TableFile
from . import _label_studio, _parquet_metadata, _prodigy, _review
from ._view import View

Recognises = Callable[[pd.DataFrame, TableFile], bool]
Reads = Callable[[View, TableFile], None]


def _has(*names: str) -> Recognises:
    return lambda rows, file: None not in match_columns(names, list(rows.columns))


def _read_json_keys(view: View, file: TableFile) -> None:
    """Join the keys that differ only in case, as in exports that were put end to end."""
    first: dict[str, str] = {}
    for name in list(view.cells.columns):
        own = first.setdefault(column_key(str(file.header[name])), name)
        if own != name and not (view.cells[own].notna() & view.cells[name].notna()).any():
            cells = view.cells[own].where(view.cells[own].notna(), view.cells[name])
            view.cells = view.cells.assign(**{own: cells}).drop(columns=name)
    view.cells = view.cells.where(view.cells.notna(), None)


def _read_lines(view: View, file: TableFile) -> None:
    view.label_columns, view.aliases = ["labels"], ["label", "tags", "subjects", "2"]


def _is_doccano(rows: pd.DataFrame, file: TableFile) -> bool:
    return _has("id", "label", "Comments")(rows, file) and bool(
        View.of(rows).text("comments").str.startswith("[").all()
    )


def _read_doccano(view: View, file: TableFile) -> None:
    view.hide("comments")
    view.find_labels("label")
    view.options = {"tag_separator": "#"}


def _read_annif_table(view: View, file: TableFile) -> None:
    view.find_labels("subject_uris")


def _read_extreme(view: View, file: TableFile) -> None:
    view.hide("uid", "target_rel")
    view.find_labels("target_ind")


# How each layout is recognised from its first rows, and how it is read. Several may apply.
_LAYOUTS: dict[str, tuple[Recognises, Reads]] = {
    "JSON records": (lambda rows, file: file.format == "json", _read_json_keys),
    "fastText or Annif lines": (lambda rows, file: file.format in LINE_FORMATS, _read_lines),
    "pandas Parquet": (lambda rows, file: bool(file.schema), _parquet_metadata.read_categories),
    "Hugging Face": (lambda rows, file: bool(file.schema), _parquet_metadata.read_class_names),
    "Label Studio tasks": (_label_studio.has_tasks, _label_studio.read_tasks),
    "Label Studio table": (_has("annotation_id", "annotator", "id"), _label_studio.read_table),
    "Prodigy": (_prodigy.has_answers, _prodigy.read_answers),
    "doccano": (_is_doccano, _read_doccano),
    "Annif table": (_has("text", "subject_uris"), _read_annif_table),
    "Extreme Classification Repository": (_has("uid", "target_ind"), _read_extreme),
    "jointlabel review": (_review.has_statuses, _review.read_statuses),
}


def recognise(first_rows: pd.DataFrame, file: TableFile) -> Callable[[pd.DataFrame], View]:
    """Return the function that gives the meaning of any rows of this file."""
    readers = [read for fits, read in _LAYOUTS.values() if fits(first_rows, file)]

    def view_of(rows: pd.DataFrame) -> View:
        view = View.of(rows.drop(columns=file.unused) if file.unused else rows)
        for read in readers:
            read(view, file)
        return view

    return view_of
