"""Time `webclf run` stage by stage, on real sites served as directories of one loopback host.

python -m benchmarks.pipeline postgres=DIR django=DIR apache=DIR [--quick]
"""

import argparse
import csv
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

from benchmarks.common import describe_machine, publish
from webclf.jobs.demo_site import HOST, serve


def read_sites(sites: dict[str, Path]) -> dict[str, bytes]:
    pages = {}
    for label, folder in sites.items():
        for path in folder.rglob("*.html"):
            address = f"/{label}/{path.relative_to(folder).as_posix()}"
            pages[address] = pages[address.removesuffix("index.html")] = path.read_bytes()
    return pages


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sites", nargs="+", metavar="LABEL=DIR", help="a folder with an index.html")
    parser.add_argument("--quick", action="store_true", help="60 pages, and a short budget")
    arguments = parser.parse_args()
    sites = {label: Path(path) for label, path in (s.split("=", 1) for s in arguments.sites)}
    limits = ["--max-pages", "60", "--max-time", "0.1"] if arguments.quick else []

    with tempfile.TemporaryDirectory() as scratch, serve(read_sites(sites)) as port:
        seeds = "".join(f"http://{HOST}:{port}/{label}/,{label}\n" for label in sites)
        Path(scratch, "seeds.csv").write_text("url,label\n" + seeds, encoding="utf-8")
        command = [sys.executable, "-m", "webclf", "run", "seeds.csv", "-o", ".", "--delay", "0"]
        start = perf_counter()
        done = subprocess.run(command + limits, cwd=scratch, capture_output=True, text=True)
        seconds = perf_counter() - start
        if done.returncode:
            sys.exit(done.stderr)
        with Path(scratch, "results.csv").open(encoding="utf-8") as file:
            rows = [row for row in csv.DictReader(file) if float(row["C"]) == 1]

    smo, dcd = (
        next(float(row["objective"]) for row in rows if row["solver"] == solver)
        for solver in ("smo", "dcd")
    )
    print(describe_machine("scrapy"), done.stdout, sep="\n")
    stages = done.stderr.splitlines()[-1].removeprefix("Time: ").split(", ")
    figures = [
        ("pages stored", done.stdout.split()[0]),
        *(stage.split(" ", 1) for stage in stages),
        ("whole command", f"{seconds:.1f} s"),
        ("SMO's and DCD's objectives at C = 1", f"{smo:.6g}, {dcd:.6g} ({abs(smo / dcd - 1):.3%})"),
    ]
    publish("pipeline", ("figure", "value"), figures)


if __name__ == "__main__":
    main()
