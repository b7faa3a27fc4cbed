"""The command line. Each file in ``commands/`` is one command."""

from ._app import main

__all__ = ["main"]
