"""Tuning thresholds on held-out rows, while keeping those rows fit to score the result."""

from collections.abc import Sequence
from typing import cast

import numpy as np
from scipy import sparse

from ..decisions import F1_OBJECTIVES, Thresholds, tune_thresholds
from ..distributions import LabelDistribution
from ..labels import Labels
from ..runtime import Matrix
from ..splits import make_folds

_N_FOLDS = 5


def tune_held_out(
    parts: Sequence[tuple[np.ndarray, "LabelDistribution | Matrix"]],
    Y: Labels,
    objective: str | None = None,
    groups: np.ndarray | None = None,
) -> tuple[dict[str, np.ndarray] | None, list[sparse.csr_array] | None]:
    """Tune thresholds for micro and macro F1, and answer the held-out rows fairly.

    Parameters
    ----------
    parts : list of pairs
        Row numbers in ``Y``, and those rows' held-out distribution or label probabilities.
    Y : Labels
    objective : str, optional
    groups : integer ndarray of shape (len(Y),), optional

    Returns
    -------
    tuned : dict or None
        The thresholds (L,) for each F1 objective, from all the rows. None if there are no rows.
    sets : list of csr_array, or None
        For an F1 objective, each part's answers. A row is cut by thresholds that were tuned without
        it and its group, so that a score of these answers is not flattered.
    """
    if not parts:
        return None, None
    rows = np.concatenate([rows for rows, _ in parts])
    found = [
        cast(Matrix, part.answer(marginals=True).marginals)
        if isinstance(part, LabelDistribution)
        else part
        for _, part in parts
    ]
    is_sparse = any(map(sparse.issparse, found))
    marginals = (
        sparse.vstack(list(map(sparse.csr_array, found)), "csr") if is_sparse else np.vstack(found)
    )
    truth = Y[rows]
    tuned = tune_thresholds(marginals, truth)
    if objective not in F1_OBJECTIVES:
        return tuned, None

    folds = make_folds(len(rows), _N_FOLDS, groups=None if groups is None else groups[rows])
    rules, fold_of = [], np.empty(len(rows), int)
    for number, (train, test) in enumerate(folds):
        rules.append(Thresholds(tune_thresholds(marginals[train], truth[train])[objective]))
        fold_of[test] = number
    ends = np.cumsum([len(rows) for rows, _ in parts])
    by_part = zip(parts, np.split(fold_of, ends[:-1]), strict=True)
    return tuned, [_cut(part, rules, fold_of) for (_, part), fold_of in by_part]


def _cut(
    part: "LabelDistribution | Matrix", rules: list[Thresholds], fold_of: np.ndarray
) -> sparse.csr_array:
    """Answer each row of a part by its own fold's rule."""
    sets = [
        (rule if isinstance(part, LabelDistribution) else rule.cut)(part[fold_of == number])
        for number, rule in enumerate(rules)
    ]
    return sparse.vstack(sets, "csr")[np.argsort(np.argsort(fold_of, kind="stable"))]
