"""Run the command line as ``python -m jointlabel``."""

from .cli import main

main()
