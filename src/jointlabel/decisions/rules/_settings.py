"""Reading each kind of rule from the forms that people write it in."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from ...runtime import check_number

_Name: TypeAlias = str | int
_Names: TypeAlias = _Name | Iterable[_Name]
Groups: TypeAlias = Iterable[_Names]
Implications: TypeAlias = Mapping[Any, _Names | None] | Iterable[Sequence[_Names]]


def _is_name(value: object) -> bool:
    return isinstance(value, str | int | np.integer) and not isinstance(value, bool)


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | Mapping)


def _read_names(kind: str, value: Any) -> list[str]:
    names = list(value) if _is_list(value) else []
    if not names or not all(map(_is_name, names)):
        raise ValueError(f"{kind} needs a list of label names, but got {value!r}.")
    texts = list(dict.fromkeys(map(str, names)))
    return sorted(texts) if isinstance(value, set | frozenset) else texts


def read_groups(kind: str, groups: Groups) -> list[list[str]]:
    """Return groups of names. A flat list of names is one group."""
    if not _is_list(groups):
        raise ValueError(f"{kind} needs a list of groups, such as [['a', 'b']]; got {groups!r}.")
    listed: list[Any] = list(groups)
    if listed and all(map(_is_name, listed)):
        listed = [listed]
    return [_read_names(kind, group) for group in listed]


def read_implications(implies: Any) -> list[list[str]]:
    """Return [label, parent] pairs. A root may have None or an empty list as its parents."""
    pairs = list(implies.items()) if isinstance(implies, Mapping) else implies
    read = []
    for pair in pairs if _is_list(pairs) else [pairs]:
        if not isinstance(pair, list | tuple) or len(pair) != 2 or not _is_name(pair[0]):
            raise ValueError(
                f"implies needs a dict or a list of pairs, such as {{'refund': 'billing'}}; "
                f"got {pair!r}."
            )
        parents = _read_names("implies", [pair[1]] if _is_name(pair[1]) else pair[1] or [pair[0]])
        read += [[str(pair[0]), parent] for parent in parents if parent != str(pair[0])]
    return read


def read_cardinality(limits: Sequence[float | None] | None) -> list[int | None] | None:
    """Return [min, max], with None for an open end."""
    if limits is None:
        return None
    if not isinstance(limits, list | tuple) or len(limits) != 2:
        raise ValueError(f"cardinality needs two numbers, (min, max); got {limits!r}.")
    read = [limits[0], None if limits[1] == math.inf else limits[1]]
    for limit in read:
        if limit is not None:
            check_number("Each limit in cardinality", limit, 0, integer=True)
    return [None if limit is None else int(limit) for limit in read]
