"""Makes a child's connection from the machine, if the policy allows it."""

import asyncio
import base64
import socket
import ssl
from dataclasses import dataclass
from urllib.parse import SplitResult, unquote, urlsplit

from python_socks import ProxyError, ProxyType
from python_socks.async_.asyncio.v2 import Proxy
from requests.utils import get_environ_proxies, select_proxy

from factory.model.hosts import LOCALHOST, Host
from factory.process.network.policy import NetworkPolicy, Refusal

_CONNECT_SECONDS = 10
# For each scheme of an upstream proxy, its protocol and its usual port.
_UPSTREAM_KINDS = {
    "http": (ProxyType.HTTP, 80),
    "https": (ProxyType.HTTP, 443),
    "socks4": (ProxyType.SOCKS4, 1080),
    "socks4a": (ProxyType.SOCKS4, 1080),
    "socks5": (ProxyType.SOCKS5, 1080),
    "socks5h": (ProxyType.SOCKS5, 1080),
}


class RefusedError(Exception):
    """The policy does not allow the connection."""

    def __init__(self, refusal: Refusal) -> None:
        self.refusal = refusal


@dataclass(frozen=True)
class Connection:
    """Both directions of one connection."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    # Set if the other end is an HTTP proxy, which needs these headers and each request's whole URL.
    proxy_headers: list[tuple[bytes, bytes]] | None = None


async def dial(policy: NetworkPolicy, target: Host, *, tunnel: bool) -> Connection:
    """Connects for a tunnel, or for one plain HTTP request. Raises RefusedError or OSError."""
    if not policy.allows_name(target):
        raise RefusedError(Refusal(target))

    upstream = _upstream_proxy(target, "https" if tunnel else "http")
    if upstream and policy.is_configured(target):  # any address will do, so none is looked up
        return await _connect_through(upstream, target, tunnel)
    try:
        addresses = await _look_up(target)
    except OSError:
        if not upstream:
            raise
        addresses = []  # behind a proxy, often only the proxy can look names up

    allowed = [address for address in addresses if policy.allows_address(target, address)]
    refused = [address for address in addresses if address not in allowed]
    # An upstream proxy chooses among the addresses itself, so all must be allowed.
    if refused and (upstream or not allowed):
        raise RefusedError(Refusal(target, refused[0]))

    if upstream:
        return await _connect_through(upstream, target, tunnel)
    return await _connect_to_any(allowed, target.port)


async def _look_up(target: Host) -> list[str]:
    if target.address:
        return [target.name]
    if target.name == "localhost":
        return list(LOCALHOST)
    loop = asyncio.get_running_loop()
    found = await loop.getaddrinfo(target.name, target.port, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


async def _connect_to_any(addresses: list[str], port: int | None) -> Connection:
    """It takes addresses, so that no second look-up can give another answer than was checked."""
    errors = []
    for address in addresses:
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                return Connection(*await asyncio.open_connection(address, port))
        except OSError as error:
            errors.append(str(error) or "no answer")
    raise OSError("; ".join(errors))


def _upstream_proxy(target: Host, scheme: str) -> SplitResult | None:
    """Returns the proxy through which the machine's own programs would reach the target."""
    if target.is_loopback:
        return None
    url = f"{scheme}://{target}/"
    proxy = select_proxy(url, get_environ_proxies(url))
    if not proxy:
        return None

    try:
        parts = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
        if parts.scheme in _UPSTREAM_KINDS and parts.hostname and parts.port != 0:
            return parts
    except ValueError:
        pass
    raise OSError(f"{scheme.upper()}_PROXY or ALL_PROXY is no http, https or socks URL")


async def _connect_through(upstream: SplitResult, target: Host, tunnel: bool) -> Connection:
    kind, usual_port = _UPSTREAM_KINDS[upstream.scheme]
    host = upstream.hostname or ""
    port = upstream.port or usual_port
    user = unquote(upstream.username or "")
    password = unquote(upstream.password or "")
    tls = ssl.create_default_context() if upstream.scheme == "https" else None

    if kind is ProxyType.HTTP and not tunnel:  # most proxies refuse a tunnel to port 80
        headers = []
        if user:
            secret = base64.b64encode(f"{user}:{password}".encode())
            headers.append((b"Proxy-Authorization", b"Basic " + secret))
        async with asyncio.timeout(_CONNECT_SECONDS):
            reader, writer = await asyncio.open_connection(host, port, ssl=tls)
        return Connection(reader, writer, headers)

    proxy = Proxy(kind, host, port, user, password, rdns=True, proxy_ssl=tls)
    try:
        stream = await proxy.connect(target.name, target.port or 0)
    except ProxyError as error:
        raise OSError(f"the machine's proxy answered: {error}") from error
    return Connection(stream.reader, stream.writer)
