"""The links of a chain: each label's log-odds, given the labels before it.

A prefix holds the labels decided so far, in chain order, as the bits of a row of bytes.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..runtime import kernel


def pack(cells: np.ndarray) -> np.ndarray:
    """Turn 0/1 cells (m, L) into prefixes."""
    return np.ascontiguousarray(np.packbits(cells, axis=1, bitorder="little"))


def unpack(prefixes: np.ndarray, n_labels: int) -> np.ndarray:
    """Undo ``pack``, giving int8 cells."""
    bits = np.unpackbits(prefixes.ravel(), bitorder="little").view(np.int8)
    return bits.reshape(len(prefixes), 8 * prefixes.shape[1])[:, :n_labels]


_BITS_OF_BYTES = unpack(np.arange(256, dtype=np.uint8)[:, None], 8).astype(float)


class Links(ABC):
    """The links of a batch of rows. ``is_cheap`` tells whether thousands a row are affordable."""

    is_cheap = False

    @abstractmethod
    def logits(self, step: int, rows: np.ndarray, prefixes: np.ndarray) -> np.ndarray:
        """Return finite log-odds (m,) of one step, ignoring the bits from ``step`` onward."""

    @abstractmethod
    def __getitem__(self, rows: Any) -> "Links":
        """Return the links of some rows."""


@dataclass(eq=False)
class LinearLinks(Links):
    """Log-odds of ``offsets[row, step] + weights[step, :step] @ earlier labels``."""

    offsets: np.ndarray
    weights: np.ndarray
    is_cheap = True

    def logits(self, step: int, rows: np.ndarray, prefixes: np.ndarray) -> np.ndarray:
        weights = np.zeros(-(-step // 8) * 8)
        weights[:step] = self.weights[step, :step]
        logits = self.offsets[:, step][rows]
        _add_bytes(weights.reshape(-1, 8) @ _BITS_OF_BYTES.T, prefixes, logits)
        return logits

    def __getitem__(self, rows: Any) -> "LinearLinks":
        return LinearLinks(self.offsets[rows], self.weights)


@dataclass(eq=False)
class HeadedLinks(Links):
    """A table over the first h labels, followed by ``tail`` for the others.

    ``head[step]`` (n, 2^step) holds the log-odds after each prefix. ``tail`` counts its steps from
    the start of the whole chain.
    """

    head: list[np.ndarray]
    tail: Links

    def __post_init__(self) -> None:
        self.is_cheap = self.tail.is_cheap

    @classmethod
    def from_table(cls, log_probs: np.ndarray, tail: Links) -> "HeadedLinks":
        """Factorise finite log-probabilities (n, 2^h), where step i is bit i of a position."""
        head: list[np.ndarray] = []
        while log_probs.shape[1] > 1:
            off, on = np.split(log_probs, 2, axis=1)
            head.insert(0, on - off)
            log_probs = np.logaddexp(off, on)
        return cls(head, tail)

    def logits(self, step: int, rows: np.ndarray, prefixes: np.ndarray) -> np.ndarray:
        if step >= len(self.head):
            return self.tail.logits(step, rows, prefixes)
        return self.head[step][rows, unpack(prefixes[:, :4], step) @ 2 ** np.arange(step)]

    def __getitem__(self, rows: Any) -> "HeadedLinks":
        return HeadedLinks([logits[rows] for logits in self.head], self.tail[rows])


@kernel
def _add_bytes(tables: np.ndarray, prefixes: np.ndarray, logits: np.ndarray) -> None:
    """Add the weights of eight labels at a time, from one table of 256 sums a byte."""
    for index in range(len(logits)):
        total = 0.0
        for byte in range(len(tables)):
            total += tables[byte, prefixes[index, byte]]
        logits[index] += total
