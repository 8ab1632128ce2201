"""The one way in which webclf compiles a function."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parent
# Sums may be reordered and fused so that they vectorise. NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
# Without numba's runtime there is no reference counting, which would cost two atomic operations
# for each array that a helper touches.
_NO_RUNTIME = {"_nrt": False, "no_cfunc_wrapper": True}


@cache
def _digest(layer: str) -> str:
    sources = b"".join(path.read_bytes() for path in sorted((_PACKAGE / layer).rglob("*.py")))
    return hashlib.sha256(sources).hexdigest()[:10]


def _compile(function: Function, **options: Any) -> Function:
    """Compile with numba: cached on disk, and free of the GIL so that threads can share the work.

    numba's cache misses an edit to a callee in another file, so the cached name carries a digest
    of every source in the function's layer, such as `solvers`.
    """
    function.__qualname__ += "_" + _digest(function.__module__.split(".")[1])
    settings = {"nogil": True, "error_model": "numpy", "fastmath": _FAST_MATH, **options}
    try:
        return numba.njit(cache=True, **settings)(function)
    except RuntimeError:  # Neither the install nor the home folder is writable.
        return numba.njit(**settings)(function)


def jit(function: Function) -> Function:
    """Compile a function that may allocate arrays."""
    return _compile(function)


def loop(function: Function) -> Function:
    """Compile a function that allocates nothing."""
    return _compile(function, **_NO_RUNTIME)


def step(function: Function) -> Function:
    """Compile a part of a loop, which Python never calls."""
    return _compile(function, no_cpython_wrapper=True, **_NO_RUNTIME)


def inline(function: Function) -> Function:
    """Compile a small part of a loop into each of its callers."""
    options: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True, **_NO_RUNTIME}
    return numba.njit(error_model="numpy", fastmath=_FAST_MATH - {"arcp"}, **options)(function)
