"""Starting a review of a file, or resuming one."""

from pathlib import Path
from typing import Any

from ...data import LabelSpec, name_key
from ...tagging import Tagger
from ._database import Database
from ._session import Session
from ._state import Tag
from ._table import ReviewedTable, columns_of_tags


def open_session(
    data: Path,
    database: Path,
    template: Tagger,
    *,
    labels: LabelSpec = None,
    model: Tagger | None = None,
    seed: int = 0,
    **reading: Any,
) -> Session:
    """Open a file's review. A new database is filled with the tags of the file and the model."""
    stored = Database(database) if database.exists() else None
    try:
        settings = stored.settings if stored else {}
        if not labels and settings:
            labels = settings["label_columns"]
        elif not labels and model:
            labels = columns_of_tags(model, data, reading)
        table = ReviewedTable(data, labels, reading)
        stored = stored or Database(database)
        if settings:
            _check_same_table(table, stored)
        else:
            _start(table, stored, model.label_names_ if model else [], seed)
        return Session(table, stored, template, model)
    except BaseException:
        if stored:
            stored.close()
        raise


def _start(table: ReviewedTable, database: Database, model_tags: list[str], seed: int) -> None:
    rows, names = table.given()
    taken = set(map(name_key, names))
    names = names + [name for name in model_tags if name_key(name) not in taken]
    tags = [Tag(name, name, since=number) for number, name in enumerate(names)]
    database.start(table.identity() | {"seed": seed}, rows, tags)


def _check_same_table(table: ReviewedTable, database: Database) -> None:
    """Decisions are stored by position, so they must never meet other rows."""
    now, then = table.identity(), database.settings
    if now["label_columns"] != then["label_columns"]:
        cause = f"began with the label columns {then['label_columns']}. Leave out --labels"
    # Either is enough: a file may be saved again, and a later release may read a cell otherwise.
    elif now["n_rows"] != then["n_rows"] or all(now[k] != then[k] for k in ("cells", "file")):
        cause = f"is of other rows than {table.path} has now. Put that file back as it was"
    else:
        return
    raise ValueError(
        f"The review in {database.path} {cause}, or start another review with --database."
    )
