"""A table file, and what its reader finds out about how it was saved."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from .._options import ReadOptions


@dataclass
class TableFile:
    """What a reader is told of a file, and what it notes for later passes and for a copy.

    Attributes
    ----------
    options : ReadOptions
        The reader fills in the encoding, separator and sheet that it finds.
    features, label_columns : sequence of str
        Column names to expect, which help to find the separator, sheet and header.
    headerless : bool
        Whether the training file had no header.
    header : dict of str to object
        Each column's name as it was written, under its tidy and unique name.
    above : list of lists
        The rows above the header, empty ones included.
    unused : list of str
        Columns that only a copy needs: blank margins, and an unnamed pandas index.
    schema : Schema or None
        A Parquet file's types and metadata.
    sheet_part : str
        The member of a workbook's archive that holds the sheet.
    """

    path: Path
    format: str
    options: ReadOptions
    features: Sequence[str] = ()
    label_columns: Sequence[str] = ()
    headerless: bool = False
    header: dict[str, object] = field(default_factory=dict)
    above: list[list[object]] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)
    schema: pa.Schema | None = None
    sheet_part: str = ""
    _warnings: set[str] = field(default_factory=set)

    @property
    def is_grid(self) -> bool:
        """Whether the file is rows of cells, which may hold titles, blanks and totals."""
        return self.format in ("csv", "excel")

    def warn(self, message: str) -> None:
        """Warn once, however often the file is read."""
        if message not in self._warnings:
            self._warnings.add(message)
            warnings.warn(message, stacklevel=3)
