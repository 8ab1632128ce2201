"""What the compiled loops of this package share."""

from collections.abc import Callable, Iterable
from typing import Any, cast

import numpy as np
from numba import types
from numpy.typing import NDArray

from webclf.features.blocks import BLOCK, equal, first_bit
from webclf.jit import inline, step

Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]
Positions = NDArray[np.int32]

# Casts inside loops. An unsigned index saves the test for a negative one.
signed: Callable[[Any], int] = cast(Any, np.int64)
unsigned: Callable[[Any], int] = cast(Any, np.uint64)

# Multiplying by this spreads a number over the high bits.
GOLDEN_RATIO = 0x9E3779B97F4A7C15
# Hashes are FNV-1a, held as signed integers.
HASH_START = signed(0x4BF29CE484222325)
HASH_FACTOR = 0x100000001B3


@step
def mix(code: int, byte: int) -> int:
    """Add a byte to a hash. The product is unsigned because signed overflow is undefined."""
    return signed((unsigned(code) ^ unsigned(byte)) * unsigned(HASH_FACTOR))


@step
def extend(code: int, part: int) -> int:
    """Add 64 bits to a hash, spreading them over all of it."""
    mixed = (unsigned(code) ^ unsigned(part)) * unsigned(GOLDEN_RATIO)
    return signed(mixed ^ mixed >> unsigned(32))


def hash_parts(parts: Iterable[int]) -> int:
    """Return the hash that `extend` makes of these parts, without its sign."""
    code = int(HASH_START)
    for part in parts:
        code = (code ^ part) * GOLDEN_RATIO % 2**64
        code ^= code >> 32
    return code


def hash_name(name: str) -> int:
    """Return the hash that the loops compute for this name."""
    code = int(HASH_START)
    for byte in name.encode():
        code = ((code ^ byte) * HASH_FACTOR) % 2**64
    return code - 2**64 if code >= 2**63 else code


def name_table(values: dict[str, int], hash_of: Callable[[str], int] = hash_name) -> Integers:
    """Return an open-addressed table of (hash of name, value) rows, for `look_up`."""
    size = 1 << (4 * len(values)).bit_length()
    rows: dict[int, tuple[int, int]] = {}
    for name, value in values.items():
        code = hash_of(name)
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


@inline
def find(source: Bytes, byte: int, start: int, end: int) -> int:
    """Return the first position of `byte` in `source[start:end]`, or `end`."""
    if start >= end:
        return end
    near = equal(source, start, byte) if start + BLOCK <= len(source) else 0
    if near:
        return min(start + first_bit(near), end)
    base = np.intp(source.ctypes.data)
    found = _memchr(base + start, np.intc(byte), end - start)
    return found - base if found else end
