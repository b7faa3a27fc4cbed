"""``jointlabel predict``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from .._console import show
from .._models import (
    Model,
    Objective,
    Prefix,
    RulesFile,
    Trust,
    check_output,
    count,
    open_model,
    read_rules,
)
from .._options import Data, Labels, with_reading_flags


@with_reading_flags
def command(
    model: Model,
    data: Data,
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="OUT", help="A .csv, .tsv, .xlsx, .parquet or .jsonl file."
        ),
    ],
    target_accuracy: Annotated[
        float | None,
        typer.Option(
            metavar="P", help="Add needs_review, so that this share of the other rows is right."
        ),
    ] = None,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Add each tag's probability.")
    ] = False,
    runners_up: Annotated[int, typer.Option(metavar="N", help="Add the next N sets.")] = 0,
    known: Annotated[
        bool, typer.Option("--known", help="Keep the tags that the file has, and add the rest.")
    ] = False,
    labels: Labels = None,
    objective: Objective = None,
    rules: RulesFile = None,
    prefix: Prefix = "",
    trust: Trust = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Copy a file's rows to another, adding predicted_labels and confidence."""
    check_output(output, [model, data, rules])
    counts = open_model(model, trust, objective).tag_file(
        data,
        output,
        target_accuracy=target_accuracy,
        probabilities=probabilities,
        runners_up=runners_up,
        known=known,
        rules=read_rules(rules),
        labels=labels,
        prefix=prefix,
        **reading,
    )
    show(f"Wrote {count(counts['rows'], 'row')} to {output}.")
    if "needs_review" in counts:
        accepted = counts["rows"] - counts["needs_review"]
        show(f"Accepted: {accepted:,}. To review: {counts['needs_review']:,}.")
