"""``jointlabel audit``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ...runtime import check_number
from .._console import show, show_json, show_table
from .._models import (
    AsJson,
    Columns,
    Embed,
    Jobs,
    Method,
    Prefix,
    Seed,
    check_output,
    count,
    new_tagger,
    own_cells,
)
from .._options import Data, Labels, with_reading_flags

_EXCERPT = 70


@with_reading_flags
def command(
    data: Data,
    labels: Labels = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="OUT", help="Write every doubtful row to a file."),
    ] = None,
    top: Annotated[int, typer.Option(metavar="N", help="How many rows to show.")] = 20,
    method: Method = "maxent",
    embed: Embed = None,
    columns: Columns = None,
    folds: Annotated[int, typer.Option(metavar="K", help="The number of folds.")] = 5,
    prefix: Prefix = "",
    seed: Seed = 0,
    jobs: Jobs = 1,
    as_json: AsJson = False,
    *,
    reading: dict[str, Any],
) -> None:
    """List the rows of a tagged file that are probably mis-tagged, with the tags to expect."""
    check_number("--top", top, 1, integer=True)
    check_number("--folds", folds, 2, integer=True)
    if output:
        check_output(output, [data])
    tagger = new_tagger(method, columns, seed, jobs, embed=embed)

    from contextlib import nullcontext

    from ...data import read, write_table
    from ...tagging import append_columns

    dataset = read(data, labels, **reading)
    cells = own_cells(data, dataset, reading)
    with write_table(output, source=data) if output else nullcontext() as write:
        found = tagger.audit(dataset, cv=folds)
        rows = cells.iloc[found.index]
        found = found.set_axis(rows.index)
        found.insert(0, "file_row", rows.index)
        if write:
            write(append_columns(rows, found, prefix, data))
    if as_json:
        show_json({"rows": len(cells), "suspects": found.to_dict("records")})
        return
    verb = "differs" if len(found) == 1 else "differ"
    show(f"Of {count(len(cells), 'row')}, {len(found):,} {verb} from what the others teach.")
    if len(found):
        show("The likeliest slips come first. Further down, the model is often at fault.\n")
        _show_rows(found.head(top), rows.head(top)[_features_in(rows, dataset)])
    if output:
        show(f"\nWrote them all to {output}.")


def _features_in(rows: Any, dataset: Any) -> list[str]:
    """Return the columns to quote from: not numbers or dates, if there are others."""
    names = list(rows.columns.intersection(dataset.feature_names))
    return [name for name in names if name not in dataset.layout.column_kinds] or names


def _show_rows(found: Any, cells: Any) -> None:
    lines = []
    for line, row in zip(found.itertuples(), cells.to_numpy().tolist(), strict=True):
        # The longest cell is most often the text that tells what the row is.
        text = " ".join(max(map(str, row), key=len, default="").split())
        lines.append(
            (
                line.file_row,
                text if len(text) <= _EXCERPT else text[: _EXCERPT - 3] + "...",
                line.given_labels or "(none)",
                line.suggested_labels or "(none)",
                f"{line.confidence:.0%}",
            )
        )
    show_table(["Row", "Excerpt", "Tagged", "Suggested", "Confidence"], lines, n_text=4)
