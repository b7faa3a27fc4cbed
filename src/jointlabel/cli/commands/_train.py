"""``jointlabel train``."""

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
    Objective,
    RulesFile,
    Seed,
    check_output,
    count,
    new_tagger,
    own_cells,
    read_rules,
    show_triage,
)
from .._options import Data, Labels, with_reading_flags

_MOST_COLUMNS = 25
_REFITTED = (
    "These come from models trained on part of the rows, while the saved one learnt from all, so "
    "they are estimates. --validation FILE measures the saved model itself."
)


@with_reading_flags
def command(
    data: Data,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file.")
    ],
    labels: Labels = None,
    method: Method = "auto",
    embed: Embed = None,
    columns: Columns = None,
    rules: RulesFile = None,
    objective: Objective = None,
    time_budget: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Roughly how long auto may search.")
    ] = None,
    hold_out: Annotated[
        bool, typer.Option(help="Score on held-out rows, which --target-accuracy needs.")
    ] = True,
    validation: Annotated[
        str | None,
        typer.Option(metavar="DATA", help="Score on this tagged file instead. It is not learnt."),
    ] = None,
    seed: Seed = 0,
    jobs: Jobs = 1,
    as_json: AsJson = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Learn from a tagged file, say how well that went, and save the model."""
    check_output(output, [data, rules, validation])
    settings = {"embed": embed, "objective": objective, "hold_out": hold_out}
    tagger = new_tagger(method, columns, seed, jobs, rules=read_rules(rules), **settings)
    if time_budget is not None:
        check_number("--time-budget", time_budget, 0, exclusive=True)
        if not hasattr(tagger.estimator, "time_budget"):
            raise ValueError(f"--time-budget is for the method auto, and this is {method}.")
        tagger.estimator.set_params(time_budget=time_budget)

    from ...data import has_data_ending, read
    from ...storage import save

    if has_data_ending(output):
        raise ValueError(
            f"train writes a model, and {output} is named like a file of data. Write to a name "
            "such as model.jlm, and then tag a file with `jointlabel predict`."
        )
    dataset = read(data, labels, **reading)
    if rules and dataset.layout.format == "table":
        dataset.X.index = own_cells(data, dataset, reading).index
    held_out = read(validation, like=dataset, **reading) if validation else None
    save(tagger.fit(dataset, validation=held_out), output)
    model = tagger.estimator_.estimator_ if rules else tagger.estimator_
    facts = {
        "method": method,
        "rows": tagger.n_rows_,
        "unlabelled_rows": dataset.X.shape[0] - tagger.n_rows_,
        "labels": tagger.label_names_,
        "columns": getattr(tagger.features_, "column_kinds_", None),
        "ignored": getattr(tagger.features_, "ignored_", None),
        "members": getattr(model, "members_", None),
        "skipped": getattr(model, "skipped_", None),
        "held_out": tagger.held_out_,
        "triage": tagger.triage_.table() if tagger.triage_ else None,
    }
    if as_json:
        show_json(facts)
        return
    _show_data(facts)
    if facts["members"]:
        _show_choice(facts["members"], facts["skipped"])
    if facts["held_out"]:
        _show_scores(facts["held_out"], facts["triage"])
    elif hold_out:
        show("\nThere are too few fully tagged rows for a held-out score.")
    show(f"\nSaved the {method} model to {output}.")


def _show_data(facts: dict[str, Any]) -> None:
    show(f"Learnt {count(len(facts['labels']), 'tag')} from {count(facts['rows'], 'row')}.")
    if skipped := facts["unlabelled_rows"]:
        show(f"Left out {count(skipped, 'row')} not yet labelled.")
    if not facts["columns"]:
        return
    groups: dict[str, list[str]] = {}
    for name, kind in facts["columns"].items():
        reason = facts["ignored"].get(name)
        groups.setdefault(f"left out ({reason})" if reason else kind, []).append(name)
    rows = []
    for kind, names in groups.items():
        rest = names[_MOST_COLUMNS:]
        more = f" and {len(rest):,} more, which --json lists" if rest else ""
        rows.append((kind, ", ".join(names[:_MOST_COLUMNS]) + more))
    show()
    show_table(["Read as", "Columns (--column NAME=KIND changes one)"], rows, n_text=2)


def _show_choice(members: dict[str, float], skipped: dict[str, str]) -> None:
    shares = ", ".join(f"{name} {weight:.0%}" for name, weight in members.items())
    show(f"\nThe blend: {shares}.")
    for reason in dict.fromkeys(skipped.values()):
        names = ", ".join(name for name in skipped if skipped[name] == reason)
        show(f"Skipped, as {reason}: {names}.")


def _show_scores(held_out: dict[str, Any], triage: list[dict[str, Any]] | None) -> None:
    show(
        f"\nExact match on {count(held_out['rows'], 'held-out row')}: "
        f"{held_out['exact_match']:.1%} have every tag right.\n"
        f"Baseline, always giving the commonest set: {held_out['baseline_exact_match']:.1%}."
    )
    if triage:
        show("\nWith predict --target-accuracy:")
        show_triage(triage)
    if held_out["source"] != "validation":
        show(f"\n{_REFITTED}")
