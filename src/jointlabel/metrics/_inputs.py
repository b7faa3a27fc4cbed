"""Lining predictions up with the true labels, whatever form each comes in."""

from collections.abc import Iterable, Sequence, Sized
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from ..distributions import LabelDistribution
from ..labels import Labels, holds_name_lists, numbered_names
from ..runtime import Matrix, Rows


class Truth(NamedTuple):
    """The true labels. Columns past ``n_model_labels`` are names that the model never met."""

    labels: Labels
    n_model_labels: int

    def align_sets(self, Y_pred: Rows | Labels) -> sparse.csr_array:
        """Return predicted sets in the columns of the true labels."""
        names, width = self.labels.names, self.n_model_labels
        if holds_name_lists(Y_pred):
            if names is None:
                raise ValueError("Y_pred holds names and Y_true has none. Pass label_names.")
            return self._widen("Y_pred", Labels.parse(Y_pred, names).on, len(names))
        if _holds_shares(Y_pred):
            raise ValueError("Y_pred must be 0 or 1. Pass probabilities as probabilities=.")
        if isinstance(Y_pred, Labels) and Y_pred.names and names:
            Y_pred = Labels.parse(Y_pred, names[:width])
        predicted = Labels.parse(self._reorder("Y_pred", Y_pred))
        if np.isnan(predicted.matrix.data).any():
            raise ValueError("Y_pred has a blank cell. Only Y_true may have unknown cells.")
        return self._widen("Y_pred", predicted.on, width)

    def align_scores(self, given: Rows) -> Matrix:
        """Return per-label scores in the columns of the true labels."""
        given = self._reorder("probabilities", given)
        scores = sparse.csr_array(given) if sparse.issparse(given) else np.asarray(given, float)
        if not np.isfinite(scores.data if sparse.issparse(scores) else scores).all():
            raise ValueError("probabilities must be finite numbers; got NaN or infinity.")
        scores = scores[:, None] if scores.ndim == 1 else scores
        return self._widen("probabilities", scores, self.n_model_labels)

    def align_propensities(self, given: ArrayLike) -> np.ndarray:
        """Return a propensity for each true label. One that was never met gets the least."""
        chances, n_labels = np.asarray(given, float), self.labels.n_labels
        fits = chances.shape in [(self.n_model_labels,), (n_labels,)]
        if not fits or not ((chances > 0) & (chances <= 1)).all():
            raise ValueError(f"propensities must be {self.n_model_labels} numbers in (0, 1].")
        return np.pad(chances, (0, n_labels - len(chances)), "minimum")

    def log_prob(self, joint: LabelDistribution) -> np.ndarray:
        """Return the log-probability of each row's known cells."""
        known, never_met = self.labels.split(self.n_model_labels)
        return np.where(never_met.on.sum(axis=1) > 0, -np.inf, joint.log_prob(known))

    def _reorder(self, argument: str, table: Rows) -> Rows:
        """Put a DataFrame's columns in the true labels' order, if both are named."""
        if not (self.labels.names and isinstance(table, pd.DataFrame)):
            return table
        if not all(isinstance(column, str) for column in table.columns):
            return table
        names = self.labels.names[: self.n_model_labels]
        if different := set(names).symmetric_difference(table.columns):
            raise ValueError(
                f"Only one of Y_true and {argument} has the column {min(different)!r}. "
                "Give both the same columns, or pass an array to match them by position."
            )
        return table[names]

    def _widen(self, argument: str, values: Matrix, width: int) -> Matrix:
        """Add the labels that the model never met, which are off and rank last."""
        if values.shape != (expected := (len(self.labels), width)):
            raise ValueError(f"{argument} has shape {values.shape}, but Y_true has {expected}.")
        if not (n_more := self.labels.n_labels - width):
            return values
        if not isinstance(values, np.ndarray):
            return sparse.csr_array((values.data, values.indices, values.indptr), self.labels.shape)
        return np.pad(values, [(0, 0), (0, n_more)], constant_values=values.min(initial=0) - 1)


def read_truth(
    Y_true: Rows | Labels, Y_pred: Rows | Labels | None, label_names: Sequence[str] | None
) -> Truth:
    """Parse ``Y_true``. Given as names, it gains a column for each name that either side uses."""
    names = None if label_names is None else list(label_names)
    unseen: list[str] = []
    if holds_name_lists(Y_true):
        predicts_names = holds_name_lists(Y_pred)
        if names is None and not predicts_names:
            raise ValueError(
                "Y_true holds names and the predictions hold columns. "
                "Pass label_names=model.label_names_ to match them."
            )
        used = set()
        for Y in [Y_true, Y_pred] if predicts_names else [Y_true]:
            if isinstance(Y, Iterable) and any(not isinstance(row, Sized) or len(row) for row in Y):
                used.update(Labels.parse(Y).label_names)
        new = sorted(used.difference(names or []))
        unseen = [] if names is None else new
        names = [*(names or []), *new]
    labels = Labels.parse(Y_true, names)
    return Truth(labels, labels.n_labels - len(unseen))


def read_weights(sample_weight: Rows | None, n_rows: int) -> np.ndarray:
    """Return one weight a row, by default 1."""
    weights = np.ones(n_rows) if sample_weight is None else np.asarray(sample_weight, float)
    if weights.shape != (n_rows,) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(f"sample_weight must be {n_rows} numbers, one a row, and none negative.")
    return weights


def names_of(names: Iterable[object] | None) -> list[str] | None:
    """Return a model's label names, or None if it has none or only numbers them by position."""
    found = [] if names is None else [str(name) for name in names]
    return None if found == numbered_names(len(found)) else found


def _holds_shares(Y: object) -> bool:
    return isinstance(Y, np.ndarray) and Y.dtype.kind == "f" and bool(((Y > 0) & (Y < 1)).any())
