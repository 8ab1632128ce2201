"""The rival: a stock CrawlSpider that writes to SQLite. Arguments: the database, then seeds.

It is spared what it need not pay for: logging, cookies, listeners, compression and most commits.
"""

import re
import sqlite3
import sys

from scrapy.crawler import AsyncCrawlerProcess
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule

SETTINGS = {
    "ROBOTSTXT_OBEY": True,
    "LOG_LEVEL": "ERROR",
    "COOKIES_ENABLED": False,
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
    "HTTPPROXY_ENABLED": False,
}


def main(db: str, *seeds: str) -> None:
    connection = sqlite3.connect(db)
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = NORMAL")
    connection.execute("CREATE TABLE pages (url TEXT PRIMARY KEY, headers BLOB, body BLOB)")
    scopes = ["^" + re.escape(seed.rpartition("/")[0] + "/") for seed in seeds]

    class Stock(CrawlSpider):
        name = "stock"
        start_urls = seeds
        rules = (Rule(LinkExtractor(allow=scopes), callback="save", follow=True),)

        def save(self, response):
            if b"html" in response.headers["Content-Type"]:
                row = (response.url.partition("#")[0], response.headers.to_string(), response.body)
                connection.execute("INSERT OR IGNORE INTO pages VALUES (?, ?, ?)", row)
                if connection.total_changes % 32 == 0:
                    connection.commit()

        def parse_start_url(self, response):
            self.save(response)
            return ()

    process = AsyncCrawlerProcess(SETTINGS)
    process.crawl(Stock)
    process.start()
    connection.commit()


if __name__ == "__main__":
    main(*sys.argv[1:])
