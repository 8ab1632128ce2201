"""Time and peak memory of every command, beside the script that one would write instead.

    python -m benchmarks.commands SITES [--quick] [--only NAME...] [--large PAGES]

SITES has a subfolder of HTML for each site, such as Debian's unpacked documentation packages.
Each figure is one whole process, after a first run that compiles. `--large` times only `train`,
on that many pages and on a tenth of them. `benchmarks.calls` does the same for the Python API.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle, islice, zip_longest
from pathlib import Path

from benchmarks.common import data_folder, describe_machine, publish

SIZES = (30, 300, 3000)

WEBCLF = [sys.executable, "-m", "webclf"]
USUAL = [sys.executable, str(Path(__file__).with_name("usual_scripts.py").resolve())]
# A child's peak memory starts at its parent's, so the parent is kept as small as Python can be.
LAUNCHER = """
import os, sys, time
start = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - start, usage.ru_maxrss)
sys.exit(status != 0)
"""
STUDY = "-C 0.1,1,10 --repeats 1 --max-time 2"

# Name, webclf's arguments, and what the alternative is. Later jobs read what earlier ones wrote.
JOBS = (
    ("crawl", "crawl seeds.csv --db crawled.db --depth 1 --delay 0", "wget -r"),
    ("import", "import pages --db pages.db", "sqlite3, zlib"),
    ("status", "status --db pages.db", "sqlite3"),
    ("status again", "status --db pages.db", None),
    ("export", "export --db pages.db -o pages.jsonl", "sqlite3, selectolax"),
    ("label", "label --db pages.db --sample 30 -o sheet.csv", "sqlite3, selectolax"),
    ("import few", "import few.csv --db few.db", None),
    ("next", "label --db few.db --next 10 -o next.csv", None),
    ("find", "find pages --like examples -o found.csv", "selectolax, TF-IDF, nearest centroid"),
    ("steer", "crawl seeds.csv --db steered.db --depth 1 --delay 0 --like examples", None),
    ("few labels", "train few.csv -o few.webclf", None),
    ("several labels", "train several.csv --multi-label -o several.webclf", None),
    ("train", "train pages -o model.webclf", "selectolax, TfidfVectorizer, GridSearchCV"),
    ("evaluate", "evaluate model.webclf pages", "the same, from joblib"),
    ("predict", "predict model.webclf pages", "the same, from joblib"),
    ("predict by site", "predict model.webclf pages --by site -o sites.csv", None),
    ("predict one", "predict model.webclf page.html", "the same, from joblib"),
    ("explain", "explain model.webclf page.html", "the same, from joblib"),
    ("sweep", f"sweep pages -o study {STUDY}", "SVC, LinearSVC, SGD to no set gap; one plot"),
    ("plot", "plot study/results.csv", "Matplotlib, one plot"),
    ("model", "run seeds.csv -o model --depth 1 --delay 0 --no-sweep", None),
    ("remove", "remove --db crawled.db 127.0.0.1", None),
    ("run", "run seeds.csv -o run --depth 1 --delay 0 --max-time 1", None),
)
UNSIZED = (("help", "--help", None), ("demo", "demo -o demo", None))


def sample_pages(sites: Path, size: int) -> list[tuple[str, Path]]:
    """Return (site, file) pairs, drawn from each site in turn."""
    rng = random.Random(0)
    drawn = []
    for site in sorted(folder for folder in sites.iterdir() if folder.is_dir()):
        files = sorted(path for path in site.rglob("*.html") if path.is_file())
        if len(files) >= 100:
            drawn.append([(site.name, path) for path in rng.sample(files, len(files))])
    if len(drawn) < 2:
        sys.exit(f"{sites} needs two or more subfolders of at least 100 HTML files.")
    return [pair for turn in zip_longest(*drawn) for pair in turn if pair][:size]


def measure(command: list[str]) -> tuple[float, float]:
    """Return a process's seconds and peak megabytes."""
    done = subprocess.run([sys.executable, "-S", "-c", LAUNCHER, *command], capture_output=True)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr.decode()}")
    seconds, peak = map(float, done.stdout.split())
    return seconds, peak / (2**20 if sys.platform == "darwin" else 2**10)


class _QuietHandler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # wget waits a second whenever it finds a connection closed.
    disable_nagle_algorithm = True

    def log_message(self, *_: object) -> None:
        pass


def _write_examples_and_manifests(sample: list[tuple[str, Path]]) -> None:
    """Write five examples of one site, and manifests with few labels and with two on each page."""
    rows = [(f"pages/{site}/{number}.html", site) for number, (site, _) in enumerate(sample)]
    Path("examples").mkdir()
    for path in [path for path, site in rows if site == rows[0][1]][:5]:
        shutil.copy(path, "examples")
    few, several = ["path,label"], ["path,label"]
    for number, (path, site) in enumerate(rows):
        few.append(f"{path},{site if number < 20 else ''}")
        several.append(f"{path},{site}; {'long' if os.path.getsize(path) > 15_000 else 'short'}")
    Path("few.csv").write_text("\n".join(few))
    Path("several.csv").write_text("\n".join(several))


@contextmanager
def workplace(sample: list[tuple[str, Path]]) -> Iterator[None]:
    """Work in a scratch folder that holds the pages, and seeds that lead to them on loopback."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for number, (site, path) in enumerate(sample):
            Path("pages", site).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, f"pages/{site}/{number}.html")
        shutil.copyfile(sample[0][1], "page.html")
        _write_examples_and_manifests(sample)
        handler = partial(_QuietHandler, directory=f"{folder}/pages")
        with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
            threading.Thread(target=server.serve_forever).start()
            root = f"http://127.0.0.1:{server.server_port}"
            seeds = "".join(f"{root}/{site}/,{site}\n" for site in os.listdir("pages"))
            Path("seeds.csv").write_text(f"url,label\n{seeds}")
            try:
                yield
            finally:
                server.shutdown()


def time_job(name: str, arguments: str, alternative: str | None, size: object) -> list[object]:
    seconds, megabytes = measure([*WEBCLF, *arguments.split()])
    row = [name, size, f"{seconds:.2f}", f"{megabytes:.0f}"]
    if alternative is None or (name == "crawl" and not shutil.which("wget")):
        return [*row, "none", "", "", ""]
    their_seconds, their_megabytes = measure([*USUAL, name])
    speed = f"{their_seconds / seconds:.2f}"
    return [*row, alternative, f"{their_seconds:.2f}", f"{their_megabytes:.0f}", speed]


def time_commands(sites: Path, sizes: tuple[int, ...], only: list[str]) -> None:
    jobs = [job for job in JOBS if job[0] in only]
    sample = sample_pages(sites.resolve(), max(sizes))
    with workplace(sample[: sizes[0]]):  # Compile, and bring the libraries into the disk cache.
        for name, arguments, _ in jobs:
            if name in ("train", "sweep", "find", "few labels", "several labels"):
                measure([*WEBCLF, *arguments.split()])
    rows = []
    for size in sizes:
        with workplace(sample[:size]):
            rows += [time_job(*job, min(size, len(sample))) for job in jobs]
            if size == sizes[-1]:
                rows += [time_job(*job, "") for job in UNSIZED if job[0] in only]
    rows.sort(key=lambda row: [job[0] for job in JOBS + UNSIZED].index(row[0]))
    header = ("command", "pages", "s", "MB", "alternative", "its s", "its MB", "times as fast")
    publish("commands", header, rows)


def time_first_run(sites: Path) -> None:
    """Time `train` with no compiled code, and then again."""
    rows = []
    for size in SIZES[1:]:
        with workplace(sample_pages(sites.resolve(), size)):
            os.environ["NUMBA_CACHE_DIR"] = os.path.abspath("compiled")
            first, second = (measure([*WEBCLF, "train", "pages", "-o", name])[0] for name in "ab")
        rows.append([size, f"{first:.1f}", f"{second:.1f}", f"{first / second:.1f}"])
    publish("first-run", ("pages", "first, s", "second, s", "ratio"), rows)


def write_large(sites: Path, size: int, path: Path) -> None:
    """Write pages that each join a real post or review, whose label it takes, to a real page."""
    files = [file for _, file in sample_pages(sites, size) if file.stat().st_size < 40_000]

    def posts() -> Iterator[dict[str, str]]:
        while True:
            parts = [data_folder() / name / "train.jsonl" for name in ("20newsgroups", "imdb")]
            parts += [part.with_stem("test") for part in parts]
            for lines in zip_longest(*(part.open(encoding="utf-8") for part in parts)):
                yield from (json.loads(line) for line in lines if line)

    with path.open("w", encoding="utf-8") as stream:
        for number, (post, file) in enumerate(islice(zip(posts(), cycle(files)), size)):
            text = post["text"].replace("<", "&lt;")
            html = f"<p>{text}</p>{file.read_text('utf-8', 'replace')}"
            url = f"https://site{number // 50}.example/{number}"
            print(json.dumps({"url": url, "label": post["label"], "html": html}), file=stream)


def time_large(sites: Path, size: int) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "pages.jsonl")
        for pages in (100, size // 10, size):  # The first only compiles.
            write_large(sites, pages, source)
            seconds, megabytes = measure([*WEBCLF, "train", str(source), "-o", f"{folder}/model"])
            each = f"{1000 * seconds / pages:.2f}"
            on_disk = f"{source.stat().st_size / 2**20:.0f}"
            rows.append([pages, on_disk, f"{seconds:.1f}", each, f"{megabytes:.0f}"])
    publish("train-large", ("pages", "source MB", "s", "ms a page", "peak MB"), rows[1:])


def main() -> None:
    names = [job[0] for job in JOBS + UNSIZED]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sites", type=Path)
    parser.add_argument("--quick", action="store_true", help="the tiny input only")
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="NAME")
    parser.add_argument("--large", type=int, metavar="PAGES")
    parser.add_argument("--first", action="store_true", help="only the first run of train")
    options = parser.parse_args()
    print(describe_machine("scikit-learn", "selectolax"))
    if options.large:
        time_large(options.sites, options.large)
    elif options.first:
        time_first_run(options.sites)
    else:
        time_commands(options.sites, SIZES[:1] if options.quick else SIZES, options.only)


if __name__ == "__main__":
    main()
