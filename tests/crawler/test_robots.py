import pytest

from webclf.crawler.robots import Rules


@pytest.mark.parametrize(
    ("text", "allowed", "blocked"),
    [
        ("User-agent: Web\nDisallow: /a\nUser-agent: webclf/0.1.0\nDisallow: /b", "/a", "/b"),
        (
            "User-agent: webclf-news\nUser-agent:\nDisallow: /\nUser-agent: *\nDisallow: /b",
            "/a",
            "/b",
        ),
        ("User-agent: *\nDisallow: /\nUser-agent: WEBCLF\nDisallow:", "/a", ""),
        ("User-agent: webclf\rDisallow: /a\r\rUser-agent: webclf\rDisallow: /b", "/c", "/a /b"),
        (
            "User-agent: webclf\nCrawl-delay: 1\nSitemap: /s\n\nUser-agent: x\nDisallow: /a",
            "/",
            "/a",
        ),
        ("User-agent: *\nCrawl-delay: 1\n\nUser-agent: x\nDisallow: /", "/", ""),
        ("Disallow: /a\nuser agent *\ndissalow /b # why", "/a", "/b"),
        ("User-agent: *\nDisallow: /\nAllow: /index.html", "/index.html /robots.txt", "/"),
        ("User-agent: *\nDisallow: /a\nAllow: /a\nDisallow: /a/b", "/a/c", "/a/b"),
        ("User-agent: *\nAllow: /?a&b\nDisallow: /*secret", "/?a&b", "/?a&b=secret"),
        ("User-agent: *\nDisallow: /*.php$\nDisallow: /a$", "/a.php? /ab", "/a.php/b.php /a"),
        ("User-agent: *\nDisallow: /é\nDisallow: /%7ea\nDisallow: /b%2Fc", "/b/c", "/%c3%a9 /~a"),
        ("User-agent: *\nDisallow: /a%2A\nDisallow: /b$c", "/ab /b", "/a* /b$c /b%24c"),
        ("User-agent: *\nDisallow: /%E9", "/%E8", "/%E9"),
        ("User-agent: *\nDisallow: /" + "*a" * 500 + "b", "/" + "a" * 2000, ""),
    ],
    ids=lambda value: value[:20],
)
def test_groups_and_matching(text, allowed, blocked):
    rules = Rules(text.encode())
    assert [
        path for path in f"{allowed} {blocked}".split() if rules.allows(path)
    ] == allowed.split()


def test_the_crawl_delay_is_that_of_our_own_group():
    assert Rules(b"User-agent: *\nCrawl-delay: 9\nUser-agent: x\nDisallow:").crawl_delay == 9
    assert Rules(b"User-agent: x\nCrawl-delay: 9\nUser-agent: *\nDisallow:").crawl_delay == 0
    assert Rules(b"User-agent: *\nCrawl-delay: nan").crawl_delay == 0
