from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from webclf.cli import options
from webclf.cli.cluster_option import connected
from webclf.cli.output import check_output, note, write_rows
from webclf.errors import InputError
from webclf.progress import progress

if TYPE_CHECKING:
    from webclf.model.fitted import PageModel, TableModel
    from webclf.model.prediction import Prediction


def command(
    model_path: options.Model,
    inputs: Annotated[
        list[str],
        Argument(
            metavar="INPUT...",
            help="URLs, pages, lists of URLs (- for standard input), stores or other sources.",
        ),
    ],
    output: Annotated[
        Path | None, Option("--output", "-o", help="The file to write. Default: standard output.")
    ] = None,
    form: Annotated[
        Literal["csv", "jsonl"] | None,
        Option("--format", help="Default: csv, or jsonl if the output's name ends so."),
    ] = None,
    by: Annotated[
        Literal["page", "site"], Option("--by", help="One row for each page, or each site.")
    ] = "page",
    threshold: Annotated[
        float, Option("--min-confidence", min=0, max=1, help="Below this, the status is unsure.")
    ] = 0.6,
    delay: options.Delay = 1.0,
    target: options.Target = None,
    jobs: options.Jobs = None,
    cluster: options.Cluster = None,
) -> None:
    """Label pages, or the rows of a table.

    Prints one row for each input, in order, with its label, confidence, runner-up and status:
    ok, unsure, unusable (no text that the model knows) or failed (not fetched or read).

    Example: webclf predict model.webclf urls.txt page.html https://example.org/ -o labels.csv
    """
    from webclf.cli.inputs import check_inputs, read_inputs
    from webclf.model.file import load
    from webclf.model.fitted import TableModel
    from webclf.model.prediction import Prediction, SitePrediction, by_site, predict_pages

    model = load(model_path)
    check_inputs(inputs)
    if output:
        check_output(output, model_path, *inputs)
    if isinstance(model, TableModel):
        if by == "site" or cluster:
            option = "--cluster" if cluster else "--by site"
            raise InputError(f"{option} is for pages, and the model was trained on a table.")
        write_rows(*_table_rows(model, inputs, target, threshold, jobs), output, form)
        return

    if cluster is None:
        predictions = predict_pages(model, read_inputs(inputs, delay), threshold, jobs)
    else:
        predictions = _on_cluster(model, inputs, cluster, threshold)
    statuses: Counter[str] = Counter()
    predictions = _tallied(predictions, statuses, show_progress=bool(output) or by == "site")
    if by == "site":
        write_rows(SitePrediction._fields, list(by_site(predictions, threshold)), output, form)
    else:
        write_rows(Prediction._fields[:-1], (row[:-1] for row in predictions), output, form)
    if not statuses:
        note("The input holds no pages.")
    elif statuses.total() > 1 or output:
        note(", ".join(f"{count:,} {status}" for status, count in statuses.most_common()) + ".")


def _on_cluster(
    model: "PageModel", inputs: list[str], address: str, threshold: float
) -> Iterator["Prediction"]:
    from webclf.cli.inputs import is_url
    from webclf.cluster.prediction import predict_on_cluster
    from webclf.sources.kinds import kind_of

    for argument in inputs:
        if argument == "-" or is_url(argument) or kind_of(argument) == "urls":
            raise InputError(
                f"--cluster reads saved pages, and {argument} would have to be fetched. "
                "Leave out --cluster, or run `webclf crawl` first."
            )
    with connected(address) as client:
        yield from predict_on_cluster(model, inputs, client, threshold)


def _tallied(
    predictions: Iterator["Prediction"], statuses: Counter[str], show_progress: bool
) -> Iterator["Prediction"]:
    """A bar is shown only when it would not be drawn among the rows."""
    with progress("Predicting") if show_progress else nullcontext(lambda: None) as advance:
        for prediction in predictions:
            statuses[prediction.status] += 1
            advance()
            yield prediction


def _table_rows(
    model: "TableModel", inputs: list[str], target: str | None, threshold: float, jobs: int | None
) -> tuple[Sequence[str], Iterable[Sequence[Any]]]:
    from webclf.model.prediction import Answer, answers
    from webclf.sources.tables import read_table
    from webclf.training.evaluation import check_fits

    regress = model.target.task == "regress"

    def rows() -> Iterator[Sequence[Any]]:
        for path in inputs:
            check_fits(model, path, target)
            table = read_table(path, target, regress=regress, columns=model.columns)
            decisions = model.decide(table.X, jobs)
            found = decisions.values.tolist() if regress else answers(model, decisions, threshold)
            yield from ((path, number, *answer) for number, answer in enumerate(found, 1))

    return ("input", "row", *(("prediction",) if regress else Answer._fields)), rows()
