"""`train` on a cluster: the same model as on one machine, from pages that stay on the workers."""

import warnings
from dataclasses import replace
from typing import Any

from webclf import __version__
from webclf.cluster.fitting import PAGES, Fitting
from webclf.cluster.pages import SpreadPages
from webclf.cluster.reading import add_up
from webclf.cluster.shards import MAX_SEEN, Seen
from webclf.cluster.validation import validate
from webclf.errors import InputError
from webclf.features.options import FeatureOptions
from webclf.model.fitted import PageModel
from webclf.remote import check_workers
from webclf.sheets import FilePath
from webclf.sources.tables import is_table
from webclf.training.settings import Settings
from webclf.training.trainer import Training

TOL = 1e-3


def train_on_cluster(
    source: FilePath, client: Any, settings: Settings | None = None, partitions: int | None = None
) -> Training:
    """Train a linear model on a source of pages, over the workers of a Dask client.

    By default there is a partition for each worker thread, or more if they would be large.
    """
    settings = settings or Settings()
    if (
        settings.solver_name != "dcd"
        or settings.task != "classify"
        or settings.scale
        or is_table(source)
    ):
        raise InputError("A cluster trains linear models on pages, with dcd. Leave out --cluster.")
    check_workers(client)
    pages = SpreadPages.read(client, source, settings.features or FeatureOptions(), partitions)
    C, path, keep_templates, offsets, inverse_temperature, measured, by_site = validate(
        pages, settings
    )

    patterns = pages.patterns(keep_templates=keep_templates)
    fitting = Fitting(client, patterns, settings)
    outcome = fitting.solve(C, TOL)
    if outcome.duality_gap > TOL:
        warnings.warn(
            f"Stopped after {outcome.rounds:,} rounds at a duality gap of "
            f"{outcome.duality_gap:.2g}, above {TOL:g}. A smaller C needs fewer rounds.",
            stacklevel=2,
        )
    seen = add_up(client, Seen.merge, pages.map("seen", Seen.of)).result()
    notes = pages.notes()
    if len(seen.pages) == MAX_SEEN:
        notes.append(f"`evaluate` will recognise only {MAX_SEEN:,} of the training pages.")
    model = PageModel(
        weighting=patterns.weighting.result(),
        svm=fitting.svm().result().shifted(offsets),
        classes_=pages.coding.classes,
        inverse_temperature=inverse_temperature,
        seen=seen.pages,
        seen_sites=seen.sites,
        info={
            "webclf": __version__,
            "solver": "dcd",
            "C": C,
            "parameters": replace(settings, n_jobs=None).parameters(PAGES),
            "rows": int(patterns.sizes.sum()),
            "objective": outcome.objective,
            "duality_gap": outcome.duality_gap,
            "converged": outcome.duality_gap <= TOL,
            "offsets": None if offsets is None else offsets.tolist(),
            "measured": measured,
            "by_site": by_site,
            "scores": path[C].summary() if path else None,
            "partitions": len(patterns.blocks),
            "rounds": outcome.rounds,
            "bytes": outcome.n_bytes,
        },
    )
    return Training(model, "dcd", C, path.get(C), measured, path, notes)
