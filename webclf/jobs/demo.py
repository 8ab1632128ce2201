"""`run` on the built-in site."""

from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

from webclf.errors import InputError
from webclf.files import open_text_output
from webclf.jobs.demo_site import HOST, SECTIONS, build_site, serve
from webclf.jobs.run import MODEL, STORE, Run, run
from webclf.sheets import write_sheet
from webclf.sources.seeds import Seed, read_seeds
from webclf.sweeps.folder import claim_folder, set_aside
from webclf.sweeps.plan import Plan

SEEDS = "demo-seeds.csv"
_HEADER = ("url", "label")

# Pegasos uses all of its budget at the larger values of C, so this sets the demo's length.
_PLAN = Plan(max_time=2)


def run_demo(folder: Path, note: Callable[[str], None]) -> Run:
    """Serve the site, crawl it over HTTP and train. In an earlier demo's folder, resume."""
    with claim_folder(folder, more_files=[MODEL]):
        earlier_port = _earlier_port(folder)
        with serve(build_site(), earlier_port) as port:
            # The port is part of each URL: on another, every page would be stored a second time.
            if port != earlier_port:
                files = (STORE, f"{STORE}-wal", f"{STORE}-shm")
                set_aside(folder, files, f"Port {earlier_port} is taken, so the demo crawls anew.")
            with open_text_output(folder / SEEDS, _HEADER) as file:
                write_sheet(file, _HEADER, _seeds(port))
            return run(_seeds(port), folder, _PLAN, note, delay=0)


def _seeds(port: int) -> list[Seed]:
    return [Seed(f"http://{HOST}:{port}{path}", label) for label, path in SECTIONS.items()]


def _earlier_port(folder: Path) -> int:
    """Return the port of an earlier demo in this folder, or 0. Refuse a folder of other work."""
    if (folder / SEEDS).exists():
        seeds = read_seeds(folder / SEEDS)
        port = urlsplit(seeds[0].url).port or 0
        if set(seeds) <= set(_seeds(port)):
            return port
    elif not (folder / STORE).exists() and not (folder / MODEL).exists():
        return 0
    raise InputError(f"{folder} holds seeds, a store or a model of your own. Give another folder.")
