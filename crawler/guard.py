"""Keeps requests away from private addresses, unless a seed names them."""

import socket
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from aiohttp import ThreadedResolver
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from webclf.crawler.problem import Problem

_CARRY_IPV4 = [ip_network(prefix) for prefix in ("::ffff:0:0/96", "64:ff9b::/96", "::/96")]


def is_public(address: str) -> bool:
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        if any(ip in network for network in _CARRY_IPV4):
            ip = IPv4Address(int(ip) & 0xFFFFFFFF)
        elif ip.is_site_local:
            return False
        else:
            ip = ip.sixtofour or ip
    return ip.is_global and not ip.is_multicast


class Guard(AbstractResolver):
    """The resolver of every connection, so the addresses that it checks are the ones used."""

    def __init__(self, seeds: Iterable[str], allow_private: bool) -> None:
        self._allow_private = allow_private
        self._resolver = ThreadedResolver()
        self._open = {(url.raw_host, url.port) for url in map(URL, seeds)}

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_UNSPEC
    ) -> list[ResolveResult]:
        answers = await self._resolver.resolve(host, port, family)
        if public := [answer for answer in answers if is_public(answer["host"])]:
            # A seed that has been public stays so, whatever its name server says later.
            self._open.discard((host, port))
            return public
        self._refuse_unless_open(host, port)
        return answers

    async def check(self, url: URL, proxied: bool) -> None:
        """Check the requests that never reach `resolve`: to an address, or through a proxy."""
        host, port = url.raw_host or "", url.port or 0
        try:
            if not is_public(host):
                self._refuse_unless_open(host, port)
        except ValueError:
            if proxied:
                try:
                    await self.resolve(host, port)
                except OSError:
                    return  # Behind a proxy, outside names often resolve only there.

    def _refuse_unless_open(self, host: str, port: int) -> None:
        if not self._allow_private and (host, port) not in self._open:
            raise Problem("failed", "private address", f"{host}, port {port}")

    async def close(self) -> None:
        await self._resolver.close()
