"""The one door to Numba."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba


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
        return numba.njit(**options)(function)


def inner_kernel(function: Callable[..., Any]) -> Any:
    """Compile a hot function that only other kernels call, and that allocates nothing.

    It skips reference counting, which would cost more than the arithmetic on small problems, and it
    may reorder sums.
    """
    options = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return kernel(function, fastmath={"contract", "reassoc", "nsz"}, **options)
