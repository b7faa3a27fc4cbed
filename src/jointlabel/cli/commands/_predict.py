"""``jointlabel predict``."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from ...runtime import check_output, defer_import
from .._console import show
from .._models import (
    EscapeFormulas,
    Jobs,
    Model,
    Objective,
    Prefix,
    RulesFile,
    Trust,
    check_jobs,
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
            "--output",
            "-o",
            metavar="OUT",
            help="A .csv, .tsv, .xlsx, .parquet or .jsonl file, or a folder for many files.",
        ),
    ],
    target_accuracy: Annotated[
        float | None,
        typer.Option(
            metavar="P", help="Add needs_review, so that this share of the other rows is right."
        ),
    ] = None,
    target_precision: Annotated[
        float | None,
        typer.Option(
            metavar="P", help="Add sure_labels, of which this share is right, and labels_to_review."
        ),
    ] = None,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Add each tag's probability.")
    ] = False,
    runners_up: Annotated[int, typer.Option(metavar="N", help="Add the next N sets.")] = 0,
    top: Annotated[int, typer.Option(metavar="K", help="Add the K likeliest single tags.")] = 0,
    why: Annotated[
        bool, typer.Option("--why", help="Add the words or cells that most raised each tag.")
    ] = False,
    known: Annotated[
        bool, typer.Option("--known", help="Keep the tags that the file has, and add the rest.")
    ] = False,
    labels: Labels = None,
    objective: Objective = None,
    rules: RulesFile = None,
    thresholds: Annotated[
        list[str] | None,
        typer.Option(
            "--threshold",
            metavar="TAG=P",
            help="Give a tag above this probability. May be repeated.",
        ),
    ] = None,
    forbid: Annotated[
        list[str] | None, typer.Option(metavar="TAG", help="Never give this tag. May be repeated.")
    ] = None,
    prefix: Prefix = "",
    escape_formulas: EscapeFormulas = True,
    jobs: Jobs = 1,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Share many files among this Dask cluster's workers."),
    ] = None,
    trust: Trust = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Copy a file's rows to another, adding predicted_labels and confidence."""
    check_jobs(jobs)
    if not output.expanduser().is_dir():
        check_output(output, *filter(None, [model, data, rules]))
    # scikit-learn imports it, at a third of the start-up, and predicting has no use for it.
    defer_import("scipy.stats")
    counts = open_model(model, trust, objective).tag_file(
        data,
        output,
        target_accuracy=target_accuracy,
        target_precision=target_precision,
        top=top,
        why=why,
        thresholds=dict(map(_read_threshold, thresholds or [])),
        forbid=forbid or (),
        escape_formulas=escape_formulas,
        n_jobs=jobs,
        scheduler=scheduler,
        probabilities=probabilities,
        runners_up=runners_up,
        known=known,
        rules=read_rules(rules),
        labels=labels,
        prefix=prefix,
        **reading,
    )
    show(f"Wrote {count(counts['rows'], 'row')} to {output}.")
    if "parts" in counts:
        show(f"Files written: {counts['parts']:,}. Done before: {counts['parts_kept']:,}.")
    if "needs_review" in counts:
        accepted = counts["rows"] - counts["needs_review"]
        show(f"Accepted: {accepted:,}. To review: {counts['needs_review']:,}.")


def _read_threshold(text: str) -> tuple[str, float]:
    tag, _, number = text.rpartition("=")
    with suppress(ValueError):
        if tag:
            return tag, float(number)
    raise ValueError(f"Cannot read --threshold {text}. Write TAG=P, as in refund=0.3.")
