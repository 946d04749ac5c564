"""Runs first in a sandbox on Linux: listens on its loopback, and hands the sockets to the loop.

Usage: python listen.py UNIX_SOCKET ADDRESS PORT [ADDRESS PORT]...

A socket stays in the network that it was made in, so no relay has to run beside the child.
"""

import socket
import sys


def main(path: str, *words: str) -> None:
    with socket.socket(socket.AF_UNIX) as loop:
        loop.connect(path)
        for index, (address, port) in enumerate(zip(words[::2], words[1::2], strict=True)):
            family = socket.AF_INET6 if ":" in address else socket.AF_INET
            try:
                listener = socket.create_server((address, int(port)), family=family, backlog=1024)
            except OSError:
                if index == 0:  # the proxy's
                    raise
                continue  # there is no IPv6, or the port is below 1024
            with listener:
                socket.send_fds(loop, [b"."], [listener.fileno()])
        loop.shutdown(socket.SHUT_WR)
        loop.recv(1)  # the loop closes its end once it has them all


if __name__ == "__main__":
    main(*sys.argv[1:])
