import json
import random

import pytest
from distributed import Client

from webclf.cluster.connection import local_cluster


@pytest.fixture(scope="package")
def client():
    """A real scheduler with two worker processes, which are started again if they die."""
    with local_cluster(2) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture(scope="package")
def source(tmp_path_factory):
    """Pages sorted by label, so that a partition may hold one only. Sites span partitions."""
    rng, records = random.Random(0), []
    words = [f"word{a}{b}" for a in "abcdefgh" for b in "abcdefghij"]
    for topic, spellings in enumerate([["News", "news "], ["shop"], ["sport"]]):
        for number in range(60):
            site = rng.choice("abcdefghijkl")
            text = " ".join(rng.choices(words + 2 * words[10 * topic : 10 * topic + 10], k=40))
            html = f"<p>Welcome to brand{site}<p>{text}"
            label = spellings[number // 30 % len(spellings)]
            records.append({"url": f"http://{site}.org/{number}", "label": label, "html": html})
    records += [{"html": "<p>worda"}, {"html": "", "label": "shop"}, {"label": "shop"}]
    path = tmp_path_factory.mktemp("cluster") / "pages.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path
