"""Terms by number: their keys and spellings in flat arrays, with no Python object for each."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from webclf.features.compiled import Bytes, Integers, loop, step
from webclf.features.terms import KEY_MASK, PAGE_SHIFT, Occurrences

Slots = NDArray[np.int32]

_MAX_COUNT = 255
# A longer term, such as a run of base64, keeps its own key but only the start of its spelling.
_MAX_SPELLING = 80


class Vocabulary(NamedTuple):
    """Term i has the key `keys[i]` and is spelt `spelling[bounds[i]:bounds[i + 1]]`."""

    keys: Integers
    spelling: Bytes
    bounds: Integers

    def take(self, terms: Integers) -> "Vocabulary":
        starts, ends = self.bounds[terms], self.bounds[terms + 1]
        bounds = np.concatenate([[0], np.cumsum(ends - starts)])
        spelling = np.empty(bounds[-1], np.uint8)
        _gather(self.spelling, starts, bounds, spelling)
        return Vocabulary(self.keys[terms], spelling, bounds)

    def followed_by(self, other: "Vocabulary") -> "Vocabulary":
        return Vocabulary(
            np.concatenate([self.keys, other.keys]),
            np.concatenate([self.spelling, other.spelling]),
            np.concatenate([self.bounds, other.bounds[1:] + self.bounds[-1]]),
        )

    def spell(self, term: int) -> str:
        spelling = self.spelling[self.bounds[term] : self.bounds[term + 1]]
        return spelling.tobytes().decode("utf-8", "ignore")


class KeyIndex:
    """A hash table from keys to their positions, with room for `capacity` of them."""

    def __init__(self, keys: Integers, capacity: int) -> None:
        self.keys = keys
        self.slots = np.full(1 << (2 * capacity).bit_length(), -1, np.int32)
        _fill(self.slots, keys)

    def find(self, wanted: Integers) -> Slots:
        """Return each key's position, or -1."""
        positions = np.empty(len(wanted), np.int32)
        _find(self.slots, self.keys, wanted, positions)
        return positions


class VocabularyBuilder:
    """Numbers terms in the order in which it first meets them."""

    def __init__(self) -> None:
        self._n_terms = 0
        self._keys, self._bounds = np.zeros(0, np.int64), np.zeros(1, np.int64)
        self._spelling = np.zeros(0, np.uint8)
        self._slots = KeyIndex(self._keys, 0).slots

    def tally(self, found: Occurrences, order: Integers) -> tuple[Slots, Bytes, Integers]:
        """Return each page's terms, their counts, and how many each page has.

        `order` sorts `found.keys`.
        """
        self._reserve(len(order))
        terms, counts = np.empty(len(order), np.int32), np.empty(len(order), np.uint8)
        sizes = np.zeros(len(found.usable), np.int64)
        new = np.empty(len(order), np.int64)
        n_entries, n_new = _tally(
            found.keys, order, self._slots, self._keys, self._n_terms, terms, counts, sizes, new
        )
        _spell_terms(
            new[:n_new],
            found.firsts,
            found.lengths,
            found.chosen,
            found.words.spelling,
            found.words.bounds,
            self._spelling,
            self._bounds[self._n_terms :],
        )
        self._n_terms += n_new
        return terms[:n_entries], counts[:n_entries], sizes

    def vocabulary(self) -> Vocabulary:
        n = self._n_terms
        return Vocabulary(self._keys[:n], self._spelling[: self._bounds[n]], self._bounds[: n + 1])

    def _reserve(self, n_more: int) -> None:
        keys, spelling, bounds = self.vocabulary()
        needed = len(keys) + n_more
        if needed > len(self._keys):
            self._keys, self._bounds = _grown(keys, 2 * needed), _grown(bounds, 2 * needed + 1)
        if 2 * needed >= len(self._slots):
            self._slots = KeyIndex(keys, needed).slots
        needed = len(spelling) + n_more * _MAX_SPELLING
        if needed > len(self._spelling):
            self._spelling = _grown(spelling, 2 * needed)


def _grown(values: NDArray, size: int) -> NDArray:
    """Copy into a larger array, whose spare part takes no memory until it is written."""
    grown = np.empty(size, values.dtype)
    grown[: len(values)] = values
    return grown


@step
def _slot_of(slots: Slots, keys: Integers, key: int) -> int:
    """Return the slot that holds this key, or the empty one where it belongs."""
    mask = len(slots) - 1
    slot = np.int64(np.uint64(key) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)) & mask
    while slots[slot] >= 0 and keys[slots[slot]] != key:
        slot = (slot + 1) & mask
    return slot


@loop
def _fill(slots: Slots, keys: Integers) -> None:
    for position in range(len(keys)):
        slots[_slot_of(slots, keys, keys[position])] = position


@loop
def _find(slots: Slots, keys: Integers, wanted: Integers, positions: Slots) -> None:
    for at in range(len(wanted)):
        positions[at] = slots[_slot_of(slots, keys, wanted[at])]


@loop
def _gather(source: Bytes, starts: Integers, bounds: Integers, out: Bytes) -> None:
    for term in range(len(starts)):
        for offset in range(bounds[term + 1] - bounds[term]):
            out[bounds[term] + offset] = source[starts[term] + offset]


@loop
def _tally(
    found: Integers,
    order: Integers,
    slots: Slots,
    keys: Integers,
    n_terms: int,
    terms: Slots,
    counts: Bytes,
    sizes: Integers,
    new: Integers,
) -> tuple[int, int]:
    """Count runs of equal keys. `new` gets one occurrence of each term that had no number."""
    n_entries = n_new = 0
    previous = -1
    for occurrence in order:
        if found[occurrence] == previous:
            counts[n_entries - 1] += counts[n_entries - 1] < _MAX_COUNT
            continue
        previous = found[occurrence]
        slot = _slot_of(slots, keys, previous & KEY_MASK)
        if slots[slot] < 0:
            slots[slot] = n_terms + n_new
            keys[n_terms + n_new] = previous & KEY_MASK
            new[n_new] = occurrence
            n_new += 1
        terms[n_entries], counts[n_entries] = slots[slot], 1
        sizes[previous >> PAGE_SHIFT] += 1
        n_entries += 1
    return n_entries, n_new


@loop
def _spell_terms(
    new: Integers,
    firsts: Integers,
    lengths: Bytes,
    chosen: Integers,
    word_spelling: Bytes,
    word_bounds: Integers,
    spelling: Bytes,
    bounds: Integers,
) -> None:
    size = bounds[0]
    for term in range(len(new)):
        first, full = firsts[new[term]], size + _MAX_SPELLING
        for position in range(first, first + lengths[new[term]]):
            if position > first and size < full:
                spelling[size] = ord(" ")
                size += 1
            start = word_bounds[chosen[position]]
            for at in range(start, min(word_bounds[chosen[position] + 1], start + full - size)):
                spelling[size] = word_spelling[at]
                size += 1
        bounds[term + 1] = size
