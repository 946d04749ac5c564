"""Reads that the loop can work without.

If GitHub refuses one, the user is warned once, the poll goes on, and the read is retried with a
growing delay.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Any, TypeVar

from factory.model.retry import Backoff
from factory.trackers.github.errors import ForbiddenError, NotFoundError

T = TypeVar("T")
_BACKOFF = Backoff(first=60, longest=3600)  # seconds: unlike a 304, a refusal costs quota


class Resource(Enum):
    """Each value is a name, the effect of a refusal, and the access that the token needs."""

    CHECK_RUNS = (
        "check runs",
        "only Actions jobs and commit statuses count as CI",
        # GitHub offers fine-grained tokens no such permission.
        "the repo scope (classic) or read access to Checks (App), if other apps run your checks",
    )
    WORKFLOW_RUNS = "Actions runs", "a failing job starts no follow-up", "read access to Actions"
    STATUSES = (
        "commit statuses",
        "a failing one starts no follow-up",
        "read access to Commit statuses",
    )
    COMMENTS = "comments", "feedback starts no follow-up", "read access to Pull requests"
    REVIEWS = "reviews", "they start no follow-up", "read access to Pull requests"
    LINE_COMMENTS = "comments on lines", "they start no follow-up", "read access to Pull requests"
    PERMISSIONS = "people's permissions", "feedback starts no follow-up", "write access to the repo"
    EVENTS = (
        "a pull request's events",
        "assigning one to the loop's own login does not take it over",
        "read access to Pull requests",
    )
    LINKS = (
        '"blocked by" links',
        "only the dependencies in a ticket's text count",
        "read access to Issues",
    )
    SUB_ISSUES = (
        "sub-issues",
        "a parent waits only for those that its text lists",
        "read access to Issues",
    )


@dataclass(frozen=True, order=True)
class _Refusal:
    retry_at: float = 0.0  # by `time.monotonic`
    count: int = 0  # in a row


class OptionalReads:
    """Remembers what GitHub has refused.

    A 403 applies to the whole resource, and is stored under the subject None. A 404 applies only to
    its subject, such as a commit that GitHub does not know yet.
    """

    def __init__(self, confirming_refusal: Callable[[Callable[[], Any]], Any]) -> None:
        self._confirming_refusal = confirming_refusal
        self._complaints: dict[Resource, str] = {}
        self._refusals: dict[tuple[Resource, object], _Refusal] = {}

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(self._complaints.copy().values())

    def refused(self, resource: Resource, subject: object) -> bool:
        """True if the last try was refused."""
        return (resource, None) in self._refusals or (resource, subject) in self._refusals

    def read(self, resource: Resource, subject: object, action: Callable[[], T]) -> T | None:
        """Returns the result of `action`, or None if it is refused or was a short while ago."""
        keys = ((resource, None), (resource, subject))
        last = max(self._refusals.get(key, _Refusal()) for key in keys)
        if time.monotonic() < last.retry_at:
            return None

        try:
            value: T = action() if last.count else self._confirming_refusal(action)
        except (ForbiddenError, NotFoundError) as error:
            count = last.count + 1
            scope = subject if isinstance(error, NotFoundError) else None
            retry_at = time.monotonic() + _BACKOFF.delay(count)
            self._refusals[resource, scope] = _Refusal(retry_at, count)

            name, effect, access = resource.value
            problem = f"{name} cannot be read, so {effect} ({error})"
            self._complaints.setdefault(resource, f"{problem}. Fix: use a token with {access}")
            return None

        for key in keys:
            self._refusals.pop(key, None)
        return value
