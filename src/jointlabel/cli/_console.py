"""Printing: results go to standard output, and everything else to standard error."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from ..runtime import printable


def show(text: str = "") -> None:
    """Print a paragraph of results, wrapped to the terminal."""
    _console().print(_printable_lines(text))


def tell(text: str) -> None:
    """Print a remark, warning or error on standard error."""
    print(_printable_lines(text), file=sys.stderr)


def show_table(header: Sequence[str], rows: Iterable[Sequence[Any]], *, n_text: int = 1) -> None:
    """Print a table whose first ``n_text`` columns are text, and the rest figures."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(header):
        table.add_column(
            printable(name), justify="left" if index < n_text else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(*map(printable, row))
    _console().print(table)


def show_json(value: Any) -> None:
    """Print strict JSON."""
    print(json.dumps(value, indent=2, allow_nan=False), flush=True)


def _console() -> Console:
    return Console(markup=False, emoji=False, highlight=False)


def _printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))
