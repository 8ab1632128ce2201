"""The base of the project's Scrapy components."""

from typing import TYPE_CHECKING, Any, Self

from scrapy.crawler import Crawler

if TYPE_CHECKING:
    from webclf.crawler.spider import PageSpider


class Component:
    """Has the spider, which holds what all components share: the frontier, pace and guard."""

    def __init__(self, spider: "PageSpider") -> None:
        self.spider = spider

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        spider: Any = crawler.spider
        return cls(spider)
