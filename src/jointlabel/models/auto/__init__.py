"""The model that picks itself."""

from ._auto import Auto

__all__ = ["Auto"]
