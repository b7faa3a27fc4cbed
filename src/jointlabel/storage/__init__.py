"""The model file: a zip of one JSON manifest and plain arrays, with no pickle."""

from ._file import load, save

__all__ = ["load", "save"]
