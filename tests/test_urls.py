import random

import pytest

from webclf.urls import absolute, host_of, normalise


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("HTTP://Example.ORG:80", "http://example.org/"),
        ("https://example.org:443/a/../b/./c#top", "https://example.org/b/c"),
        ("https://example.org:80/", "https://example.org:80/"),
        ("http://me:secret@example.org/", "http://example.org/"),
        ("http://bücher.example/é %7e%2f", "http://xn--bcher-kva.example/%C3%A9%20~%2F"),
        ("http://[::1]:8000/a\\b", "http://[::1]:8000/a/b"),
        ("http://a.test/?b=2&utm_source=x&a=2&a=1&", "http://a.test/?a=2&a=1&b=2"),
        ("http://a.test/p;jsessionid=AB?sessionid=f3a9&sid=12", "http://a.test/p?sid=12"),
        ("http://a.test/?session_id=12", "http://a.test/?session_id=12"),
        ("http://a.test/?q=a%26b%2Bc", "http://a.test/?q=a%26b%2Bc"),
        ("http://faß.test/a%26b%2c|", "http://xn--fa-hia.test/a%26b%2C%7C"),
        ("http:\\\\0x7f.1\\a\t/%2e%2E/b", "http://127.0.0.1/b"),
        *(
            (f"http://a.test/?{field}",) * 2
            for field in ("sid=20240131120000001", "sid=annual_report_2024", "session_id=keynote")
        ),
        ("http://a.test/?sid=" + "0f" * 16, "http://a.test/"),
        *((bad, None) for bad in ("", "a.test", "ftp://a.test/", "http://", "http://a b/")),
        ("http://a.test:99999/", None),
        ("http://a.test/" + "x" * 3000, None),
    ],
    ids=lambda value: str(value)[:40],
)
def test_normalise(typed, expected):
    assert normalise(typed) == expected


def test_a_request_keeps_the_spelling_of_its_link():
    link = "/a%26b%7e;jsessionid=1?z=1&&utm_source=x&a=b%2fc|d"
    assert absolute(link + "#top", "https://a.test/x") == "https://a.test" + link


def test_any_reference_gives_nothing_or_a_stable_ascii_url():
    rng = random.Random(0)
    pieces = [
        *"/?#&=;:@.%[]\\ \t\n\0+aZ0é京\udc80",
        *("..", "//", "%2e", "%2F", "%41", "%ff", "%25", "utm_a=1", ";jsessionid=1", "xn--"),
        *("http://", "https://b.test", ":80", "[::1]"),
    ]
    n_valid = 0
    for _ in range(20_000):
        reference = "".join(rng.choices(pieces, k=rng.randrange(9)))
        if url := normalise(reference, "http://a.test/x/y?z=1"):
            n_valid += 1
            assert normalise(url) == url, reference
            assert url.isascii() and url.isprintable() and not {" ", "#"} & set(url), reference
            assert "@" not in host_of(url), reference
    assert n_valid > 10_000


def test_spellings_of_one_url_agree():
    rng = random.Random(1)
    for _ in range(1000):
        segments = rng.choices(["a", "Bc", "~d", "1.html"], k=rng.randint(1, 4))
        fields = [f"{key}={rng.randrange(9)}" for key in sorted(rng.sample("pqrs", 2))]
        clean = f"https://a.test/{'/'.join(segments)}?{'&'.join(fields)}"
        path = "".join(
            rng.choice(["/", "/./", "/x/../"])
            + "".join(rng.choice([letter, f"%{ord(letter):02x}"]) for letter in segment)
            for segment in segments
        )
        noisy = rng.sample([*fields, "utm_medium=mail", "PHPSESSID=9f"], 4)
        host = rng.choice(["https://a.test", "HTTPS://A.Test:443", " https://u@a.test"])
        assert normalise(f"{host}{path}?{'&'.join(noisy)}#{rng.random()}") == clean
