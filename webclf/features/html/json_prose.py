"""Pick the prose out of a page's data, from among its ids, styles and interface strings.

The data is read as a stream of keys, strings and brackets. So it may be JavaScript as well as JSON,
be cut short, and nest to any depth.
"""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

# Lengths are in bytes of UTF-8. The data must hold a paragraph, in one string or in content's keys.
_PARAGRAPH = 100
_SENTENCE_WORDS = 5
# JSON inside a string is read this many levels down, which bounds the passes over it.
_MAX_ENCODINGS = 3

_STRING = "|".join(rf"{quote}(?:[^{quote}\\]++|\\.)*+{quote}?" for quote in "\"'`")
_TOKEN = re.compile(
    rf"(?P<string>{_STRING})(?P<colon>\s*+:)?|(?<![\w$])(?P<key>[\w$]++)\s*+:"
    r"|(?P<open>[\[{(])|(?P<close>[\]})])",
    re.DOTALL,
)
_ESCAPE = re.compile(r"\\(?:u([\da-fA-F]{4})|x([\da-fA-F]{2})|(.))", re.DOTALL)
# Where a script hands data to the page: `window.__STATE__ = {`, `var data = JSON.parse(`, ...
_ASSIGNMENT = re.compile(
    r"""(?:(?:window|self|globalThis)(?:\.|\[["'])|(?:var|let|const) |(?=\b__))"""
    r"""(?P<name>[\w$.]{1,60}+)(?:["']\])?\s*+=\s*+(?=[\[{("']|JSON\.parse|Object\.assign)"""
    r"|streamController\.enqueue(?=\()|AF_initDataCallback(?=\()|kit\.start(?=\()"
)
_STATE_NAME = re.compile(r"(?i)__|state|data|props|context|store|initial|preload|content")
# Next.js streams rows such as `5:["$","p",...]` and `6:T1f4,` followed by 0x1f4 bytes of text.
_NEXT_CHUNK = re.compile(rf"__next_f\.push\(\[1,\s*+({_STRING})", re.DOTALL)
_NEXT_ROW = re.compile(rb"[\da-f]*+:T([\da-f]{1,8}),|[^\n]*+\n?")
_NUXT_TABLE = re.compile(r'\s*+\[\s*+\[\s*+"(Shallow)?Reactive"')

_KEY_WORD = re.compile(r"(?i:i18n|l10n)|[A-Z]?[a-z][a-z\d]*|[A-Z][A-Z\d]*(?![a-z])")
# Nothing under a key with one of these words is the page's content.
_NOT_CONTENT_WORDS = """
    agent analytics aria class config configuration consent cookie cookies css dictionary disclaimer
    env error errors experiments flags footer forbidden found gdpr i18n internal intl l10n labels
    layer legal locale locales menu menus modal namespaces nav navigation placeholder script scripts
    settings strings style styles svg toast tooltip tracking translation translations unauthorized
    validation
"""
# A key that ends in one of these words names content.
_CONTENT_WORDS = """
    abstract answer bio body caption children content cooked description excerpt heading headline
    html ingredient instructions intro markdown name paragraph paragraphs question rendered subtitle
    summary text title
"""
# And one that ends in one of these names a string that is not shown as prose.
_NOT_PROSE_WORDS = "alt file filename href id ids key label path slug src type url"
_NOT_CONTENT, _CONTENT, _NOT_PROSE = (
    frozenset(words.split()) for words in (_NOT_CONTENT_WORDS, _CONTENT_WORDS, _NOT_PROSE_WORDS)
)

_TAG = re.compile(r"<(?:style|script)\b[^<]*+|</?[a-zA-Z][^<>]*+>")
_PLAIN_WORD = re.compile(r"\W{0,3}(?:[^\W\d_]|[^\0-\x7f]|'){1,30}\W{0,3}|[\d.,]+|\W")
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff]")
_CODE = re.compile(r"[{}]|=>|==|\);")
_LONGEST_KEY = 100
# A string is judged by this many of its first characters.
_SAMPLE = 600


class _String(NamedTuple):
    key: str
    value: str


def read_prose(blocks: Iterable[tuple[str, bool]]) -> list[str]:
    """Return, as HTML, the distinct strings of prose in the blocks that `find_data` yields.

    Data that holds less than a paragraph is taken for configuration, and gives nothing.
    """
    kept, evidence = [], 0
    for key, value in dict.fromkeys(_page_strings(blocks)):
        last_word = "".join(_key_words(key)[-1:])
        text, n_tags = _TAG.subn(" ", value)
        n_words = _count_words(text.strip()[:_SAMPLE])
        is_content = last_word in _CONTENT or n_tags > 0
        # A key such as `login.hint`, or a whole phrase, is an interface string's.
        if last_word in _NOT_PROSE or "." in key or " " in key:
            continue
        if n_words >= (2 if is_content else _SENTENCE_WORDS):
            kept.append(value if n_tags else value.replace("<", "&lt;"))
            size = len(text.encode())
            if n_words >= _SENTENCE_WORDS and (is_content or size >= _PARAGRAPH):
                evidence += size
    return list(dict.fromkeys(kept)) if evidence >= _PARAGRAPH else []


def _count_words(text: str) -> int:
    """Return roughly how many words the text has, or 0 if it reads like code, ids or classes."""
    pieces = text.split()
    if len(_CODE.findall(text)) > len(pieces) // 10:
        return 0
    if 2 * (n_unspaced := len(_UNSPACED.findall(text))) > len(text):
        return n_unspaced // 2
    plain = [piece for piece in pieces if _PLAIN_WORD.fullmatch(piece)]
    n_words = sum(any(map(str.isalpha, piece)) for piece in plain)
    return n_words if 3 * len(plain) >= 2 * len(pieces) else 0


@lru_cache(maxsize=4096)
def _key_words(key: str) -> list[str]:
    return [word.lower() for word in _KEY_WORD.findall(key)]


@lru_cache(maxsize=4096)
def _is_not_content(key: str, holds_object: bool = False) -> bool:
    """Tell whether a key names settings, interface strings or the like."""
    if key == "messages":  # A list of them holds posts, and an object holds translations.
        return holds_object
    # A key with brackets or a colon is a cache's, and may hold any word of an address.
    return not re.search("[(:/]", key) and not _NOT_CONTENT.isdisjoint(_key_words(key))


def _page_strings(blocks: Iterable[tuple[str, bool]]) -> Iterator[_String]:
    """Yield the strings of each block that is data, and then those of Next.js's stream."""
    chunks: list[str] = []
    for block, is_json in blocks:
        if is_json and _NUXT_TABLE.match(block):
            yield from _table_strings(block)
        elif is_json:
            block = unquote(block) if block.startswith("%7B") else block
            yield from _strings(block, 0, 0)[0]
        elif found := _NEXT_CHUNK.findall(block):
            chunks += map(_unescape, found)
        else:
            at = 0
            while assignment := _ASSIGNMENT.search(block, at):
                name, at = assignment["name"] or "data", assignment.end()
                if _STATE_NAME.search(name):
                    strings, at = _strings(block, at, 0)
                    yield from [] if _is_not_content(name) else strings
    stream, at = "".join(chunks).encode(), 0
    while at < len(stream) and (row := _NEXT_ROW.match(stream, at)):
        at = row.end() + int(row[1] or b"0", 16)
        if row[1]:
            yield _String("", stream[row.end() : at].decode(errors="ignore"))
        else:
            yield from _strings(row[0].decode(errors="ignore"), 0, 1)[0]


def _table_strings(block: str) -> Iterator[_String]:
    """Yield the strings of Nuxt 3's data: a flat list, whose values refer to others by position."""
    try:
        table = json.loads(block)
    except (ValueError, RecursionError):
        return
    seen, pending = set(), [("", 0)]
    while pending:
        key, position = pending.pop()
        if type(position) is not int or not 0 <= position < len(table) or position in seen:
            continue
        value = table[position]
        if _is_not_content(key, isinstance(value, dict)):
            continue
        seen.add(position)
        if isinstance(value, str):
            yield _String(key, value.encode(errors="replace").decode())
        elif isinstance(value, dict):
            pending += [(name[:_LONGEST_KEY], item) for name, item in reversed(value.items())]
        elif isinstance(value, list):
            pending += [(key, item) for item in reversed(value)]


def _strings(data: str, start: int, n_encodings: int) -> tuple[list[_String], int]:
    """Return the strings of the value at `start`, each with its key, and where the value ends."""
    strings: list[_String] = []
    key, depth, skipped_depth = "", 0, None
    for token in _TOKEN.finditer(data, start):
        if token["open"]:
            if skipped_depth is None and _is_not_content(key, token[0] == "{"):
                skipped_depth = depth
            depth += 1
            key = "" if token[0] == "{" else key
        elif token["close"]:
            key, depth = "", depth - 1
            skipped_depth = None if depth == skipped_depth else skipped_depth
        elif token["key"] or token["colon"]:
            key = (token["key"] or token["string"][1:-1])[:_LONGEST_KEY]
            continue
        elif skipped_depth is None and len(token[0]) > 8 and not _is_not_content(key):
            value = _unescape(token[0])
            if n_encodings < _MAX_ENCODINGS and re.match(r'\s*+(\{\s*+"|\[\s*+["\[{])', value):
                strings += _strings(value, 0, n_encodings + 1)[0]
            else:
                strings.append(_String(key, value))
        if depth <= 0:
            return strings, token.end()
    return strings, len(data)


def _unescape(literal: str) -> str:
    """Return the value of a string in JSON or JavaScript."""
    if "\\" not in literal:
        return literal[1:-1]
    try:
        value = json.loads(literal, strict=False)
    except ValueError:
        value = _ESCAPE.sub(_escaped_character, literal[1:-1])
    return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _escaped_character(escape: re.Match[str]) -> str:
    if digits := escape[1] or escape[2]:
        return chr(int(digits, 16))
    return " " if escape[3] in "bfnrtv" else escape[3]
