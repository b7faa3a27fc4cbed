"""Compiling functions with Numba. No other file calls its decorators."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
from numba.core import event

from ._progress import announce

_PACKAGE = __name__.partition(".")[0]


class _CompileNotice(event.Listener):
    """Explains the wait, once, when one of this package's kernels is not in the cache."""

    given = False
    can_cache = True

    def on_start(self, compiling: event.Event) -> None:
        module = compiling.data["dispatcher"].py_func.__module__ or ""
        if not self.given and module.partition(".")[0] == _PACKAGE:
            self.given = True
            later = (
                "Later runs reuse it."
                if self.can_cache
                else "To keep it for later runs, set NUMBA_CACHE_DIR to a writable folder."
            )
            announce(f"Compiling numerical code on first use, which can take a minute. {later}")

    def on_end(self, compiling: event.Event) -> None:
        pass


_notice = _CompileNotice()
event.register("numba:compile", _notice)


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile a function on its first call, without the GIL, and cache it where that is possible.

    Kernels run on joblib threads, because Numba's own ``parallel=True`` can abort under concurrent
    callers or after a fork. They check no bounds, so callers validate indices. The cache of a
    kernel does not notice edits to the kernels that it calls in other files.
    """
    if function is None:
        return partial(kernel, **options)
    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # No cache folder is writable.
        _notice.can_cache = False
        return numba.njit(**options)(function)


def inner_kernel(function: Callable[..., Any]) -> Any:
    """Compile a hot function that only other kernels call, and that allocates nothing.

    It skips reference counting, which would cost more than the arithmetic on small problems, and it
    may reorder sums.
    """
    options = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return kernel(function, fastmath={"contract", "reassoc", "nsz"}, **options)
