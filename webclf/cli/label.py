from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option

from webclf.cli import options
from webclf.cli.output import note, print_classes, print_scores
from webclf.errors import InputError
from webclf.training.settings import Settings
from webclf.wording import counted

if TYPE_CHECKING:
    from webclf.labelling.sheets import Suspect
    from webclf.model.page_model import PageModel
    from webclf.store.database import Store


def _size(flag: str, help: str) -> Any:
    return Option(flag, min=1, metavar="N", help=help)


def command(
    db: Annotated[Path, Option("--db", help="The store.")],
    urls: Annotated[
        list[str] | None, Argument(metavar="[URL]...", help="The pages to label, with --set.")
    ] = None,
    label: Annotated[
        str | None, Option("--set", metavar="LABEL", help="Give the URLs this label.")
    ] = None,
    next_: Annotated[
        int | None, _size("--next", "Write a sheet of the pages most worth labelling.")
    ] = None,
    sample: Annotated[
        int | None, _size("--sample", "Write a sheet of random pages, unlabelled ones first.")
    ] = None,
    suspects: Annotated[
        int | None, _size("--suspects", "Write a sheet of the pages most likely mislabelled.")
    ] = None,
    audit: Annotated[
        int | None, _size("--audit", "Write a blind sheet of pages drawn from the whole store.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="SHEET", help="The sheet to write.")
    ] = None,
    read: Annotated[
        Path | None, Option("--read", metavar="SHEET", help="Store a filled-in sheet's labels.")
    ] = None,
    score: Annotated[
        Path | None,
        Option("--score", metavar="SHEET", help="Score the stored labels on a filled-in audit."),
    ] = None,
    model: Annotated[
        Path | None, Option("--model", help="With --score, score this model instead.")
    ] = None,
    multi_label: options.MultiLabel = None,
    encoder: options.Encoder = None,
    seed: options.Seed = 0,
) -> None:
    """Set labels, or write a sheet to fill in and read it back.

    A label set here is never changed by a later crawl or import.

    Example: webclf label --db pages.db --next 25 -o sheet.csv

    Example: webclf label --db pages.db --read sheet.csv
    """
    from webclf.files import is_stream
    from webclf.labelling import sheets as labelling
    from webclf.store.database import Store

    sizes = (next_, sample, suspects, audit)
    if sum(action is not None for action in (label, *sizes, read, score)) != 1:
        raise BadParameter(
            "give one of --set, --next, --sample, --suspects, --audit, --read or --score."
        )
    if any(sizes) != bool(output):
        raise BadParameter("-o SHEET goes with --next, --sample, --suspects or --audit.")
    if encoder is not None and not next_:
        raise BadParameter("--encoder goes with --next.")
    if (label is not None) != bool(urls):
        raise BadParameter("URLs go with --set LABEL.")
    if model and not score:
        raise BadParameter("--model goes with --score.")

    if output:
        labelling.check_sheet_output(output, db)
    with Store.open(db) as store:
        if output:
            chosen: list[int] | list[Suspect]
            if next_:
                chosen = _next(db, next_, encoder, seed)
            elif suspects:
                chosen = _suspects(store, suspects, seed)
            elif sample:
                chosen = labelling.draw_sample(store, sample, seed)
            else:
                chosen = labelling.draw_audit(store, audit or 0, seed)
            labelling.write_label_sheet(store, chosen, output)
            say = note if is_stream(output) else print  # The stream may be standard output.
            say(f"Wrote {counted(len(chosen), 'page')} to {output}.")
            if suspects and not chosen:
                note("No label looks wrong, or the labelled pages are too few to tell.")
                return
            then = "--score" if audit else "--read"
            how = ", with ';' between labels" if store.spelling(multi_label).multi_label else ""
            then += f" {output}" + " --multi-label" * bool(multi_label)
            note(f"Fill in its label column{how}, then run: webclf label --db {db} {then}")
        elif score:
            _score(store, score, model, multi_label)
        else:
            labels = (
                labelling.read_label_sheet(store, read, multi_label=multi_label)
                if read
                else labelling.label_urls(store, urls or [], label or "", multi_label)
            )
            print(f"Labelled {counted(len(labels), 'page')}; {store.set_labels(labels):,} changed.")


def _next(db: Path, size: int, encoder: str | None, seed: int) -> list[int]:
    from webclf.labelling.next_pages import next_pages

    return [page.id for page in next_pages(db, size, encoder, seed) if page.id]


def _suspects(store: "Store", limit: int, seed: int) -> list["Suspect"]:
    from webclf.labelling.suspects import find_suspects

    return find_suspects(store, limit, Settings(seed=seed))


def _load_page_model(path: Path) -> "PageModel":
    from webclf.model.file import load
    from webclf.model.fitted import TableModel

    model = load(path)
    if isinstance(model, TableModel):
        raise InputError(f"{path} was trained on a numeric table, not on pages.")
    return model


def _score(store: "Store", sheet: Path, model_path: Path | None, multi_label: bool | None) -> None:
    from webclf.labelling.audit import score_audit
    from webclf.labelling.sheets import read_label_sheet
    from webclf.model.several_labels import SeveralLabels

    model = _load_page_model(model_path) if model_path else None
    if multi_label is None and model and isinstance(model.target, SeveralLabels):
        multi_label = True
    truth = read_label_sheet(store, sheet, as_audit=True, multi_label=multi_label)
    scores, notes = score_audit(store, truth, model)
    for text in notes:
        note(text)
    subject = "The model" if model else "The stored labels"
    print(f"{subject} against the sheet, on {counted(scores.n, 'page')}:\n")
    print_scores(scores)
    print_classes(scores)
