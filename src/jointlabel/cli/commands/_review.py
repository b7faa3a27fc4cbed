"""``jointlabel review``."""

import sys
import threading
import webbrowser
from pathlib import Path
from typing import Annotated, Any

import typer

from .._console import show, tell
from .._listening import AllowHost, Host, Port, Token
from .._models import Columns, Embed, Jobs, Seed, Trust, new_tagger, open_model
from .._options import Labels, with_reading_flags


@with_reading_flags
def command(
    data: Annotated[
        Path,
        typer.Argument(
            metavar="DATA", help="A table that is partly tagged, or not at all.", show_default=False
        ),
    ],
    labels: Labels = None,
    model: Annotated[
        Path | None,
        typer.Option("--model", metavar="MODEL", help="Start from this model's suggestions."),
    ] = None,
    database: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Keep decisions here, not in DATA.review.sqlite."),
    ] = None,
    method: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="The method to refit: maxent, or shortlist for many tags."
        ),
    ] = None,
    embed: Embed = None,
    columns: Columns = None,
    browser: Annotated[
        bool, typer.Option(help="Open the page in a browser, when run from a terminal.")
    ] = True,
    host: Host = "127.0.0.1",
    port: Port = 8001,
    token: Token = None,
    allow_host: AllowHost = None,
    trust: Trust = None,
    seed: Seed = 0,
    jobs: Jobs = 1,
    *,
    reading: dict[str, Any],
) -> None:
    """Tag a file in a browser, with a model that learns as you go."""
    template = new_tagger(method or "maxent", columns, seed, jobs)

    from ...server import review

    def on_ready(address: str) -> None:
        show(f"Reviewing at {address}\nEach decision is saved at once. Press Ctrl-C to stop.")
        if browser and sys.stdout.isatty():
            # A browser that runs in the terminal would wait here, for a server that waits for it.
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    tell("Reading the file, and learning from any tags that it has.")
    review(
        data,
        labels,
        model=open_model(model, trust) if model else None,
        method=template.estimator if method else None,
        embed=embed,
        columns=template.columns,
        n_jobs=jobs,
        database=database,
        seed=seed,
        host=host,
        port=port,
        token=token,
        allow_host=allow_host or (),
        on_ready=on_ready,
        **reading,
    )
