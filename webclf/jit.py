"""The one way in which webclf compiles a function."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba

# Sums may be reordered and fused so that they vectorise. NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}


@cache
def _digest(folder: Path) -> str:
    sources = b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()[:10]


def jit(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile with numba: cached on disk, and free of the GIL so that threads can share the work.

    numba's cache misses an edit to a callee in another file, so the cached name carries a digest
    of every source in the function's folder.
    """
    if function is None:
        return partial(jit, **options)
    function.__qualname__ += "_" + _digest(Path(inspect.getfile(function)).parent)
    settings = {"nogil": True, "error_model": "numpy", "fastmath": _FAST_MATH, **options}
    try:
        return numba.njit(cache=True, **settings)(function)
    except RuntimeError:  # Neither the install nor the home folder is writable.
        return numba.njit(**settings)(function)
