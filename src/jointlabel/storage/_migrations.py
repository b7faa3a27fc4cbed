"""Turning stored state that a rename or a default cannot repair into today's."""

from collections.abc import Callable
from typing import Any

from sklearn.metrics import check_scoring

State = dict[str, Any]


def rebuild_scorer(state: State) -> None:
    """Give a fitted search its ``scorer_``, which is made of scikit-learn's private classes."""
    if "cv_results_" not in state:
        return
    estimator, scoring = state["estimator"], state["scoring"]
    if isinstance(scoring, list | tuple | set):
        scoring = {name: name for name in scoring}
    if isinstance(scoring, dict):
        state["scorer_"] = {name: check_scoring(estimator, how) for name, how in scoring.items()}
    else:
        state["scorer_"] = check_scoring(estimator, scoring)


# Stored names whose class is gone, each with a function from its state to today's object.
MERGED: dict[str, Callable[[State], object]] = {}
