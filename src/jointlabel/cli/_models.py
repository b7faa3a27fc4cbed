"""What the commands that train or open a model share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..runtime import check_number
from ._console import show, show_table

if TYPE_CHECKING:  # These are slow to import, and --help needs none of them.
    from ..decisions import Rules
    from ..tagging import Tagger

Model = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A model file from train.", show_default=False)
]
Trust = Annotated[
    list[str] | None,
    typer.Option(metavar="TYPE,TYPE", help="Let the model run these outside types' code."),
]
Method = Annotated[
    str,
    typer.Option(metavar="NAME", help="A method, with any settings after colons: maxent:order=1."),
]
Embed = Annotated[
    str | None,
    typer.Option(metavar="MODEL", help="Also describe text with this embedding model."),
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="NAME=KIND",
        help="Read a column as text, number, category or date, or ignore it. May be repeated.",
    ),
]
RulesFile = Annotated[
    Path | None,
    typer.Option("--rules", metavar="FILE", help="A TOML file of rules that every answer obeys."),
]
Objective = Annotated[
    str | None,
    typer.Option(
        metavar="SCORE",
        help="What predictions serve: exact_match, hamming, f1, micro_f1 or macro_f1.",
    ),
]
Groups = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="Rows that share a value stay on one side of every split."),
]
EscapeFormulas = Annotated[
    bool, typer.Option(help="Put an apostrophe before CSV cells that a spreadsheet would run.")
]
Prefix = Annotated[str, typer.Option(metavar="TEXT", help="Start each new column's name so.")]
Seed = Annotated[int, typer.Option(metavar="N", help="Seeds the folds and the method.")]
Jobs = Annotated[int, typer.Option(metavar="N", help="Cores to use; -1 uses them all.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print everything as JSON.")]


def open_model(path: Path, trust: list[str] | None, objective: str | None = None) -> "Tagger":
    """Load a model file as a Tagger."""
    from ..storage import load
    from ..tagging import as_tagger

    tagger = as_tagger(load(path, trusted=trusted_types(trust)), path)
    return tagger.set_params(objective=objective) if objective else tagger


def trusted_types(trust: list[str] | None) -> list[str]:
    """List the types that --trust names."""
    return [name.strip() for names in trust or [] for name in names.split(",")]


def new_tagger(
    method: str, columns: list[str] | None, seed: int, jobs: int, **settings: Any
) -> "Tagger":
    """Build an unfitted Tagger from the flags."""
    check_number("--seed", seed, 0, 2**32 - 1, integer=True)
    check_jobs(jobs)
    kinds = column_kinds(columns)

    from ..experiments import build_models
    from ..tagging import Tagger

    [model] = build_models([method], seed).values()
    return Tagger(model, columns=kinds, n_jobs=jobs, random_state=seed, **settings)


def column_kinds(columns: list[str] | None) -> dict[str, str] | None:
    """Read the ``--column`` flags."""
    if wrong := [column for column in columns or [] if "=" not in column]:
        raise ValueError(f"Cannot read --column {wrong[0]}. Write NAME=KIND, as in zip=category.")
    return dict(column.rsplit("=", 1) for column in columns or []) or None


def check_jobs(jobs: int) -> None:
    """Refuse a number of cores that means nothing."""
    if jobs == 0:
        raise ValueError("--jobs must be a number of cores, or -1 for all of them.")


def read_rules(path: Path | None) -> "Rules | None":
    """Read a file of rules, if there is one."""
    from ..decisions import Rules

    return None if path is None else Rules.read(path)


def show_triage(lines: list[dict[str, Any]]) -> None:
    """Print how many rows each target accuracy accepts."""
    rows = [
        (
            f"{line['target_accuracy']:.0%}",
            f"{line['coverage']:.1%}" if line["coverage"] else "none",
            percent(line["accuracy"]),
            "-" if line["threshold"] is None else f"{line['threshold']:.3f}",
        )
        for line in lines
    ]
    show_table(["Target accuracy", "Rows accepted", "Right among those", "Least confidence"], rows)


def show_left_out(left_out: dict[str, int]) -> None:
    """Account for the file's rows that were not used."""
    for reason, n_rows in left_out.items():
        show(f"Left out {count(n_rows, 'row')}: {reason}.")


def show_weakest(labels: dict[str, dict[str, Any]]) -> None:
    """Print some tags' rows, precision, recall and F1."""
    rows = []
    for name, scores in labels.items():
        n_rows, *shares = scores.values()
        rows.append((name, f"{n_rows:,}", *map(percent, shares)))
    show()
    show_table(["Weakest tags", "Rows", "Precision", "Recall", "F1"], rows)


def percent(share: float | None) -> str:
    """Write a share, or a dash if it is undefined. A tiny one gets more digits."""
    if share is None:
        return "-"
    return f"{100 * share:.4f}%" if 0 < share < 0.001 else f"{share:.1%}"


def count(number: int, noun: str) -> str:
    """Write a number with its noun."""
    return f"{number:,} {noun}{'s' * (number != 1)}"
