"""The command line. Each file in ``commands/`` is one command."""

import gc
import signal
import sys

__all__ = ["main"]
# Importing scikit-learn and Numba makes so many lasting objects that the collector's usual pace
# would cost a fifth of the start-up.
_OBJECTS_PER_COLLECTION = 500_000


def main(arguments: list[str] | None = None) -> None:
    """Run a command, and exit with its status."""
    if arguments is None:
        gc.set_threshold(_OBJECTS_PER_COLLECTION)
    try:
        from ._app import run  # Here, so that Ctrl-C is quiet while it loads too.

        run(arguments)
    except KeyboardInterrupt:  # Typer catches it only once the commands are loaded.
        sys.exit(128 + signal.SIGINT)
    finally:
        if arguments is None:
            gc.freeze()  # Spares a last walk over every object, on the way out.
