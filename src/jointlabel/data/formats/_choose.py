"""Choosing the reader or writer for a file."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from ...runtime import atomic_path
from .._options import ReadOptions
from .._streams import PACKERS, inner_name, open_binary

_ENDINGS = {
    "csv": (".csv", ".tsv", ".tab"),
    "excel": (".xlsx", ".xlsm"),
    "parquet": (".parquet", ".pq"),
    "json": (".jsonl", ".ndjson", ".json"),
    "arff": (".arff",),
    "libsvm": (".svm", ".libsvm"),
}
_FORMATS = {ending: name for name, endings in _ENDINGS.items() for ending in endings}
_SIGNS = {
    "arff": r"(?i)\A(\s*%.*+)*+\s*@(relation|attribute)\s",
    "json": r'\A\s*(\[\s*)?\{\s*"',
    "libsvm": r"\A(\s*#.*+)*+[\d\s,.+-]*\d:[-+.\de]+(\s+\d+:|[ \t]*(#|\r|\n|\Z))",
}


def find_format(path: Path) -> str:
    """Name a file's format from its first bytes and its ending."""
    if not path.is_file():
        raise ValueError(f"{path} is a folder or a pipe. Name a file.")
    ending = inner_name(path).suffix.lower()
    with open_binary(path) as file:
        start = file.read(2**16)
    if not start:
        raise ValueError(f"{path} is empty.")
    if start.startswith(b"\xd0\xcf\x11\xe0") or ending in (".ods", ".xlsb", ".numbers"):
        raise ValueError(
            f"{path} is an old or password-protected workbook, or another program's. Save it as "
            ".xlsx or .csv, with no password."
        )
    if start.startswith((b"PK\x03\x04", b"PAR1\x15")):
        if inner_name(path).name != path.name:
            raise ValueError(f"{path} holds an Excel or Parquet file. Unpack it first.")
        return "excel" if start.startswith(b"PK") else "parquet"
    if ending in _FORMATS:
        return _FORMATS[ending]
    text = start.decode("ascii", "ignore").replace("\0", "").replace("\r", "\n")
    return next((name for name, sign in _SIGNS.items() if re.search(sign, text)), "csv")


def has_data_ending(path: Path) -> bool:
    """Tell whether a file's name says that it holds data."""
    name = Path(path.stem) if path.suffix.lower() in PACKERS else path
    return name.suffix.lower() in _FORMATS


def read_rows(
    path: Path, options: ReadOptions, expected: Sequence[str] = ()
) -> Iterator[pd.DataFrame]:
    """Yield a table's cells as the user saved them, in at least one chunk.

    Chunks are indexed by row number. Column names that are ``expected`` help to find the
    separator, sheet and header. What is found is noted in ``options``, for a second pass.
    """
    name = find_format(path)
    # Each format's library loads only when it is needed.
    module = import_module(f"._{name}", __package__)
    return getattr(module, f"read_{name}")(path, options, expected)


@contextmanager
def write_table(
    path: str | os.PathLike[str], *, source: str | os.PathLike[str] | None = None
) -> Iterator[Callable[[pd.DataFrame], None]]:
    """Yield a function that appends DataFrames to a file, which appears only once it is whole.

    The ending chooses CSV, TSV, Excel, Parquet or JSON Lines. ``source`` is the file that the
    rows came from: it is never overwritten, and a CSV file keeps its byte-order mark.
    """
    path = Path(path)
    packer = PACKERS.get(path.suffix.lower())
    ending = (Path(path.stem) if packer else path).suffix.lower()
    name = _FORMATS.get(ending, "")
    if name not in (("csv", "json") if packer else ("csv", "json", "excel", "parquet")) or (
        ending == ".xlsm"
    ):
        raise ValueError(
            f"Cannot tell how to write {path}. End its name with .csv, .tsv, .xlsx, .parquet or "
            ".jsonl; text formats may add .gz, .bz2 or .xz."
        )
    marked = False
    if source is not None and Path(source).is_file():
        if path.exists() and path.samefile(source):
            raise ValueError(f"{path} is the input file. Write to another name.")
        with open_binary(Path(source)) as file:
            marked = file.read(3).startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"))
    settings: dict[str, Any] = {}
    if name == "csv":
        settings["separator"] = "," if ending == ".csv" else "\t"
        settings["encoding"] = "utf-8-sig" if marked else "utf-8"
    elif name == "json":
        settings["as_list"] = ending == ".json"
    writer = getattr(import_module(f"._{name}", __package__), f"write_{name}")
    with atomic_path(path) as scratch, ExitStack() as stack:
        file = stack.enter_context(scratch.open("wb"))
        if packer:
            # Given a named file, gzip would record the scratch name.
            named = packer.__name__ == "gzip"
            packed = packer.GzipFile(path.name, "wb", 6, file) if named else packer.open(file, "wb")
            file = stack.enter_context(packed)
        yield stack.enter_context(writer(file, **settings))
