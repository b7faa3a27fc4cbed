"""Working on several chunks of a stream at once, in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from joblib import effective_n_jobs

Chunk = TypeVar("Chunk")
Result = TypeVar("Result")


def map_ahead(
    function: Callable[[Chunk], Result], chunks: Iterable[Chunk], n_jobs: int | None
) -> Iterator[Result]:
    """Yield each chunk's result in order, while threads work on the next few.

    joblib would go on reading the stream when the consumer of the results is the slower side.
    """
    if (n_threads := effective_n_jobs(n_jobs or 1)) == 1:
        yield from map(function, chunks)
        return
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(n_threads)
    try:
        for chunk in chunks:
            pending.append(pool.submit(function, chunk))
            if len(pending) > n_threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
