"""The settings that say how a file was saved, and the wording that points to them."""

import codecs
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ..runtime import check_choice, check_number

# A file of names, the names of the tags 0, 1 and so on, or each tag's description.
LabelNameSource = str | os.PathLike[str] | Sequence[str] | Mapping[str, str]
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "newline": "\n", "\\n": "\n"}


@dataclass
class ReadOptions:
    """How a file was saved. Whatever is left as None is found from the file itself.

    :func:`jointlabel.read` documents each field.
    """

    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    sheet: str | int | None = None
    header_row: int | None = None
    tag_separator: str | None = None
    blank_tags: str | None = None
    label_names: LabelNameSource | None = None
    merge_by: str | None = None
    unknown_value: str | float | None = None

    def __post_init__(self) -> None:
        if self.separator is not None:
            self.separator = _SEPARATOR_NAMES.get(self.separator, self.separator)
            if len(self.separator) != 1 or self.separator in '"\r\n':
                raise ValueError(
                    f"{option('separator')} must be one character or 'tab'; got {self.separator!r}."
                )
        if self.tag_separator is not None:
            self.tag_separator = _SEPARATOR_NAMES.get(self.tag_separator, self.tag_separator)
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except LookupError:
                raise ValueError(
                    f"{option('encoding')} must name a text encoding, such as utf-8 or cp1252; "
                    f"got {self.encoding!r}."
                ) from None
        if self.header_row is not None:
            check_number(option("header_row"), self.header_row, 0, integer=True)
        check_choice(option("decimal"), self.decimal, (".", ",", None))
        check_choice(option("date_order"), self.date_order, ("dmy", "mdy", "ymd", None))
        check_choice(option("blank_tags"), self.blank_tags, ("none", "unknown", None))


def option(name: str) -> str:
    """Name a setting for users of both the command line and Python."""
    return f"--{name.replace('_', '-')} ({name}= in Python)"


def counted(number: int, noun: str) -> str:
    """Return "1 row" or "2 rows"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listed(names: Iterable[object], most: int = 8) -> str:
    """Quote the first few names, for a message."""
    names = list(names)
    text = ", ".join(map(quoted, names[:most]))
    return f"{text} and {len(names) - most:,} more" if len(names) > most else text


def quoted(value: object) -> str:
    """Quote a name or cell for a message, cut short if it is long."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")
