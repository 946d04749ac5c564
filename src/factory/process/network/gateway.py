"""One run's way out: a thread of the loop that serves the run's listening sockets."""

import asyncio
import socket
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any

from factory.model.hosts import Host
from factory.process.network.dial import Connection
from factory.process.network.policy import NetworkPolicy, Refusal
from factory.process.network.proxy import serve_port, serve_proxy

_MOST_CONNECTIONS = 256  # further ones wait, so that a child cannot use up the loop's descriptors
_LAST_BYTES_SECONDS = 0.05  # for what a child sent just before it exited
_RETRY_SECONDS = 0.1


class Gateway:
    """Serves from when it is made until `close`."""

    def __init__(self, policy: NetworkPolicy, on_refusal: Callable[[Refusal], None]) -> None:
        self.has_listeners = False
        self._policy = policy
        self._on_refusal = on_refusal
        self._loop = asyncio.new_event_loop()
        self._tasks: set[asyncio.Task[None]] = set()
        self._connections: set[asyncio.Task[None]] = set()
        self._sockets: list[socket.socket] = []
        self._room = asyncio.Semaphore(_MOST_CONNECTIONS)
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def listen_on_machine(self) -> int:
        """Opens the proxy on the machine's own loopback, and returns its port."""
        listener = self._keep(socket.create_server(("127.0.0.1", 0), backlog=1024))
        self._loop.call_soon_threadsafe(self._start, self._accept(listener, None))
        self.has_listeners = True
        port: int = listener.getsockname()[1]
        return port

    def expect_listeners(self, path: Path) -> None:
        """Opens a Unix socket at `path`, on which listen.py hands its listeners over, once."""
        door = self._keep(socket.socket(socket.AF_UNIX))
        door.bind(str(path))
        door.listen()
        self._loop.call_soon_threadsafe(self._start, self._receive_listeners(door, path))

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._end_tasks(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        for each in self._sockets:
            each.close()

    def _keep(self, opened: socket.socket) -> socket.socket:
        opened.setblocking(False)
        self._sockets.append(opened)
        return opened

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = self._loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _receive_listeners(self, door: socket.socket, path: Path) -> None:
        sender, _ = await self._loop.sock_accept(door)
        door.close()
        path.unlink(missing_ok=True)

        listeners = []
        with sender:
            sender.setblocking(True)  # only listen.py is running, and there is nothing else to do
            while descriptors := socket.recv_fds(sender, 1, 1)[1]:
                listeners.append(self._keep(socket.socket(fileno=descriptors[0])))
            self.has_listeners = bool(listeners)

        for index, listener in enumerate(listeners):
            port = Host(*listener.getsockname()[:2]) if index else None
            self._start(self._accept(listener, port))

    async def _accept(self, listener: socket.socket, port: Host | None) -> None:
        """`port` is the machine's port that the listener stands for, or None for the proxy."""
        while True:
            try:
                accepted, _ = await self._loop.sock_accept(listener)
            except OSError:  # the loop has no descriptor to spare
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            try:
                await self._room.acquire()
            except asyncio.CancelledError:
                accepted.close()
                raise
            task = self._start(self._serve(accepted, port))
            self._connections.add(task)
            task.add_done_callback(self._connections.discard)

    async def _serve(self, accepted: socket.socket, port: Host | None) -> None:
        with accepted, suppress(OSError):
            try:
                await self._serve_stream(accepted, port)
            finally:
                self._room.release()

    async def _serve_stream(self, accepted: socket.socket, port: Host | None) -> None:
        accepted.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        child = Connection(*await asyncio.open_connection(sock=accepted))
        try:
            if port is None:
                await serve_proxy(child, self._policy, self._on_refusal)
            else:
                await serve_port(child, self._policy, self._on_machine(port))
            child.writer.close()
            await child.writer.wait_closed()
        finally:
            child.writer.transport.abort()

    def _on_machine(self, port: Host) -> Host:
        """A server on `localhost` may listen on either of its addresses."""
        localhost = Host("localhost", port.port)
        return localhost if localhost.covers(port) else port

    async def _end_tasks(self) -> None:
        if self._connections:
            await asyncio.wait(self._connections, timeout=_LAST_BYTES_SECONDS)
        while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
