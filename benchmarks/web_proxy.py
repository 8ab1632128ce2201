"""A proxy on loopback that imitates a web of made-up sites, over http and https.

    def pages(host, path):
        return "<h1>Acme</h1>" if path == "/" else None

    sites = {"acme.test": Site(), "old.test": Site(moved_to="https://acme.test")}
    with imitating(sites, pages) as web:
        web.run("crawl", "old.test", "--db", "pages.db")    # in a process of its own
        with web.in_this_process():
            crawl([("old.test", None)], "pages.db")

It connects to nothing, and neither way of using it asks a real DNS server about a name.
"""

import asyncio
import datetime
import os
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

_WITHOUT_DNS = """import socket
def only_numbers(host, port, family=0, type=0, proto=0, flags=0, resolve=socket.getaddrinfo):
    return resolve(host, port, family, type, proto, flags | socket.AI_NUMERICHOST)
"""


@dataclass(frozen=True)
class Site:
    """How a domain and its `www` behave. A domain that has no Site is dead."""

    schemes: tuple[str, ...] = ("https", "http")
    prefixes: tuple[str, ...] = ("", "www.")
    """("www.",) for a site that answers only there."""
    seconds: float = 0.0
    """The wait before each answer."""
    silent: bool = False
    """It takes connections and never answers."""
    bad_certificate: bool = False
    moved_to: str | None = None
    """Where every path redirects. If this has no path of its own, the requested one is added."""


class Reply(NamedTuple):
    body: str | bytes = ""
    status: int = 200
    headers: Mapping[str, str] = {}


class Seen(NamedTuple):
    """A request that reached a site."""

    url: str
    time: float


Pages = Callable[[str, str], str | bytes | Reply | None]
"""Given a domain, without `www`, and a path with its query, returns HTML, a Reply or None (404)."""


class Web:
    def __init__(self, sites: Mapping[str, Site], pages: Pages, folder: Path) -> None:
        self.log: list[Seen] = []
        self.n_connections = 0
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
        self._sites, self._pages, self._folder = sites, pages, folder
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._tls_for = lru_cache(2048)(self._make_tls)
        self._authority = folder / "authority.pem"
        self._authority.write_bytes(self._certificate(None))
        address = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        self.variables = {"http_proxy": address, "https_proxy": address, "no_proxy": ""}
        self.variables["SSL_CERT_FILE"] = str(self._authority)

    @property
    def urls(self) -> list[str]:
        """The URLs requested so far, but for robots.txt."""
        return [seen.url for seen in self.log if not seen.url.endswith("/robots.txt")]

    def command(self, *arguments: object) -> list[str]:
        """Return the command line for `webclf ARGUMENTS` through this proxy."""
        script = f"""{_WITHOUT_DNS}socket.getaddrinfo = only_numbers
import os; os.environ.update({self.variables!r})
from webclf.cli import main; main()"""
        return [sys.executable, "-c", script, *map(str, arguments)]

    def run(self, *arguments: object, **options: Any) -> subprocess.CompletedProcess[str]:
        return subprocess.run(self.command(*arguments), capture_output=True, text=True, **options)

    @contextmanager
    def in_this_process(self) -> Iterator[None]:
        names: dict[str, Any] = {}
        exec(_WITHOUT_DNS, names)
        trust = ssl.create_default_context(cafile=self._authority)
        with (
            mock.patch("aiohttp.connector._SSL_CONTEXT_VERIFIED", trust),  # Made at import.
            mock.patch("socket.getaddrinfo", names["only_numbers"]),
            mock.patch.dict(os.environ, self.variables),
        ):
            yield

    async def talk(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.n_connections += 1
        with suppress(asyncio.IncompleteReadError, asyncio.CancelledError, OSError):
            origin = ""
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                method, target = head.decode().split()[:2]
                if length := head.lower().partition(b"\ncontent-length:")[2].split()[:1]:
                    await reader.readexactly(int(length[0]))
                url = f"https://{target.removesuffix(':443')}/" if method == "CONNECT" else target
                scheme, _, host, path = (origin + url).split("/", 3)
                domain = host.removeprefix("www.")
                site = self._sites.get(domain)
                prefix = host.removesuffix(domain)
                if not (site and scheme[:-1] in site.schemes and prefix in site.prefixes):
                    writer.write(_as_bytes(Reply(status=502)))
                elif site.silent:
                    await reader.read()
                elif method == "CONNECT":
                    writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
                    await writer.start_tls(
                        self._tls_for("x.test" if site.bad_certificate else host)
                    )
                    origin = url[:-1]
                else:
                    self.log.append(Seen(origin + url, time.monotonic()))
                    await asyncio.sleep(site.seconds)
                    writer.write(_as_bytes(self._reply(site, domain, "/" + path)))
        writer.close()

    def _reply(self, site: Site, domain: str, path: str) -> Reply:
        if site.moved_to:
            target = site.moved_to + (path if site.moved_to.count("/") == 2 else "")
            return Reply(status=301, headers={"Location": target})
        page = self._pages(domain, path)
        return page if isinstance(page, Reply) else Reply(page or "", 404 if page is None else 200)

    def _make_tls(self, host: str) -> ssl.SSLContext:
        pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
        key = self._key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
        (path := self._folder / "host.pem").write_bytes(self._certificate(host) + key)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(path)
        return context

    def _certificate(self, host: str | None) -> bytes:
        """Return a host's certificate, or that of the authority which signs them."""
        issuer, subject = (
            x509.Name.from_rfc4514_string(f"CN={name}")
            for name in ("authority", "site" if host else "authority")
        )
        now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
        public, serial = self._key.public_key(), x509.random_serial_number()
        builder = x509.CertificateBuilder(issuer, subject, public, serial, now - day, now + day)
        if host:
            extensions = [
                x509.SubjectAlternativeName([x509.DNSName(host)]),
                x509.AuthorityKeyIdentifier.from_issuer_public_key(public),
            ]
        else:
            extensions = [
                x509.BasicConstraints(ca=True, path_length=0),
                x509.KeyUsage(*[False] * 5, True, *[False] * 3),
                x509.SubjectKeyIdentifier.from_public_key(public),
            ]
        for extension in extensions:
            builder = builder.add_extension(extension, isinstance(extension, x509.BasicConstraints))
        return builder.sign(self._key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


def _as_bytes(reply: Reply) -> bytes:
    body = reply.body.encode() if isinstance(reply.body, str) else reply.body
    headers = {"Content-Type": "text/html; charset=utf-8", "Content-Length": len(body)}
    lines = "".join(f"{name}: {value}\r\n" for name, value in {**headers, **reply.headers}.items())
    return f"HTTP/1.1 {reply.status} -\r\n{lines}\r\n".encode() + body


@contextmanager
def imitating(sites: Mapping[str, Site], pages: Pages) -> Iterator[Web]:
    """Serve `sites`, by their domains without `www`, from a thread. They may change meanwhile."""

    async def serve() -> None:
        server = await asyncio.start_server(web.talk, sock=web.listener, backlog=2048)
        await asyncio.to_thread(ending.wait)
        server.close()

    with tempfile.TemporaryDirectory() as folder:
        web, ending = Web(sites, pages, Path(folder)), threading.Event()
        thread = threading.Thread(target=asyncio.run, args=(serve(),))
        thread.start()
        try:
            yield web
        finally:
            ending.set()
            thread.join()
