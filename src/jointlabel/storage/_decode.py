"""From the manifest's values and nodes back to objects, trusting nothing that they say."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import sklearn

from ._archive import ArchiveReader, from_byte_planes
from ._classes import kept_fields, restore
from ._encode import SPARSE_TYPES
from ._outside import OutsidePart

_COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset}
_TWISTER_WORDS = 624


class Decoder:
    """Builds the nodes that the model needs. Each may refer only to those before it."""

    def __init__(self, reader: ArchiveReader, trusted: list[str]) -> None:
        self.reader, self.trusted = reader, trusted
        self.nodes: list[dict[str, Any]] = reader.manifest["nodes"]
        self.built: dict[int, object] = {}
        self.outside = {
            node["part"]: OutsidePart(bytes(reader.read(node["part"])))
            for node in self.nodes
            if node["type"] == "outside"
        }

    def missing_trust(self) -> list[str]:
        """Return the outside types that the user has yet to vouch for."""
        found = {name for part in self.outside.values() for name in part.untrusted_types()}
        return sorted(found - set(self.trusted))

    def build(self) -> object:
        """Return the saved object."""
        return self._value(self.reader.manifest["model"], len(self.nodes))

    def _value(self, value: Any, before: int) -> Any:
        if isinstance(value, list):
            return [self._value(item, before) for item in value]
        if not isinstance(value, dict):
            return value
        ((form, content),) = value.items()
        match form:
            case "node" if 0 <= content < before:
                if content not in self.built:
                    self.built[content] = self._node(content)
                return self.built[content]
            case "float":
                return float(content)
            case "tuple" | "set" | "frozenset":
                return _COLLECTIONS[form](self._value(content, before))
            case "dict":
                return dict(zip(*self._value(content, before), strict=True))
            case "range":
                return range(*content)
            case "scalar" if np.dtype(content[0]).kind in "biuf":
                return np.dtype(content[0]).type(self._value(content[1], before))
            case "path":
                return Path(content)
        raise ValueError(f"it holds a bad value of the form {form!r}")

    def _node(self, position: int) -> object:
        node, decode = self.nodes[position], partial(self._value, before=position)
        match node["type"]:
            case "array":
                return self.reader.read_array(node["part"])
            case "planes":
                planes = self.reader.read_array(node["part"])
                return from_byte_planes(planes, node["dtype"], node["shape"])
            case "cells":
                return np.fromiter(decode(node["cells"]), object).reshape(node["shape"])
            case "masked":
                return np.ma.MaskedArray(*decode(node["arrays"]))
            case "sparse":
                return _sparse(node["form"], tuple(node["shape"]), *decode(node["arrays"]))
            case "random_state":
                return _random_state(*decode(node["state"]))
            case "pipeline":
                return sklearn.pipeline.Pipeline(decode(node["steps"]))
            case "object":
                name, state = node["class"], node["state"]
                return restore(name, {key: decode(state[key]) for key in kept_fields(name, state)})
            case "outside":
                return self.outside.pop(node["part"]).load(self.trusted)
        raise ValueError(f"it holds a node of the unknown type {node['type']!r}")


def _sparse(
    form: str, shape: tuple[int, int], data: np.ndarray, indices: np.ndarray, indptr: np.ndarray
) -> object:
    """Check every index first, since SciPy's compiled code does not."""
    n_lines, width = shape if form.startswith("csr") else shape[::-1]
    if not (
        indices.dtype in (np.int32, np.int64)
        and indptr.dtype in (np.int32, np.int64)
        and data.dtype.kind in "biufc"
        and indptr.shape == (n_lines + 1,)
        and data.shape == indices.shape == (len(data),)
        and indptr[0] == 0
        and indptr[-1] <= len(data)
        and (indptr[:-1] <= indptr[1:]).all()
        and ((indices[: indptr[-1]] >= 0) & (indices[: indptr[-1]] < width)).all()
    ):
        raise ValueError("a sparse matrix has indices outside its shape")
    return SPARSE_TYPES[form]((data, indices, indptr), shape=shape)


def _random_state(
    words: np.ndarray, position: int, has_normal: int, normal: float
) -> np.random.RandomState:
    if words.shape != (_TWISTER_WORDS,) or not 0 <= position <= _TWISTER_WORDS:
        raise ValueError("a random state is out of range")
    generator = np.random.RandomState(0)
    generator.set_state(("MT19937", words, position, has_normal, normal))
    return generator
