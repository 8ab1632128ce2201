"""An overview of many domains that answer after 200 ms, at the default delay, through a proxy.

A tenth are dead and a tenth silent. Of the rest, some answer only over http or only at `www`,
have a bad certificate, or have moved.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.common import describe_machine, publish
from benchmarks.web_proxy import Site, imitating
from webclf.crawler.landings import read_landings

_PATHS = ("/", "/privacy", "/login", "/about", "/products", "/news", "/contact")
_TROUBLES = {
    1: {"schemes": ("http",)},
    2: {"prefixes": ("www.",)},
    3: {"bad_certificate": True},
    5: {"silent": True},
    15: {"silent": True},
}


def imitated_sites(n_domains: int) -> dict[str, Site]:
    sites = {}
    for n in range(n_domains):
        if n % 20 == 4:
            sites[f"site{n}.test"] = Site(seconds=0.2, moved_to=f"https://new{n}.test")
            sites[f"new{n}.test"] = Site(seconds=0.2)
        elif n % 10:
            sites[f"site{n}.test"] = Site(seconds=0.2, **_TROUBLES.get(n % 20, {}))
    return sites


def _page(domain: str, path: str) -> str | None:
    links = "".join(f'<a href="{other}">{other[1:]}</a>' for other in _PATHS)
    return f"{links}<p>{f'{domain} {path} ' * 1000}</p>" if path in _PATHS else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("domains", type=int, nargs="?", default=10_000)
    parser.add_argument("--quick", action="store_true", help="five domains, none of them silent")
    arguments = parser.parse_args()
    domains = [f"site{n}.test" for n in range(5 if arguments.quick else arguments.domains)]
    sites = imitated_sites(len(domains))

    with tempfile.TemporaryDirectory() as folder, imitating(sites, _page) as web:
        listed, db = Path(folder, "domains.txt"), Path(folder, "pages.db")
        listed.write_text("\n".join(domains))
        command = web.command("crawl", listed, "--db", db, "--overview")
        start = time.perf_counter()
        crawl = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        usage = os.wait4(crawl.pid, 0)[2]
        seconds = time.perf_counter() - start
        landings = read_landings(db, domains)

    print(describe_machine("scrapy", "aiohttp"))
    publish(
        "crawl-domains",
        ("domains", "live", "reached", "pages", "connections", "s", "CPU s", "peak MB"),
        [
            (
                len(domains),
                sum(domain in sites and not sites[domain].silent for domain in domains),
                sum(not landing.failure for landing in landings),
                sum(len(landing.page_ids) for landing in landings),
                web.n_connections,
                f"{seconds:.0f}",
                f"{usage.ru_utime + usage.ru_stime:.0f}",
                usage.ru_maxrss // 1024,
            )
        ],
    )


if __name__ == "__main__":
    main()
