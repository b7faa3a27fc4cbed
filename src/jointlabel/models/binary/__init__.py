"""The baseline that ignores how labels go together."""

from ._relevance import BinaryRelevance

__all__ = ["BinaryRelevance"]
