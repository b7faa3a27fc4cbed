"""The arguments and flags that every command which reads a file shares.

A command takes them like this::

    @with_reading_flags
    def command(data: Data, labels: Labels = None, *, reading: dict[str, Any]) -> None:
        dataset = read(data, labels, **reading)
"""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

_DATA_HELP = "A CSV, TSV, Excel, Parquet, JSON Lines, ARFF or LibSVM file, or a catalogue name."

Data = Annotated[str, typer.Argument(metavar="DATA", help=_DATA_HELP, show_default=False)]
ManyData = Annotated[
    list[str], typer.Argument(metavar="DATA...", help=_DATA_HELP, show_default=False)
]
Labels = Annotated[
    str | None,
    typer.Option(
        "--labels",
        metavar="SPEC",
        help="A column of tags, or 0/1 columns: a,b,c or 'tag_*' or first:N or last:N.",
    ),
]

# One flag for each field of ReadOptions: its type, placeholder and help.
_READING_FLAGS: dict[str, tuple[Any, str, str]] = {
    "separator": (str | None, "CHAR", "What separates a CSV file's cells, such as ';' or tab."),
    "encoding": (str | None, "NAME", "A text file's encoding, such as cp1252."),
    "decimal": (str | None, ".|,", "The decimal mark."),
    "date_order": (str | None, "dmy|mdy|ymd", "How to read a date such as 01/02/03."),
    "sheet": (str | None, "NAME", "An Excel sheet's name, or its number from 1."),
    "header_row": (int | None, "N", "The row that holds the column names, from 1, or 0 for none."),
    "tag_separator": (str | None, "TEXT", "What separates the tags in a cell, or 'none'."),
    "blank_tags": (
        str | None,
        "none|unknown",
        "Whether a blank label cell means no tags, or not yet labelled.",
    ),
    "label_names": (
        str | None,
        "FILE",
        "One name a line for the tags 0, 1, ...; or two columns: tag and description.",
    ),
    "merge_by": (str | None, "COLUMN", "Merge the rows that share an id, or 'none'."),
    "unknown_value": (str | None, "TEXT", "A label cell that means unknown, such as -1."),
}


def with_reading_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's ``reading`` parameter by the flags that say how a file was saved.

    The command receives the flags that were given, as keywords for ``read``.
    """

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        flags = {name: arguments.pop(name, None) for name in _READING_FLAGS}
        given = {name: value for name, value in flags.items() if value is not None}
        command(**arguments, reading=given)

    signature = inspect.signature(command, eval_str=True)
    parameters = [each for name, each in signature.parameters.items() if name != "reading"]
    for name, (kind, metavar, text) in _READING_FLAGS.items():
        flag = typer.Option(
            f"--{name.replace('_', '-')}",
            metavar=metavar,
            help=text,
            rich_help_panel="Reading files (found from the file unless given)",
        )
        parameters.append(
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, flag]
            )
        )
    wrapper.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {each.name: each.annotation for each in parameters}
    return wrapper
