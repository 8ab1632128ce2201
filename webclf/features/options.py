"""The fields that can be read from a page, and the options that choose and weight their terms."""

from dataclasses import dataclass
from numbers import Integral
from typing import NamedTuple

from webclf.errors import InputError
from webclf.features import zones


class Field(NamedTuple):
    zones: tuple[int, ...]
    max_words: int
    weight: float
    ngrams: int | None = None
    """The longest run of words that is a term. None leaves it to the `ngrams` option."""


def _text(having: int = 0, without: int = 0) -> tuple[int, ...]:
    return tuple(z for z in range(zones.TITLE) if z & having == having and not z & without)


FIELDS = {
    "text": Field(_text(without=zones.NAVIGATION), 1000, 1.0),
    "title": Field((zones.TITLE,), 50, 0.5),
    "heading": Field(_text(zones.HEADING, zones.NAVIGATION), 200, 0.5),
    "anchor": Field(_text(zones.ANCHOR, zones.NAVIGATION), 300, 0.5, 1),
    "url": Field((zones.URL_PATH, zones.URL_LEAF), 50, 0.5, 1),
    "shape": Field((zones.URL_SHAPE,), 50, 0.5, 3),
    "type": Field((zones.TYPES,), 100, 0.5, 1),
    "tag": Field((zones.TAGS,), 2000, 0.5, 2),
    "class": Field((zones.CLASSES,), 3000, 0.5, 1),
}
WORD_FIELDS = ("text", "title")

_MAX_NGRAMS = 5
_MAX_HASH_BITS = 30


def _check_whole_number(name: str, value: object, most: float = float("inf")) -> None:
    if not isinstance(value, Integral) or not 1 <= int(value) <= most:
        limits = "1 or more" if most == float("inf") else f"from 1 to {most}"
        raise InputError(f"{name} must be a whole number, {limits}, not {value!r}.")


@dataclass(frozen=True)
class FeatureOptions:
    """See `PageVectorizer` for what each option means."""

    fields: tuple[str, ...] = tuple(FIELDS)
    ngrams: int = 2
    stop_words: tuple[str, ...] = ()
    hash_bits: int | None = None
    sublinear_tf: bool = True
    min_df: int = 2
    max_features: int = 500_000

    def __post_init__(self) -> None:
        for name in ("fields", "stop_words"):
            given = getattr(self, name)
            if isinstance(given, str) or not all(isinstance(word, str) for word in given):
                raise InputError(f"{name} must be a list of strings, not {given!r}.")
        if not self.fields or not set(self.fields) <= set(FIELDS):
            raise InputError(
                f"fields must be one or more of {', '.join(FIELDS)}, not {list(self.fields)}."
            )
        object.__setattr__(self, "fields", tuple(name for name in FIELDS if name in self.fields))
        object.__setattr__(self, "stop_words", tuple(sorted(set(self.stop_words))))
        _check_whole_number("ngrams", self.ngrams, _MAX_NGRAMS)
        _check_whole_number("min_df", self.min_df)
        _check_whole_number("max_features", self.max_features)
        if self.hash_bits is not None:
            _check_whole_number("hash_bits", self.hash_bits, _MAX_HASH_BITS)
