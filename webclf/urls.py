"""A URL as a browser requests it, and the key by which its spellings are known as one page."""

import re
from urllib.parse import quote, unquote, urlsplit

from ada_url import join_url

from webclf.errors import InputError

MAX_URL_LENGTH = 2048

_SCHEME = re.compile(r"[a-z][a-z0-9+-]*:(?!\d+([/?#]|$))", re.IGNORECASE)
_HOST = re.compile(r"[^\s,;<>\"'\\^|%()*!?=&]+")
_LOCAL_HOST = re.compile(r"localhost|[\d.]+|.*:.*")
_HTTP_URL = re.compile(r"(https?://)(?:[^/]*@)?((?:[a-z0-9_.-]+|\[[0-9a-f:]+\])(?::\d+)?/[^#]*)")
_PLAIN = re.compile(r"[\w/:.~-]*", re.ASCII)
_ESCAPE_OR_ILLEGAL = re.compile(r"%[0-9a-fA-F]{2}|[^\w.~!$&'()*+,;=:@/?-]")
_PATH_SESSION = re.compile(r";(jsessionid|phpsessid)=[^/;]*", re.IGNORECASE)
# `sid` and `session_id` may as well name a story or a talk. A lost page is worse than a repeated
# one, so they go only with a value that looks random: letters and digits, and no word breaks.
_RANDOM = r"(?=.*\d)(?=.*[a-z])"
_NOISE = re.compile(
    r"(utm_\w*|[gd]clid|fbclid|msclkid|mc_[ce]id|_ga|_gl"
    r"|jsessionid|phpsessid|aspsessionid\w*|cfid|cftoken|oscsid|zenid)(=|$)"
    rf"|(session_?id|sessid)={_RANDOM}([\da-f-]{{4,}}|[\da-z]{{16,}})$"
    rf"|sid={_RANDOM}[\da-z]{{26,}}$",
    re.IGNORECASE,
)


def complete_url(typed: str) -> str:
    """Return the first of `urls_to_try`."""
    return urls_to_try(typed)[0]


def urls_to_try(typed: str) -> list[str]:
    """Return the http(s) URLs that an address as typed, such as `example.org/news`, may mean.

    Without a scheme those are https and http, and then both with `www` added or taken away.
    http comes first for localhost, an IP address or a port other than 443.
    """
    if len(typed) > MAX_URL_LENGTH:
        raise InputError(f"{typed[:60]!r}... is over the limit of {MAX_URL_LENGTH:,} characters.")
    url = typed.strip().removeprefix("<").removesuffix(">")
    has_scheme = bool(_SCHEME.match(url))
    try:
        parts = urlsplit(url if has_scheme else "//" + url.removeprefix("//"))
        host, port = parts.hostname or "", parts.port
    except ValueError as error:
        raise InputError(f"{typed!r} is not a web address: {error}.") from None
    if has_scheme and parts.scheme not in ("http", "https"):
        raise InputError(f"{typed!r} is not a web address: only http and https are fetched.")
    local = bool(_LOCAL_HOST.fullmatch(host)) or port not in (None, 443)
    plausible = has_scheme or (not parts.username and (local or "." in host.strip(".")))
    if not _HOST.fullmatch(host) or not plausible or not url.isprintable():
        raise InputError(f"{typed!r} is not a web address, such as https://example.org/news/.")
    if has_scheme:
        return [parts.scheme + url[len(parts.scheme) :]]
    forms = [url.removeprefix("//")]
    if not _LOCAL_HOST.fullmatch(host):
        has_www = host.startswith("www.") and host.strip(".").count(".") > 1
        forms.append(forms[0][len("www.") :] if has_www else "www." + forms[0])
    schemes = ("http", "https") if local and port != 443 else ("https", "http")
    return [f"{scheme}://{form}" for form in forms for scheme in schemes]


def absolute(reference: str, base: str = "") -> str | None:
    """Return the http(s) URL that a browser requests for `reference` on a page at `base`.

    A user name and password are dropped: they would be kept in the store and shown by `status`.
    """
    try:
        parts = _HTTP_URL.match(join_url(base or "about:blank", reference))
    except ValueError:
        return None
    return url if parts and len(url := parts[1] + parts[2]) <= MAX_URL_LENGTH else None


def key_of(url: str) -> str:
    """Return an absolute URL without tracking or session ids, with its query fields in order.

    Escapes are made uniform as in RFC 3986, section 6.2.2, so `%26` and `&` stay apart.
    """
    if _PLAIN.fullmatch(url):
        return url
    origin = origin_of(url)
    path, _, query = _ESCAPE_OR_ILLEGAL.sub(_uniform, url[len(origin) :]).partition("?")
    fields = [field for field in query.split("&") if field and not _NOISE.match(field)]
    fields.sort(key=lambda field: field.partition("=")[0])
    key = origin + _PATH_SESSION.sub("", path) + ("?" + "&".join(fields) if fields else "")
    return absolute(key) or key  # A session id may have hidden a dot segment.


def _uniform(match: re.Match[str]) -> str:
    return quote(unquote(match[0], "latin-1"), safe="", encoding="latin-1")


def normalise(reference: str, base: str = "") -> str | None:
    """Return the key of `absolute(reference, base)`."""
    url = absolute(reference, base)
    return url and key_of(url)


def host_of(url: str) -> str:
    """Return an absolute URL's host, with its port unless that is the default."""
    return url.split("/", 3)[2]


def bare_host(url: str) -> str:
    """Return `host_of(url)` without any `www.` in front."""
    return host_of(url).removeprefix("www.")


def origin_of(url: str) -> str:
    """Return an absolute URL up to its path."""
    return url[: url.index("/", len("https://"))]
