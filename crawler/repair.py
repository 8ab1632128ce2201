"""What a crawl puts right in its store before it starts."""

from webclf.batching import batches
from webclf.crawler.links import stored_links
from webclf.crawler.shells import find_shells
from webclf.store.database import Store
from webclf.store.frontier import FrontierTable
from webclf.store.keys import stored_key
from webclf.store.records import Record


def repair(store: Store) -> None:
    """Queue the pages whose stored copies are damaged, and complete the rows of release 0.1.

    That release kept no link as it was written, but the pages that hold the links are stored.
    """
    table = FrontierTable(store)
    from_0_1 = table.lacks_request_urls()
    damaged = []
    request_urls: dict[str, str] = {}
    plain_keys = set()
    for item in store.read():
        if not isinstance(item, Record):
            damaged.append(item.url)
        elif from_0_1:
            for url in stored_links(item):
                if (key := stored_key(store.connection, url)) == url:
                    plain_keys.add(key)
                else:
                    request_urls.setdefault(key, url)
    if damaged:
        table.fetch_again(damaged)
    if from_0_1:
        table.fill_request_urls({k: url for k, url in request_urls.items() if k not in plain_keys})


def queue_shells(store: Store, crawl_id: int) -> None:
    """Queue a crawl's stored script shells that no browser has opened yet."""
    table = FrontierTable(store)
    for urls in batches(table.not_rendered(crawl_id), 1000):
        pages = (record.page for record in map(table.stored_record, urls) if record)
        table.fetch_again(shell.url for shell in find_shells(pages))
