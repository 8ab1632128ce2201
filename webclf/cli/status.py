import json
from collections.abc import Sequence
from dataclasses import asdict
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from webclf.cli.options import Json
from webclf.cli.output import print_table
from webclf.labels import as_cell
from webclf.store.states import State

if TYPE_CHECKING:
    from webclf.store.status import Status

_ROWS_SHOWN = 40


def command(
    db: Annotated[Path, Option("--db", metavar="FILE", help="The store.")], as_json: Json = False
) -> None:
    """Show what a store holds, what is waiting and what failed.

    For a steered crawl it also shows the share of wanted pages over time.

    It can be run during a crawl. Long tables are cut short, except with --json.

    Example: webclf status --db pages.db
    """
    from webclf.jobs.stand_ins import count_stand_ins
    from webclf.store.database import Store
    from webclf.store.status import read_status

    with Store.open(db) as store:
        store.freeze_view()
        status = read_status(store)
        n_examined, stand_ins = count_stand_ins(store)
    if as_json:
        found = {"examined": n_examined, "stand_ins": [each._asdict() for each in stand_ins]}
        print(json.dumps(asdict(status) | found, indent=2))
    else:
        _print_status(status)
        among = "" if n_examined == status.pages else f" of {n_examined:,} examined"
        _print_some(("stand-in", f"pages{among}", "example"), stand_ins)


def _print_status(status: "Status") -> None:
    sources = [f"{source} labels: {count:,}" for source, count in status.label_sources.items()]
    origins = ", ".join([*sources, f"unlabelled: {status.unlabelled:,}"])
    print(f"Pages: {status.pages:,} ({origins})")
    print(f"URLs waiting: {status.waiting:,}")
    _print_some(("label", "pages"), list(status.labels.items()))
    _print_some(("site", "pages"), list(status.sites.items()))
    ends = list(accumulate(period.pages for period in status.wanted_share))
    _print_some(
        ("steered pages", "wanted", "share", "until"),
        [
            (f"{end - p.pages + 1:,} to {end:,}", p.wanted, f"{p.share:.0%}", p.until or "")
            for end, p in zip(ends, status.wanted_share, strict=True)
        ],
    )
    seeds = sorted(status.seeds, key=lambda seed: not seed.failed)
    _print_some(
        ("seed", "label", "pages", "waiting", "outcome"),
        [(seed.url, as_cell(seed.label), seed.pages, seed.waiting, seed.outcome) for seed in seeds],
    )
    if moves := [(seed.url, seed.final_url) for seed in status.seeds if seed.moved]:
        print()
        print_table(("seed", "moved to another domain"), moves)
    _print_some(
        ("not fetched", "cause", "URLs", "example"),
        [
            (c.state, c.cause, c.count, c.example + (f" ({c.detail})" if c.detail else ""))
            for c in (*status.failures, *status.skipped)
        ],
    )
    if any(cause.state == State.DEFERRED for cause in status.failures):
        print("\nThe next crawl tries deferred URLs again, and with --retry the others too.")
    elif status.failures:
        print("\nA crawl with --retry tries failed URLs again.")


def _print_some(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    if rows:
        print()
        print_table(header, rows[:_ROWS_SHOWN])
    if len(rows) > _ROWS_SHOWN:
        print(f"... and {len(rows) - _ROWS_SHOWN:,} more (see --json)")
