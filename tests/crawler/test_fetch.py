import asyncio

from webclf.crawler.fetch import fetch_pages


def test_one_result_for_each_url_in_order(site, make_site, dead_url):
    other = make_site()
    site.routes["/robots.txt"] = "User-agent: *\nDisallow: /no"
    site.page("/a", "/never")
    site.page("/café")
    site.page("/caf%C3%A9")
    site.redirect("/moved", "/café".encode().decode("latin-1"))
    site.redirect("/away", other.url)
    site.redirect("/hop", "/no")
    site.redirect("/ping", "/pong")
    site.redirect("/pong", "/ping")
    paths = ["/a", "/gone", "/a#again", "/moved", "/away", "/hop", "/ping"]
    urls = [*(site.url + path for path in paths), dead_url, "", "mailto:a@example.org"]
    results = fetch_pages(urls, delay=0)
    assert [result.url for result in results] == urls
    assert [result.failure and result.failure.partition(":")[0] for result in results] == [
        None, "HTTP 404", None, None, "redirect out of scope", "blocked by robots.txt",
        "redirect loop", "cannot connect", "invalid address", "invalid address",
    ]  # fmt: skip
    assert results[0].page.body == site.routes["/a"].encode()
    assert results[3].final_url == results[3].page.url == site.url + "/caf%C3%A9"
    assert site.paths.count("/a") == 1 and "/never" not in site.paths and other.log == []


def test_it_works_inside_a_running_event_loop(site):
    async def notebook_cell():
        return fetch_pages([site.tree("/", 1)], delay=0)

    assert asyncio.run(notebook_cell())[0].failure is None
