"""Servers on loopback, and made-up names for them, for the tests of the closed network."""

import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        body = self._read_body()
        self.server.requests.append((self.requestline, self.headers, body))
        answer = self.server.files.get(self.path, body or self.server.greeting)
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    do_POST = do_GET

    def do_CONNECT(self):
        """It plays an upstream proxy, and then the server at the tunnel's end."""
        self.server.requests.append((self.requestline, self.headers, b""))
        self.send_response(200)
        self.end_headers()
        self.close_connection = False

    def _read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def log_message(self, *_):
        pass


@contextmanager
def web_server(greeting="hello"):
    """It answers with a file of `files`, else with the request's body, else with the greeting."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler, bind_and_activate=False) as server:
        server.request_queue_size = 512
        server.server_bind()
        server.server_activate()
        server.greeting = greeting.encode()
        server.files = {}
        server.requests = []
        server.port = server.server_port
        server.url = f"http://127.0.0.1:{server.port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class Resolver:
    """Stands for `socket.getaddrinfo`, so that no test looks up a real name."""

    def __init__(self):
        self.names = {}  # each name's addresses
        self.asked = []

    def __call__(self, host, port, *_, **__):
        try:
            addresses = [str(ip_address(host))]
        except ValueError:
            self.asked.append(host)
            addresses = self.names.get(host)
        if not addresses:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        families = [socket.AF_INET6 if ":" in each else socket.AF_INET for each in addresses]
        return [
            (family, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", (address, port))
            for family, address in zip(families, addresses, strict=True)
        ]
