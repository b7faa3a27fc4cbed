"""From objects to the manifest's values and nodes. docs/model-file.md lists the forms."""

import math
from pathlib import PurePath
from typing import Any

import numpy as np
import sklearn
from scipy import sparse

from ._archive import ARRAY_KINDS, ArchiveWriter, byte_planes
from ._classes import is_ours, state_of, stored_name
from ._outside import dump_outside

SPARSE_TYPES = {
    kind.__name__: kind
    for kind in (sparse.csr_array, sparse.csc_array, sparse.csr_matrix, sparse.csc_matrix)
}


class Encoder:
    """Lists each array and object once in ``nodes``, after everything that it refers to."""

    def __init__(self, writer: ArchiveWriter) -> None:
        self.writer = writer
        self.nodes: list[dict[str, Any]] = []
        # Each value is kept with its position, so that its id cannot be reused.
        self.seen: dict[int, tuple[int, Any]] = {}

    def encode(self, value: Any) -> Any:
        """Return a value as JSON types. Anything but a constant or a list is {form: content}."""
        kind = type(value)
        if value is None or kind in (bool, int, str):
            return value
        if kind is float:
            return value if math.isfinite(value) else {"float": str(value)}
        if kind is list:
            return [self.encode(item) for item in value]
        if kind is tuple:
            return {"tuple": self.encode(list(value))}
        if kind in (set, frozenset):
            return {kind.__name__: self.encode(sorted(value, key=repr))}
        if kind is dict:
            return {"dict": [self.encode(list(value)), self.encode(list(value.values()))]}
        if kind is range:
            return {"range": [value.start, value.stop, value.step]}
        if kind is np.str_:
            return str(value)
        if isinstance(value, np.generic) and value.dtype.kind in "biuf" and value.itemsize <= 8:
            return {"scalar": [value.dtype.name, self.encode(value.item())]}
        if isinstance(value, PurePath):
            return {"path": value.as_posix()}
        if id(value) not in self.seen:
            self.nodes.append(self._node(value))
            self.seen[id(value)] = (len(self.nodes) - 1, value)
        return {"node": self.seen[id(value)][0]}

    def _node(self, value: Any) -> dict[str, Any]:
        kind = type(value)
        if kind in (np.ndarray, np.memmap) and value.dtype.kind in ARRAY_KINDS:
            if (planes := byte_planes(np.asarray(value))) is None:
                return {"type": "array", "part": self.writer.add_array(np.asarray(value))}
            layout = {"dtype": value.dtype.str, "shape": list(value.shape)}
            return {"type": "planes", "part": self.writer.add_array(planes), **layout}
        if kind is np.ndarray and value.dtype == object:
            cells = self.encode(value.ravel().tolist())
            return {"type": "cells", "shape": list(value.shape), "cells": cells}
        if kind is np.ma.MaskedArray:
            return {
                "type": "masked",
                "arrays": self.encode([value.data, np.ma.getmaskarray(value)]),
            }
        if kind in SPARSE_TYPES.values() and value.ndim == 2:
            arrays = self.encode([value.data, value.indices, value.indptr])
            shape = [int(size) for size in value.shape]
            return {"type": "sparse", "form": kind.__name__, "shape": shape, "arrays": arrays}
        if kind is np.random.RandomState and value.get_state(False)["bit_generator"] == "MT19937":
            return {"type": "random_state", "state": self.encode(list(value.get_state()[1:]))}
        if kind is sklearn.pipeline.Pipeline:
            # Only its steps: a cache folder named by a file would be a way to run pickles.
            return {"type": "pipeline", "steps": self.encode(list(value.steps))}
        if name := stored_name(kind):
            state = {field: self.encode(item) for field, item in state_of(value, name).items()}
            return {"type": "object", "class": name, "state": state}
        if is_ours(kind.__module__):
            raise ValueError(
                f"A {kind.__name__} cannot go in a model file: the file's schema does not list it."
            )
        return {"type": "outside", "part": self.writer.add("skops", dump_outside(value))}
