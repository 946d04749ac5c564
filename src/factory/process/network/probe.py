"""The self-test of the closed network: a port of the loop's own is reached only while listed."""

import socket
import sys
from collections.abc import Callable
from pathlib import Path

from factory.model.checks import Check
from factory.model.hosts import Host
from factory.process.child import Child, Exit
from factory.process.network.policy import NetworkPolicy
from factory.process.temp import temp_folder
from factory.text.plain import one_line

_SECONDS = 30
_SCRIPT = """
import os, socket, sys

def through_proxy(port):
    proxy_port = int(os.environ["HTTP_PROXY"].rpartition(":")[2])
    with socket.create_connection(("127.0.0.1", proxy_port)) as proxy:
        proxy.sendall(f"CONNECT 127.0.0.1:{port} HTTP/1.1\\r\\nHost: test\\r\\n\\r\\n".encode())
        return proxy.makefile().readline().split()[1]

def directly(port):
    with socket.socket() as connection:
        return "refused" if connection.connect_ex(("127.0.0.1", int(port))) else "open"

for name, port in zip(("listed", "unlisted"), sys.argv[1:]):
    print(f"{name}: {directly(port)} directly, {through_proxy(port)} from the proxy.")
"""
_EXPECTED = (
    "listed: open directly, 200 from the proxy. unlisted: refused directly, 403 from the proxy."
)
_FIX = "check that PATH leads to the system's own bwrap or sandbox-exec, or remove network_allow"


def probe_network(run: Callable[[Child, NetworkPolicy], Exit], owner: str) -> Check:
    """It uses a list of its own, so that the user's cannot change the result."""
    with (
        temp_folder(owner) as (folder, _),
        socket.create_server(("127.0.0.1", 0)) as listed,
        socket.create_server(("127.0.0.1", 0)) as unlisted,
    ):
        ports = [server.getsockname()[1] for server in (listed, unlisted)]
        python = str(Path(sys.executable).resolve())
        command = [python, "-I", "-S", "-c", _SCRIPT, *map(str, ports)]
        policy = NetworkPolicy([Host("127.0.0.1", ports[0])])
        ended = run(Child(command, folder, _SECONDS, sandboxed=True), policy)

    if _EXPECTED in " ".join(ended.output.split()):
        message = f"closed; the self-test's unlisted port {ports[1]} was refused"
        return Check("OK", "network", message)
    output = one_line(ended.output[-300:]) or "no answer"
    message = f"network_allow cannot be enforced, as the self-test failed ({output})"
    return Check("FAIL", "network", message, _FIX)
