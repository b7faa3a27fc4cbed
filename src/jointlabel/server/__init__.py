"""The web servers: one that tags rows with a model, and one on which people review a file."""

from ._commands import review, serve

__all__ = ["review", "serve"]
