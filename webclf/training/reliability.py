"""What the held-out pages teach about trust: thresholds for `unsure`, and answers by site."""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from webclf.model.answers import MIN_CONFIDENCE
from webclf.model.by_site import SiteEvidence
from webclf.model.page_model import PageModel
from webclf.model.targets import Decisions, LabelTarget
from webclf.model.trust import Thresholds
from webclf.training.dataset import Dataset, Rows
from webclf.training.splits import count_sites
from webclf.training.validation import Validation

_FEWEST_SITES_TO_CALIBRATE = 10
# Sites are scored only if this share of those with several pages keep to one label.
_PURE_SITES = 0.8


class HeldOutSites(NamedTuple):
    """The sites that were held out whole, with their labels and what their pages decided."""

    names: list[str]
    y: Rows
    decisions: Decisions


def learn_reliability(
    model: PageModel, data: Dataset, tested: Rows, held_out: Validation
) -> tuple[PageModel, HeldOutSites | None]:
    """Return a calibrated model with its thresholds and its calibration for sites."""
    (values, usable), evidence = held_out.decisions, held_out.evidence
    if not usable.any():
        return model, None
    if not usable.all():
        values, evidence, tested = values[usable], evidence[usable], tested[usable]
    target = model.target
    assert isinstance(target, LabelTarget)
    confident = target.confidences(values) >= MIN_CONFIDENCE
    thresholds = Thresholds.fit(values, evidence, confident)
    model = replace(model, thresholds=thresholds)

    sites = _combine_sites(data, tested, values, thresholds.doubts(values, evidence))
    if sites and len(sites.y) >= _FEWEST_SITES_TO_CALIBRATE:
        fitted = target.fit_inverse_temperature(sites.decisions, sites.y)
        model = replace(model, site_inverse_temperature=fitted)
    return model, sites


def _combine_sites(
    data: Dataset, rows: Rows, values: np.ndarray, doubts: np.ndarray
) -> HeldOutSites | None:
    """Return None if no site was held out whole, or if labels are not those of whole sites."""
    indicator = data.target.indicator(data.y)
    # A label that is on one site was not held out with it, or could not be learnt without it.
    on_unseen_sites = indicator @ (count_sites(indicator, data.sites) > 1)
    evidence: defaultdict[str, SiteEvidence] = defaultdict(SiteEvidence)
    sums: defaultdict[str, Any] = defaultdict(float)
    labels: defaultdict[str, Counter[Any]] = defaultdict(Counter)
    for row, its_values, doubt in zip(rows.tolist(), values, doubts, strict=True):
        if (site := data.sites[row]) and on_unseen_sites[row]:
            sums[site] += evidence[site].add(its_values, doubt)
            labels[site][data.y[row]] += 1
    is_pure = [len(found) == 1 for found in labels.values() if found.total() > 1]
    if not labels or sum(is_pure) < _PURE_SITES * len(is_pure):
        return None
    y = np.fromiter((found.most_common(1)[0][0] for found in labels.values()), data.y.dtype)
    combined = np.array([evidence[site].values(total) for site, total in sums.items()])
    return HeldOutSites(list(labels), y, Decisions(combined, np.ones(len(y), bool)))
