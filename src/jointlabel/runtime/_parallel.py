"""Running independent tasks through joblib."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed
from sklearn.utils import check_random_state

from ._progress import track

Result = TypeVar("Result")


def run_parallel(
    function: Callable[..., Result],
    tasks: Iterable[tuple[Any, ...]],
    n_jobs: int | None = None,
    *,
    description: str | None = None,
    total: int | None = None,
) -> list[Result]:
    """Return ``function(*task)`` for each task, in order.

    Tasks run on threads, unless the caller chose another joblib backend such as Dask. They must
    therefore return their results and never write into shared arrays. A ``description`` names the
    progress bar, and ``total`` gives its length when ``tasks`` is a generator.
    """
    if isinstance(tasks, list):
        if len(tasks) == 1:
            return [function(*tasks[0])]
        total = len(tasks)
    parallel = Parallel(n_jobs=n_jobs, prefer="threads", return_as="generator")
    results = parallel(delayed(function)(*task) for task in tasks)
    return list(track(results, description, total) if description else results)


def draw_seeds(random_state: Any, count: int) -> list[int]:
    """Draw one seed per task beforehand, so that scheduling cannot change a result."""
    return check_random_state(random_state).randint(np.iinfo(np.int32).max, size=count).tolist()
