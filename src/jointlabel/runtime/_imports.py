"""Doing without the slow imports that predicting never needs."""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import LazyLoader
from typing import TYPE_CHECKING, TypeGuard

if TYPE_CHECKING:
    from sklearn.pipeline import Pipeline


def is_pipeline(value: object) -> TypeGuard["Pipeline"]:
    """Tell whether a value is a scikit-learn pipeline, without importing that module."""
    return isinstance(value, getattr(sys.modules.get("sklearn.pipeline"), "Pipeline", ()))


def defer_import(submodule: str) -> None:
    """Let the ``import`` of a submodule do its work only when that is first used.

    It acts on the whole process, so it is for the command line and not for the library.
    """

    class Finder:
        def find_spec(
            self, name: str, path: Sequence[str] | None, target: object = None
        ) -> ModuleSpec | None:
            spec = PathFinder.find_spec(name, path) if name == submodule else None
            if spec and spec.loader:
                spec.loader = LazyLoader(spec.loader)
            return spec

    sys.meta_path.insert(0, Finder())
