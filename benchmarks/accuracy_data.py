"""The labelled corpora, and which parts of them were set aside before any default was chosen."""

import csv
import hashlib
import html
import json
import random
import re
from collections import defaultdict
from dataclasses import replace
from functools import cache

from benchmarks.common import data_folder
from webclf.page import PLAIN_TEXT, UTF8_HTML, Page
from webclf.sites import site_of

# The first part of each corpus was set aside. WebKB's other group, `misc`, is only trained on.
PARTS = {
    "webkb": ("washington", "cornell", "texas"),
    "wcxb": ("0", "1", "2", "3", "4"),
    "20newsgroups": ("test",),
    "imdb": ("test",),
}


@cache
def corpus(name: str) -> list[tuple[Page, str]]:
    """Return each page with the name of its part."""
    folder = data_folder() / name
    if not (folder / "pages.csv").exists():
        return [
            (Page(post["text"].encode(), label=post["label"], content_type=PLAIN_TEXT), part)
            for part in ("train", "test")
            for post in map(json.loads, (folder / f"{part}.jsonl").read_bytes().splitlines())
        ]
    found = []
    for row in csv.DictReader((folder / "pages.csv").read_text("utf-8").splitlines()):
        path = (folder / row["path"]).resolve()
        page = Page(path.read_bytes(), row["url"], row["label"], row.get("group"), origin=str(path))
        digest = hashlib.sha256((site_of(page) or row["path"]).encode()).hexdigest()
        found.append((page, page.group or str(int(digest, 16) % 5)))
    return found


def tuning_pages(name: str) -> list[Page]:
    return [page for page, part in corpus(name) if part != PARTS[name][0]]


def templated_posts(sites_per_label: int = 3, pages_per_site: int = 60) -> list[Page]:
    """Imitate a crawl of a few sites for each topic: news posts inside real sites' templates."""
    posts = defaultdict(list)
    for post in tuning_pages("20newsgroups"):
        posts[str(post.label)].append(post.body.decode())
    one_for_each_site = {
        site_of(page): page
        for page in tuning_pages("wcxb")
        if page.label == "article" and b"</h1>" in page.body and len(page.body) < 200_000
    }
    templates = list(one_for_each_site.values())
    random.Random(0).shuffle(templates)
    pages = []
    for label in sorted(posts)[::3]:
        for first in range(0, sites_per_label * pages_per_site, pages_per_site):
            template = _emptied(templates.pop())
            chosen = posts[label][first : first + pages_per_site]
            pages += [_filled(template, post, label) for post in chosen]
    return pages


def _emptied(page: Page) -> Page:
    prose = rb"(?s)<(p|h2|h3|script|style)\b.*?</\1>|<meta[^>]*description[^>]*>"
    return replace(page, body=re.sub(prose, b"", page.body))


def _filled(template: Page, post: str, label: str) -> Page:
    subject = html.escape(post.partition("Subject: ")[2].partition("\n")[0])
    body = "".join(f"<p>{html.escape(paragraph)}</p>" for paragraph in post.split("\n\n")[1:])
    source = template.body.decode("utf-8", "replace")
    title = f"<title>{subject} | {site_of(template)}</title>"
    source = re.sub(r"(?s)<title.*?</title>", lambda _: title, source, count=1)
    source = re.sub(r"(?s)<h1.*?</h1>", lambda _: f"<h1>{subject}</h1>{body}", source, count=1)
    url = template.url.rstrip("/").rpartition("/")[0] + "/" + re.sub(r"\W+", "-", subject)
    return Page(source.encode(), url, label, site_of(template), UTF8_HTML)
