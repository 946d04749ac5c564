"""Issues and pull requests as the loop sees them, whichever tracker they come from."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

TYPE_LABELS = ("bug", "enhancement", "documentation", "chore")
PAUSE_LABEL = "loop-pause-all"
FIX_BASE_LABEL = "loop:fix-base"


def branch_for(number: int) -> str:
    return f"loop/issue-{number}"


def issue_of(branch: str) -> int | None:
    match = re.fullmatch(r"loop/issue-([1-9][0-9]{0,9})", branch)
    return int(match[1]) if match else None


@dataclass(frozen=True, order=True)
class Ref:
    """An issue or pull request. `repo` is `owner/name`, or empty for the repo being worked."""

    number: int
    repo: str = ""

    def __str__(self) -> str:
        return f"{self.repo}#{self.number}"


@dataclass(frozen=True, slots=True)
class Issue:
    number: int
    title: str
    body: str
    labels: frozenset[str] = frozenset()  # in lower case
    assignees: frozenset[str] = frozenset()  # in lower case
    open: bool = True
    url: str = ""
    updated_at: str = ""
    blocked_by: tuple[Ref, ...] = ()  # GitHub's own links, beside those in the body

    def has(self, label: str) -> bool:
        return label.lower() in self.labels


@dataclass(frozen=True)
class Dependency:
    state: Literal["met", "open", "cancelled", "missing"]
    issue: Issue | None = None  # given for an open issue, whose own dependencies may close a cycle


@dataclass(frozen=True)
class Approval:
    """An issue, freshly read, and whether the people behind it may instruct the loop."""

    issue: Issue
    trigger: str  # changes each time the ready label is put on
    bad_label: str = ""  # why the ready label does not count
    bad_edit: str = ""  # why the text is no longer what was approved
    unchanged: bool = False  # since it was last approved, even if the label is off by now


@dataclass(frozen=True)
class PullText:
    head: str
    base: str
    title: str
    body: str
    draft: bool = False


@dataclass(frozen=True)
class Pull:
    number: int
    url: str


@dataclass(frozen=True)
class Remote:
    """Where git fetches and pushes. `config` signs one command in, and is passed through its environment only."""

    url: str
    config: Mapping[str, str] = field(default_factory=dict, repr=False)
