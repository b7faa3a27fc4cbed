"""Which row comes next, and what the random sample says of the rest.

The sample's rows are confirmed early, but the model does not learn from them until the queue of
useful rows reaches them. Until then they are treated just as untouched rows are, so they remain a
simple random sample of those, whatever the model does.
"""

from collections.abc import Collection
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from ...tagging import estimate_errors
from ._database import Database
from ._learning import Suggestions
from ._state import DECIDED, Route, Status

LEVEL = 0.9
SAMPLE_SHARE = 0.15
FEWEST_SAMPLED = 10


class Queue(StrEnum):
    """The orders in which rows can be offered."""

    MIXED = "mixed"
    SAMPLE = "sample"
    SKIPPED = "skipped"
    DOUBTFUL = "doubtful"
    NEW_TAG = "new_tag"


class Measurement(NamedTuple):
    """How a model does on the random sample, and so on the untouched rows."""

    n_sampled: int
    n_wrong: int
    errors: tuple[float, int, int] | None  # Expected, low and high.
    unchecked_tags: list[str]  # Added after some of the sample was confirmed.


class Queues:
    """Chooses among untouched rows, by a model's suggestions and two fixed random orders."""

    def __init__(self, database: Database) -> None:
        self._database = database
        # RandomState promises the same stream in every NumPy, so a review resumes in its order.
        random = np.random.RandomState(database.settings["seed"])
        self.shuffled = random.permutation(len(database.rows))
        self._sample_order = random.permutation(len(database.rows))

    def choose(
        self, queue: Queue, suggestions: Suggestions | None, taken: Collection[int]
    ) -> tuple[int, Route] | None:
        """Return the next row that no other tab has ``taken``, and how it was chosen."""
        if queue == Queue.SKIPPED:
            order, route = np.arange(len(self.shuffled)), Route.OTHER
        elif suggestions is None:
            order, route = self.shuffled, Route.OTHER
        elif queue == Queue.SAMPLE or self._sample_is_due():
            order, route = self._sample_order, Route.SAMPLE
        else:
            order, route = suggestions.queue, Route.USEFUL
        status = Status.SKIPPED if queue == Queue.SKIPPED else Status.UNTOUCHED
        free = self._database.status == status
        free[[number for number in taken if number < len(free)]] = False
        return (int(order[free[order].argmax()]), route) if free.any() else None

    def reached_sample(self, suggestions: Suggestions) -> list[int]:
        """List the sampled rows that stand before every untouched row in the useful queue."""
        order = suggestions.queue
        ahead = order[: (self._database.status[order] == Status.UNTOUCHED).argmax()]
        return ahead[self._database.route[ahead] == Route.SAMPLE].tolist()

    def suggested(self, suggestions: Suggestions | None, number: int) -> frozenset[int]:
        """Return a model's set for a row, in today's tags."""
        found = map(self.current_tag, suggestions.sets[number] if suggestions else ())
        return frozenset(tag for tag in found if tag is not None)

    def current_tag(self, number: int) -> int | None:
        """Follow a tag through any merges, or return None if it is gone."""
        while (into := self._database.tags[number].merged_into) is not None:
            number = into
        return number if self._database.tags[number].active else None

    def measure(self, suggestions: Suggestions) -> Measurement:
        """Judge a model on the sampled rows that it has not learnt from."""
        database = self._database
        sampled = np.flatnonzero(database.route == Route.SAMPLE).tolist()
        rows = {n: database.rows[n] for n in sampled if n not in suggestions.learnt}
        n_wrong = 0
        for number, row in rows.items():
            differing = self.suggested(suggestions, number) ^ row.on
            n_wrong += any(row.knows(tag, database.tags[tag]) for tag in differing)
        first_late = min((row.checked for row in rows.values()), default=len(database.tags))
        unchecked = [
            tag.name
            for number, tag in enumerate(database.tags[first_late:], first_late)
            if tag.active and not all(row.knows(number, tag) for row in rows.values())
        ]
        n_rest = int((database.status == Status.UNTOUCHED).sum())
        errors = None
        if len(rows) >= FEWEST_SAMPLED and n_rest:
            errors = estimate_errors(n_wrong, len(rows), n_rest, LEVEL)
        return Measurement(len(rows), n_wrong, errors, unchecked)

    def n_decided(self) -> int:
        """Count the rows that people have tagged, in the file or here."""
        return int(sum((self._database.status == status).sum() for status in DECIDED))

    def _sample_is_due(self) -> bool:
        route = self._database.route
        n_sampled = ((route == Route.SAMPLE) | (route == Route.RELEASED)).sum()
        return bool(n_sampled + 1 <= SAMPLE_SHARE * ((route != Route.OTHER).sum() + 1))
