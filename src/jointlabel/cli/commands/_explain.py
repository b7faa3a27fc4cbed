"""``jointlabel explain``."""

from typing import Annotated, Any

import typer

from .._console import show, show_json, show_table
from .._models import AsJson, Model, Trust, open_model


def command(
    model: Model,
    top: Annotated[int, typer.Option(metavar="N", help="How many to list for each tag.")] = 10,
    as_json: AsJson = False,
    trust: Trust = None,
) -> None:
    """Show each tag's strongest words or features."""
    tagger = open_model(model, trust)
    effects: dict[str, dict[str, float]] = {label: {} for label in tagger.label_names_}
    for label, feature, effect in tagger.explain(top).itertuples(index=False):
        effects[label][feature] = effect
    if as_json:
        show_json({"labels": effects})
        return
    kinds = getattr(tagger.features_, "column_kinds_", {})
    texts = [name for name, kind in kinds.items() if kind == "text"]
    # With one column of text, its name would only repeat before every word.
    start = f"{texts[0]}: " if len(texts) == 1 else None
    rows = [
        (label, _listed(found, 1, start), _listed(found, -1, start))
        for label, found in effects.items()
    ]
    show_table(["Tag", "For, strongest first", "Against"], rows, n_text=3)
    show(
        "\nThese come from each tag's own linear classifier, which in auto is one member of the "
        "blend. --json gives their sizes."
    )


def _listed(effects: dict[str, Any], sign: int, start: str | None) -> str:
    names = [name for name, effect in effects.items() if sign * effect > 0]
    return ", ".join(
        f'"{name.removeprefix(start)}"' if start and name.startswith(start) else name
        for name in names
    )
