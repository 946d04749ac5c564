"""HTTP: sign-in, ETags, the log, the hook and the faults, around REST, GraphQL and git."""

import base64
import contextlib
import gzip
import hashlib
import json
import re
import socket
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.standin import refusals, rest, rest_pulls  # noqa: F401 (it adds its routes to rest)
from tests.standin.bare import ref_of
from tests.standin.records import Refused, Request

_BAD_GATEWAY = (502, {"Content-Type": "text/html"}, b"<html><h1>Bad Gateway</h1></html>")
_SECONDARY = (
    "You have exceeded a secondary rate limit. Please wait a few minutes before you try again."
)


class Server(ThreadingHTTPServer):
    """Serves one `GitHub` on a free loopback port."""

    request_queue_size = 256

    def __init__(self, fake_github):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.fake_github = fake_github
        self.stopping = threading.Event()
        self.connections = set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def server_bind(self):
        # HTTPServer's own method asks DNS for a name, which can take seconds.
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()

    def stop(self):
        self.stopping.set()
        self.shutdown()
        self.server_close()
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # tests kill clients on purpose
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.fake_github = self.server.fake_github
        self.server.connections.add(self.connection)
        try:
            super().handle()
        finally:
            self.server.connections.discard(self.connection)

    def log_message(self, *_):
        pass

    def date_time_string(self, timestamp=None):
        return super().date_time_string(self.fake_github.now())

    def do_GET(self):
        url = urlsplit(self.path)
        data = self._body()
        git = not url.path.startswith(("/api/", "/signed/", "/user-attachments/", "/storage/"))
        path = re.sub(r"^/api(/v3)?", "", url.path)
        user = self._user()
        body = json.loads(data) if data and not git else None
        request = Request(
            self.command, path, dict(parse_qsl(url.query)), body, git, user and user.login
        )
        request.accept = self.headers.get("Accept", "")
        request.fault = self.fake_github.faults.pick(request)
        self.fake_github.log.append(request)
        reply = self._reply(request, user, data)
        if reply is None:
            self.close_connection = True
            return
        request.status, headers, content = reply
        self.send_response(request.status)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_PATCH = do_PUT = do_DELETE = do_GET

    def _reply(self, request, user, data):
        if request.fault == "hang":
            self.server.stopping.wait(self.fake_github.faults.hang_seconds)
        if request.fault in ("hang", "drop"):
            return None
        if request.fault not in (None, "lost", "late-5xx", "garbled"):
            return self._failure(request)
        if self.fake_github.hook and self.fake_github.hook("before", request):
            return None
        status, headers, content = (
            self._git(request, user, data) if request.git else self._api(request, user)
        )
        if (
            self.fake_github.hook and self.fake_github.hook("after", request)
        ) or request.fault == "lost":
            return None
        if request.fault == "garbled":
            return None if request.git else (status, headers, content[: len(content) // 2])
        return _BAD_GATEWAY if request.fault else (status, headers, content)

    def _failure(self, request):
        wait = self.fake_github.faults.limit_seconds
        graphql = request.path == "/graphql"
        match request.fault:
            case "401" if request.git:
                return _git_refusal(refusals.EXPIRED_TOKEN)
            case "403" if request.git:
                return _git_refusal(refusals.FORBIDDEN)
            case "401":
                return _json(401, {"message": refusals.BAD_CREDENTIALS})
            case "403":
                return _json(403, {"message": refusals.NOT_ACCESSIBLE})
            case "404":
                return _json(404, {"message": "Not Found"})
            case "primary" | "secondary" | "secondary-bare" if request.git:
                return 429, {}, b""
            case "primary":
                spent = {
                    "X-RateLimit-Remaining": 0,
                    "X-RateLimit-Reset": self.fake_github.now() + wait,
                }
                error = {"message": "API rate limit exceeded for user ID 1."}
                if graphql:
                    return _json(200, {"errors": [{"type": "RATE_LIMITED", **error}]}, spent)
                return _json(403, error, spent)
            case "secondary":
                return _json(429, {"message": _SECONDARY}, {"Retry-After": wait})
            case "secondary-bare":
                return _json(403, {"message": _SECONDARY})
            case "graphql-error" if graphql:
                return _json(
                    200,
                    {"data": None, "errors": [{"message": "Something went wrong while executing"}]},
                )
        return _BAD_GATEWAY

    def _api(self, request, user):
        if content := self.fake_github.attachments.get(request.path.rpartition("/")[2]):
            may_read = "signature" in request.query or (
                user and self.fake_github.attachments_take_tokens
            )
            return (200, {}, content) if may_read else (404, {}, b"Not Found")
        if (
            request.path in self.fake_github.downloads
        ):  # as on GitHub's storage host, which takes no token
            return (
                (403, {}, b"")
                if user
                else (200, {}, self.fake_github.downloads[request.path].encode())
            )
        headers = {"X-RateLimit-Limit": 5000, "X-RateLimit-Remaining": 4999}
        headers["X-RateLimit-Reset"] = int(time.time()) + 3600
        try:
            if user is None:
                raise Refused(401, refusals.BAD_CREDENTIALS)
            if self.fake_github.scopes is not None and not user.bot:
                headers["X-OAuth-Scopes"] = self.fake_github.scopes
            if request.path == "/graphql":
                from tests.standin import graph  # graphql-core is slow to load

                status = 200
                body = graph.answer(self.fake_github, user, request.body)
            else:
                status, body = rest.answer(self.fake_github, user, request, headers)
        except Refused as refused:
            status = refused.status
            body = refused.body
        request.reply = body if self.fake_github.keep_replies else None
        status, headers, content = _json(status, body, headers)
        if request.method == "GET" and status == 200:
            headers["ETag"] = f'W/"{hashlib.sha256(content).hexdigest()}"'
            if self.headers.get("If-None-Match") == headers["ETag"]:
                return 304, {"ETag": headers["ETag"]}, b""
        return status, headers, content

    def _git(self, request, user, data):
        text = {"Content-Type": "text/plain"}
        if len(self.headers.get_all("Authorization", [])) > 1:
            return 400, text, b'Duplicate header: "Authorization"\n'
        if user is None:
            return _git_refusal(refusals.EXPIRED_TOKEN)
        match = re.fullmatch(
            rf"/{re.escape(self.fake_github.repo)}(?:\.git)?/(info/refs|git-.*)",
            request.path,
            re.IGNORECASE,
        )
        service = match and request.query.get("service", match[1]).removeprefix("git-")
        if service not in ("upload-pack", "receive-pack"):
            return 404, text, b"Repository not found.\n"
        if service == "receive-pack" and not user.writes:
            return (
                403,
                text,
                f"Permission to {self.fake_github.repo}.git denied to {user.login}.\n".encode(),
            )
        if service == "receive-pack" and not user.token_may_push:
            return _git_refusal(refusals.FORBIDDEN)
        body = gzip.decompress(data) if self.headers.get("Content-Encoding") == "gzip" else data
        kind, body = ("advertisement", None) if self.command == "GET" else ("result", body)
        headers = {"Content-Type": f"application/x-git-{service}-{kind}"}
        if request.write and (refusal := self.fake_github.pushes.answer(body)):
            status, content = refusal
            return status, headers if status == 200 else text, content
        reply = self.fake_github.store.serve(service, self.headers.get("Git-Protocol", ""), body)
        if request.write:
            self.fake_github.follow_branches(
                lambda pull: any(ref_of(name).encode() in body for name in (pull.head, pull.base))
            )
        return 200, headers, reply

    def _user(self):
        scheme, _, token = self.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "basic":
            token = base64.b64decode(token).decode().partition(":")[2]
        return next(
            (user for user in list(self.fake_github.users.values()) if user.token == token), None
        )

    def _body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self._exactly(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline().strip() or "0", 16):
            chunks.append(self._exactly(size + 2)[:-2])
        self._exactly(2)
        return b"".join(chunks)

    def _exactly(self, size):
        data = self.rfile.read(size)
        if len(data) < size:
            raise ConnectionResetError
        return data


def _git_refusal(refusal):
    headers = {"Content-Type": "text/plain"}
    if refusal.status == 401:
        headers["WWW-Authenticate"] = 'Basic realm="GitHub"'
    return refusal.status, headers, refusal.remote.encode()


def _json(status, body, headers=None):
    return (
        status,
        {"Content-Type": "application/json; charset=utf-8", **(headers or {})},
        b"" if status == 204 else json.dumps(body).encode(),
    )
