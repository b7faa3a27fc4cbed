"""The changes that a person can make. Each is checked, and then saved as one action."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from ...data import name_key, tag_name
from ._database import Action, Database
from ._state import DECIDED, ConflictError, Route, Row, Status, Tag, confirmed_status

MOST_TAGS = 100_000


@dataclass
class Editor:
    """Changes a review on behalf of one browser tab, whose history ``undo`` follows."""

    database: Database
    tab: str
    row_names: list[int]

    def confirm(
        self, number: int, tags: Iterable[int], checked: int, route: Route, released: Iterable[int]
    ) -> None:
        """Settle a row, for which ``checked`` tags were on offer, and release sampled rows."""
        row, on = self.database.rows[number], frozenset(tags)
        for tag in on:
            self._tag(tag)
        again = row.status in DECIDED
        checked = max(row.checked, min(checked, len(self.database.tags)))
        rows = {n: replace(self.database.rows[n], route=Route.RELEASED) for n in released}
        rows[number] = Row(
            confirmed_status(on),
            row.route if again else route,
            on,
            off=frozenset(tag for tag in row.off - on if tag >= checked),
            checked=checked,
            rechecked=again,
        )
        self._apply(f"confirming row {self.row_names[number]}", rows, {}, number)

    def skip(self, number: int) -> None:
        """Set an untouched row aside. Other rows keep their status."""
        if (row := self.database.rows[number]).status == Status.UNTOUCHED:
            rows = {number: replace(row, status=Status.SKIPPED)}
            self._apply(f"skipping row {self.row_names[number]}", rows, {}, number)

    def set_tag(self, numbers: list[int], tag: int, on: bool) -> None:
        """Say that some rows have or lack one tag, and nothing of their other tags."""
        name, rows = self._tag(tag).name, {}
        for number in numbers:
            row = self.database.rows[number]
            if on:
                new = replace(row, on=row.on | {tag}, off=row.off - {tag})
            else:
                new = replace(row, on=row.on - {tag}, off=row.off | {tag})
            if row.status in DECIDED and new.on != row.on:
                new = replace(new, status=confirmed_status(new.on))
            if new != row:
                rows[number] = new
        lone = numbers[0] if len(numbers) == 1 else None
        place = f"{len(numbers):,} rows" if lone is None else f"row {self.row_names[lone]}"
        summary = f"adding “{name}” to {place}" if on else f"removing “{name}” from {place}"
        self._apply(summary, rows, {}, lone)

    def accept(self, suggestions: Mapping[int, frozenset[int]]) -> None:
        """Give rows the model's tags, which are never learnt from."""
        rows = {
            number: replace(self.database.rows[number], status=Status.ACCEPTED, accepted=tags)
            for number, tags in suggestions.items()
        }
        self._apply(f"accepting {len(rows):,} rows", rows, {})

    def add_tags(self, names: Iterable[str]) -> list[int]:
        """Add the tags that are new, unknown on every row so far. Return all their numbers."""
        numbers, taken, added = [], self._numbers_by_key(), dict[int, Tag]()
        for name in map(tag_name, names):
            unused = len(self.database.tags) + len(added)
            numbers.append(taken.setdefault(name_key(name), unused))
            if numbers[-1] == unused:
                added[unused] = Tag(name, name, since=unused)
        if len(taken) > MOST_TAGS:
            raise ValueError(f"A review can have up to {MOST_TAGS:,} tags.")
        new = [tag.name for tag in added.values()]
        what = f"the tag “{new[0]}”" if len(new) == 1 else f"{len(new):,} tags"
        self._apply(f"adding {what}", {}, added)
        return numbers

    def rename_tag(self, number: int, name: str) -> None:
        """Give a tag a name that no other has."""
        tag, name = self._tag(number), tag_name(name)
        if self._numbers_by_key().get(name_key(name), number) != number:
            raise ValueError(f"There is already a tag “{name}”. Merge the two instead.")
        self._apply(f"renaming “{tag.name}” to “{name}”", {}, {number: replace(tag, name=name)})

    def merge_tags(self, number: int, into: int) -> None:
        """Make two tags one. It is on where either was, and unknown only where both were."""
        source, target = self._tag(number), self._tag(into)
        if number == into:
            raise ValueError("A tag cannot be merged with itself.")

        def merged(tags: frozenset[int]) -> frozenset[int]:
            return tags - {number} | {into} if number in tags else tags

        rows = {}
        for index, row in enumerate(self.database.rows):
            if number in row.on or number in row.off or number in row.accepted:
                on = merged(row.on)
                off = merged(row.off) - on
                rows[index] = replace(row, on=on, off=off, accepted=merged(row.accepted))
        tags = {
            number: replace(source, active=False, merged_into=into),
            into: replace(target, since=min(source.since, target.since)),
        }
        self._apply(f"merging “{source.name}” into “{target.name}”", rows, tags)

    def undo(self) -> Action:
        """Take back this tab's latest action, unless another tab has built on it."""
        if (action := self.database.last_action(self.tab)) is None:
            raise ValueError("There is nothing to undo.")
        rows, tags = self.database.states_before(action)
        if not self._can_restore(action, rows, tags):
            self.database.forget(action, {}, {})  # Or it would bar the way to earlier actions.
            raise ConflictError(f"Cannot undo {action.summary}: another tab has built on that.")
        self.database.forget(action, rows, tags)
        return action

    def check_unchanged(self, number: int, version: int) -> None:
        """Refuse to write over a row that changed after this tab showed it."""
        if self.database.rows[number].version != version:
            raise ConflictError(
                f"Row {self.row_names[number]} was changed in another tab, so this was not saved."
            )

    def _can_restore(self, action: Action, rows: dict[int, Row], tags: dict[int, Tag]) -> bool:
        now = self.database
        versions = {now.rows[n].version for n in rows} | {now.tags[n].version for n in tags}
        active = {n: tags.get(n, tag) for n, tag in enumerate(now.tags) if tags.get(n, tag).active}
        after = [rows.get(n, row) for n, row in enumerate(now.rows)] if tags else rows.values()
        return (
            versions == {action.id}
            and (not tags or len({name_key(tag.name) for tag in active.values()}) == len(active))
            and all(tag in active for row in after for tag in row.on | row.off | row.accepted)
        )

    def _tag(self, number: int) -> Tag:
        if not 0 <= number < len(self.database.tags):
            raise ValueError(f"There is no tag number {number}.")
        if not (tag := self.database.tags[number]).active:
            raise ConflictError(f"The tag “{tag.name}” is gone, so this was not saved.")
        return tag

    def _numbers_by_key(self) -> dict[str, int]:
        return {name_key(tag.name): n for n, tag in self.database.active_tags().items()}

    def _apply(
        self, summary: str, rows: dict[int, Row], tags: dict[int, Tag], shown: int | None = None
    ) -> None:
        if rows or tags:
            self.database.apply(self.tab, summary, rows, tags, shown)
