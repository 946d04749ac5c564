"""What the loop needs from a tracker: issues, pull requests and set-up.

Any thread may call any method. Each tries once, and raises TemporaryError for a failure that will
pass or PermanentError for one that will not. Every `ensure_` call is safe to repeat, also after a
lost reply or a crash.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from factory.model.checks import Check
from factory.model.errors import PermanentError, UsageError
from factory.model.issues import (
    PAUSE_LABEL,
    Approval,
    Dependency,
    Issue,
    NewPart,
    Pull,
    PullText,
    Ref,
    Remote,
)
from factory.model.open_work import OpenWork
from factory.model.pulls import FailedCheck, OwnPull, PullComment, PullRequest, RejectedPull
from factory.model.screenshots import Screenshot
from factory.text.markdown import code

FULL_POLL_INTERVAL = 30  # what an ordinary poll cannot detect is checked once in this many polls


@dataclass(frozen=True)
class Queue:
    """The open issues that carry one of the loop's labels."""

    issues: tuple[Issue, ...]  # with the ready label, lowest number first
    paused_by: int | None = None  # an issue with the pause label
    warnings: tuple[str, ...] = ()  # warnings about what could not be read
    blocked: tuple[Issue, ...] = ()  # with the blocked label
    # By issue number: a person's open pull request that closes that issue.
    fixed_by: Mapping[int, int] = field(default_factory=dict)

    @property
    def pause_reason(self) -> str:
        return f"#{self.paused_by} has the {PAUSE_LABEL} label" if self.paused_by else ""


@dataclass(frozen=True)
class ThreadPost:
    """An issue's body or one of its comments, whoever wrote it."""

    author: str  # empty if unknown
    body: str


class Inbox(Protocol):
    """The pull requests that wait for a review."""

    def refresh(self) -> None:
        """Reads the pull requests that the polls show as changed, and at times searches again."""

    def waiting(self) -> list[PullRequest]:
        """Returns them as last seen, lowest number first. It makes no request."""

    def read(self, number: int) -> PullRequest | None:
        """Reads one afresh. Returns None if there is no such pull request."""

    def posted(self, number: int, key: str) -> tuple[dict[str, str], str]:
        """Returns the marker's facts and the text of our comment marked `key`.

        Both are empty if there is no such comment.
        """


class TrackerIssues(Protocol):
    """Reads the queue, and updates the issues in it."""

    name: str  # `owner/repo`; empty for the local tracker
    remote: Remote
    is_hosted: bool  # True if it has pull requests, comments and a remote that machines can share
    login: str | None  # the loop's user, in lower case, known after `connect`

    def connect(self) -> None:
        """Signs in, unless it has already. Raises UsageError if the token or the repo is wrong."""

    def refresh(self) -> None:
        """Polls once for what has changed. It may raise PartialPollError."""

    def queue(self) -> Queue:
        """Returns the queue as last polled, read or written. It makes no request."""

    def dependency(self, ref: Ref) -> Dependency:
        """Returns a dependency's state. It is requested once, then kept current by `refresh`."""

    def read(self, number: int) -> Issue | None:
        """Reads an issue afresh. Returns None if there is no such issue."""

    def approval(self, number: int) -> Approval | None:
        """Reads an issue afresh, with who labelled and who edited it, and its trusted comments."""

    def backlog(self, limit: int) -> list[Issue]:
        """Returns the newest open issues without the ready label, newest first."""

    def open_work(self, *, trusted_only: bool) -> OpenWork:
        """Reads the open issues and pull requests afresh, for a tick.

        With `trusted_only`, the result holds no text but what maintainers wrote.
        """

    def linked_issue(self, number: int, ticket: Approval) -> Issue | None:
        """Reads an issue that `ticket` links to.

        Returns None unless a maintainer wrote it, or could have read it when approving `ticket`.
        """

    def screenshots(self, number: int, texts: Sequence[str], folder: Path) -> list[Screenshot]:
        """Downloads the images in an issue's `texts`. A failed download raises nothing."""

    def unblock(self, number: int) -> None:
        """For `--issue` and `retry`: lifts a block that a person has no other way to lift."""

    def unblock_instructions(self, number: int) -> str:
        """Returns a clause that tells a person how to put a blocked issue back in the queue."""

    def ensure_assigned(self, number: int) -> frozenset[str]:
        """Assigns the loop's user, and returns everyone who is now assigned."""

    def ensure_unassigned(self, number: int) -> None: ...

    def ensure_label(self, number: int, label: str) -> None: ...

    def ensure_no_label(self, number: int, label: str) -> None: ...

    def ensure_comment(self, number: int, key: str, body: str, **facts: str) -> int:
        """Posts or updates our one comment marked `key`, and returns its id.

        `facts` go in its marker. `answers="id,id"` names the feedback that it answers.
        """

    def ensure_part(self, part: NewPart) -> int:
        """Opens one part of a split issue as a sub-issue, and returns its number."""


class TrackerPulls(Protocol):
    """Opens and watches pull requests. A tracker that has none inherits `NoPullRequests`."""

    def ensure_pull(self, number: int, text: PullText) -> Pull:
        """Opens or updates the one open pull request for issue `number`'s branch.

        What a person has added to its description stays, as does a title, base or draft state that
        a person has changed.
        """

    def ensure_pull_base(self, number: int, base: str) -> None:
        """Changes the base branch of pull request `number`, unless a person has chosen it."""

    def pull_conversation(self, number: int) -> tuple[PullComment, ...]:
        """Reads afresh what maintainers and the loop wrote on the pull request, oldest first.

        A comment that a maintainer replied to is among them, as material.
        """

    def ensure_answer(self, pull: int, key: str, body: str, **facts: str) -> None:
        """Posts our one comment marked `key`. One that is there already stays as it is.

        If two loops post it at once, the later one is deleted.
        """

    def ensure_reply(self, pull: int, thread_id: str, key: str, body: str, **facts: str) -> None:
        """As `ensure_answer`, in that thread or, if it is gone, in an ordinary comment.

        Its marker also gets the fact `thread`, so one key can serve several threads.
        """

    def request_review(self, pull: int, logins: Sequence[str]) -> None:
        """Asks each for a review, except the author. A refusal is raised after all were asked."""

    def hand_back(self, pull: int) -> None:
        """Removes the labels and the assignees by which a person has taken the pull request."""

    def rerun_failed(self, checks: Sequence[FailedCheck]) -> bool:
        """Runs those of `checks` again that are Actions jobs in their first attempt.

        Returns False if it started none. Otherwise `failed_checks` is empty until they have ended.
        """

    def last_pull_from(self, branch: str) -> OwnPull | None:
        """Reads afresh the open or else the latest pull request from a branch of no issue."""

    def rejected_pull(self, branch: str) -> RejectedPull | None:
        """Returns the latest pull request from the branch, if it was closed unmerged."""

    def own_pulls(self) -> Mapping[int, OwnPull]:
        """Returns the loop's own pull requests, by issue, as last seen. It makes no request.

        One that closes or merges stays until `forget_pull`.
        """

    def follow_pull(self, number: int) -> OwnPull | None:
        """Reads pull request `number` afresh into `own_pulls`, whatever its state.

        If its issue has another that is open, that one is kept and returned.
        """

    def forget_pull(self, issue: int) -> None:
        """Removes the issue's pull request from `own_pulls`."""

    def check_log(self, check: FailedCheck) -> str:
        """Returns an excerpt of the failed job's log or, without one, the check's summary."""

    def inbox(self, query: str, only: int | None, *, alone: bool) -> Inbox:
        """Returns the pull requests to review: those that match `query`, or number `only`.

        With `alone`, polls stop following the loop's own pull requests.
        """

    def markdown_branch_link(self, branch: str) -> str:
        """Returns Markdown by which a person finds a pushed branch."""


class TrackerSetUp(Protocol):
    """What start-up, `doctor`, `init`, `issue` and `label` need.

    `doctor` does not call `connect` first, and `init` calls it only on a hosted tracker.
    """

    is_public: bool  # True if anyone can read the issues and comment; known after `connect`

    def checks(self, *, review_only: bool = False) -> list[Check]:
        """Returns `doctor`'s lines about the tracker."""

    def push_checks(self) -> list[Check]:
        """Tries at start-up whether a push would be accepted. `checks` includes this too.

        It changes nothing, raises nothing, waits only seconds, and returns no FAIL.
        """

    def default_branch(self) -> str | None:
        """Returns None if the tracker does not know it."""

    def all_labels(self) -> list[str]:
        """Returns the labels that the repo defines."""

    def missing_labels(self, wanted: Sequence[str]) -> list[str]:
        """Returns those of `wanted` that must be created before an issue can have them."""

    def create_label(self, name: str, description: str = "") -> None: ...

    def thread(self, number: int) -> list[ThreadPost]:
        """Returns the issue's body and then all its comments, trusted or not."""


class Tracker(TrackerIssues, TrackerPulls, TrackerSetUp, Protocol):
    """A whole tracker. Its class takes a `Config`, and is listed in `config/trackers.py`."""


class NoPullRequests:
    """`TrackerPulls` for a tracker that has no pull requests.

    The subclass adds `ensure_pull`, to record in its own way that a branch is ready to merge.
    """

    kind: str  # the tracker's name in loop.json, for messages

    def ensure_pull_base(self, number: int, base: str) -> None:
        raise PermanentError(f"the {self.kind} tracker has no pull requests")

    def pull_conversation(self, number: int) -> tuple[PullComment, ...]:
        return ()

    def ensure_answer(self, pull: int, key: str, body: str, **facts: str) -> None:
        pass

    def ensure_reply(self, pull: int, thread_id: str, key: str, body: str, **facts: str) -> None:
        pass

    def request_review(self, pull: int, logins: Sequence[str]) -> None:
        pass

    def hand_back(self, pull: int) -> None:
        pass

    def rerun_failed(self, checks: Sequence[FailedCheck]) -> bool:
        return False

    def last_pull_from(self, branch: str) -> OwnPull | None:
        return None

    def rejected_pull(self, branch: str) -> RejectedPull | None:
        return None

    def own_pulls(self) -> Mapping[int, OwnPull]:
        return {}

    def follow_pull(self, number: int) -> OwnPull | None:
        return None

    def forget_pull(self, issue: int) -> None:
        pass

    def check_log(self, check: FailedCheck) -> str:
        return check.summary

    def inbox(self, query: str, only: int | None, *, alone: bool) -> Inbox:
        raise UsageError(
            f'the {self.kind} tracker has no pull requests to review: set "tracker" to "github"'
        )

    def markdown_branch_link(self, branch: str) -> str:
        return code(branch)
