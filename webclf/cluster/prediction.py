"""`predict` on a cluster."""

from collections.abc import Iterable, Iterator
from typing import Any

from webclf.cluster.reading import PARTS_PER_THREAD, partitions_for
from webclf.model.answers import MIN_CONFIDENCE
from webclf.model.page_model import PageModel
from webclf.model.prediction import Prediction, predict_pages
from webclf.remote import check_workers, count_worker_threads, in_order, share, spread
from webclf.sheets import FilePath
from webclf.sources.pages import as_entries
from webclf.sources.partitions import Partition


def predict_on_cluster(
    model: PageModel,
    sources: Iterable[FilePath],
    client: Any,
    threshold: float = MIN_CONFIDENCE,
    with_values: bool = False,
    top: int = 0,
) -> Iterator[Prediction]:
    """Stream a prediction for each page of the sources, in order."""
    check_workers(client)
    n_threads = count_worker_threads(client)
    parts = (
        part
        for source in sources
        for part in partitions_for(client, source, PARTS_PER_THREAD * n_threads)
    )
    futures = spread(
        client, "predict", _predict, parts, share(client, model), threshold, with_values, top
    )
    for columns in in_order(futures, ahead=2 * n_threads):
        yield from map(Prediction, *columns)


def _predict(
    part: Partition, model: PageModel, threshold: float, with_values: bool, top: int
) -> list[tuple[Any, ...]]:
    """Return the predictions by column, which pickles several times as fast as by row."""
    predictions = predict_pages(
        model, as_entries(part()), threshold=threshold, n_jobs=1, with_values=with_values, top=top
    )
    return list(zip(*predictions, strict=True)) or [()]
