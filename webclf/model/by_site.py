"""One answer for a whole site, from the decision values of its pages."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from tempfile import SpooledTemporaryFile
from typing import IO, Any, NamedTuple
from urllib.parse import urlsplit

import numpy as np

from webclf.features.stand_ins.rules import COPY, KINDS
from webclf.model.answers import MIN_CONFIDENCE, Answer, answers, likeliest
from webclf.model.calibration import Floats
from webclf.model.page_model import PageModel
from webclf.model.prediction import Prediction
from webclf.model.targets import Decisions, Target
from webclf.model.trust import DOUBTS
from webclf.page import Page
from webclf.sites import site_of

_DOUBTED_WEIGHT = 0.3
# The pages of a site err together, so however many there are, they count as two at most.
_CORRELATION = 0.5
# If the home page is one of these, the other pages belong to a registrar or a host.
_NO_SITE = {kind for kind in KINDS if kind.startswith(("parked", "default"))} | {COPY}
_SUMS_IN_MEMORY = 2**24


class SitePrediction(NamedTuple):
    site: str
    label: Any
    agreement: float | None
    """The label's share of the pages' own answers, each of which weighs its confidence."""
    runner_up: Any
    status: str
    pages: int
    confidence: float | None
    reason: str
    probabilities: dict[str, float] | None = None


@dataclass
class SiteEvidence:
    """How much a site's usable pages weigh. The caller keeps the weighted sum of their values."""

    weight: float = 0.0
    doubts: list[str] = field(default_factory=list)
    """For each page, the reason to doubt it, or ""."""

    def add(self, values: Floats, reason: str) -> Any:
        """Count a page, and return what it adds to the sum."""
        doubt = reason if reason in DOUBTS else ""
        weight = _DOUBTED_WEIGHT if doubt else 1.0
        self.weight += weight
        self.doubts.append(doubt)
        return weight * np.asarray(values, np.float32)

    def values(self, total: Floats) -> Floats:
        """Return the mean of the pages' values, scaled by how many pages they are worth."""
        n = len(self.doubts)
        return total / self.weight * n / (1 + (n - 1) * _CORRELATION)

    @property
    def doubt(self) -> str:
        """The commonest doubt, if half of the pages have one, and not just one page of two."""
        doubts, n = Counter(filter(None, self.doubts)), len(self.doubts)
        return doubts.most_common(1)[0][0] if doubts.total() >= max(n / 2, min(n, 2)) else ""


def site_target(model: PageModel) -> Target:
    """Return the model's target, with its calibration for sites if it has one."""
    target: Any = model.target
    fitted = model.site_inverse_temperature
    return replace(target, inverse_temperature=fitted or target.inverse_temperature)


class _Sums:
    """Each site's sum of decision values. Sites times labels may not fit in memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._spans: dict[str, tuple[int, int]] = {}

    def __getitem__(self, site: str) -> Floats:
        start, size = self._spans[site]
        self._file.seek(start)
        return np.frombuffer(self._file.read(size), np.float32)

    def add(self, site: str, values: Floats) -> None:
        if site in self._spans:
            values = values + self[site]
        start, _ = self._spans.setdefault(site, (len(self._spans) * values.nbytes, values.nbytes))
        self._file.seek(start)
        self._file.write(values.tobytes())


@dataclass
class _Site:
    evidence: SiteEvidence = field(default_factory=SiteEvidence)
    votes: defaultdict[Any, float] = field(default_factory=lambda: defaultdict(float))
    faults: Counter[tuple[str, str]] = field(default_factory=Counter)
    """The statuses and reasons of the pages that got no label."""
    home: str = ""
    """The reason of a home page that shows that there is no site."""


def by_site(
    model: PageModel,
    predictions: Iterable[Prediction],
    threshold: float = MIN_CONFIDENCE,
    top: int = 0,
) -> Iterator[SitePrediction]:
    """Answer for each site, from predictions made `with_values`. A page with none stands alone.

    Each answer has the probabilities of the site's `top` likeliest labels.
    """
    with SpooledTemporaryFile(_SUMS_IN_MEMORY) as file:
        sums, target = _Sums(file), site_target(model)
        for name, site in _gather(predictions, sums).items():
            agreement, chances, n_pages = None, None, len(site.evidence.doubts)
            if site.home:
                answer = Answer.without_label("unusable", site.home)
            elif not n_pages:
                fault = max(site.faults, key=lambda it: (it[0] != "failed", site.faults[it]))
                answer = Answer.without_label(*fault)
            else:
                decisions = Decisions(site.evidence.values(sums[name])[None], np.ones(1, bool))
                (answer,) = answers(target, decisions, threshold, [site.evidence.doubt])
                (chances,) = likeliest(target, decisions, top)
                agreement = round(site.votes[answer.label] / sum(site.votes.values()), 4)
            label, confidence, second, status, reason = answer
            yield SitePrediction(
                name, label, agreement, second, status, n_pages, confidence, reason, chances
            )


def _gather(predictions: Iterable[Prediction], sums: _Sums) -> dict[str, _Site]:
    """Return what each site's pages say, and add their values to `sums`."""
    sites: defaultdict[str, _Site] = defaultdict(_Site)
    for row in predictions:
        name = site_of(Page(b"", row.url, group=row.group)) or row.input
        site = sites[name]
        if row.label is not None:
            sums.add(name, site.evidence.add(np.frombuffer(row.values, np.float32), row.reason))
            site.votes[row.label] += row.confidence or 1.0
        else:
            site.faults[row.status, row.reason] += 1
            if row.reason in _NO_SITE and urlsplit(row.url).path in ("", "/"):
                site.home = row.reason
    return sites
