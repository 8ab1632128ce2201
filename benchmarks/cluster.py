"""webclf on a Dask scheduler with separate worker processes, all on loopback.

python -m benchmarks.cluster [--quick] [rounds] [speed] [scale]
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from distributed import Client

import webclf
from benchmarks.common import data_folder, describe_machine, publish
from webclf.cluster.backend import DaskBackend, train_on_cluster
from webclf.cluster.prediction import predict_on_cluster
from webclf.cluster.shards import read_shards
from webclf.model.prediction import predict_pages
from webclf.sheets import read_sheet, write_sheet
from webclf.sources.pages import read_entries
from webclf.sources.partitions import MAX_PARTITION_PAGES
from webclf.training.loading import load_dataset
from webclf.training.settings import Settings
from webclf.training.splits import Fold
from webclf.training.trainer import train

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
GENERATED_C = 0.1


@contextmanager
def cluster(n_workers: int, folder: Path) -> Iterator[Client]:
    """Start a scheduler and one-thread workers of 3 GB each, as a user would."""
    where = ["--scheduler-file", str(folder / f"scheduler-{time.time_ns()}.json")]
    worker = [
        "worker",
        "--nthreads",
        "1",
        "--memory-limit",
        "3GB",
        "--local-directory",
        str(folder),
    ]
    with ExitStack() as stack:
        for role in [["scheduler", "--port", "0"], *[worker] * n_workers]:
            command = [sys.executable, "-m", "dask", *role, *LOOPBACK, *where]
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(process.terminate)
        client = stack.enter_context(Client(scheduler_file=where[1], set_as_default=False))
        client.wait_for_workers(n_workers, timeout=120)
        yield client


def sent_between_workers(client: Client) -> int:
    return sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())


def write_manifest(path: Path, rows: list[dict[str, str]], source: Path) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        cells = ([source / row["path"], row["url"], row["label"], row["group"]] for row in rows)
        write_sheet(file, ["path", "url", "label", "group"], cells)
    return path


def webkb_rows() -> list[dict[str, str]]:
    rows = read_sheet(data_folder() / "webkb" / "pages.csv", ["path"], ["url", "label", "group"])
    return [row.cells for row in rows]


def rounds(folder: Path, quick: bool) -> None:
    """WebKB at C=1, tested on Cornell. The manifest is sorted by label, which is the hard case."""
    rows, webkb = webkb_rows()[:: 20 if quick else 1], data_folder() / "webkb"
    source = write_manifest(folder / "a.csv", [r for r in rows if r["group"] != "cornell"], webkb)
    test = write_manifest(folder / "b.csv", [r for r in rows if r["group"] == "cornell"], webkb)
    pages, settings = list(webclf.read_pages(test)), Settings(C=1, folds=0)

    def figures(model: Any) -> list[str]:
        accuracy = np.mean(model.predict(pages) == np.array([page.label for page in pages]))
        info = model.info
        return [f"{info['objective']:.2f}", f"{info['duality_gap']:.1e}", f"{accuracy:.2%}"]

    table = [["one machine", *figures(train(load_dataset(source), settings).model), "", "", ""]]
    with cluster(2, folder) as client:
        for n_parts in (2, 8) if quick else (2, 8, 32):
            before = sent_between_workers(client)
            model = train_on_cluster(source, client, settings, n_parts).model
            sent = [model.info["bytes"], sent_between_workers(client) - before]
            counts = [model.info["rounds"], *(f"{n_bytes / 1e9:.2f}" for n_bytes in sent)]
            table.append([model.info["partitions"], *figures(model), *counts])
    header = ["partitions", "objective", "gap", "test accuracy", "rounds"]
    publish("cluster-rounds", [*header, "GB, a machine each", "GB, between two workers"], table)


def speed(folder: Path, quick: bool) -> None:
    """Features and predict on WebKB's pages several times over: best of three, alternated."""
    webkb, rows = data_folder() / "webkb", webkb_rows()
    small = write_manifest(folder / "small.csv", rows[::20], webkb)
    model: Any = train(load_dataset(small), Settings(C=1, folds=0)).model
    rows = rows[::20] if quick else rows * 8
    source = write_manifest(folder / "many.csv", rows, webkb)

    def features_here(n_jobs: int) -> None:
        data = load_dataset(source, settings := Settings(n_jobs=n_jobs))
        data.matrices(np.arange(len(data)), np.arange(0), settings)

    def features_there(client: Client) -> None:
        backend = DaskBackend(client, *read_shards(client, source, Settings(), 4))
        backend.blocks(Fold(np.arange(len(backend.data)), np.arange(0)), Settings())

    def predict_here(n_jobs: int) -> int:
        return sum(1 for _ in predict_pages(model, read_entries(source), n_jobs=n_jobs))

    def predict_there(client: Client) -> int:
        return sum(1 for _ in predict_on_cluster(model, [source], client))

    table = []
    with cluster(1, folder) as one, cluster(2, folder) as two:
        jobs: list[tuple[str, Callable[..., Any], Callable[..., Any]]] = [
            ("features", features_here, features_there),
            ("predict", predict_here, predict_there),
        ]
        for name, here, there in jobs:
            ways = [partial(there, one), partial(there, two), partial(here, 1), partial(here, 2)]
            best = np.min([[seconds(way) for way in ways] for _ in range(3)], axis=0)
            ratios = [f"{best[0] / best[1]:.2f}", f"{best[1] / best[3] - 1:+.0%}"]
            table.append([f"{name}, {len(rows):,} pages", *(f"{s:.2f}" for s in best), *ratios])
    header = ["job", "1 worker (s)", "2 workers (s)", "1 thread (s)", "2 threads (s)"]
    publish("cluster-speed", [*header, "speed-up", "time against 2 threads"], table)


def seconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def generate(folder: Path, n_pages: int, seed: int = 0) -> Path:
    """Write pages of ten sentences, each drawn from a pool for all or from one for its label."""
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdefghiklmnoprstu", k=7)) for _ in range(30_000)]
    zipf = np.cumsum(1 / np.arange(1, len(words) + 1)).tolist()
    pool = [" ".join(rng.choices(words, cum_weights=zipf, k=12)) for _ in range(16_000)]
    pools = {label: pool[:10_000] + pool[10_000 + k :: 3] for k, label in enumerate("abc")}
    rng.seed(seed + 1)
    folder.mkdir()
    for first in range(0, n_pages, MAX_PARTITION_PAGES):
        with (folder / f"{first:09}.jsonl").open("w") as file:
            for number in range(first, min(n_pages, first + MAX_PARTITION_PAGES)):
                label = rng.choice("abc")
                title, *text = rng.choices(pools[label], k=10)
                html = f"<title>{title[:31]}</title><p>{'<p>'.join(text)}"
                url = f"https://site{number // 50}.org/"
                file.write(json.dumps({"url": url, "label": label, "html": html}) + "\n")
    return folder


def run_command(*arguments: object) -> tuple[float, float]:
    """Return the seconds and the peak megabytes of a whole `webclf` process."""
    # On Linux a child's peak starts at its parent's size, so a small process stands between.
    between = (
        "import resource as r, subprocess as s, sys;"
        "s.run(sys.argv[1:], check=True, stdout=s.DEVNULL);"
        "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", between, sys.executable, "-m", "webclf", *map(str, arguments)]
    start = time.perf_counter()
    peak = int(subprocess.check_output(command))
    return time.perf_counter() - start, peak / (1e6 if sys.platform == "darwin" else 1e3)


def worker_peak() -> float:
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def scale(folder: Path, quick: bool) -> None:
    """Train and predict through the command line, watching the client's memory."""
    table, path = [], folder / "model.webclf"
    for n_pages in (21_000,) if quick else (250_000, 1_000_000):
        source = generate(folder / f"pages-{n_pages}", n_pages)
        with cluster(2, folder) as client:
            there, workers = ["--cluster", client.scheduler.address], set(client.nthreads())
            trained = run_command(
                "train", source, "-o", path, "-C", GENERATED_C, "--folds", 0, *there
            )
            predicted = run_command("predict", path, source, "-o", os.devnull, *there)
            peak = max(client.run(worker_peak).values())
            restarts = len(workers - set(client.nthreads()))
        model = webclf.load(path)
        counts = [
            model.info["partitions"],
            model.info["rounds"],
            f"{model.info['duality_gap']:.1e}",
        ]
        fresh = list(webclf.read_pages(generate(folder / f"test-{n_pages}", 2000, seed=1)))
        accuracy = np.mean(model.predict(fresh) == np.array([page.label for page in fresh]))
        figures = [f"{figure:.0f}" for figure in (*trained, *predicted, peak)]
        table.append([f"{n_pages:,}", *counts, f"{accuracy:.1%}", *figures, restarts])
    header = ["pages", "partitions", "rounds", "gap", "accuracy", "train (s)", "its client (MB)"]
    header += ["predict (s)", "its client (MB)", "worker (MB)", "restarts"]
    publish("cluster-scale", header, table)


def main() -> None:
    parts = {part.__name__: part for part in (rounds, speed, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--quick", action="store_true")
    arguments = parser.parse_args()
    print(describe_machine("distributed"))
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.parts:
            parts[name](Path(folder), arguments.quick)


if __name__ == "__main__":
    main()
