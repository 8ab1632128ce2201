"""Lists of addresses: seeds to crawl, and URLs or files to classify."""

import re
import warnings
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from urllib.parse import urlsplit

from webclf.errors import InputError
from webclf.labels import Labels
from webclf.sheets import FilePath, read_sheet

_SCHEME = re.compile(r"[a-z][a-z0-9+-]*:(?!\d+([/?#]|$))", re.IGNORECASE)
_HOST = re.compile(r"[^\s,;<>\"'\\^|%()*!?=&]+")
_LOCAL_HOST = re.compile(r"localhost|[\d.]+|.*:.*")


class Seed(NamedTuple):
    url: str
    label: str | None = None


def complete_url(typed: str) -> str:
    """Return an http(s) URL for an address as typed, such as `example.org/news`.

    Without a scheme it gets https, unless it names localhost, an IP address or another port.
    """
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
        return parts.scheme + url[len(parts.scheme) :]
    return ("http://" if local and port != 443 else "https://") + url.removeprefix("//")


def distinct_seeds(seeds: Iterable[Seed]) -> list[Seed]:
    """Return the seeds without repeats, and with one spelling for each label."""
    labels = Labels()
    tidied = dict.fromkeys(Seed(url, labels.tidy(label)) for url, label in seeds)
    labels.warn_of_typos()
    labelled = {url for url, label in tidied if label}
    return [seed for seed in tidied if seed.label or seed.url not in labelled]


def read_seeds(path: FilePath) -> list[Seed]:
    """Read a sheet with a column `url` and perhaps `label`, or a plain list of addresses."""
    seeds = []
    for line, cells in read_sheet(path, ["url"], ["label"], needs_header=False):
        if not cells["url"]:
            warnings.warn(f"{path}, line {line}: skipped, as it has no URL.", stacklevel=2)
            continue
        try:
            seeds.append(Seed(complete_url(cells["url"]), cells.get("label")))
        except InputError as error:
            hint = "" if seeds else " If there is a header, name its columns url and label."
            raise InputError(f"{path}, line {line}: {error}{hint}") from None
    if not seeds:
        raise InputError(f"{path} holds no seeds. Give it the columns url,label and a row a site.")
    return distinct_seeds(seeds)


def read_addresses(path: FilePath) -> Iterator[str]:
    """Yield each entry of a list, or of a sheet's `url` column, as typed. Repeats stay."""
    return (cells["url"] for _, cells in read_sheet(path, ["url"], needs_header=False))
