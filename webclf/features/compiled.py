"""What the compiled loops of this package share."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import types
from numpy.typing import NDArray

from webclf.jit import step

Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]
Positions = NDArray[np.int32]

# Casts inside loops. A signed constant compiles once, where each literal would compile its callee
# again, and an unsigned index saves the test for a negative one.
signed: Callable[[Any], int] = cast(Any, np.int64)
unsigned: Callable[[Any], int] = cast(Any, np.uint64)

# Hashes are FNV-1a, held as signed integers.
HASH_START = signed(0x4BF29CE484222325)
_HASH_FACTOR = 0x100000001B3


@step
def mix(code: int, byte: int) -> int:
    """Add a byte to a hash. The product is unsigned because signed overflow is undefined."""
    return signed((unsigned(code) ^ unsigned(byte)) * unsigned(_HASH_FACTOR))


def hash_name(name: str) -> int:
    """Return the hash that the loops compute for this name."""
    code = int(HASH_START)
    for byte in name.encode():
        code = ((code ^ byte) * _HASH_FACTOR) % 2**64
    return code - 2**64 if code >= 2**63 else code


def name_table(values: dict[str, int]) -> Integers:
    """Return an open-addressed table of (hash of name, value) rows, for `look_up`."""
    size = 1 << (4 * len(values)).bit_length()
    rows: dict[int, tuple[int, int]] = {}
    for name, value in values.items():
        code = hash_name(name)
        slot = (code >> 20) % size
        while slot in rows:
            slot = (slot + 1) % size
        rows[slot] = code, value
    table = np.zeros((size, 2), np.int64)
    table[list(rows)] = list(rows.values())
    return table


@step
def look_up(table: Integers, code: int) -> int:
    """Return the value of the name with this hash, or 0."""
    slot = (code >> 20) & (len(table) - 1)
    while table[slot, 0] != code and table[slot, 0] != 0:
        slot = (slot + 1) & (len(table) - 1)
    return table[slot, 1]


_memcpy: Any = types.ExternalFunction("memcpy", types.intp(types.intp, types.intp, types.intp))
_memchr: Any = types.ExternalFunction("memchr", types.intp(types.intp, types.intc, types.intp))


@step
def copy(source: Bytes, start: int, end: int, out: Bytes, size: int) -> int:
    """Write `source[start:end]` at `out[size]`, and return where it ends."""
    _memcpy(np.intp(out.ctypes.data) + size, np.intp(source.ctypes.data) + start, end - start)
    return size + end - start


@step
def find(source: Bytes, byte: int, start: int, end: int) -> int:
    """Return the first position of `byte` in `source[start:end]`, or `end`."""
    if start >= end:
        return end
    base = np.intp(source.ctypes.data)
    found = _memchr(base + start, np.intc(byte), end - start)
    return found - base if found else end
