"""From label columns to a 0/1 matrix: either cells of tags, or one yes/no column for each label."""

import warnings
from collections import Counter, defaultdict
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .. import _limits
from .._cells import GAPS, column_text
from .._dataset import Layout, compact_labels, narrow_csr
from .._label_spec import match_columns, name_key, truth
from .._options import ReadOptions, listed, option, quoted
from ._tags import find_tag_separator, split_tags

_UNKNOWN = (GAPS - {""}) | {"?", "na"}
# Enough distinct cells to show how a file writes its labels.
_SURVEY_CELLS = 50_000


class LabelReader:
    """Reads the label columns of one file: ``survey`` every chunk, ``settle``, then ``read``."""

    def __init__(
        self, columns: list[str], like: Layout | None, options: ReadOptions, place: object
    ) -> None:
        self.columns, self._like, self._options, self._place = columns, like, options, place
        self._cells: Counter[str] = Counter()
        self._known = {name_key(name): name for name in (like.label_names if like else [])}
        self.separator: str | None = None
        self.blank_tags = options.blank_tags or (like.blank_tags if like else None)

    def survey(self, rows: pd.DataFrame) -> None:
        """Note how the labels are written."""
        for name in self.columns:
            if len(self._cells) < _SURVEY_CELLS:
                self._cells.update(column_text(rows[name]).value_counts(sort=False).to_dict())

    def settle(self) -> None:
        """Decide between tags and yes/no columns, and find the separator."""
        given, like = self._options.tag_separator, self._like
        if given is not None:
            self.separator = "" if given == "none" else given
        elif self._holds_tags():
            usual = (like and like.tag_separator) or ""
            self.separator = find_tag_separator(self._cells, self._known, usual, str(self._place))

    def _holds_tags(self) -> bool:
        if self._like and None not in match_columns(self.columns, self._like.label_columns):
            return self._like.tag_separator is not None
        words: Counter[str] = Counter()
        for cell, count in self._cells.items():
            if (word := name_key(cell)) and word not in _UNKNOWN:
                words[word] += count
        meanings = [truth(word) for word in words]
        if len(self.columns) == 1:
            return not words or None in meanings or meanings.count(1) > 1
        # Stray values among yes/no cells are mistakes to report, not tags.
        flags = sum(n for word, n in words.items() if truth(word) is not None or _is_number(word))
        return 2 * flags < words.total()

    def read(self, rows: pd.DataFrame) -> tuple[Any, list[str]]:
        """Return Y and its label names: those of training first, if any, and then new ones."""
        return self._read_flags(rows) if self.separator is None else self._read_tags(rows)

    def _read_flags(self, rows: pd.DataFrame) -> tuple[Any, list[str]]:
        trained = list(self._known.values())
        found = match_columns(self.columns, trained)
        new = [name for name, index in zip(self.columns, found, strict=True) if index is None]
        names = trained + new
        Y = np.full((len(rows), len(names)), np.nan, dtype=np.float32)
        blank = np.zeros(Y.shape, dtype=bool)
        for name, index in zip(self.columns, match_columns(self.columns, names), strict=True):
            codes, cells = pd.factorize(column_text(rows[name]))
            words = [name_key(cell) for cell in cells]
            for code, word in enumerate(words):
                if word and word not in _UNKNOWN and truth(word) is None:
                    raise ValueError(
                        f"{self._place}, row {rows.index[codes == code][0]}: the label column "
                        f"{quoted(name)} has {quoted(cells[code])}, where 0/1, yes/no or x/blank "
                        f"belongs. Correct the cell, or choose other columns with "
                        f"{option('labels')}."
                    )
            Y[:, index] = np.array([truth(word) for word in words], dtype=float)[codes]
            blank[:, index] = np.array([not word for word in words], dtype=bool)[codes]
        # Where "no" is written out, a blank is a gap. Where only ticks are, it is the "no".
        ticks_only = not any(truth(cell) == 0 for cell in self._cells)
        if self.blank_tags == "unknown":
            blank &= ticks_only & (Y == 1).any(axis=1, keepdims=True)
        if ticks_only or self.blank_tags:
            Y[blank] = 0
        elif blank.any():
            warnings.warn(
                f"{self._place}: blank cells among written 0s or nos were read as unknown. If "
                f"they mean no, set {option('blank_tags')} to 'none'.",
                stacklevel=2,
            )
        return compact_labels(Y), names

    def _read_tags(self, rows: pd.DataFrame) -> tuple[Any, list[str]]:
        texts = pd.concat([column_text(rows[name]) for name in self.columns])
        codes, distinct = pd.factorize(texts)
        cells = distinct.tolist()
        unknown = np.array([cell.strip() == "?" for cell in cells], dtype=bool)
        blank = np.array([name_key(cell) in GAPS for cell in cells], dtype=bool)
        tags = [
            [] if skip else split_tags(cell, self.separator or "", self._known)
            for cell, skip in zip(cells, unknown | blank, strict=True)
        ]
        spellings: dict[str, Counter[str]] = defaultdict(Counter)
        for cell_tags, count in zip(tags, np.bincount(codes).tolist(), strict=True):
            for tag in cell_tags:
                spellings[name_key(tag)][tag] += count
            if len(spellings) > _limits.DISTINCT_TAGS:
                raise ValueError(
                    f"{self._place} has over {_limits.DISTINCT_TAGS:,} distinct tags, which is the "
                    f"limit. Check {option('labels')} and {option('tag_separator')}."
                )
        names = self._name_tags(spellings)
        order = {key: index for index, key in enumerate(names)}
        columns = [order[name_key(tag)] for tag in chain.from_iterable(tags)]
        ends = np.cumsum([0, *map(len, tags)])
        by_cell = sparse.csr_array((np.ones(len(columns)), columns, ends), (len(cells), len(names)))
        codes = codes.reshape(len(self.columns), len(rows))
        Y = narrow_csr(sum((by_cell[each] for each in codes[1:]), by_cell[codes[0]]))
        Y.data[:] = 1
        gaps = (unknown | blank)[codes].all(axis=0)
        if self.blank_tags != "unknown":
            gaps &= unknown[codes].any(axis=0)
        if gaps.any():
            Y = Y.toarray()
            Y[gaps] = np.nan
        return compact_labels(Y), list(names.values())

    def _name_tags(self, spellings: dict[str, Counter[str]]) -> dict[str, str]:
        """Name each tag as in training, or else by its commonest spelling."""
        new = sorted(set(spellings) - set(self._known))
        names = self._known | {key: spellings[key].most_common(1)[0][0] for key in new}
        merged = [tag for key in new for tag in spellings[key] if tag != names[key]]
        if merged and self._like is None:
            pairs = (f"{quoted(tag)} as {quoted(names[name_key(tag)])}" for tag in merged[:8])
            more = f" and {len(merged) - 8:,} more" if len(merged) > 8 else ""
            warnings.warn(
                f"{self._place}: merged spellings of tags, reading {', '.join(pairs)}{more}.",
                stacklevel=2,
            )
        return names


def suggest_labels(rows: pd.DataFrame) -> str:
    """Return a sentence that lists the columns most likely to hold labels."""
    tags, flags = [], []
    for name, column in rows.head(1000).items():
        cells = [cell for cell in column_text(column).tolist() if name_key(cell) not in GAPS]
        parts = [
            tag
            for cell in cells
            for mark in [_commonest_mark(cell)]
            for tag in split_tags(cell, mark)
        ]
        if cells and all(truth(cell) is not None or cell == "?" for cell in set(cells)):
            flags.append(name)
        elif any(word in name_key(name) for word in ("tag", "label", "categor", "topic", "genre")):
            tags.append(name)
        elif len(parts) > len(cells) and 2 * len(set(parts)) <= len(parts):
            tags += [] if all(map(_is_number, cells)) else [name]
    hints = [f" Likely columns of tags: {listed(tags)}."] if tags else []
    hints += [f" Columns of 0/1 or yes/no: {listed(flags)}."] if flags else []
    return "".join(hints) or f" The columns are {listed(rows.columns, 20)}."


def _commonest_mark(cell: str) -> str:
    return max(";|,\n", key=cell.count)


def _is_number(word: str) -> bool:
    return word.lstrip("+-").replace(".", "", 1).replace(",", "", 1).isdigit()
