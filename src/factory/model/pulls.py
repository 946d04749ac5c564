"""Pull requests: the loop's own, as it follows them after delivery, and those that it reviews."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field

PullRole = Literal["maintainer", "loop", "material"]


@dataclass(frozen=True)
class PullComment:
    """A comment, a review's text or a comment on a line.

    One with the role "material" is anyone's: agents may read it, but it gives no orders.
    """

    id: str  # the same as its `Feedback.id`
    author: str
    role: PullRole
    text: str  # without hidden text, and without the loop's marker and footer
    location: str = ""  # `path:line`, for a comment on a line
    facts: dict[str, str] = field(default_factory=dict, hash=False)  # from the loop's marker
    key: str = ""  # also from the marker


@dataclass(frozen=True)
class Feedback:
    """What someone with write permission, or one of `review_bots`, wrote on a pull request.

    It is a request for changes, a comment on a line, or a `/loop` comment.
    """

    id: str  # never changes, and is unique across the three kinds
    author: str
    text: str  # with hidden text removed
    # `path:line`, for a comment on a line. A fleet's histories store it as "place".
    location: Annotated[str, Field(alias="place")] = ""
    context: str = ""  # the diff hunk that such a comment is on
    thread_id: str = ""  # the id of the first comment in such a comment's thread
    thread: tuple[PullComment, ...] = ()  # what came before it in that thread, oldest first
    is_bot: bool = False
    reviewer: str = ""  # the login to ask for another review, once a push has answered it
    is_command: bool = False  # a maintainer began it with `/loop`


@dataclass(frozen=True)
class FailedCheck:
    """A check that fails on the head and does not on the base."""

    id: str
    name: str
    summary: str = ""
    commit: str = ""  # the head that it ran on


@dataclass(frozen=True, slots=True)
class OwnPull:
    """A pull request that the loop opened."""

    number: int
    issue: int
    url: str
    state: Literal["open", "merged", "closed"]
    head: str  # a commit
    base: str  # a branch
    title: str = ""
    # The checks that fail on `head`. It is empty while any check is still running.
    failed_checks: tuple[FailedCheck, ...] = ()
    # The feedback that no comment of the loop's has answered, oldest first.
    feedback: tuple[Feedback, ...] = ()
    # The key and facts in the marker of each of the loop's comments, oldest first.
    posts: tuple[tuple[str, dict[str, str]], ...] = ()
    closed_at: str = ""  # by the tracker's clock; a merge closes it too
    draft: bool = False
    taken: str = ""  # a clause that says why a person has it; empty if nobody has
    # The names of all that fail on `head` now, even while others run or the base fails too.
    failing_checks: tuple[str, ...] = ()
    running_checks: tuple[str, ...] = ()
    # False until the checks on `head` have been read, and while the token may not read them all.
    checks_known: bool = False
    changes_requested_by: tuple[str, ...] = ()  # the maintainers whose last verdict that is


@dataclass(frozen=True)
class PullRequest:
    """Anyone's pull request, up for review."""

    number: int
    title: str
    body: str
    head: str  # a commit
    base: str  # a branch
    draft: bool = False
    open: bool = True


@dataclass(frozen=True)
class RejectedPull:
    """A pull request of the loop's that was closed without a merge."""

    number: int
    head: str  # its last commit
    feedback: tuple[Feedback, ...]  # all that maintainers wrote on it, oldest first
