"""The one way in which webclf compiles a function."""

import hashlib
import logging
import pickle
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from time import perf_counter
from typing import Any, TypeVar

import numba
from llvmlite import binding

# `event` is numba's documented way to watch compilation. It has none to recover a cache.
from numba.core import caching, event, serialize

from webclf import compiling
from webclf.jit_compiler import Compiler, compile_for_callers

Function = TypeVar("Function", bound=Callable[..., Any])

# Floats in a SIMD vector. Four vectors of float32 sums must fit in half of the registers.
LANES = 64 if binding.get_host_cpu_features().get("avx512f") else 16

_PACKAGE = Path(__file__).parent
# Sums may be reordered and fused so that they vectorise. NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_MATH: dict[str, Any] = {"error_model": "numpy", "fastmath": _FAST_MATH}
# Without numba's runtime there is no reference counting, which would cost two atomic operations
# for each array that a helper touches. No public option turns it off.
_NO_RUNTIME = {"_nrt": False, "no_cfunc_wrapper": True}


@cache
def _digest(layer: str) -> str:
    """Return a digest of what shapes a layer's compiled code but is not in numba's cache key.

    That is the layer's other files, the compiler, the vector width and bounds checks.
    """
    paths = sorted([*_PACKAGE.glob("jit*.py"), *(_PACKAGE / layer).rglob("*.py")])
    settings = repr((LANES, bool(numba.config.BOUNDSCHECK))).encode()  # type: ignore[attr-defined]
    return hashlib.sha256(b"".join([settings, *map(Path.read_bytes, paths)])).hexdigest()[:10]


@cache
def _warn_once(message: str) -> None:
    """Log, since a `warnings` filter could turn a recovery into an error."""
    logging.getLogger(__name__).warning(message)


class _ChecksummedCode(caching.CompileResultCacheImpl):
    """Stores compiled code with a checksum, since damaged machine code would crash the process."""

    def reduce(self, compiled: Any) -> tuple[int, bytes]:
        payload = serialize.dumps(super().reduce(compiled))
        return zlib.crc32(payload), payload

    def rebuild(self, target_context: Any, stored: tuple[int, bytes]) -> Any:
        checksum, payload = stored
        if zlib.crc32(payload) != checksum:
            raise ValueError("wrong checksum")
        return super().rebuild(target_context, pickle.loads(payload))


class _RecoveringCache(caching.FunctionCache):
    """numba's cache of one function, in which whatever cannot be read or written is a miss."""

    _impl_class = _ChecksummedCode

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            compiled = super().load_overload(sig, target_context)
        except Exception:  # Unpickling damaged bytes can raise anything.
            _warn_once(f"The compiled code in {self.cache_path} is damaged. Compiling it again.")
            with suppress(OSError):
                self.flush()
            return None
        # A write that failed, or raced another, can leave the index naming other types' code.
        return compiled if compiled and compiled.signature.args == tuple(sig) else None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except Exception as error:  # Saving reads the index, which may still be damaged.
            cause = getattr(error, "strerror", None) or "it cannot be mended"
            _warn_once(f"Compiled code is not kept in {self.cache_path}: {cause}.")


class _CompilationTimer(event.Listener):
    """Adds up the time in which any thread compiles code or loads it from the cache."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._depth = 0
        # The seconds of all finished spells, and when the present one began.
        self._state: tuple[float, float | None] = 0.0, None

    def on_start(self, _event: Any) -> None:
        self._change_depth(1)

    def on_end(self, _event: Any) -> None:
        self._change_depth(-1)

    def _change_depth(self, change: int) -> None:
        with self._lock:
            self._depth = max(self._depth + change, 0)
            now = perf_counter()
            self._state = self.seconds(now), now if self._depth else None

    def seconds(self, now: float) -> float:
        finished, since = self._state
        return finished if since is None else finished + now - since


class _CacheMissListener(event.Listener):
    def on_start(self, started: Any) -> None:
        compiling.announce(started.data["dispatcher"].py_func.__module__)

    def on_end(self, _event: Any) -> None:
        pass


event.register("numba:compile", _CacheMissListener())
_timer = _CompilationTimer()
event.register("numba:compiler_lock", _timer)


def compilation_seconds() -> float:
    """Return how long this process has spent compiling code and loading it."""
    return _timer.seconds(perf_counter())


def clock() -> float:
    """Return the seconds on a clock that stands still during compilation."""
    now = perf_counter()
    return now - _timer.seconds(now)


def _stamp(function: Function) -> Function:
    """Put the digest of its layer in a function's name, which is its key in numba's cache."""
    function.__qualname__ += "_" + _digest(function.__module__.split(".")[1])
    return function


def _compile(function: Function, **options: Any) -> Function:
    """Compile with numba: cached on disk, and free of the GIL so that threads share the work."""
    compiled = numba.njit(nogil=True, pipeline_class=Compiler, **_MATH, **options)(_stamp(function))
    with suppress(RuntimeError):  # Neither the install nor the home folder is writable.
        compiled._cache = _RecoveringCache(function)
    return compiled


def jit(function: Function) -> Function:
    """Compile a function that may allocate arrays."""
    return _compile(function)


def loop(function: Function) -> Function:
    """Compile a function that allocates nothing."""
    return _compile(function, **_NO_RUNTIME)


def step(function: Function) -> Function:
    """Compile a part of a loop, which Python never calls."""
    return compile_for_callers(_stamp(function), _MATH | _NO_RUNTIME)


def inline(function: Function) -> Function:
    """Compile a small part of a loop into each of its callers."""
    options = {"forceinline": True, "fastmath": _FAST_MATH - {"arcp"}}
    return compile_for_callers(function, _MATH | _NO_RUNTIME | options)
