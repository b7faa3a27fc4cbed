"""The classes that a model file may name. A file never says which module to import."""

import pkgutil
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Generic

_PACKAGE = __name__.partition(".")[0]
# These define no fitted state. They hold the classes that touch files.
_LEFT_OUT = {"__main__", "cli", "experiments", "formats", "runtime", "storage", "tables"}
_PLAIN_BASES = (_PACKAGE, "sklearn", "abc")


def is_ours(kind: type) -> bool:
    """Tell whether this package defines a class."""
    return _top_package(kind) == _PACKAGE


def find_class(name: str) -> type:
    """Return the one plain class of this name, or raise ``ValueError``."""
    found = _classes_by_name().get(name, [])
    if len(found) != 1:
        raise ValueError(f"jointlabel has {len(found) or 'no'} storable classes named {name!r}")
    return found[0]


@cache
def _classes_by_name() -> dict[str, list[type]]:
    classes = defaultdict(list)
    for module in _modules(_PACKAGE):
        for name, value in vars(module).items():
            defined_here = isinstance(value, type) and value.__module__ == module.__name__
            if defined_here and value.__name__ == name and _is_plain(value):
                classes[name].append(value)
    return dict(classes)


def _modules(name: str) -> Iterator[ModuleType]:
    module = import_module(name)
    yield module
    for child in pkgutil.iter_modules(vars(module).get("__path__", [])):
        if child.name not in _LEFT_OUT:
            yield from _modules(f"{name}.{child.name}")


def _is_plain(kind: type) -> bool:
    """Tell whether an instance is only its attributes, with nothing to open or close."""
    return not (hasattr(kind, "__del__") or hasattr(kind, "__exit__")) and all(
        base in (object, tuple, Generic) or _top_package(base) in _PLAIN_BASES
        for base in kind.__mro__
    )


def _top_package(kind: type) -> str:
    return kind.__module__.partition(".")[0]
