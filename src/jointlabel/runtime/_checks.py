"""Checks on settings, with one wording for their errors."""

import math
from collections.abc import Iterable
from numbers import Integral, Real


def check_choice(name: str, value: object, choices: Iterable[object]) -> None:
    """Raise ``ValueError`` unless ``value`` is one of ``choices``."""
    choices = list(choices)
    if not (value is None or isinstance(value, str | Real)) or value not in choices:
        listed = ", ".join(repr(choice) for choice in choices)
        raise ValueError(f"{name} must be one of {listed}; got {value!r}.")


def check_number(
    name: str,
    value: object,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    integer: bool = False,
    exclusive: bool = False,
) -> None:
    """Raise ``ValueError`` unless ``value`` is a finite number from ``low`` to ``high``."""
    if isinstance(value, Integral if integer else Real) and not isinstance(value, bool):
        number = float(value)
        inside = low < number < high if exclusive else low <= number <= high
        if inside and math.isfinite(number):
            return
    bounds = []
    if low > -math.inf:
        bounds.append(f" above {low:g}" if exclusive else f" at least {low:g}")
    if high < math.inf:
        bounds.append(f" below {high:g}" if exclusive else f" at most {high:g}")
    kind = "a whole number" if integer else "a number"
    limits = "," + " and".join(bounds) if bounds else ""
    raise ValueError(f"{name} must be {kind}{limits}; got {value!r}.")
