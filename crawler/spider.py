"""Running Scrapy as a library: on asyncio, in a thread of its own, as often as is asked."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from scrapy import Spider
from scrapy.crawler import Crawler

from webclf.crawler.download import GuardedDownloader
from webclf.crawler.manners import Manners
from webclf.crawler.options import Options
from webclf.crawler.pace import MAX_CONNECTIONS, Pace

Result = TypeVar("Result")

SETTINGS = {
    # A Twisted reactor can start only once in a process.
    "TWISTED_REACTOR_ENABLED": False,
    # The default extensions open listeners.
    "EXTENSIONS_BASE": {},
    "SPIDER_MIDDLEWARES_BASE": {},
    # This also leaves out the downloader middlewares. Manners does their work, hop by hop.
    "DOWNLOADER": GuardedDownloader,
    # The store's frontier does the scheduling, so these are the plainest that Scrapy has.
    "SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.ScrapyPriorityQueue",
    "DUPEFILTER_CLASS": "scrapy.dupefilters.BaseDupeFilter",
    "STATS_CLASS": "scrapy.statscollectors.DummyStatsCollector",
    "LOG_VERSIONS": [],
}


class JobSpider(Spider):
    """Keeps the engine open while a job sends its requests through it."""

    name = "webclf"
    launch: Callable[[], "asyncio.Future[Any]"]

    async def start(self) -> AsyncIterator[Any]:
        await asyncio.wait([self.launch()])
        await self.crawler.engine.close_spider_async(reason="finished")
        return
        yield


def run_spider(
    job: Callable[[Manners], Awaitable[Result]],
    seeds: list[str],
    options: Options,
    pauses: Mapping[str, float],
) -> Result:
    """Run `job` and return its result. Only the hosts of `seeds` may be private.

    The thread lets this work inside a notebook's event loop, and keeps Ctrl-C from landing
    in the middle of the job's writes: the job is cancelled, and can save what it has.
    """
    settings = {**SETTINGS, "USER_AGENT": options.user_agent, "WEBCLF_SEEDS": seeds}
    settings["WEBCLF_ALLOW_PRIVATE"] = options.allow_private
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    loop = runner.get_loop()
    # Names are resolved in these threads, and slow ones must not hold up the rest.
    loop.set_default_executor(ThreadPoolExecutor(MAX_CONNECTIONS))
    engine_open = asyncio.Event()
    crawler = Crawler(JobSpider, settings)

    async def work() -> Result:
        await engine_open.wait()
        return await job(Manners(crawler.engine.download_async, Pace(options.delay, pauses)))

    task = loop.create_task(work())

    def launch() -> "asyncio.Future[Result]":
        engine_open.set()
        return task

    def run() -> Result:
        with runner:
            runner.run(crawler.crawl_async(launch=launch))
        return task.result()

    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(run)
        try:
            return running.result()
        except KeyboardInterrupt:
            with suppress(RuntimeError):  # The loop has just closed.
                loop.call_soon_threadsafe(task.cancel)
            raise
