"""What five `kill -9`, at different moments, cost a crawl of 2,000 pages."""

import argparse
import subprocess
import tempfile
from pathlib import Path

from benchmarks.common import publish
from benchmarks.crawl_server import crawl_command, serving, stored_urls

KILLS_AT = (0.01, 0.17, 0.41, 0.66, 0.93)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="two kills")
    kills = KILLS_AT[:2] if parser.parse_args().quick else KILLS_AT
    n_pages, rows = 2000, []
    with serving() as server, tempfile.TemporaryDirectory() as folder:
        db = Path(folder, "pages.db")
        command = crawl_command(db, f"{server.url}/generated/{n_pages}/0.html")
        extra = 0
        for share in (*kills, None):
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
            if share:
                server.wait_for(round(share * n_pages) + extra, process)
                process.kill()
            code = process.wait()
            urls = stored_urls(db)
            # Every request that left no page counts, that for robots.txt too.
            wasted = server.requests.value - len(urls) - extra
            extra += wasted
            rows.append((len(rows) + 1, code, len(urls), len(urls) - len(set(urls)), wasted))
    publish("crawl-kill", ("run", "exit code", "pages", "duplicates", "extra requests"), rows)


if __name__ == "__main__":
    main()
