"""From the body of ``POST /v1/tag`` to a Tagger's answers."""

import copy
import inspect
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, field_validator

from ...data import match_columns
from ...decisions import Rules
from ...tagging import Tagger

MOST_ROWS = 10_000
_MOST_ANSWERS = 2_000_000
_Share = Annotated[float, Field(gt=0, lt=1)]


class TagRequest(BaseModel):
    """Rows to tag, with the options of `jointlabel predict`."""

    model_config = ConfigDict(extra="forbid", strict=True)

    rows: list[dict[str, Any]] = Field(
        max_length=MOST_ROWS,
        description="Each row's cells by column name, with null for a gap. Others are ignored.",
    )
    known: list[Any] | None = Field(
        None,
        max_length=MOST_ROWS,
        description='For each row, a list of tags that it has, or {"tag": true, "other": false}.',
    )
    target_accuracy: _Share | None = Field(None, description="Adds needs_review and review_reason.")
    target_precision: _Share | None = Field(
        None, description="Adds sure_labels and labels_to_review."
    )
    probabilities: bool = Field(False, description="Adds probability_TAG for every tag.")
    top: int = Field(0, ge=0, le=1000, description="Adds top_N and top_N_probability.")
    runners_up: int = Field(
        0, ge=0, le=50, description="Adds runner_up_N and runner_up_N_confidence."
    )
    why: bool = Field(False, description="Adds the words or cells that most raised each tag.")
    objective: str | None = Field(None, description="The score that the tags serve, such as f1.")
    thresholds: dict[str, float] | None = Field(
        None, description="The probability from which each of these tags is given."
    )
    forbid: list[str] | None = Field(None, description="Tags that are never given.")
    rules: dict[str, Any] | None = Field(None, description="The settings of a rules file.")

    @field_validator("known")
    @classmethod
    def _known_as_flags(cls, known: list[Any] | None) -> list[dict[str, bool]] | None:
        return None if known is None else [_flags(*each) for each in enumerate(known)]


class TaggedRow(BaseModel):
    """The columns that `jointlabel predict` adds. Options add more."""

    model_config = ConfigDict(extra="allow")

    predicted_labels: list[str]
    confidence: float | None = Field(description="The probability that the whole set is right.")


class TagReply(BaseModel):
    """One answer for each row, in order."""

    rows: list[TaggedRow]
    model_version: str = Field(description="Changes with the model file's contents.")
    warnings: list[str] = Field(description="What `jointlabel predict` would have warned of.")


def answer(tagger: Tagger, request: TagRequest) -> list[dict[str, Any]]:
    """Tag a request's rows."""
    options = {name: getattr(request, name) for name in request.model_fields_set - {"rows"}}
    options = {name: value for name, value in options.items() if value is not None}
    n_rows = len(request.rows)
    if request.known is not None and len(request.known) != n_rows:
        raise ValueError(f"known has {len(request.known):,} entries, for {n_rows:,} rows.")
    width = request.probabilities * len(tagger.label_names_) + request.top + request.runners_up
    if n_rows * width > _MOST_ANSWERS:
        raise MemoryError(
            f"The reply would hold {n_rows * width:,} probabilities, and the limit is "
            f"{_MOST_ANSWERS:,}. Send fewer rows, or ask for fewer with top."
        )
    if (objective := options.pop("objective", None)) is not None:
        tagger = copy.copy(tagger).set_params(objective=objective)
    options["rules"] = _rules(request.rules) if request.rules else None
    return tagger.tag_records(as_table(request.rows, list(tagger.input_columns)), **options)


def as_table(rows: Sequence[dict[str, Any]], columns: list[str]) -> pd.DataFrame:
    """Return the cells of these columns. A row that lacks one is an error, and not a gap."""
    cells, places = [], dict[tuple[str, ...], list[int | None]]()
    for number, row in enumerate(rows):
        if (names := tuple(row)) not in places:
            places[names] = match_columns(columns, names)
        if None in places[names]:
            missing = columns[places[names].index(None)]
            raise ValueError(
                f"Row {number} lacks the column {missing!r}, used in training. Send null for a gap."
            )
        # JSON can hold half of an emoji, and a table cannot.
        values = [
            v.encode(errors="replace").decode() if isinstance(v, str) else v for v in row.values()
        ]
        cells.append([values[place] for place in places[names] if place is not None])
        for column, cell in zip(columns, cells[-1], strict=True):
            if isinstance(cell, list | dict):
                raise ValueError(
                    f"Row {number}, column {column!r}: a cell must be text, a number, true, false "
                    "or null."
                )
    return pd.DataFrame(cells, columns=columns, dtype=object)


def example_row(tagger: Tagger) -> dict[str, Any]:
    """Return a row that the model can tag."""
    examples = {"text": "Some text to tag", "number": 0}
    return {name: examples.get(kind) for name, kind in tagger.input_columns.items()}


def warm_up(tagger: Tagger) -> None:
    """Run each kind of question once, so that no caller waits for code to load or compile."""
    cells = example_row(tagger).items()
    rows = [{name: None if cell is None else str(cell) for name, cell in cells}]
    questions: list[dict[str, Any]] = [
        {},
        {"top": 1, "why": True},
        {"runners_up": 2},
        {"known": [tagger.label_names_[:1]]},
    ]
    for options in questions:
        # A method may lack a joint, and a pipeline from Python may not take a made-up row.
        with suppress(ValueError):
            answer(tagger, TagRequest(rows=rows, **options))


def _flags(number: int, tags: Any) -> dict[str, bool]:
    if tags is None or (isinstance(tags, list) and all(isinstance(tag, str) for tag in tags)):
        return dict.fromkeys(tags or (), True)
    if isinstance(tags, dict) and all(value in (True, False, None) for value in tags.values()):
        return {tag: bool(value) for tag, value in tags.items() if value is not None}
    raise ValueError(f"entry {number} must list tags, or map each tag to true or false")


def _rules(settings: dict[str, Any]) -> Rules:
    kinds = list(inspect.signature(Rules).parameters)
    if unknown := sorted(set(settings) - set(kinds)):
        raise ValueError(f"rules: {unknown[0]!r} is no kind of rule. Use {', '.join(kinds)}.")
    return Rules(**settings)
