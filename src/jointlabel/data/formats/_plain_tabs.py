"""TSV files from writers that never quote, in which a quote is part of the text."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import dropwhile

from .._streams import read_lines
from ._header import Row
from ._table_file import TableFile

_QUOTED = re.compile(r'"(?:[^"]++|"")*+"')


def has_plain_tabs(file: TableFile) -> bool:
    """Tell whether every line has the same number of tabs, while the quotes break the rules."""

    def below_title() -> Iterator[str]:
        lines = read_lines(file.path, file.options.encoding, padded=True)
        return dropwhile(lambda line: "\t" not in line, (x for x in lines if x.strip("\r\n")))

    by_line = Counter(line.count("\t") + 1 for line in below_title())
    if len(by_line) != 1:
        return False
    try:
        by_quotes = Counter(map(len, csv.reader(below_title(), delimiter="\t", strict=True)))
    except csv.Error:
        return True
    if by_quotes.keys() == by_line.keys() and by_quotes != by_line:
        file.warn(
            f"{file.path}: quotes join {by_line.total():,} lines into {by_quotes.total():,} rows. "
            "If each line is a row, remove the stray quotes."
        )
    return by_quotes.keys() != by_line.keys()


def parse_plain_tabs(lines: Iterable[str]) -> Iterator[Row]:
    """Yield the lines that are not empty, split at every tab."""
    for number, line in enumerate(lines, 1):
        cells = line.rstrip("\r\n").split("\t")
        if '"' in line:
            cells = [c[1:-1].replace('""', '"') if _QUOTED.fullmatch(c) else c for c in cells]
        if len(cells) > 1 or cells[0].strip():
            yield number, cells
