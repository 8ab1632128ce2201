"""The whole job: read the sheet, visit its sites, learn from some rows and fill in the others."""

import os
import warnings
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from webclf.batching import batches
from webclf.crawler.crawl import crawl
from webclf.crawler.landings import Landing, read_landings
from webclf.errors import InputError
from webclf.features.corpus import Corpus, read_corpus
from webclf.features.html.main_text import main_text
from webclf.files import check_writable, digest_of, exclusive, is_stream, open_output
from webclf.jobs.fill import outcomes
from webclf.jobs.fill.columns import read_table, titles_of
from webclf.jobs.fill.earlier import Start, choose_start, copy_store, keep_backup
from webclf.jobs.fill.grid import WorkbookGrid
from webclf.jobs.fill.outcomes import Entry
from webclf.jobs.fill.results import COLUMNS, Result, read_corrections, write_results
from webclf.jobs.fill.table import Table
from webclf.labels import members
from webclf.model.answers import Answer
from webclf.model.by_site import by_site
from webclf.model.file import load
from webclf.model.label_sets import as_objects
from webclf.model.page_model import PageModel
from webclf.model.prediction import Predictor
from webclf.model.several_labels import SeveralLabels
from webclf.page import Label, Page
from webclf.progress import track
from webclf.sheets import FilePath
from webclf.sources.outputs import check_outputs
from webclf.store.database import Store
from webclf.training.census import Census, describe_lost_labels
from webclf.training.few_labels.names import Names
from webclf.training.few_labels.pool import Teaching
from webclf.training.loading import corpus_dataset
from webclf.training.settings import Settings
from webclf.training.trainer import Training, train
from webclf.wording import counted

_OUTPUT_SUFFIXES = (".xlsx", ".xlsm", ".csv", ".tsv", ".txt")
_NO_PAGE = "no page could be read"
# A teacher's memory grows with the square of its pages. At 5,000 it takes over 1 GB.
_MAX_PAGES_WITH_POOL = 2400

PageIds = Mapping[str, tuple[int, ...]]


@dataclass(frozen=True)
class Filled:
    """What `fill` did."""

    rows: list[Result]
    """One for each row of the list that is not blank."""
    training: Training | None
    """None if a saved model was used."""
    store: Path
    model: Path
    url_column: str
    label_column: str | None
    moves: dict[str, str]
    """The addresses that led to another registered domain, and where to."""


def fill(
    sheet: FilePath,
    output: FilePath,
    *,
    label_column: str | None = None,
    url_column: str | None = None,
    tab: str | None = None,
    model: FilePath | None = None,
    encoder: str | None = None,
    names: Names | None = None,
    multi_label: bool | None = None,
    delay: float = 1.0,
    render: bool = False,
    retry: bool = False,
    allow_private: bool = False,
) -> Filled:
    """Write `sheet` to `output` with a label for each row's site, as `webclf fill` does.

    Rows with a label train a model, unless `model` names a saved one. The pages and the model are
    kept beside the output. Called again, it fetches only what is new, and learns from corrections
    that were made in the output. The arguments are the command's options.
    """
    sheet, output = Path(sheet), Path(output)
    _check_paths(sheet, output)
    store, model_path = output.with_suffix(".db"), Path(model or output.with_suffix(".webclf"))
    if model and (encoder, names) != (None, None):
        raise InputError("--encoder and --names are for training, which --model leaves out.")
    learner = _load_model(model_path) if model else Teaching.of(encoder, names)
    if multi_label is None and isinstance(learner, PageModel):
        multi_label = isinstance(learner.target, SeveralLabels) or None
    if not model:
        check_writable(model_path)
    if isinstance(names, str | os.PathLike):
        check_outputs([output], [names], edited=True)
    needs_labels = not model and names is None
    read = partial(read_table, sheet, tab, url_column, label_column, needs_labels)
    options: dict[str, Any] = {"delay": delay, "retry": retry, "allow_private": allow_private}

    while True:  # A run may take hours, and what is saved in either file meanwhile must count.
        versions = digest_of(sheet), digest_of(output)
        table = read()
        if multi_label:
            table.join_spilt_labels()
        start = choose_start(table, output)
        table, entries = start.table, _read_entries(start, multi_label)
        if needs_labels:
            _check_labels(table, entries)
        if isinstance(table.grid, WorkbookGrid):
            table.grid.warn_of_losses(output)
        output.parent.mkdir(parents=True, exist_ok=True)
        if table.find(COLUMNS.label) is not None:
            copy_store(sheet.with_suffix(".db"), store)
        addresses = list(dict.fromkeys(entry.address for entry in entries if entry.address))
        crawl(
            [(address, None) for address in addresses],
            store,
            overview=True,
            render=render,
            **options,
        )
        landings = dict(zip(addresses, read_landings(store, addresses), strict=True))
        rows, training = _label_rows(entries, landings, store, learner)
        with exclusive(output.with_name(f".webclf-{output.name}.lock"), f"{output} is in use"):
            if versions == (digest_of(sheet), digest_of(output)):
                if training:
                    training.model.save(model_path)
                _write(start, rows, output)
                break
        options["retry"] = False

    titles = titles_of(table)
    moves = {address: landing.url for address, landing in landings.items() if landing.moved}
    label_title = None if table.label is None else titles[table.label]
    return Filled(rows, training, store, model_path, titles[table.url], label_title, moves)


def _check_paths(sheet: Path, output: Path) -> None:
    os.stat(sheet)
    if is_stream(sheet):
        raise InputError(f"{sheet} is not a file. Name a workbook or a CSV file.")
    suffix = output.suffix.lower()
    if suffix not in _OUTPUT_SUFFIXES or is_stream(output):
        raise InputError(f"Cannot write {output}: name an .xlsx or a .csv file.")
    if suffix == ".xlsm" != sheet.suffix.lower():
        raise InputError(f"{sheet} has no macros, so end the output's name in .xlsx.")


def _load_model(path: Path) -> PageModel:
    model = load(path)
    if not isinstance(model, PageModel):
        raise InputError(f"{path} was trained on a numeric table, not on pages.")
    return model


def _read_entries(start: Start, multi_label: bool | None) -> list[Entry]:
    corrections, n_unknown = read_corrections(start.table, start.last.reasons)
    if n_unknown:
        start.needs_backup |= start.has_edits
        warnings.warn(
            f"Without their {COLUMNS.reason}, {counted(n_unknown, 'label')} in {COLUMNS.label} "
            "may be guesses, and will be guessed again. Put any corrections in your label column.",
            stacklevel=3,
        )
    return outcomes.read_entries(start.table, corrections, multi_label)


def _check_labels(table: Table, entries: list[Entry]) -> None:
    labels = {name for entry in entries if entry.address for name in members(entry.label)}
    if len(labels) >= 2:
        return
    if labels:
        found = f"has only the label {labels.pop()!r}"
    elif table.label is None:
        found = "has no column that looks like labels (name it with --label-column)"
    else:
        found = "has no row with both an address and a label"
    raise InputError(
        f"{table.grid.path} {found}. Label some rows of each category, ten if you can, "
        "or give --model or --names."
    )


def _label_rows(
    entries: list[Entry],
    landings: Mapping[str, Landing],
    store: Path,
    learner: PageModel | Teaching,
) -> tuple[list[Result], Training | None]:
    """Return each row's result, from a saved model or from one that is trained here."""
    labels = outcomes.labels_by_site(entries, landings)
    agreed = {site: next(iter(found)) for site, found in labels.items() if len(found) == 1}
    sites = {landing.site: landing.page_ids for landing in landings.values() if landing.page_ids}
    training, parsed = None, read_corpus([])
    if isinstance(learner, PageModel):
        model = learner
    else:
        chosen = _sites_to_learn_from(sites, agreed)
        parsed = read_corpus(_read_sites(store, chosen, agreed, "Reading sites"))
        sites = {site: ids for site, ids in sites.items() if site not in chosen}
        training = _train(parsed, learner, store)
        assert isinstance(training.model, PageModel)
        model = training.model
        lost = describe_lost_labels((entry.label for entry in entries), model.target.names)
        training = replace(training, notes=training.notes + lost)
    size = model.batch_size
    all_pages: Iterable[Corpus | Iterable[Page]] = chain(
        (parsed[start : start + size] for start in range(0, len(parsed), size)),
        batches(_read_sites(store, sites, {}, "Labelling"), size),
    )
    found = chain.from_iterable(map(Predictor(model, with_values=True), all_pages))
    answers = {
        site.site: Answer(site.label, site.confidence, None, site.status, site.reason)
        for site in by_site(model, found)
    }
    # A model that was trained on a site repeats its label, so then the held-out answers count.
    if training:
        rivals = {site.name: (site.predicted, site.confidence) for site in training.site_mistakes()}
    else:
        rivals = outcomes.disagreements(answers, agreed, model.target.names)

    def result(entry: Entry) -> Result:
        if not entry.address:
            return outcomes.result_without_address(entry)
        site = (landing := landings[entry.address]).site
        answer = answers.get(site) or Answer.without_label("failed", landing.failure or _NO_PAGE)
        return outcomes.result_of(entry, landing, answer, labels.get(site, {}), rivals.get(site))

    return list(map(result, entries)), training


def _sites_to_learn_from(sites: PageIds, labels: Mapping[str, Label]) -> PageIds:
    """Return the labelled sites, and a sample of the others that ignores the order of the rows."""
    chosen = {site: ids for site, ids in sites.items() if site in labels}
    n_pages = sum(map(len, chosen.values()))
    for site in sorted(sites.keys() - chosen.keys(), key=lambda s: (zlib.crc32(s.encode()), s)):
        if (n_pages := n_pages + len(sites[site])) > _MAX_PAGES_WITH_POOL:
            break
        chosen[site] = sites[site]
    return chosen


def _read_sites(
    db: Path, sites: PageIds, labels: Mapping[str, Label], description: str
) -> Iterator[Page]:
    """Stream the sites' pages, with the site as their group and its label as theirs."""
    with Store.open(db) as store:
        for site, page_ids in track(sites.items(), description, len(sites)):
            for page in filter(None, map(store.page, page_ids)):
                yield replace(page, group=site, label=labels.get(site))


def _train(corpus: Corpus, teaching: Teaching, store: Path) -> Training:
    labels, census = as_objects(page.label for page in corpus.pages), Census()
    census.n_unlabelled = labels.tolist().count(None)

    def text_of(row: int) -> str:
        return main_text(opened.page(corpus.pages[row].id) or corpus.pages[row])

    try:
        with Store.open(store) as opened:
            data = corpus_dataset(corpus, labels, Settings(), census, teaching, text_of)
        return train(data)
    except InputError as error:
        raise InputError(
            f"Too few sites could be read to learn from. {error} "
            f"`webclf status --db {store}` says why. The pages fetched are kept."
        ) from None


def _write(start: Start, rows: list[Result], output: Path) -> None:
    table = start.table
    if not table.grid.keeps_format(output):
        table.spell_out_links()
    write_results(table, rows)
    with open_output(output, edited=True) as file:
        table.grid.write(table.all_edits(), output, file)
        if start.needs_backup:
            keep_backup(output)
    reason_at = table.find(COLUMNS.reason)
    reasons = {table.address(row.row - 1): table.cell(row.row - 1, reason_at) for row in rows}
    reasons.pop("", None)
    unedited = None if start.has_edits else digest_of(output)
    replace(start.last, reasons=reasons, unedited_digest=unedited).save(output)
