"""Each label's strongest features, read from the linear classifiers inside a model."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ..learners import LinearBank
from ..models.binary import BinaryRelevance
from ..models.entropy import MaxEnt

# Letter n-grams, a text's edges and the axes of an embedding mean little to a reader.
_UNREADABLE = re.compile(r": \[ ?\S+ ?\]$|<edge>| embedding \d+$")
_MOST_WIDTH = 1_000_000
_SAMPLE_ROWS = 10_000
# A feature seen in fewer rows than this counts for less.
_FEW_ROWS = 5


def feature_spreads(X: Any) -> np.ndarray | None:
    """Return the usual size of each feature's change, which puts their weights on one scale.

    It is the standard deviation of a feature that is never zero, and about the usual value of one
    that is mostly zero. The deviation alone would favour the commonest words.
    """
    if X.shape[1] > _MOST_WIDTH:
        return None
    X = X[:: X.shape[0] // _SAMPLE_ROWS + 1].astype(np.float64)
    variance = np.maximum((X * X).mean(axis=0) - X.mean(axis=0) ** 2, 0)
    filled = np.maximum((X != 0).sum(axis=0), _FEW_ROWS) / max(X.shape[0], _FEW_ROWS)
    return np.sqrt(variance / filled).astype(np.float32)


def strongest_features(
    model: Any, feature_names: Any, spreads: np.ndarray | None, count: int
) -> pd.DataFrame:
    """List, for each label, the ``count`` features that raise or lower its odds the most."""
    labels = model.label_names_
    bank = _linear_bank(model)
    if bank is None:
        raise ValueError(
            f"This {type(model).__name__} cannot tell which features matter. That takes auto, "
            "maxent or br, with a linear learner such as the default one."
        )
    columns = bank.features.columns
    readable = np.flatnonzero([not _UNREADABLE.search(feature_names[i]) for i in columns])
    columns = columns[readable]
    lines = []
    for index, label in enumerate(labels):
        effects = bank.features.weights[readable, index].astype(float)
        effects *= 1 if spreads is None else spreads[columns]
        best = np.argsort(-np.abs(effects), kind="stable")[:count]
        lines += [(label, feature_names[columns[i]], effects[i]) for i in best if effects[i]]
    return pd.DataFrame(lines, columns=["label", "feature", "effect"])


def _linear_bank(model: Any) -> LinearBank | None:
    """Find one linear classifier a label on the features themselves, inside any wrappers."""
    if (inner := getattr(model, "estimator_", None)) is not None:
        return _linear_bank(inner)
    if isinstance(model, BinaryRelevance | MaxEnt) and isinstance(model._bank, LinearBank):
        return model._bank
    return None
