"""One spelling for each URL, so that a page is fetched and stored once."""

import re

from yarl import URL

MAX_URL_LENGTH = 2048

_HOST = re.compile(r"[a-z0-9_.-]+|[0-9a-f:.]+")
_BLANKS = "".join(map(chr, range(33)))
_PATH_SESSION = re.compile(r";(jsessionid|phpsessid)=[^/;]*", re.IGNORECASE)
# `sid=12` and `session_id=12` may well name a story or a talk, so short numbers stay.
_NOISE = re.compile(
    r"(utm_\w*|[gd]clid|fbclid|msclkid|mc_[ce]id|_ga|_gl"
    r"|jsessionid|phpsessid|aspsessionid\w*|cfid|cftoken|oscsid|zenid)(=|$)"
    r"|(session_?id|sessid)=(?!\d{1,9}$)|sid=\w{16,}$",
    re.IGNORECASE,
)


def absolute(reference: str, base: str = "") -> str | None:
    """Return the http(s) URL that `reference` names from `base`, as a browser would request it.

    A user name and password are dropped: they would be kept in the store and shown by `status`.
    """
    path, mark, query = reference.partition("#")[0].strip(_BLANKS).partition("?")
    try:
        url = URL(path.replace("\\", "/") + mark + query)
        if base:
            url = URL(str(URL(base, encoded=True).join(url)))  # Joining leaves some escapes in.
        host = url.raw_host
        if url.scheme not in ("http", "https") or not host or not _HOST.fullmatch(host):
            return None
        port = "" if url.is_default_port() else f":{url.port}"
    except (ValueError, IndexError):
        return None
    result = f"{url.scheme}://{f'[{host}]' if ':' in host else host}{port}{url.raw_path_qs}"
    return result if len(result) <= MAX_URL_LENGTH else None


def normalise(reference: str, base: str = "") -> str | None:
    """Return `absolute(reference, base)` without tracking or session ids, its query in order."""
    url = absolute(reference, base)
    if url is None or ("?" not in url and ";" not in url):
        return url
    path, _, query = url.partition("?")
    fields = [field for field in query.split("&") if field and not _NOISE.match(field)]
    fields.sort(key=lambda field: field.partition("=")[0])
    return absolute(f"{_PATH_SESSION.sub('', path)}?{'&'.join(fields)}")


def host_of(url: str) -> str:
    """Return an absolute URL's host, with its port unless that is the default."""
    return url.split("/", 3)[2]


def origin_of(url: str) -> str:
    """Return an absolute URL up to its path."""
    return url[: url.index("/", len("https://"))]
