"""Scoring another tool's predictions, from a file, on the test rows of each fold."""

import os
from collections.abc import Iterable, Mapping
from typing import TypeAlias

from ..runtime import PathLike, user_path
from ..tagging import read_predictions
from ._fold import Scoring, fixed_responses, score_fold
from ._problems import Problem
from ._record import Record
from ._runner import Task

PredictionFiles: TypeAlias = PathLike | Iterable[PathLike] | Mapping[str, PathLike]


def name_files(files: PredictionFiles | None, taken: Iterable[str]) -> dict[str, PathLike]:
    """Return each file under the name that the results give it, by default its own."""
    if isinstance(files, Mapping):
        named = [(str(name), path) for name, path in files.items()]
    else:
        paths = [files] if isinstance(files, str | os.PathLike) else files or []
        named = [(user_path(path).name, path) for path in paths]
    names = [*taken, *(name for name, _ in named)]
    if len(set(names)) < len(names):
        raise ValueError(f"Two methods or files are called {max(names, key=names.count)}.")
    return dict(named)


def score_files(
    files: dict[str, PathLike], problems: list[Problem], scoring: Scoring
) -> dict[Task, Record]:
    """Return the findings of each file on each fold."""
    problem, done = problems[0], {}
    for name, path in files.items():
        if len(problems) > 1 or problem.dataset is None:
            raise ValueError("predictions need exactly one data set, from a file or read().")
        sets, probabilities, confidence = read_predictions(path, problem.dataset)
        # A tag that only the predictions have is false in every row.
        Y = problem.Y.align(sets.label_names)
        for number, (train, test) in enumerate(problem.folds):
            ranking = None if probabilities is None else probabilities[test]
            responses = fixed_responses(sets[test].on, ranking, scoring)
            if confidence is not None:
                responses = responses._replace(confidence=confidence[test])
            findings = score_fold(responses, Y[train], Y[test], scoring)
            findings["extra_labels"] = Y.label_names[problem.Y.n_labels :]
            done[Task(problem.name, number, name)] = findings
    return done
