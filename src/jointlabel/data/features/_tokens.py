"""Cutting texts into words, in any script."""

import re
import unicodedata
from array import array
from collections import defaultdict
from functools import cache
from itertools import count

import numpy as np

TEXT_LETTERS = 100_000
_WORD_LETTERS = 24
_ASCII_TOKEN = re.compile(rf"[a-z0-9]{{1,{_WORD_LETTERS}}}|[!-~]")
_DROPPED = re.compile("[\xad\u0300-\u036f\u200b-\u200f\u2060\ufe0f\ufeff]")
_QUOTES = str.maketrans("‘’“”–—", "''\"\"--")


def tokenize(text: str) -> list[str]:
    """Cut a text into lower-case words without accents, and single marks."""
    if text.isascii():
        return _ASCII_TOKEN.findall(text.lower())
    text = _DROPPED.sub("", unicodedata.normalize("NFKD", text).casefold()).translate(_QUOTES)
    return _unicode_token().findall(unicodedata.normalize("NFC", text))


def number_words(texts: list[str]) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Return the distinct words, and for each word in turn its text's row and its own number."""
    numbering: dict[str, int] = defaultdict(count().__next__)
    stream, ends = array("i"), array("q", [0])
    for text in texts:
        stream.extend(map(numbering.__getitem__, tokenize(text[:TEXT_LETTERS])))
        ends.append(len(stream))
    rows = np.repeat(np.arange(len(texts), dtype=np.int32), np.diff(ends))
    return list(numbering), rows, np.array(stream)


@cache
def _unicode_token() -> re.Pattern[str]:
    # Python's \w leaves out vowel signs, and so would cut Hindi or Thai words apart.
    signs = "".join(c for c in map(chr, range(0x10000)) if unicodedata.category(c)[0] == "M")
    # Each Chinese or Japanese character stands alone, and the pairs of words then join them.
    alone = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
    word = rf"(?:[^\W_{alone}]|[{signs}]){{1,{_WORD_LETTERS}}}"
    return re.compile(rf"{word}|[^\s\x00-\x1f\x7f-\x9f]")
