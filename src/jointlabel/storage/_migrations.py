"""Turning stored state that a rename or a default cannot repair into today's."""

from collections.abc import Callable
from typing import Any

from ..labels import Labels

State = dict[str, Any]


def rebuild_scorer(state: State) -> None:
    """Give a fitted search its ``scorer_``, which is made of scikit-learn's private classes."""
    from sklearn.metrics import check_scoring

    if "cv_results_" not in state:
        return
    estimator, scoring = state["estimator"], state["scoring"]
    if isinstance(scoring, list | tuple | set):
        scoring = {name: name for name in scoring}
    if isinstance(scoring, dict):
        state["scorer_"] = {name: check_scoring(estimator, how) for name, how in scoring.items()}
    else:
        state["scorer_"] = check_scoring(estimator, scoring)


def known_as_labels(state: State) -> None:
    """Turn known cells that were stored as a dense array into ``Labels``."""
    if not isinstance(state["known"], Labels):
        state["known"] = Labels.from_codes(state["known"])


def own_rules_only(state: State) -> None:
    """Drop the copy that a ruled distribution held of its base's limits and known cells."""
    if "constraints" in state:
        state.update(rules=state.pop("constraints"), limits=None, known=None)


# Stored names whose class is gone, each with a function from its state to today's object.
MERGED: dict[str, Callable[[State], object]] = {}
