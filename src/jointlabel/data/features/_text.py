"""TF-IDF over words, pairs of words and the letter n-grams inside words.

Letter n-grams are listed once for each distinct word, and a sparse product then counts them in
every text. That is many times faster than cutting up each text.
"""

import re
import sys
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from itertools import count, repeat
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ...runtime import row_chunks
from .._cells import column_text
from .._dataset import narrow_csr

_MAX_WORDS, _MAX_PAIRS, _MAX_NGRAMS = 20_000, 20_000, 30_000
_NGRAM_SIZES = (2, 3, 4, 5)
_WEIGHTS = (0.6, 0.4, 0.7)
_WORD_LETTERS = 24
_TEXT_LETTERS = 100_000
_FIT_LETTERS = 20_000_000


class TextEncoder:
    """Three blocks of sublinear TF-IDF, each scaled to a fixed length. Fitted on construction."""

    def __init__(self, column: pd.Series) -> None:
        texts = column_text(column)
        # A vocabulary settles long before the texts run out.
        texts = texts.iloc[:: int(_lengths(texts).sum() // _FIT_LETTERS) + 1]
        tokens = _Tokens(texts.tolist())
        counts = tokens.counts()
        word_rows = np.bincount(counts.indices, minlength=len(tokens.words))
        words = np.array(tokens.words, dtype=str)
        kept = _commonest(word_rows, words, _MAX_WORDS, 1)
        self.words = words[kept]

        rows, keys = tokens.pairs(self._word_positions(tokens), len(self.words))
        pairs, codes = np.unique(keys, return_inverse=True)
        pair_rows = _rows_with(_count(rows, codes, (len(texts), len(pairs))))
        kept_pairs = _commonest(pair_rows, pairs, _MAX_PAIRS, 2)
        self.pairs = pairs[kept_pairs]

        numbering: dict[str, int] = defaultdict(count().__next__)
        spelling = _spell(tokens.words, lambda ngrams: map(numbering.__getitem__, ngrams), None)
        ngram_rows = np.zeros(spelling.shape[1], dtype=np.int64)
        for part in _parts(texts):
            ngram_rows += _rows_with(counts[part] @ spelling)
        ngrams = np.array(list(numbering), dtype=str)
        kept_ngrams = _commonest(ngram_rows, ngrams, _MAX_NGRAMS, 2)
        self.ngrams = ngrams[kept_ngrams]

        n_rows = np.concatenate([word_rows[kept], pair_rows[kept_pairs], ngram_rows[kept_ngrams]])
        self.idf = (1 + np.log((1 + len(texts)) / (1 + n_rows))).astype(np.float32)
        self.weights = np.array(_WEIGHTS, dtype=np.float32)
        self.ngram_sizes = list(_NGRAM_SIZES)

    def transform(self, column: pd.Series) -> sparse.csr_array:
        texts = column_text(column)
        tokens = _Tokens(texts.tolist())
        positions = self._word_positions(tokens)
        counts = tokens.counts()
        known = np.flatnonzero(positions >= 0)
        lookup = _count(known, positions[known], (len(positions), len(self.words)))

        rows, keys = tokens.pairs(positions, len(self.words))
        found = pd.Index(self.pairs).get_indexer(keys)
        pairs = _count(rows[found >= 0], found[found >= 0], (len(texts), len(self.pairs)))

        numbering = dict(zip(self.ngrams.tolist(), count()))
        spelling = _spell(
            tokens.words, lambda ngrams: map(numbering.get, ngrams, repeat(-1)), len(numbering)
        )
        idfs = np.split(self.idf, np.cumsum([len(self.words), len(self.pairs)]))
        parts = []
        for part in _parts(texts):
            blocks = (counts[part] @ lookup, pairs[part], counts[part] @ spelling)
            parts.append(sparse.hstack(list(map(_weigh, blocks, idfs, self.weights)), format="csr"))
        return sparse.vstack(parts, format="csr") if len(parts) > 1 else parts[0]

    def names(self) -> list[str]:
        words = self.words.tolist()
        pairs = (divmod(key, len(words)) for key in self.pairs.tolist())
        return [
            *(f": {word}" for word in words),
            *(f": {words[first]} {words[second]}" for first, second in pairs),
            *(f": [{ngram}]" for ngram in self.ngrams.tolist()),
        ]

    def _word_positions(self, tokens: "_Tokens") -> np.ndarray:
        numbering = dict(zip(self.words.tolist(), count()))
        return np.array([numbering.get(word, -1) for word in tokens.words], dtype=np.int64)


class _Tokens:
    """Some texts as one stream of word numbers."""

    def __init__(self, texts: list[str]) -> None:
        numbering: dict[str, int] = defaultdict(count().__next__)
        stream, ends = array("i"), array("q", [0])
        for text in texts:
            stream.extend(map(numbering.__getitem__, tokenize(text[:_TEXT_LETTERS])))
            ends.append(len(stream))
        self.words, self.stream, self.n_texts = list(numbering), np.array(stream), len(texts)
        self.rows = np.repeat(np.arange(len(texts), dtype=np.int32), np.diff(ends))

    def counts(self) -> sparse.csr_array:
        return _count(self.rows, self.stream, (self.n_texts, len(self.words)))

    def pairs(self, positions: np.ndarray, n_words: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the row and key of each two known words that follow one another."""
        known = positions[self.stream]
        first, second = known[:-1], known[1:]
        keep = (first >= 0) & (second >= 0) & (self.rows[:-1] == self.rows[1:])
        return self.rows[1:][keep], first[keep] * n_words + second[keep]


def tokenize(text: str) -> list[str]:
    """Cut a text into lower-case words without Latin accents, and single marks."""
    if text.isascii():
        return _ASCII_TOKEN.findall(text.lower())
    text = _DROPPED.sub("", unicodedata.normalize("NFKD", text).casefold()).translate(_QUOTES)
    return _unicode_token().findall(unicodedata.normalize("NFC", text))


_ASCII_TOKEN = re.compile(rf"[a-z0-9]{{1,{_WORD_LETTERS}}}|[!-~]")
_DROPPED = re.compile("[\xad\u0300-\u036f\u200b-\u200f\u2060\ufe0f\ufeff]")
_QUOTES = str.maketrans("‘’“”–—", "''\"\"--")


@cache
def _unicode_token() -> re.Pattern[str]:
    # Python's \w leaves out vowel signs, and so would cut Hindi or Thai words apart.
    planes = map(chr, range(min(sys.maxunicode, 0x1FFFF)))
    signs = "".join(char for char in planes if unicodedata.category(char)[0] == "M")
    # Each Chinese or Japanese character stands alone, and the pairs of words then join them.
    alone = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
    word = rf"(?:[^\W_{alone}]|(?![\x00-\xff])[{signs}]){{1,{_WORD_LETTERS}}}"
    return re.compile(rf"{word}|[^\s\x00-\x1f\x7f-\x9f]")


def _spell(
    words: list[str], number: Callable[[list[str]], Iterable[Any]], width: int | None
) -> sparse.csr_array:
    """Count each word's letter n-grams. ``number`` gives their columns, or -1 to skip them."""
    columns, ends = array("i"), array("q", [0])
    for word in words:
        padded = f" {word} "
        ngrams = [padded[i : i + n] for n in _NGRAM_SIZES for i in range(len(padded) - n + 1)]
        columns.extend(number(ngrams))
        ends.append(len(columns))
    found, rows = np.array(columns), np.repeat(np.arange(len(words)), np.diff(ends))
    width = int(found.max(initial=-1)) + 1 if width is None else width
    return _count(rows[found >= 0], found[found >= 0], (len(words), width))


def _count(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    ones = np.ones(len(rows), dtype=np.float32)
    return narrow_csr(sparse.coo_array((ones, (rows, columns)), shape=shape))


def _rows_with(counts: sparse.csr_array) -> np.ndarray:
    return np.bincount(counts.indices, minlength=counts.shape[1])


def _commonest(n_rows: np.ndarray, keys: np.ndarray, most: int, least_rows: int) -> np.ndarray:
    """Return the positions of the terms in the most rows. Ties go by key, never by row order."""
    enough = np.flatnonzero(n_rows >= least_rows)
    return enough[np.lexsort((keys[enough], -n_rows[enough]))[:most]]


def _weigh(counts: sparse.csr_array, idf: np.ndarray, length: float) -> sparse.csr_array:
    # Sorted first, so that each row's sum is the same in any batch.
    counts.sort_indices()
    counts.data = (1 + np.log(counts.data)) * idf[counts.indices]
    sizes = np.diff(counts.indptr)
    norms = np.sqrt(np.add.reduceat(counts.data**2, counts.indptr[:-1][sizes > 0]))
    counts.data *= np.repeat(length / norms, sizes[sizes > 0])
    return counts


def _lengths(texts: pd.Series) -> np.ndarray:
    return np.minimum(texts.str.len().to_numpy(dtype=int), _TEXT_LETTERS)


def _parts(texts: pd.Series) -> list[slice]:
    """Cut rows so that their n-gram counts fit the working memory."""
    return row_chunks(len(texts), 100 * _lengths(texts).mean()) if len(texts) else [slice(0, 0)]
