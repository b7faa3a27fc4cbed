"""From the manifest's values and nodes back to objects, trusting nothing that they say."""

import inspect
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from ._archive import ArchiveReader
from ._classes import find_class
from ._encode import SPARSE_TYPES
from ._outside import load_outside, untrusted_types

_COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset}
_TWISTER_WORDS = 624


class Decoder:
    """Builds the nodes in order, so each can refer only to those before it."""

    def __init__(self, reader: ArchiveReader) -> None:
        self.reader = reader
        self.built: list[Any] = []
        self.outside = {
            node["part"]: bytes(reader.read(node["part"]))
            for node in reader.manifest["nodes"]
            if node["type"] == "outside"
        }

    def needs_trust(self) -> set[str]:
        """Return the outside types that the user must vouch for."""
        return set().union(*map(untrusted_types, self.outside.values()))

    def build(self, trusted: list[str]) -> Any:
        """Return the saved object."""
        for node in self.reader.manifest["nodes"]:
            self.built.append(self._node(node, trusted))
        return self._value(self.reader.manifest["model"])

    def _value(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._value(item) for item in value]
        if not isinstance(value, dict):
            return value
        ((form, content),) = value.items()
        match form:
            case "node" if 0 <= content < len(self.built):
                return self.built[content]
            case "float":
                return float(content)
            case "tuple" | "set" | "frozenset":
                return _COLLECTIONS[form](self._value(content))
            case "dict":
                return dict(zip(*self._value(content), strict=True))
            case "range":
                return range(*content)
            case "scalar" if np.dtype(content[0]).kind in "biuf":
                return np.dtype(content[0]).type(self._value(content[1]))
            case "path":
                return Path(content)
        raise ValueError(f"it holds a bad value of the form {form!r}")

    def _node(self, node: dict[str, Any], trusted: list[str]) -> Any:
        match node["type"]:
            case "array":
                return self.reader.read_array(node["part"])
            case "cells":
                return np.fromiter(self._value(node["cells"]), object).reshape(node["shape"])
            case "sparse":
                return _sparse(node["form"], tuple(node["shape"]), *self._value(node["arrays"]))
            case "random_state":
                return _random_state(*self._value(node["state"]))
            case "pipeline":
                return Pipeline(self._value(node["steps"]))
            case "object":
                state = {key: self._value(item) for key, item in node["state"].items()}
                return _object(find_class(node["class"]), state)
            case "outside":
                return load_outside(self.outside.pop(node["part"]), trusted)
        raise ValueError(f"it holds a node of the unknown type {node['type']!r}")


def _object(kind: Any, state: dict[str, Any]) -> Any:
    for name in state:
        if name.startswith("__") or inspect.isroutine(getattr(kind, name, None)):
            raise ValueError(f"it replaces {kind.__name__}.{name}")
    instance: Any
    if issubclass(kind, tuple):
        instance = kind(**state)
    else:
        instance = object.__new__(kind)
        vars(instance).update(state)
    if hasattr(kind, "_check_loaded"):
        instance._check_loaded()
    return instance


def _sparse(
    form: str, shape: tuple[int, int], data: np.ndarray, indices: np.ndarray, indptr: np.ndarray
) -> Any:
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
