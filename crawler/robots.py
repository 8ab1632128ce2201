"""The rules that a robots.txt file gives this crawler, as RFC 9309 reads them."""

import re
from urllib.parse import quote, unquote_to_bytes

from webclf.crawler.options import PRODUCT
from webclf.urls import absolute

# Common misspellings, and a missing colon, are taken as they were meant.
_LINE = re.compile(
    rb"\s*(?:(?P<agent>user[- ]?agent)|(?P<allow>allow)|(?P<disallow>di[as]{2,3}l+[ao]w)"
    rb"|(?P<delay>crawl[- ]delay)|(?P<sitemap>site-?maps?))(?:\s*:|\s|$)",
    re.IGNORECASE,
)
_PRODUCT_TOKEN = re.compile(rb"\*(?!\S)|[a-z_-]*")
_SECONDS = re.compile(rb"\d*\.?\d+")
# Servers read these differently from their escapes. Other escapes stand for their characters.
_DELIMITERS = re.compile(rb"([/?])")
_UNESCAPED = re.compile(rb"[\w/?.~-]*")


class Rules:
    """The groups that name this crawler, merged; or if there is none, those for `*`."""

    __slots__ = ("_patterns", "_sitemaps", "crawl_delay")

    def __init__(self, body: bytes) -> None:
        self._sitemaps: list[bytes] = []
        self.crawl_delay = 0.0
        patterns = []
        for field, value in self._own_lines(body):
            if field == "delay":
                if seconds := _SECONDS.match(value):
                    self.crawl_delay = max(self.crawl_delay, float(seconds[0]))
            elif value:
                parts = [_uniform(part) for part in value.removesuffix(b"$").split(b"*")]
                anchored = value.endswith(b"$")
                length = len(unquote_to_bytes(value))
                patterns.append((length, field == "allow", parts, anchored))
        # The longest pattern that matches decides, and `allow` wins a tie.
        self._patterns = sorted(patterns, reverse=True)

    def _own_lines(self, body: bytes) -> list[tuple[str, bytes]]:
        lines: dict[bytes, list[tuple[str, bytes]]] = {}
        agents: set[bytes] = set()
        after_rule = after_delay = False
        for line in body.removeprefix(b"\xef\xbb\xbf").splitlines():
            # Only a rule ends the list of a group's agents (section 2.2.4). But a Crawl-delay
            # and a blank line are meant to, and the next group often shuts a robot out.
            after_rule |= after_delay and not line.strip()
            if not (start := _LINE.match(line)):
                continue
            field, value = start.lastgroup or "", line[start.end() :].partition(b"#")[0].strip()
            after_delay = field == "delay"
            if field == "sitemap":
                self._sitemaps.append(value)
            elif field == "agent":
                if after_rule:
                    agents, after_rule = set(), False
                token = _PRODUCT_TOKEN.findall(value.lower())[0]
                if token in (b"*", PRODUCT.encode()):
                    agents.add(token)
                    lines.setdefault(token, [])
            else:
                after_rule |= not after_delay
                for agent in agents:
                    lines[agent].append((field, value))
        return lines.get(PRODUCT.encode(), lines.get(b"*", []))

    def allows(self, path_and_query: str) -> bool:
        if self._patterns and path_and_query != "/robots.txt":
            target = _uniform(path_and_query.encode())
            for _, allow, parts, anchored in self._patterns:
                if target.startswith(parts[0]) and _matches(target, parts, anchored):
                    return allow
        return True

    def sitemaps(self, origin: str) -> list[str]:
        urls = (absolute(value.decode(errors="replace"), origin) for value in self._sitemaps)
        return [url for url in urls if url]


def _uniform(text: bytes) -> str:
    """Return one spelling for all the ways to escape a path and query."""
    if _UNESCAPED.fullmatch(text):
        return text.decode()
    return "".join(
        piece.decode() if piece in (b"/", b"?") else quote(unquote_to_bytes(piece), safe="")
        for piece in _DELIMITERS.split(text)
    )


def _matches(target: str, parts: list[str], anchored: bool) -> bool:
    """Match the parts between a pattern's stars in linear time. `target` starts with the first."""
    position = len(parts[0])
    if len(parts) == 1:
        return not anchored or position == len(target)
    for part in parts[1:]:
        if (found := target.find(part, position)) < 0:
            return False
        position = found + len(part)
    return not anchored or target.endswith(parts[-1])
