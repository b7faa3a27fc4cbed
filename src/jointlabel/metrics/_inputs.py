"""Lining predictions up with the true labels, whatever form each comes in."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..distributions import numbered_names, parse_labels


class Truth(NamedTuple):
    """The true labels. Columns past ``n_model_labels`` are names that the model never met."""

    Y: np.ndarray
    names: list[str] | None
    n_model_labels: int

    def align_sets(self, Y_pred: Any) -> np.ndarray:
        """Return predicted sets in the columns of ``Y``."""
        if is_name_lists(Y_pred):
            if self.names is None:
                raise ValueError("Y_pred holds names and Y_true has none. Pass label_names.")
            predicted = parse_labels(Y_pred, self.names)[0].toarray()
            return self._widen("Y_pred", predicted, 0, len(self.names))
        if _holds_shares(Y_pred):
            raise ValueError("Y_pred must be 0 or 1. Pass probabilities as probabilities=.")
        predicted = parse_labels(self._reorder("Y_pred", Y_pred))[0].toarray()
        if np.isnan(predicted).any():
            raise ValueError("Y_pred has a blank cell. Only Y_true may have unknown cells.")
        return self._widen("Y_pred", predicted, 0, self.n_model_labels)

    def align_scores(self, scores: Any) -> np.ndarray:
        """Return per-label scores in the columns of ``Y``."""
        scores = self._reorder("probabilities", scores)
        scores = np.asarray(scores.toarray() if sparse.issparse(scores) else scores, float)
        if not np.isfinite(scores).all():
            raise ValueError("probabilities must be finite numbers; got NaN or infinity.")
        if scores.ndim == 1:
            scores = scores[:, None]
        return self._widen("probabilities", scores, scores.min(initial=0) - 1, self.n_model_labels)

    def log_prob(self, joint: Any) -> np.ndarray:
        """Return the log-probability of each row's known cells."""
        Y, never_met = np.hsplit(self.Y, [self.n_model_labels])
        return np.where((never_met == 1).any(axis=1), -np.inf, joint.log_prob(Y))

    def _reorder(self, argument: str, table: Any) -> Any:
        """Put a DataFrame's columns in the true labels' order, if both are named."""
        columns = list(getattr(table, "columns", []))
        if self.names is None or not columns or not all(isinstance(c, str) for c in columns):
            return table
        names = self.names[: self.n_model_labels]
        if different := set(names).symmetric_difference(columns):
            raise ValueError(
                f"Only one of Y_true and {argument} has the column {min(different)!r}. "
                "Give both the same columns, or pass an array to match them by position."
            )
        return table[names]

    def _widen(self, argument: str, values: np.ndarray, fill: float, width: int) -> np.ndarray:
        if values.shape != (len(self.Y), width):
            raise ValueError(
                f"{argument} has shape {values.shape}, but Y_true has {(len(self.Y), width)}."
            )
        if width == self.Y.shape[1]:
            return values
        return np.pad(values, [(0, 0), (0, self.Y.shape[1] - width)], constant_values=fill)


def read_truth(Y_true: Any, Y_pred: Any, label_names: Sequence[str] | None) -> Truth:
    """Parse ``Y_true``. Given as names, it gains a column for each name that either side uses."""
    names = None if label_names is None else list(label_names)
    unseen: list[str] = []
    if is_name_lists(Y_true):
        if names is None and not is_name_lists(Y_pred):
            raise ValueError(
                "Y_true holds names and the predictions hold columns. "
                "Pass label_names=model.label_names_ to match them."
            )
        rows = [*Y_true, *(Y_pred if is_name_lists(Y_pred) else [])]
        used = sorted({name for row in rows for name in row}.difference(names or []))
        unseen = [] if names is None else used
        names = [*(names or []), *used]
    Y, names = parse_labels(Y_true, names)
    return Truth(Y.toarray(), names, Y.shape[1] - len(unseen))


def _holds_shares(Y: Any) -> bool:
    return isinstance(Y, np.ndarray) and Y.dtype.kind == "f" and bool(((Y > 0) & (Y < 1)).any())


def names_of(names: Any) -> list[str] | None:
    """Return a model's label names, or None if it has none or only numbers them by position."""
    names = [] if names is None else [str(name) for name in names]
    return None if names == numbered_names(len(names)) else names


def is_name_lists(Y: Any) -> bool:
    """Return whether ``Y`` gives each row's labels by name, and not as columns."""
    if getattr(Y, "ndim", 1) != 1 or not isinstance(Y, Iterable) or sparse.issparse(Y):
        return False
    return all(
        isinstance(row, Iterable)
        and not isinstance(row, str)
        and all(isinstance(name, str) for name in row)
        for row in Y
    )
