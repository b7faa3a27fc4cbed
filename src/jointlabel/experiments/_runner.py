"""Running every method on every fold, in parallel, from where an earlier run stopped."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import joblib
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from ..learners import take_rows
from ..runtime import track
from ._checkpoints import Checkpoints
from ._fold import Fold, Scoring, run_fold
from ._problems import Problem
from ._record import Record


class Task(NamedTuple):
    """Which method, on which fold of which data set."""

    dataset: str
    fold: int
    method: str


def run_all(
    problems: list[Problem],
    models: dict[str, Any],
    features: Any,
    scoring: Scoring,
    checkpoints: Checkpoints,
    n_jobs: int | None,
) -> tuple[dict[Task, Record], int]:
    """Return each task's findings, and how many were reused. A method stops at its first error."""
    keys = _checkpoint_keys(problems, models, features, scoring, checkpoints)
    done = {task: kept for task, key in keys.items() if (kept := checkpoints.read(key))}
    n_reused = len(done)
    failed: set[tuple[str, str]] = set()

    def pending() -> Iterator[Any]:
        for problem in problems:
            for number, (train, test) in enumerate(problem.folds):
                prepared: dict[bool, Fold] = {}
                for method, model in models.items():
                    task = Task(problem.name, number, method)
                    if task in done or (problem.name, method) in failed:
                        continue
                    convert = problem.is_table and not _prepares_its_own_features(model)
                    if convert not in prepared:
                        prepared[convert] = _cut(
                            problem, train, test, features if convert else None
                        )
                    yield joblib.delayed(_run_task)(task, model, prepared[convert], scoring)

    parallel = joblib.Parallel(n_jobs=n_jobs, return_as="generator_unordered", batch_size=1)
    for task, findings in track(parallel(pending()), "Comparing", len(keys) - n_reused):
        done[task] = findings
        if "error" in findings:
            failed.add((task.dataset, task.method))
        else:
            checkpoints.write(keys[task], findings)
    return done, n_reused


def _run_task(task: Task, model: Any, fold: Fold, scoring: Scoring) -> tuple[Task, Record]:
    return task, run_fold(model, fold, scoring)


def _prepares_its_own_features(model: Any) -> bool:
    """Tell a pipeline, or a search over one, from a model that needs numbers."""
    return isinstance(model.estimator if hasattr(model, "refit") else model, Pipeline)


def _cut(problem: Problem, train: Any, test: Any, features: Any) -> Fold:
    """Take a fold's rows. A table's features are learnt from the training rows alone."""
    X_train, X_test = take_rows(problem.X, train), take_rows(problem.X, test)
    Y_train, Y_test = problem.Y.iloc[train], problem.Y.iloc[test]
    if features is not None:
        features = clone(features)
        X_train, X_test = features.fit_transform(X_train, Y_train), features.transform(X_test)
    groups = None if problem.groups is None else problem.groups[train]
    return Fold(X_train, Y_train, X_test, Y_test, groups)


def _checkpoint_keys(
    problems: list[Problem],
    models: dict[str, Any],
    features: Any,
    scoring: Scoring,
    checkpoints: Checkpoints,
) -> dict[Task, str | None]:
    model_keys = {
        method: checkpoints.fingerprint(method, model, features, scoring)
        for method, model in models.items()
    }
    keys: dict[Task, str | None] = {}
    for problem in problems:
        data_key = checkpoints.folder and joblib.hash(
            [problem.X, problem.Y, problem.groups, problem.is_table], "sha1"
        )
        for number, rows in enumerate(problem.folds):
            for method, key in model_keys.items():
                task = Task(problem.name, number, method)
                keys[task] = key and joblib.hash([key, data_key, rows], "sha1")
    return keys
