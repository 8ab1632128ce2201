"""`webclf crawl` beside a stock CrawlSpider, as whole processes, on real documentation sites.

DOCS is the usr/share/doc folder of Debian's postgresql-doc-15 and python-django-doc.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import describe_machine, publish
from benchmarks.crawl_server import crawl_command, serving, stored_urls

SITES = ("postgresql-doc-15/html/index.html", "python-django-doc/html/index.html")
QUICK_SITES = ("python-django-doc/html/howto/index.html",)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("docs", type=Path, metavar="DOCS")
    parser.add_argument("sites", nargs="*", default=SITES, help="first pages, relative to DOCS")
    parser.add_argument("--quick", action="store_true", help="one round on a few dozen pages")
    arguments = parser.parse_args()

    seconds: dict[str, list[float]] = {"stock CrawlSpider": [], "webclf crawl": []}
    urls = {}
    with serving(arguments.docs) as server:
        sites = QUICK_SITES if arguments.quick else arguments.sites
        seeds = [f"{server.url}/{site}" for site in sites]
        for _ in range(1 if arguments.quick else 3):
            with tempfile.TemporaryDirectory() as folder:
                theirs, ours = Path(folder, "stock.db"), Path(folder, "webclf.db")
                stock = [sys.executable, "-m", "benchmarks.crawl_stock", str(theirs), *seeds]
                runs = (stock, theirs), (crawl_command(ours, *seeds), ours)
                for name, (command, db) in zip(seconds, runs, strict=True):
                    start = time.perf_counter()
                    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
                    seconds[name].append(time.perf_counter() - start)
                    urls[name] = set(stored_urls(db))

    medians = {name: statistics.median(times) for name, times in seconds.items()}
    shared = set.intersection(*urls.values())
    print(describe_machine("scrapy", "aiohttp"))
    publish(
        "crawl-speed",
        ("crawler", "pages", "pages that the other lacks", "median s", "range s", "speed-up"),
        [
            (
                name,
                len(urls[name]),
                len(urls[name] - shared),
                f"{medians[name]:.2f}",
                f"{min(times):.2f} to {max(times):.2f}",
                f"{medians['stock CrawlSpider'] / medians[name]:.1f}",
            )
            for name, times in seconds.items()
        ],
    )


if __name__ == "__main__":
    main()
