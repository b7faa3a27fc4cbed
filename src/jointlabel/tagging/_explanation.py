"""Each label's strongest features, read from the linear classifiers inside a model."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..learners import LinearMap
from ..runtime import Matrix, check_number, suggestion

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


def choose_labels(
    asked: Iterable[str] | int | None, names: list[str], counts: np.ndarray | None
) -> np.ndarray:
    """Return the columns of all labels, of the named ones, or of a number of the commonest."""
    if asked is None:
        return np.arange(len(names))
    if not isinstance(asked, Iterable):
        check_number("labels", asked, 1, integer=True)
        order = np.arange(len(names)) if counts is None else np.argsort(-counts, kind="stable")
        return order[:asked]
    wanted = dict.fromkeys([asked] if isinstance(asked, str) else map(str, asked))
    columns = {name: column for column, name in enumerate(names)}
    for name in wanted:
        if name not in columns:
            raise ValueError(f"The model has no tag {name!r}.{suggestion(name, names)}")
    return np.array([columns[name] for name in wanted], int)


def strongest_features(
    model: Any, chosen: np.ndarray, feature_names: Any, spreads: np.ndarray | None, count: int
) -> pd.DataFrame:
    """List, for each ``chosen`` label, the ``count`` features that move its odds the most."""
    labels = np.asarray(model.label_names_, object)[chosen]
    if (linear := label_weights(model)) is None:
        raise ValueError(
            f"This {type(model).__name__} cannot tell which features matter. That takes auto, "
            "shortlist, maxent or br, with a linear learner such as the default one."
        )
    columns = linear.columns
    readable = np.flatnonzero([not _UNREADABLE.search(feature_names[i]) for i in columns])
    lines = []
    by_label = _by_label(linear.weights[:, chosen], readable)
    for label, (places, effects) in zip(labels, by_label, strict=True):
        columns = linear.columns[places]
        effects *= 1 if spreads is None else spreads[columns]
        best = np.argsort(-np.abs(effects), kind="stable")[:count]
        lines += [(label, feature_names[columns[i]], effects[i]) for i in best if effects[i]]
    return pd.DataFrame(lines, columns=["label", "feature", "effect"])


def _by_label(weights: Matrix, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield, for each label, which of some rows have a weight, and those weights."""
    if not sparse.issparse(weights):
        yield from ((rows, column[rows].astype(float)) for column in weights.T)
        return
    kept = sparse.csc_array(weights[rows])
    for start, stop in pairwise(kept.indptr):
        yield rows[kept.indices[start:stop]], kept.data[start:stop].astype(float)


def label_weights(model: Any) -> LinearMap | None:
    """Find the labels' log odds as a linear function of the features, inside any wrappers."""
    found = (
        each.label_weights() for each in nested_models(model) if hasattr(each, "label_weights")
    )
    return next(found, None)


def nested_models(model: Any) -> Iterator[Any]:
    """Yield a model, then the one that it wraps, and so on."""
    while model is not None:
        yield model
        model = getattr(model, "estimator_", None)
