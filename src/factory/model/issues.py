"""Issues and pull requests as the loop sees them, whichever tracker they come from."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from factory.model.comments import Comment

TYPE_LABELS = ("bug", "enhancement", "documentation", "chore")
PAUSE_LABEL = "loop-pause-all"
FIX_BASE_LABEL = "loop:fix-base"
QUESTION_LABEL = "loop:question"
SPLIT_LABEL = "loop:split"
HANDS_OFF_LABEL = "loop:hands-off"
AGENT_LABEL_PREFIX = "loop:agent:"


def branch_for(number: int) -> str:
    """Returns the name of the branch on which the loop works that issue."""
    return f"loop/issue-{number}"


def issue_of_branch(branch: str) -> int | None:
    """Returns the issue number in a branch's name, or None if the branch is not the loop's."""
    match = re.fullmatch(r"loop/issue-([1-9][0-9]{0,9})", branch)
    return int(match[1]) if match else None


def agent_names(labels: Iterable[str]) -> tuple[str, ...]:
    """Returns the NAME of each label `loop:agent:NAME`. The labels must be in lower case."""
    wanted = (label for label in labels if label.startswith(AGENT_LABEL_PREFIX))
    names = (label.removeprefix(AGENT_LABEL_PREFIX) for label in wanted)
    return tuple(filter(None, names))


@dataclass(frozen=True, order=True)
class Ref:
    """An issue or pull request. `repo` is `owner/name`, or empty for the repo being worked."""

    number: int
    repo: str = ""

    def __str__(self) -> str:
        return f"{self.repo}#{self.number}"


@dataclass(frozen=True, slots=True)
class Issue:
    """An issue as the tracker last reported it."""

    number: int
    title: str
    body: str
    labels: frozenset[str] = frozenset()  # in lower case
    assignees: frozenset[str] = frozenset()  # in lower case
    open: bool = True
    url: str = ""
    updated_at: str = ""
    blocked_by: tuple[Ref, ...] = ()  # GitHub's own links, beside those in the body
    sub_issues: tuple[Ref, ...] = ()  # GitHub's own, beside those that the body lists
    type_name: str = ""  # GitHub's own issue type, such as Bug
    comment_count: int = 0

    def has(self, label: str) -> bool:
        """True if the issue has that label, in upper or lower case."""
        return label.lower() in self.labels

    @property
    def comparable_fields(self) -> "Issue":
        """The issue without the fields in which two fresh views of it may differ."""
        return replace(self, url="", updated_at="", blocked_by=(), sub_issues=(), comment_count=0)


@dataclass(frozen=True)
class Dependency:
    """The state of an issue or pull request that a ticket depends on."""

    state: Literal["met", "open", "cancelled", "missing"]
    issue: Issue | None = None  # given for an open issue, whose own dependencies may close a cycle


@dataclass(frozen=True)
class LabelEvent:
    """One occasion on which a label was put on an issue."""

    id: str
    at: str  # by the tracker's clock


@dataclass(frozen=True)
class Approval:
    """An issue, freshly read, and whether the people behind it may instruct the loop."""

    issue: Issue
    trigger: str  # changes each time the ready label is put on
    bad_label: str = ""  # why the ready label does not count
    bad_edit: str = ""  # why the text is no longer what was approved
    unchanged: bool = False  # since it was last approved, even if the label is off by now
    approved_at: str = ""  # when a person last put the ready label on; empty if nobody has
    outsider_edits: int = 0  # of its title and body; counted only while it has no ready label
    blocked: LabelEvent | None = None  # the last time that the blocked label was put on
    comments: tuple[Comment, ...] = ()  # only the trusted ones, oldest first
    # The NAME of each `loop:agent:NAME` that a maintainer put on, in lower case, oldest first.
    agent_labels: tuple[str, ...] = ()


@dataclass(frozen=True)
class NewPart:
    """An issue to open as one part of a split."""

    parent: int
    proposal: int  # the id of the loop's comment that proposed the split
    since: str  # no earlier try can have opened it before this time
    title: str
    body: str
    labels: tuple[str, ...]


@dataclass(frozen=True)
class PullText:
    """The fields with which a pull request is opened or updated."""

    head: str
    base: str
    title: str
    body: str
    draft: bool = False
    # A commit that the body names. A pull request that names it too is this one, even if it has
    # ended since: a person may merge or close it before the loop has recorded its opening.
    commit: str = ""
    may_open: bool = True  # false where the open one is to be updated
    labels: tuple[str, ...] = ()  # for a new pull request only
    reviewers: tuple[str, ...] = ()  # likewise; each is a login or `org/team`
    closes: bool = True  # false if it has no issue


@dataclass(frozen=True)
class Pull:
    """The number and address of a pull request that the loop has opened."""

    number: int
    url: str
    warnings: tuple[str, ...] = ()  # about each label or reviewer that was refused


@dataclass(frozen=True)
class Remote:
    """Where git fetches and pushes.

    `config` holds the git settings that authenticate a command. They are passed only through that
    command's environment. Read it for each command: it changes when the token is renewed.
    """

    url: str
    config: Mapping[str, str] = field(default_factory=dict, repr=False)
    # Reads the token again, after the remote has refused it. Returns True if it has changed.
    renew_token: Callable[[], bool] = field(default=lambda: False, repr=False, compare=False)
