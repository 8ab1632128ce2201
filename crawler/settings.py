"""The project's Scrapy settings."""

from webclf.crawler.pace import MAX_CONNECTIONS

BOT_NAME = "webclf"

SCHEDULER = "webclf.crawler.scheduler.FrontierScheduler"
ITEM_PIPELINES = {"webclf.crawler.pipelines.FrontierPipeline": 900}

# Scrapy's own middlewares forget pauses, follow redirects out of scope, and download the list of
# public suffixes.
DOWNLOADER_MIDDLEWARES_BASE: dict[str, int] = {}
DOWNLOADER_MIDDLEWARES = {
    "webclf.crawler.scheduler.ScopeMiddleware": 50,
    "webclf.crawler.politeness.RobotsMiddleware": 100,
    "webclf.crawler.not_found.NotFoundMiddleware": 150,
    "webclf.crawler.politeness.RetryMiddleware": 200,
    "webclf.crawler.politeness.PaceMiddleware": 800,
    "webclf.crawler.cookies.CookiesMiddleware": 900,
}
RENDER_MIDDLEWARE = {"webclf.crawler.render.RenderMiddleware": 120}
USER_MIDDLEWARE_PRIORITY = 500
DOWNLOADER_MIDDLEWARE_RESPONSE_EXCEPTIONS = True

DOWNLOAD_HANDLERS_BASE: dict[str, str] = {}
DOWNLOAD_HANDLERS = {
    "http": "webclf.crawler.download.GuardedHandler",
    "https": "webclf.crawler.download.GuardedHandler",
    # Without a reactor Scrapy adds these, whatever the base setting says.
    "ftp": None,
    "ftps": None,
}

# The frontier limits the requests under way, and PaceMiddleware decides when each is sent.
CONCURRENT_REQUESTS = 0
CONCURRENT_REQUESTS_PER_DOMAIN = MAX_CONNECTIONS
RESPONSE_MAX_ACTIVE_SIZE = 0

# A Twisted reactor can start only once in a process.
TWISTED_REACTOR_ENABLED = False
# The default extensions open listeners, and the frontier keeps track of depth.
EXTENSIONS_BASE: dict[str, int] = {}
SPIDER_MIDDLEWARES_BASE: dict[str, int] = {}

STATS_CLASS = "scrapy.statscollectors.DummyStatsCollector"
LOG_FORMATTER = "webclf.crawler.runner.QuietLogFormatter"
LOG_VERSIONS: list[str] = []
WARN_ON_GENERATOR_RETURN_VALUE = False
