"""`run` on the built-in site."""

from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

from webclf.errors import InputError
from webclf.files import replacing
from webclf.jobs.demo_site import HOST, SECTIONS, build_site, serve
from webclf.jobs.run import MODEL, STORE, Run, run
from webclf.sheets import write_sheet
from webclf.sources.seeds import Seed, read_seeds
from webclf.sweeps.folder import set_aside
from webclf.sweeps.plan import Plan

SEEDS = "demo-seeds.csv"

# Pegasos uses all of its budget at the larger values of C, so this sets the demo's length.
_PLAN = Plan(max_time=2)


def run_demo(folder: Path, note: Callable[[str], None]) -> Run:
    """Serve the site, crawl it over HTTP and train. In an earlier demo's folder, resume."""
    earlier_port = 0
    if (folder / SEEDS).exists():
        earlier_port = urlsplit(read_seeds(folder / SEEDS)[0].url).port or 0
    elif (folder / STORE).exists() or (folder / MODEL).exists():
        raise InputError(f"{folder} holds a store or a model of your own. Give another folder.")

    # The port is part of each page's URL: on another, every page would be stored a second time.
    with serve(build_site(), earlier_port) as port:
        if port != earlier_port:
            files = (STORE, f"{STORE}-wal", f"{STORE}-shm")
            set_aside(folder, files, f"Port {earlier_port} is taken, so the demo crawls anew.")
        rows = [(f"http://{HOST}:{port}{path}", label) for label, path in SECTIONS.items()]
        with replacing(folder / SEEDS) as path, path.open("w", newline="", encoding="utf-8") as out:
            write_sheet(out, ("url", "label"), rows)
        return run([Seed(*row) for row in rows], folder, _PLAN, note, delay=0)
