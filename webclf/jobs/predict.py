"""Predicting for any inputs into one output. An interrupted job goes on from its finished rows."""

import hashlib
import json
import os
import secrets
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal

from webclf import __version__
from webclf.batching import batches, timed_batches
from webclf.errors import InputError
from webclf.features.stand_ins.rules import SHELL
from webclf.files import digest_of, is_stream, open_text_output
from webclf.jobs.checkpoint import open_checkpoint
from webclf.jobs.inputs import check_inputs, path_of, read_inputs
from webclf.labels import as_cell
from webclf.model.answers import MIN_CONFIDENCE, Answer, answers, likeliest
from webclf.model.by_site import SitePrediction, by_site
from webclf.model.file import load
from webclf.model.fitted import Model, TableModel
from webclf.model.page_model import PageModel
from webclf.model.prediction import COLUMNS, Prediction, Predictor
from webclf.progress import progress
from webclf.sheets import STDIN, FilePath, write_sheet
from webclf.sources.kinds import JSON_SUFFIXES, kind_of
from webclf.sources.outputs import check_outputs, listed_files
from webclf.sources.seeds import read_addresses
from webclf.wording import counted

# Long enough to spread a batch's overhead over a fast host's pages.
_BATCH_SECONDS = 0.05

Batches = Iterator[Sequence[Sequence[Any]]]


@dataclass(frozen=True, kw_only=True)
class PredictJob:
    """What `webclf predict` is asked for. `inputs` holds paths, URLs, and `-` for stdin."""

    model_path: Path
    inputs: Sequence[str]
    output: Path | None = None
    format: Literal["csv", "jsonl"] | None = None
    by: Literal["page", "site"] = "page"
    threshold: float = MIN_CONFIDENCE
    top: int = 0
    """How many of each row's likeliest labels to give the probabilities of."""
    probabilities: bool = False
    """Whether to give every label's."""
    delay: float = 1.0
    allow_private: bool = False
    render: bool = False
    target: str | None = None
    n_jobs: int | None = None
    cluster: str | None = None

    @property
    def paths(self) -> list[str]:
        """The inputs that are not URLs."""
        return [path for path in map(path_of, self.inputs) if path == STDIN or os.path.exists(path)]


def predict(
    model_path: FilePath,
    inputs: FilePath | Sequence[FilePath],
    output: FilePath | None = None,
    *,
    note: Callable[[str], None] = lambda _: None,
    **options: Any,
) -> Counter[str] | None:
    """Write a row for each input, and return how many pages got each status, or None for a table.

    `options` are the other fields of `PredictJob`. `note` is told what a user should hear.
    """
    names = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    job = PredictJob(
        model_path=Path(model_path),
        inputs=[os.fspath(name) for name in names],
        output=None if output is None else Path(output),
        **options,
    )
    check_inputs(job.inputs)
    model = load(job.model_path)
    job = _with_top(job, model)
    if job.output:
        sources = [path for path in job.paths if path != STDIN]
        check_outputs([job.output], [job.model_path, *job.paths], sources)
    if isinstance(model, TableModel):
        _predict_tables(job, model)
        return None

    fetched = [name for name in job.inputs if not os.path.exists(name) or kind_of(name) == "urls"]
    if job.cluster and fetched:
        raise InputError(
            f"--cluster reads saved pages, and {fetched[0]} would have to be fetched. "
            "Leave out --cluster, or run `webclf crawl` first."
        )

    if job.render and fetched:
        from webclf.crawler.browser import prepare_rendering

        prepare_rendering()

    def write(found: Iterable[list[Prediction]]) -> Counter[str]:
        statuses, n_shells, failure = _write_predictions(job, model, found)
        if job.output and statuses.keys() == {"failed"}:
            note(f"No input could be read. The first: {failure}.")
        if n_shells and fetched and not job.render:
            note(f"--render would help {counted(n_shells, 'page')} that only scripts can fill.")
        return statuses

    def predict_from(inputs: Sequence[str], skip: int) -> Iterator[list[Prediction]]:
        if job.cluster:
            rows = islice(_predict_on_cluster(job, model), skip, None)
            return map(list, batches(rows, model.batch_size))
        entries = read_inputs(
            inputs, job.delay, allow_private=job.allow_private, render=job.render, skip=skip
        )
        size = model.batch_size
        groups = timed_batches(entries, _BATCH_SECONDS) if fetched else batches(entries, size)
        return map(Predictor(model, job.threshold, job.n_jobs, *_wanted(job)), groups)

    if job.output is None or is_stream(job.output):
        return write(predict_from(job.inputs, 0))
    with (
        _pipes_saved(job.inputs, job.output) as inputs,
        open_checkpoint(job.output, lambda: _digest(replace(job, inputs=inputs))) as checkpoint,
    ):
        if checkpoint.n_rows:
            note(f"Going on from {counted(checkpoint.n_rows, 'finished row')}.")
        try:
            with progress("Predicting") as advance:
                advance(checkpoint.n_rows)
                for batch in predict_from(inputs, checkpoint.n_rows):
                    checkpoint.add([row.as_json() for row in batch])
                    advance(len(batch))
        except KeyboardInterrupt:
            note(f"Kept {counted(checkpoint.n_rows, 'row')}. Run the same command to go on.")
            raise
        return write(list(map(Prediction.from_json, batch)) for batch in checkpoint.batches())


def _with_top(job: PredictJob, model: Model) -> PredictJob:
    """Return the job with `top` set to the number of probabilities that a row will have."""
    if not job.top and not job.probabilities:
        return job
    if job.top < 0 or (job.top and job.probabilities):
        raise InputError("Give either --probabilities, or --top with a number of 1 or more.")
    if model.target.inverse_temperature is None:
        raise InputError(
            f"{job.model_path} has no probabilities. Only a classifier has them, and only if it "
            "was trained with cross-validation."
        )
    n_labels = len(model.target.names)
    return replace(job, top=min(job.top or n_labels, n_labels))


def _wanted(job: PredictJob) -> tuple[bool, int]:
    """Return whether each page is to keep its decision values, and how many probabilities."""
    return (True, 0) if job.by == "site" else (False, job.top)


def _predict_on_cluster(job: PredictJob, model: PageModel) -> Iterator[Prediction]:
    from webclf.cluster.connection import connect
    from webclf.cluster.prediction import predict_on_cluster

    assert job.cluster is not None
    with connect(job.cluster) as client:
        yield from predict_on_cluster(model, job.inputs, client, job.threshold, *_wanted(job))


def _predict_tables(job: PredictJob, model: TableModel) -> None:
    from webclf.sources.tables import read_table
    from webclf.training.evaluation import check_fits

    if job.by == "site" or job.cluster:
        option = "--cluster" if job.cluster else "--by site"
        raise InputError(f"{option} is for pages, and the model was trained on a table.")
    regress = model.target.task == "regress"

    def rows(path: str) -> list[Sequence[Any]]:
        check_fits(model, path, job.target)
        table = read_table(path, job.target, regress=regress, columns=model.columns)
        decisions = model.decide(table.X, job.n_jobs)
        found = (
            decisions.values.tolist()
            if regress
            else answers(model.target, decisions, job.threshold)
        )
        both = enumerate(zip(found, likeliest(model.target, decisions, job.top), strict=True), 1)
        return [(path, number, *answer[:4], chances) for number, (answer, chances) in both]

    header = ("input", "row", *(("prediction",) if regress else Answer._fields[:4]))
    _write(job, model, header, map(rows, job.inputs))


def _write_predictions(
    job: PredictJob, model: PageModel, found: Iterable[list[Prediction]]
) -> tuple[Counter[str], int, str]:
    """Write the rows. Return the numbers by status and of script shells, and the first reason."""
    first_reason = ""
    statuses: Counter[str] = Counter()
    reasons: Counter[str] = Counter()

    def tallied() -> Iterator[list[Prediction]]:
        nonlocal first_reason
        # A bar is shown only when it would not be drawn among the rows.
        wanted = job.output or job.by == "site"
        with progress("Predicting") if wanted else nullcontext(lambda _: None) as advance:
            for batch in found:
                statuses.update(row.status for row in batch)
                reasons.update(row.reason for row in batch if row.status == "unusable")
                first_reason = first_reason or "".join(row.reason for row in batch[:1])
                advance(len(batch))
                yield batch

    if job.by == "site":
        sites = by_site(model, chain.from_iterable(tallied()), job.threshold, job.top)
        _write(job, model, SitePrediction._fields[:-1], map(list, batches(sites, model.batch_size)))
    else:
        _write(job, model, COLUMNS, tallied())
    return statuses, reasons[SHELL], first_reason


def _write(job: PredictJob, model: Model, header: Sequence[str], found: Batches) -> None:
    """Write CSV or JSON Lines. Whoever reads from a pipe gets each batch as it ends.

    A row starts with the fields of `header`, and ends with its probabilities or None.
    """
    first = next(found, [])  # Bad input fails here, before a header is printed.
    named_json = job.output and job.output.suffix.lower() in JSON_SUFFIXES
    with open_text_output(job.output) as stream:

        def rows() -> Iterator[Sequence[Any]]:
            for batch in chain([first], found):
                yield from batch
                stream.flush()

        if job.format == "jsonl" or (not job.format and named_json):
            for row in rows():
                fields = dict(zip(header, row, strict=False))
                fields |= {"probabilities": row[-1]} if job.top else {}
                stream.write(json.dumps(fields) + "\n")
        else:
            more, cells_of = _probability_columns(job, model.target.names)
            cells = ((*map(_as_cell, row[: len(header)]), *cells_of(row[-1])) for row in rows())
            write_sheet(stream, (*header, *more), cells)


def _probability_columns(
    job: PredictJob, labels: list[str]
) -> tuple[list[str], Callable[[Any], Iterable[Any]]]:
    """Return a sheet's columns for probabilities, and what turns a row's into their cells."""
    if job.probabilities:
        names = [f"probability:{label}" for label in labels]
        return names, lambda found: map((found or {}).get, labels)
    names = [f"{name}_{n + 1}" for n in range(job.top) for name in ("label", "probability")]
    return names, lambda found: chain(*found.items()) if found else [None] * len(names)


def _as_cell(value: Any) -> Any:
    return as_cell(tuple(map(str, value))) if isinstance(value, tuple) else value


@contextmanager
def _pipes_saved(inputs: Sequence[str], output: Path) -> Iterator[list[str]]:
    """Yield the inputs with each piped list read into a file, which can be checked and compared."""
    with tempfile.TemporaryDirectory(prefix="webclf-") as folder:
        saved = list(inputs)
        for place, name in enumerate(inputs):
            if name == "-" or (is_stream(name) and kind_of(name) == "urls"):
                saved[place] = os.path.join(folder, f"{place}.csv")
                addresses = read_addresses(path_of(name))
                with open(saved[place], "w", encoding="utf-8", newline="") as file:
                    # With its number, a row that has no address is not taken for a blank line.
                    write_sheet(file, ("number", "url"), enumerate(addresses))
                check_outputs([output], sources=[saved[place]])
        yield saved


def _digest(job: PredictJob) -> str:
    """Return a digest of all that decides the rows: the model, the options and the inputs."""
    options = asdict(replace(job, model_path=Path(), inputs=(), output=None, n_jobs=None))
    digest = hashlib.sha256(ascii((__version__, options, digest_of(job.model_path))).encode())
    for name in job.inputs:
        for fact in _describe_input(name):
            digest.update(ascii(fact).encode())
    return digest.hexdigest()


def _describe_input(name: str) -> Iterator[object]:
    """Yield facts that change when the input does. Only a list is read whole for them."""
    if not os.path.exists(name):
        yield name
        return
    if not (os.path.isfile(name) or os.path.isdir(name)):
        yield secrets.token_hex()  # Pages from a pipe cannot be known to be the same.
        return
    files: Iterable[str] = listed_files(name)
    if kind_of(name) == "urls":
        yield digest_of(name)
    else:
        files = chain([name, f"{os.path.realpath(name)}-wal"], files)
    for path in filter(os.path.isfile, files):
        if (found := os.stat(path)).st_size:  # Any reader of a store may leave an empty log.
            yield path, found.st_size, found.st_mtime_ns, found.st_ctime_ns
