"""Serves one connection from a child: to the HTTP proxy, or to a port of the machine.

h11 reads and writes all HTTP. A connection carries one request, so each request is judged.
"""

import asyncio
import re
from collections.abc import Callable
from contextlib import closing, suppress
from urllib.parse import urlsplit

import h11

from factory.model.hosts import Host, host_of_url
from factory.process.network.dial import Connection, RefusedError, dial
from factory.process.network.policy import NetworkPolicy, Refusal

_CHUNK_BYTES = 2**16
_LINGER_SECONDS = 5
# Headers that concern only one connection, and so are not passed on.
_HOP_HEADERS = b"connection keep-alive proxy-connection proxy-authorization upgrade".split()
# Simple clients leave the Host header out, which h11 accepts only in HTTP/1.0.
_CONNECT_WITHOUT_HOST = re.compile(rb"\A(CONNECT \S+ )HTTP/1\.1(?!.*\nhost:)", re.I | re.DOTALL)
_CLOSE = (b"Connection", b"close")


class _Peer:
    """One end of an HTTP exchange."""

    def __init__(self, connection: Connection, http: h11.Connection) -> None:
        self.connection = connection
        self.http = http

    async def receive(self) -> object:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(await self.connection.reader.read(_CHUNK_BYTES))
        return event

    async def send(self, event: h11.Event) -> None:
        self.connection.writer.write(self.http.send(event) or b"")
        await self.connection.writer.drain()


async def serve_port(child: Connection, policy: NetworkPolicy, port: Host) -> None:
    """Joins the child to a port of the machine."""
    with suppress(OSError):
        server = await dial(policy, port, tunnel=True)
        with closing(server.writer):
            await _join(child, server)


async def serve_proxy(
    connection: Connection, policy: NetworkPolicy, on_refusal: Callable[[Refusal], None]
) -> None:
    """Answers one CONNECT, or one plain HTTP request."""
    child = _Peer(connection, h11.Connection(h11.SERVER))
    with suppress(OSError, h11.ProtocolError):  # either end has gone, or speaks no HTTP
        start = await connection.reader.read(_CHUNK_BYTES)
        child.http.receive_data(_CONNECT_WITHOUT_HOST.sub(rb"\1HTTP/1.0", start))
        request = await child.receive()
        if not isinstance(request, h11.Request):
            return
        target = _target(request)
        if target is None:
            await _decline(child, request, 400, "this proxy takes CONNECT, or an http:// URL")
            return

        try:
            await _pass_on(child, request, policy, target)
        except RefusedError as error:
            on_refusal(error.refusal)
            await _decline(child, request, 403, str(error.refusal))
        except (OSError, h11.ProtocolError) as error:
            if child.http.our_state is h11.SEND_RESPONSE:
                cause = str(error) or "no answer"
                await _decline(child, request, 502, f"{target} is allowed, but failed: {cause}")


def _target(request: h11.Request) -> Host | None:
    text = request.target.decode("latin-1")
    if request.method == b"CONNECT":
        return host_of_url(f"https://{text}")
    return host_of_url(text) if text.lower().startswith("http://") else None


async def _decline(child: _Peer, request: h11.Request, status: int, text: str) -> None:
    # The text is in the status line too, because that is all that a client shows of a CONNECT.
    reason = " ".join(text.split()).encode("ascii", errors="replace")
    body = reason + b"\n"
    headers = [(b"Content-Type", b"text/plain"), (b"Content-Length", b"%d" % len(body)), _CLOSE]
    await child.send(h11.Response(status_code=status, reason=reason, headers=headers))
    if request.method != b"HEAD":
        await child.send(h11.Data(body))

    # To close with an upload unread would reset the connection, and lose the answer.
    child.connection.writer.write_eof()
    async with asyncio.timeout(_LINGER_SECONDS):
        while await child.connection.reader.read(_CHUNK_BYTES):
            pass


async def _pass_on(child: _Peer, request: h11.Request, policy: NetworkPolicy, target: Host) -> None:
    is_tunnel = request.method == b"CONNECT"
    server = await dial(policy, target, tunnel=is_tunnel)
    with closing(server.writer):
        if is_tunnel:
            await child.send(h11.Response(status_code=200, reason=b"OK", headers=[]))
            server.writer.write(child.http.trailing_data[0])
            await _join(child.connection, server)
        else:
            await _exchange(child, _Peer(server, h11.Connection(h11.CLIENT)), request, target)


async def _exchange(child: _Peer, server: _Peer, request: h11.Request, target: Host) -> None:
    await server.send(_request_for(server.connection, request, target))
    # A server may answer before the upload has ended, or has begun.
    upload = asyncio.create_task(_upload(child, server))
    try:
        while True:
            event = await server.receive()
            if isinstance(event, h11.Response):
                headers = [*_end_to_end(event), _CLOSE]
                event = h11.Response(
                    status_code=event.status_code, reason=event.reason, headers=headers
                )
            elif isinstance(event, h11.InformationalResponse):
                event = h11.InformationalResponse(status_code=event.status_code, headers=[])
            elif not isinstance(event, h11.Data):
                await child.send(h11.EndOfMessage())
                return
            await child.send(event)
    finally:
        upload.cancel()


async def _upload(child: _Peer, server: _Peer) -> None:
    try:
        while isinstance(event := await child.receive(), h11.Data):
            await server.send(event)
        await server.send(h11.EndOfMessage())
    except (OSError, h11.ProtocolError):
        server.connection.writer.close()  # or it would wait for the rest for ever


def _request_for(server: Connection, request: h11.Request, target: Host) -> h11.Request:
    """Names only the host that was judged, whatever else the child's request named."""
    url = urlsplit(request.target.decode("latin-1"))
    authority = str(target).removesuffix(":80")
    path = (url.path or "/") + (f"?{url.query}" if url.query else "")
    if server.proxy_headers is not None:
        path = f"http://{authority}{path}"

    headers = [(name, value) for name, value in _end_to_end(request) if name.lower() != b"host"]
    headers = [(b"Host", authority.encode()), *headers, *(server.proxy_headers or []), _CLOSE]
    return h11.Request(method=request.method, target=path.encode("latin-1"), headers=headers)


def _end_to_end(message: h11.Request | h11.Response) -> list[tuple[bytes, bytes]]:
    dropped = list(_HOP_HEADERS)
    if b"transfer-encoding" in dict(message.headers):  # with both, the body's end is ambiguous
        dropped.append(b"content-length")
    return [pair for pair in message.headers.raw_items() if pair[0].lower() not in dropped]


async def _join(one: Connection, other: Connection) -> None:
    await asyncio.gather(_copy(one, other), _copy(other, one))


async def _copy(source: Connection, sink: Connection) -> None:
    with suppress(OSError):
        while chunk := await source.reader.read(_CHUNK_BYTES):
            sink.writer.write(chunk)
            await sink.writer.drain()
        if sink.writer.can_write_eof():  # the other direction may go on
            sink.writer.write_eof()
            return
    sink.writer.close()
