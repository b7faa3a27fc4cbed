"""What a review knows about each row and each tag."""

from dataclasses import dataclass
from enum import StrEnum

from ...data import ReviewStatus

Status = ReviewStatus
DECIDED = (Status.GIVEN, Status.CONFIRMED, Status.CONFIRMED_EMPTY)


class Route(StrEnum):
    """How a row came to be reviewed."""

    OTHER = "other"
    USEFUL = "useful"
    SAMPLE = "sample"  # Drawn at random, and kept from the model so that it can measure it.
    RELEASED = "released"  # Drawn at random, and since reached by the queue of useful rows.


@dataclass(frozen=True, slots=True)
class Tag:
    """A tag, which rows refer to by its number. Numbers only rise, and are never used again."""

    name: str
    first_name: str  # A starting model still knows it by this.
    since: int  # Its own number, or the lowest of those merged into it.
    active: bool = True
    merged_into: int | None = None
    version: int = 0  # The action that last changed it.


@dataclass(frozen=True, slots=True)
class Row:
    """People's word on a row, kept apart from the model's."""

    status: Status = Status.UNTOUCHED
    route: Route = Route.OTHER
    on: frozenset[int] = frozenset()
    off: frozenset[int] = frozenset()
    checked: int = 0  # Tags numbered below this were on offer, so are off unless they are on.
    accepted: frozenset[int] = frozenset()  # The model's tags, in a row that was accepted.
    rechecked: bool = False
    version: int = 0

    @property
    def tags(self) -> frozenset[int]:
        """The tags that the row has now."""
        return self.correct(self.accepted)

    def correct(self, suggested: frozenset[int]) -> frozenset[int]:
        """Return a suggestion with what people said of single tags put right."""
        return (suggested | self.on) - self.off

    def knows(self, number: int, tag: Tag) -> bool:
        """Tell whether a person has said if the row has this tag."""
        return tag.since < self.checked or number in self.on or number in self.off


def confirmed_status(tags: frozenset[int]) -> Status:
    """Return the status of a row that a person confirmed with these tags."""
    return Status.CONFIRMED if tags else Status.CONFIRMED_EMPTY


class ConflictError(ValueError):
    """A change was based on a state that another tab has since changed."""
