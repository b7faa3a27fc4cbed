"""Progress bars for work that turns out to be long."""

import os
import sys
from collections.abc import Iterable
from typing import TypeVar

Item = TypeVar("Item")
_QUIET_SECONDS = 2.0


def track(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    """Yield ``items``, with a bar on standard error once they have taken a few seconds.

    The bar shows in terminals and notebooks. ``JOINTLABEL_PROGRESS`` forces it on (1) or off (0).
    """
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if os.environ.get("JOINTLABEL_PROGRESS", "1" if watched else "0") == "0":
        return items
    from tqdm import tqdm

    return tqdm(items, desc=description, total=total, delay=_QUIET_SECONDS, leave=False)


def announce(text: str) -> None:
    """Say on standard error why there will be a wait, unless ``JOINTLABEL_PROGRESS`` is 0."""
    if os.environ.get("JOINTLABEL_PROGRESS") != "0" and sys.stderr is not None:
        print(text, file=sys.stderr, flush=True)
