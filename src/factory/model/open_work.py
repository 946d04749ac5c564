"""The open issues and pull requests, as a tick reads them. The field names are its file's keys.

A field that is None is left out of the file: it was not read, or the tick may not see it.
"""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Remark:
    """A comment, a review's text, or a comment on a line."""

    author: str
    by_maintainer: bool
    at: str
    text: str


@dataclass(frozen=True)
class Failure:
    """A check that fails."""

    name: str
    output: str


@dataclass(frozen=True)
class Checks:
    """The checks on one commit."""

    state: Literal["passing", "failing", "running", "none", "unreadable"]
    failing_count: int
    running_count: int
    failing: list[Failure] | None = None
    running: list[str] | None = None


@dataclass(frozen=True)
class Review:
    """A person's standing review."""

    author: str | None
    by_maintainer: bool
    state: str  # as GitHub spells it, such as CHANGES_REQUESTED
    of_head: bool  # False if commits were pushed since


@dataclass(frozen=True)
class OpenIssue:
    """An open issue."""

    number: int
    labels: list[str]
    url: str | None = None
    updated_at: str | None = None
    assigned: bool | None = None
    author: str | None = None
    by_maintainer: bool | None = None
    title: str | None = None
    body: str | None = None
    latest_comments: list[Remark] | None = None


@dataclass(frozen=True)
class OpenPull(OpenIssue):
    """An open pull request."""

    draft: bool = False
    head: str = ""  # a commit
    branch: str | None = None
    base: str | None = None
    checks: Checks | None = None
    review_state: Literal["changes_requested", "approved", "commented", "none"] | None = None
    reviews: list[Review] | None = None


@dataclass(frozen=True)
class BaseBranch:
    """The tip of the base branch."""

    name: str
    head: str
    checks: Checks


@dataclass(frozen=True)
class OpenWork:
    """All that is open in one repo."""

    issues: list[OpenIssue]
    pull_requests: list[OpenPull] = field(default_factory=list)
    base: BaseBranch | None = None
    left_out: list[str] = field(default_factory=list)  # what the loop did not or could not read
