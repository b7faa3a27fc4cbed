"""Deciding which rows and tags need a person, and warning of a batch unlike training."""

import math
import threading
import warnings
from collections import Counter
from dataclasses import dataclass

import numpy as np

from ..data import Layout
from ..decisions import TagTriage, Triage
from ..distributions import Answer
from ..labels import Labels
from ..runtime import check_number, count_rows
from ._inputs import Table, as_in_training
from .checks._blanks import blank_cells
from .familiarity import FEWEST_ROWS_FOR_DRIFT, DriftWatch, Familiarity

# Now and then a cell is blank by chance, which is no news about the batch.
_MANY_BLANKS = 0.1


@dataclass
class Guard:
    """What a model knows of its training rows, beyond what its confidence reflects."""

    familiarity: Familiarity | None
    essential_columns: list[str]
    layout: Layout | None

    def reasons(self, X: Table) -> np.ndarray:
        """Say why each row's confidence cannot be trusted, or give "" for it."""
        X = as_in_training(X, self.layout)
        if self.familiarity is None or not count_rows(X):
            return np.full(count_rows(X), "", object)
        reasons = self.familiarity.reasons(X)
        for name, blank in blank_cells(X, self.essential_columns).items():
            reasons[blank] = f"the column {name!r} is blank"
        return reasons

    def warn_of(self, X: Table) -> None:
        """Warn if one whole batch is unlike training."""
        if self.essential_columns or count_rows(X) >= FEWEST_ROWS_FOR_DRIFT:
            watch = BatchWatch(self)
            watch.add(X)
            watch.warn()


class BatchWatch:
    """Sees the chunks of a batch, from any thread, and then warns if it is unlike training."""

    def __init__(self, guard: Guard) -> None:
        self._guard, self._lock = guard, threading.Lock()
        self._drift = guard.familiarity and DriftWatch(guard.familiarity)
        self._n_rows, self._n_blank = 0, Counter[str]()

    def add(self, X: Table) -> None:
        """Take note of a chunk of rows."""
        X = as_in_training(X, self._guard.layout)
        blanks = blank_cells(X, self._guard.essential_columns)
        with self._lock:
            self._n_rows += count_rows(X)
            self._n_blank.update({name: int(blank.sum()) for name, blank in blanks.items()})
            if self._drift and count_rows(X):
                self._drift.add(X)

    def warn(self) -> None:
        """Warn of a column that has gone blank, or else of drift."""
        for name, n_blank in self._n_blank.most_common(1):
            if n_blank >= _MANY_BLANKS * self._n_rows:
                warnings.warn(
                    f"The model leans on the column {name!r}, which is blank in {n_blank:,} of "
                    f"these {self._n_rows:,} rows, so their confidence cannot be trusted. If it is "
                    f"filled in after tagging, train with --column '{name}=ignore'.",
                    stacklevel=3,
                )
                return
        if self._drift and (message := self._drift.warning()):
            warnings.warn(message, stacklevel=3)


class Review:
    """Marks the rows, or the tags, that fall short of a target.

    The triages are None for a model with no held-out results.
    """

    def __init__(
        self,
        triage: Triage | None,
        target_accuracy: float | None,
        tag_triage: TagTriage | None,
        target_precision: float | None,
    ) -> None:
        self.tag_triage, self.target_precision = tag_triage, target_precision
        self.least_confidence = _threshold(triage, target_accuracy, "accuracy", "row")
        _threshold(tag_triage, target_precision, "precision", "tag")

    def columns(self, answer: Answer, reasons: np.ndarray, names: list[str]) -> dict[str, object]:
        """Return the review columns, with tags as lists. ``reasons`` (n,) are a Guard's."""
        columns: dict[str, object] = {}
        doubtful = reasons != ""
        if self.least_confidence is not None:
            reasons[~doubtful & (answer.confidence < self.least_confidence)] = "low confidence"
            columns["needs_review"] = reasons != ""
        columns["review_reason"] = reasons
        if self.tag_triage is not None and self.target_precision is not None:
            halves = self.tag_triage.split(answer, self.target_precision, doubtful)
            for title, tags in zip(("sure_labels", "labels_to_review"), halves, strict=True):
                columns[title] = Labels(tags, names).to_lists()
        return columns


def _threshold(
    triage: Triage | TagTriage | None, target: float | None, score: str, unit: str
) -> float | None:
    if target is None:
        return None
    check_number(f"The target {score}, a share such as 0.9,", target, 0, 1, exclusive=True)
    if triage is None:
        raise ValueError(
            f"A target {score} needs held-out results, and this model has none. Make it with "
            "`jointlabel train` or Tagger, on ten rows or more, and leave the hold-out on."
        )
    if math.isinf(threshold := triage.threshold(target)):
        warnings.warn(
            f"The held-out rows cannot support a{'n' * (score == 'accuracy')} {score} of "
            f"{100 * target:g}%, so every {unit} needs review. Lower the target, or train on more "
            "rows.",
            stacklevel=5,
        )
    return threshold
