"""TF-IDF over words, pairs of words and the letter n-grams inside words.

Letter n-grams are listed once for each distinct word, and a sparse product then counts them in
every text. That is many times faster than cutting up each text.
"""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import count, repeat
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ...runtime import row_chunks
from .._cells import column_text
from .._dataset import narrow_csr
from ._tokens import TEXT_LETTERS, number_words

_MAX_WORDS, _MAX_PAIRS, _MAX_NGRAMS = 20_000, 20_000, 30_000
_NGRAM_SIZES = (2, 3, 4, 5)
# The length of each block in a typical text. Together they come to about 1.
_LENGTHS = (0.4, 0.45, 0.8)
_FIT_LETTERS = 10_000_000
_SCALE_TEXTS = 2000


class TextEncoder:
    """Three blocks of sublinear TF-IDF. Fitted on construction.

    A block is divided by the square root of its length. Dividing by the length itself, as is
    usual, would weaken the evidence for each label in a long text that has several.
    """

    def __init__(self, column: pd.Series) -> None:
        texts = column_text(column)
        # A vocabulary settles long before the texts run out.
        texts = texts.iloc[:: int(_letters(texts).sum() // _FIT_LETTERS) + 1]
        words, rows, stream = number_words(texts.tolist())
        counts = _count(rows, stream, (len(texts), len(words)))
        self.words, word_rows = _commonest(np.array(words, str), _rows_with(counts), _MAX_WORDS, 1)

        pair_rows, keys = self._pairs(rows, self._positions(words)[stream])
        pairs, codes = np.unique(keys, return_inverse=True)
        n_rows = _rows_with(_count(pair_rows, codes, (len(texts), len(pairs))))
        self.pairs, pair_rows = _commonest(pairs, n_rows, _MAX_PAIRS, 2)

        numbering: dict[str, int] = defaultdict(count().__next__)
        spelling = _spell(words, lambda ngrams: map(numbering.__getitem__, ngrams), None)
        n_rows = np.zeros(len(numbering), dtype=int)
        for part in _parts(texts):
            n_rows += _rows_with(counts[part] @ spelling)
        self.ngrams, ngram_rows = _commonest(np.array(list(numbering), str), n_rows, _MAX_NGRAMS, 2)

        self.idfs = [
            (1 + np.log((1 + len(texts)) / (1 + n_rows))).astype(np.float32)
            for n_rows in (word_rows, pair_rows, ngram_rows)
        ]
        sample = texts.iloc[:: len(texts) // _SCALE_TEXTS + 1]
        norms = np.hstack([[_norms(block) for block in part] for part in self._tfidf(sample)])
        typical = [np.median(each[each > 0]) if each.any() else 1.0 for each in norms]
        self.scales = (_LENGTHS / np.sqrt(typical)).astype(np.float32)

    def transform(self, column: pd.Series) -> sparse.csr_array:
        parts = []
        for blocks in self._tfidf(column_text(column)):
            for block, scale in zip(blocks, self.scales, strict=True):
                block.data *= scale / np.repeat(np.sqrt(_norms(block)), np.diff(block.indptr))
            parts.append(sparse.hstack(blocks, format="csr"))
        return sparse.vstack(parts, format="csr") if len(parts) > 1 else parts[0]

    def names(self) -> list[str]:
        words = [*self.words.tolist(), "<edge>"]
        pairs = (divmod(key, len(words)) for key in self.pairs.tolist())
        return [
            *(f": {word}" for word in words[:-1]),
            *(f": {words[first]} {words[second]}" for first, second in pairs),
            *(f": [{ngram}]" for ngram in self.ngrams.tolist()),
        ]

    def _tfidf(self, texts: pd.Series) -> Iterator[list[sparse.csr_array]]:
        """Yield the three blocks, unscaled, for a part of the rows at a time."""
        words, rows, stream = number_words(texts.tolist())
        counts = _count(rows, stream, (len(texts), len(words)))
        positions = self._positions(words)
        lookup = _count(np.arange(len(words)), positions, (len(words), len(self.words)))
        rows, keys = self._pairs(rows, positions[stream])
        pairs = _count(rows, pd.Index(self.pairs).get_indexer(keys), (len(texts), len(self.pairs)))
        numbering = dict(zip(self.ngrams.tolist(), count()))
        spelling = _spell(
            words, lambda ngrams: map(numbering.get, ngrams, repeat(-1)), len(numbering)
        )
        for part in _parts(texts):
            blocks = [counts[part] @ lookup, pairs[part], counts[part] @ spelling]
            for block, idf in zip(blocks, self.idfs, strict=True):
                block.sort_indices()  # So that a row sums alike in any batch.
                block.data = (1 + np.log(block.data)) * idf[block.indices]
            yield blocks

    def _positions(self, words: list[str]) -> np.ndarray:
        numbering = dict(zip(self.words.tolist(), count()))
        return np.array([numbering.get(word, -1) for word in words], dtype=np.int64)

    def _pairs(self, rows: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the row and key of each two known words in sequence. A text's edge is a word."""
        edge = len(self.words)
        starts, ends = np.diff(rows, prepend=-1) > 0, np.diff(rows, append=-1) != 0
        first = np.concatenate([np.where(starts, edge, np.roll(known, 1)), known[ends]])
        second = np.concatenate([known, np.full(ends.sum(), edge)])
        keep = (first >= 0) & (second >= 0)
        return np.concatenate([rows, rows[ends]])[keep], (first * (edge + 1) + second)[keep]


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
    found = np.array(columns)
    rows = np.repeat(np.arange(len(words), dtype=np.int32), np.diff(ends))
    width = int(found.max(initial=-1)) + 1 if width is None else width
    return _count(rows, found, (len(words), width))


def _count(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """Count pairs of a row and a column, skipping the column -1."""
    keep = columns >= 0
    ones = np.ones(keep.sum(), dtype=np.float32)
    return narrow_csr(sparse.coo_array((ones, (rows[keep], columns[keep])), shape=shape))


def _rows_with(counts: sparse.csr_array) -> np.ndarray:
    return np.bincount(counts.indices, minlength=counts.shape[1])


def _commonest(
    terms: np.ndarray, n_rows: np.ndarray, most: int, least_rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """Keep the terms that are in the most rows. Ties go by term, never by row order."""
    enough = np.flatnonzero(n_rows >= least_rows)
    kept = enough[np.lexsort((terms[enough], -n_rows[enough]))[:most]]
    return terms[kept], n_rows[kept]


def _norms(block: sparse.csr_array) -> np.ndarray:
    filled = np.diff(block.indptr) > 0
    norms = np.zeros(block.shape[0], dtype=np.float32)
    norms[filled] = np.sqrt(np.add.reduceat(block.data**2, block.indptr[:-1][filled]))
    return norms


def _letters(texts: pd.Series) -> np.ndarray:
    return np.minimum(texts.str.len().to_numpy(dtype=int), TEXT_LETTERS)


def _parts(texts: pd.Series) -> list[slice]:
    """Cut rows so that their n-gram counts fit the working memory."""
    return row_chunks(len(texts), 100 * _letters(texts).mean()) if len(texts) else [slice(0, 0)]
