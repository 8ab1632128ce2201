"""`webclf fill` on a workbook of made-up domains, served through a proxy on loopback.

Each site has four posts of one newsgroup as its pages, and the newsgroup as its label. Ten sites of
each are labelled. Sites answer after 200 ms, and the delay is the default. A fifth of the domains
are dead or silent, and a tenth show a model-written parking page or bot check.
"""

import argparse
import html
import json
import os
import random
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.accuracy_data import corpus
from benchmarks.common import describe_machine, publish
from benchmarks.crawl_domains import imitated_sites
from benchmarks.web_proxy import Reply, imitating
from webclf import Page, PageClassifier
from webclf.crawler.landings import read_landings
from webclf.files import open_text_output
from webclf.sheets import read_sheet, write_sheet
from webclf.store.database import Store

_LABELLED_PER_CLASS = 10
_TELLING = ("/", "/about", "/products", "/news")
_MENU = "".join(f'<a href="{p}">{p[1:] or "home"}</a> ' for p in (*_TELLING, "/privacy", "/login"))
_PARKED = (
    "<title>{0}</title><h1>{0} is for sale!</h1><p>Make an offer on this premium domain today.",
    "<title>{0}</title><p>Diese Domain steht zum Verkauf. Jetzt {0} kaufen.",
    "<title>{0}</title><h2>{0}</h2><p>This page is parked free, courtesy of its registrar."
    "<p>Related searches: car insurance, cheap flights, online courses",
)
_BLOCKED = (
    "<title>Just a moment...</title><p>{0} needs to review the security of your connection.",
    "<title>Access denied</title><p>Please complete the captcha to show that you are not a robot.",
)


class Firms:
    """Domain number n is `siten.test`, or `newn.test` once it has moved."""

    def __init__(self, n_domains: int) -> None:
        self.sites = imitated_sites(n_domains)
        self.domains = [f"site{n}.test" for n in range(n_domains)]
        posts: dict[str, list[str]] = {}
        for post, _ in corpus("20newsgroups"):
            posts.setdefault(str(post.label), []).append(post.body.decode().partition("\n\n")[2])
        for texts in posts.values():
            random.Random(0).shuffle(texts)
        self.labels: dict[int, str] = {}
        self._texts: dict[int, list[str]] = {}
        for place, n in enumerate(n for n in range(n_domains) if self.kind(n) == "live"):
            self.labels[n] = label = sorted(posts)[place % len(posts)]
            first = place // len(posts) * len(_TELLING)
            self._texts[n] = [
                posts[label][at % len(posts[label])] for at in range(first, first + 4)
            ]
        self.labelled = set(list(self.labels)[: _LABELLED_PER_CLASS * len(posts)])

    def kind(self, n: int) -> str:
        site = self.sites.get(self.domains[n])
        if site is None or site.silent:
            return "dead"
        return {6: "parked", 16: "blocked"}.get(n % 20, "live")

    def page(self, domain: str, path: str) -> str | Reply | None:
        n = int("".join(filter(str.isdigit, domain)))
        if path == "/robots.txt":
            return None
        if self.kind(n) == "parked":
            return _PARKED[n // 20 % 3].format(domain)
        if self.kind(n) == "blocked":
            return Reply(_BLOCKED[n // 20 % 2].format(domain), 403 if n // 20 % 3 else 200)
        text = self._texts[n][_TELLING.index(path)] if path in _TELLING else "Sign in or go back."
        return f"<title>{domain}</title><nav>{_MENU}</nav><main><p>{html.escape(text)}</main>"

    def rows(self) -> list[list[str]]:
        rows = [
            [str(n), domain, self.labels[n] if n in self.labelled else ""]
            for n, domain in enumerate(self.domains)
        ]
        others = ("no website", "", "info@site1.test", "www.site7.test")
        return rows + [[f"other {n}", cell, ""] for n, cell in enumerate(others)]


def read_sites(firms: Firms, db: Path) -> dict[int, list[Page]]:
    """Return the pages that were fetched from each live site, its home page first."""
    landings = read_landings(db, [firms.domains[n] for n in firms.labels])
    with Store.open(db) as store:
        return {
            n: [Page(p.body, p.url, label, str(n)) for p in map(store.page, landing.page_ids) if p]
            for (n, label), landing in zip(firms.labels.items(), landings, strict=True)
            if landing.page_ids
        }


def home_page_alone(firms: Firms, sites: dict[int, list[Page]]) -> dict[int, str]:
    model = PageClassifier().fit([pages[0] for n, pages in sites.items() if n in firms.labelled])
    return dict(zip(sites, model.predict([pages[0] for pages in sites.values()]), strict=True))


def old_vote(firms: Firms, sites: dict[int, list[Page]], command: str, at: Path) -> dict[int, str]:
    """Train another release on the same pages, and ask it for `predict --by site`."""
    for name, wanted in (("train.jsonl", firms.labelled), ("all.jsonl", sites)):
        pages = (page for n in sites if n in wanted for page in sites[n])
        records = ({"html": p.body.decode(), "label": p.label, "group": p.group} for p in pages)
        (at / name).write_text("\n".join(map(json.dumps, records)))
    for line in ("train train.jsonl -o old", "predict old all.jsonl --by site -o old.csv"):
        subprocess.run([command, *line.split()], cwd=at, check=True, capture_output=True)
    votes = (row.cells for row in read_sheet(at / "old.csv", ["site"], ["label"]))
    return {int(row["site"]): row["label"] for row in votes}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("domains", type=int, nargs="?", default=1000)
    parser.add_argument("--quick", action="store_true", help="400 domains")
    parser.add_argument("--old", metavar="COMMAND", help="the `webclf` of release 0.1, to compare")
    arguments = parser.parse_args()
    firms = Firms(400 if arguments.quick else arguments.domains)

    with tempfile.TemporaryDirectory() as name, imitating(firms.sites, firms.page) as web:
        sheet, output = Path(name, "firms.xlsx"), Path(name, "filled.xlsx")
        with open_text_output(sheet) as file:
            write_sheet(file, ["Firm", "Website", "Sector"], firms.rows())
        start = time.perf_counter()
        process = subprocess.Popen(web.command("fill", sheet, "-o", output))
        usage = os.wait4(process.pid, 0)[2]
        seconds = time.perf_counter() - start
        columns = ["Website", "Sector", "webclf_label", "webclf_status"]
        filled = [list(row.cells.values()) for row in read_sheet(output, ["Firm"], columns)]
        sites = read_sites(firms, output.with_suffix(".db"))
        answers = {"fill": {n: filled[n][3] for n in firms.labels}}
        answers["the home page alone"] = home_page_alone(firms, sites)
        if arguments.old:
            answers["0.1's vote"] = old_vote(firms, sites, arguments.old, Path(name))

    statuses = Counter((firms.kind(n), filled[n][4]) for n in range(len(firms.domains)))
    n_bad = len(firms.domains) - len(firms.labels)
    n_bad_ok = sum(statuses[kind, "ok"] for kind in ("dead", "parked", "blocked"))
    n_kept = sum(row[:3] == given for row, given in zip(filled, firms.rows(), strict=False))
    tested = firms.labels.keys() - firms.labelled
    sure = [n for n in tested if filled[n][4] == "ok"]

    def accuracy(found: dict[int, str], among: set[int]) -> str:
        right = [found.get(n) == label for n, label in firms.labels.items() if n in among]
        return f"{sum(right) / max(len(right), 1):.1%} of {len(right):,}"

    print(describe_machine("scrapy", "aiohttp"))
    rows = [
        ("live sites reached", f"{len(sites):,} of {len(firms.labels):,}"),
        ("dead, parked or blocked sites that are ok", f"{n_bad_ok} of {n_bad:,}"),
        ("rows lost or changed", f"{len(firms.rows()) - n_kept} of {len(firms.rows()):,}"),
        *((f"accuracy by site: {way}", accuracy(found, tested)) for way, found in answers.items()),
        ("accuracy of fill's ok rows", accuracy(answers["fill"], set(sure))),
        ("seconds, and of CPU", f"{seconds:.0f}, {usage.ru_utime + usage.ru_stime:.0f}"),
        ("peak MB", usage.ru_maxrss // 1024),
    ]
    publish("fill", ("", f"{len(firms.domains):,} domains"), rows)


if __name__ == "__main__":
    main()
