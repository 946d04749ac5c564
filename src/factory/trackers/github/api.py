"""Requests through PyGithub. Any thread may make one, within the rate limits.

Each is tried once, and once more if the token was refused and has been renewed.

They use PyGithub's requester and not its objects, which cannot request a list conditionally, and
which make further requests to fill in missing fields.
"""

import json
import re
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any, Generic, TypeVar
from urllib.parse import quote, urlencode, urlsplit

from github import Auth, Github
from pydantic import TypeAdapter, ValidationError

from factory.model.clock import now
from factory.model.errors import TemporaryError
from factory.text.plain import one_line
from factory.trackers.github.access import GitHubAccess
from factory.trackers.github.errors import (
    RATE_LIMITED,
    BadTokenError,
    ForbiddenError,
    ShutOutError,
    graphql_error,
    http_error,
)
from factory.trackers.github.optional import OptionalReads
from factory.trackers.github.token import Token

T = TypeVar("T")
TIMEOUT = 20  # seconds; GitHub itself gives a request up after 10
PAGE = 100
_JSON = "application/vnd.github+json"
_NEXT_PAGE = re.compile(r'<([^>]+)>;\s*rel="next"')
_adapter: Any = cache(TypeAdapter)


@dataclass(frozen=True)
class Reply(Generic[T]):
    """A parsed reply, with the headers that the loop needs."""

    value: T
    etag: str | None
    next_page: str | None
    scopes: str | None  # of a classic token


class _CurrentToken(Auth.Token):
    """Signs each request with the token as it is then."""

    def __init__(self, token: Token) -> None:
        super().__init__(token.value)
        self._current = token

    @property
    def token(self) -> str:
        return self._current.value


class Api:
    """A client for one repo. Each `shape` is the type that pydantic checks a reply against."""

    def __init__(self, access: GitHubAccess, write_seconds: float) -> None:
        self.access = access
        self.repo = access.repo  # as GitHub spells it, once connected
        self.time = ""  # GitHub's clock at its last reply, written as it writes `updated_at`
        self.optional = OptionalReads(self.confirming_refusal)
        self._write_seconds = write_seconds
        self._write_lock = threading.Lock()
        self._next_write = 0.0
        self._limited_until = datetime.fromtimestamp(0, UTC)
        self._limit_lock = threading.Lock()
        self._idle_clients: defaultdict[str, deque[Github]] = defaultdict(deque)  # by site

    def url(self, *parts: str | int, **query: str | int) -> str:
        """Returns a URL under this repo."""
        path = "".join(f"/{quote(str(part), safe='')}" for part in parts)
        url = f"{self.access.api}/repos/{self.repo}{path}"
        return f"{url}?{urlencode(query, quote_via=quote)}" if query else url

    def is_ours(self, repo: str) -> bool:
        """True if `repo` is empty, or is this repo's present name or its name in origin."""
        return repo.lower() in ("", self.repo.lower(), self.access.repo.lower())

    def get(
        self, shape: type[T], url: str, last: Reply[T] | None = None, *, accept: str = _JSON
    ) -> Reply[T]:
        """Returns `last` itself where nothing has changed since, which costs no quota."""
        condition = {"If-None-Match": last.etag} if last and last.etag else {}
        status, headers, body = self._send("GET", url, None, {"Accept": accept, **condition})
        if last and status == 304:
            return last
        link = _NEXT_PAGE.search(headers.get("link", ""))
        return Reply(
            _parse(shape, body),
            headers.get("etag"),
            link[1] if link else None,
            headers.get("x-oauth-scopes"),
        )

    def get_all(self, shape: type[list[T]], url: str, *, accept: str = _JSON) -> Iterator[T]:
        """Yields the items of a list, and requests each page only when it is reached."""
        page: str | None = url
        while page:
            reply = self.get(shape, page, accept=accept)
            yield from reply.value
            page = reply.next_page

    def pages(
        self, shape: type[list[T]], first: str, last: Mapping[str, Reply[list[T]]]
    ) -> dict[str, Reply[list[T]]]:
        """Returns every page of a list, by URL. Pages that are as in `last` cost no quota."""
        pages: dict[str, Reply[list[T]]] = {}
        url: str | None = first
        while url:
            page = self.get(shape, url, last.get(url))
            pages[url] = page
            url = page.next_page
            # A 304 says nothing of a new page, so the one after a full page is always asked for.
            if not url and len(page.value) == PAGE:
                url = f"{first}&page={len(pages) + 1}"
        return pages

    def location(self, url: str) -> str:
        """Returns the URL that a download redirects to."""
        _, headers, _ = self._send("GET", url, None, {}, expected=302)
        return headers.get("location", "")

    def write(self, shape: type[T], method: str, url: str, body: object = None) -> T:
        """Sends a write, at least `write_seconds` after the last one."""
        self._wait_to_write()
        try:
            _, _, reply = self._send(method, url, body, {})
        except ForbiddenError:
            self._raise_if_shut_out()
            raise
        return _parse(shape, reply)

    def graphql(self, shape: type[T], query: str, **variables: object) -> T:
        if query.startswith("mutation"):
            self._wait_to_write()
        request = {"query": query, "variables": variables}
        _, headers, body = self._send("POST", self.access.graphql, request, {})

        body = _parse(dict[str, Any], body)
        if body.get("errors"):
            errors = _parse(list[dict[str, Any]], body["errors"])
            raise self._note_rate_limit(graphql_error(errors, headers))
        return _parse(shape, body.get("data"))

    def confirming_refusal(self, action: Callable[[], T]) -> T:
        """Runs `action` for a caller that will go on without it if it is forbidden.

        A 403 can pass in seconds, and the caller's conclusion would outlast it. So it is believed
        only if it comes again after GitHub has answered about the repo, which any token may ask.
        """
        with suppress(ForbiddenError):
            return action()
        self._raise_if_shut_out()
        return action()

    def _raise_if_shut_out(self) -> None:
        try:
            self.get(object, self.url())
        except ForbiddenError as error:
            raise ShutOutError(error) from None

    def _send(
        self, method: str, url: str, body: object, headers: dict[str, str], expected: int = 304
    ) -> tuple[int, dict[str, str], Any]:
        """Returns the status, headers and JSON. Of the statuses from 300, only `expected` is no
        error.
        """
        token = self.access.token
        sent = token.value
        try:
            try:
                return self._send_once(method, url, body, headers, expected)
            except BadTokenError:
                if not token.renew(sent):
                    raise
            # A write is safe to repeat too: GitHub did nothing for a token that it refused.
            return self._send_once(method, url, body, headers, expected)
        except BadTokenError as error:
            problem = f"GitHub does not accept the token from {token.source.name} ({error})"
            raise BadTokenError(f"{problem}: {token.fix}") from None

    def _send_once(
        self, method: str, url: str, body: object, headers: dict[str, str], expected: int
    ) -> tuple[int, dict[str, str], Any]:
        self._raise_if_rate_limited()
        what = f"{method} {urlsplit(url).path}"
        headers = {"Accept": _JSON, **headers}
        endpoint = self.access.graphql if url == self.access.graphql else self.access.api
        try:
            with self._client(endpoint) as client:
                status, reply_headers, text = client.requester.requestJson(
                    method, url, headers=headers, input=body
                )
        # requests raises kinds of OSError; PyGithub raises RuntimeError for a stray redirect.
        except (OSError, RuntimeError) as error:
            raise TemporaryError(
                f"GitHub did not answer {what}: {one_line(str(error), 300)}"
            ) from None

        with suppress(KeyError, ValueError):
            self.time = f"{parsedate_to_datetime(reply_headers['date']):%Y-%m-%dT%H:%M:%SZ}"
        if status >= 300 and status != expected:
            raise self._note_rate_limit(http_error(what, status, reply_headers, text))
        if status in (204, expected) or (status == 201 and not text):
            return status, reply_headers, None
        try:
            return status, reply_headers, json.loads(text)
        except ValueError:
            raise TemporaryError(f"GitHub's answer to {what} was garbled") from None

    @contextmanager
    def _client(self, url: str) -> Iterator[Github]:
        """Lends a client to one thread. The last one used is preferred: its connection is open."""
        site = "{}://{}".format(*urlsplit(url))
        try:
            client = self._idle_clients[site].pop()
        except IndexError:
            client = Github(
                auth=_CurrentToken(self.access.token),
                base_url=site,
                timeout=TIMEOUT,
                user_agent="loop-factory",
                retry=None,  # its own retry would repeat writes
                seconds_between_requests=None,
                seconds_between_writes=None,
            )
        yield client
        self._idle_clients[site].append(client)

    def _wait_to_write(self) -> None:
        with self._write_lock:
            self._raise_if_rate_limited()
            if (left := self._next_write - time.monotonic()) > 0:
                time.sleep(left)
            self._next_write = time.monotonic() + self._write_seconds

    def _note_rate_limit(self, error: Exception) -> Exception:
        if isinstance(error, TemporaryError) and error.retry_at:
            with self._limit_lock:
                self._limited_until = max(self._limited_until, error.retry_at)
        return error

    def _raise_if_rate_limited(self) -> None:
        if now() < self._limited_until:
            raise TemporaryError(RATE_LIMITED, self._limited_until)


class Listing(Generic[T]):
    """A whole list that is read again and again, at no cost in quota while it stays the same."""

    def __init__(self, api: Api, shape: type[list[T]], url: str) -> None:
        self.items: list[T] = []
        self._api = api
        self._shape = shape
        self._url = url
        self._pages: dict[str, Reply[list[T]]] = {}

    def refresh(self) -> bool:
        """Reads the list again. Returns True if it has changed."""
        before = self.items
        self._pages = self._api.pages(self._shape, self._url, self._pages)
        self.items = [item for page in self._pages.values() for item in page.value]
        return self.items != before


def _parse(shape: type[T], body: object) -> T:
    try:
        value: T = _adapter(shape).validate_python(body)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        raise TemporaryError(f"GitHub's answer was garbled: {field} {first['msg']}") from None
    return value
