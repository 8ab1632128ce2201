"""Short pages that unrelated sites share, as parked and blocked ones do in any language."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from webclf.page import Page
from webclf.sites import site_of

if TYPE_CHECKING:
    from webclf.features.corpus import Corpus

MIN_SITES = 3
_MAX_HOSTS = 8
_MAX_REMEMBERED = 100_000


@dataclass(slots=True)
class _Copies:
    """What has been seen of the pages with one signature."""

    fingerprint: int
    label: object
    urls_by_host: dict[str, str] = field(default_factory=dict)
    shared: bool = False
    filled_in: bool = False
    """Whether they differ and hold addresses, like one form with each site's name written in."""
    one_label: bool = True


class CopyFinder:
    """Remembers the short pages of a stream, in bounded memory."""

    def __init__(self) -> None:
        self._seen: dict[int, _Copies] = {}

    def add(self, corpus: "Corpus", labels: NDArray[np.object_] | None = None) -> None:
        traits = corpus.traits
        rows = np.flatnonzero(traits["signature"])
        columns = traits["signature"], traits["has_address"], corpus.fingerprints, corpus.pages
        for row, signature, has_address, fingerprint, page in zip(
            rows.tolist(), *(column[rows].tolist() for column in columns), strict=True
        ):
            label = None if labels is None else labels[row]
            copies = self._seen.get(signature)
            if copies is None:
                copies = self._seen[signature] = _Copies(fingerprint, label)
            copies.filled_in |= has_address and fingerprint != copies.fingerprint
            copies.one_label &= label is not None and label == copies.label
            hosts, host = copies.urls_by_host, page.url.partition("//")[2].partition("/")[0]
            if not copies.shared and host not in hosts and len(hosts) < _MAX_HOSTS:
                hosts[host] = page.url
                copies.shared = len(hosts) >= MIN_SITES and _owners(hosts.values()) >= MIN_SITES

    def forget_old(self) -> None:
        """Drop the pages seen on too few sites, if there are very many."""
        if len(self._seen) > _MAX_REMEMBERED:
            shared = [item for item in self._seen.items() if item[1].shared]
            self._seen = dict(shared[-_MAX_REMEMBERED // 2 :])

    def stand_ins(self) -> NDArray[np.int64]:
        """Return the signatures of shared pages, but for exact copies that all have one label."""
        found = [
            signature
            for signature, copies in self._seen.items()
            if copies.shared and (copies.filled_in or not copies.one_label)
        ]
        return np.sort(np.array(found, np.int64))

    def find(self, corpus: "Corpus", doubted: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Tell which pages are shared. An exact copy counts only if it is `doubted` already."""
        found = np.zeros(len(corpus), bool)
        for row, signature in enumerate(corpus.traits["signature"].tolist()):
            if (copies := self._seen.get(signature)) and copies.shared:
                found[row] = copies.filled_in or doubted[row]
        return found


def _owners(urls: Iterable[str]) -> int:
    """Count unrelated sites. acme.com and acme.de are one."""
    return len({site.partition(".")[0] for url in urls if (site := site_of(Page(b"", url)))})
