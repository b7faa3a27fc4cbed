"""Gather the commands, and turn a user's mistake into one message."""

import pkgutil
import signal
import sys
import warnings
from importlib import import_module
from typing import Annotated, Any

import typer

from .. import __version__
from . import commands
from ._console import tell


def build_app() -> typer.Typer:
    """Return the Typer application, with one command for each file in ``commands/``."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_root)
    for module in pkgutil.iter_modules(commands.__path__):
        command = import_module(f"{commands.__name__}.{module.name}").command
        app.command(module.name.lstrip("_"))(command)
    return app


def main(arguments: list[str] | None = None) -> None:
    """Run a command, and exit with its status."""
    # A kill then unwinds as Ctrl-C does, which removes half-written files.
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            build_app()(arguments, prog_name="jointlabel")
    except (ValueError, OSError, ImportError, MemoryError) as error:
        tell(f"Error: {_describe(error)}")
        sys.exit(1)
    finally:
        signal.signal(signal.SIGTERM, previous)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"jointlabel {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Multi-label classification with a probability distribution over whole label sets."""


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    tell(f"Warning: {message}")


def _describe(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "Out of memory. Use fewer rows or features, or a lighter method such as br."
    if isinstance(error, OSError) and error.strerror and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error)
