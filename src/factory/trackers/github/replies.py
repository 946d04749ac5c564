"""The fields of GitHub's REST replies that the loop reads.

A field that older servers leave out has a default.
"""

from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import AliasChoices, AliasPath, BaseModel, BeforeValidator, Field

from factory.model.issues import Issue
from factory.text.markers import split_last_marker


def _normalize_text(text: object) -> object:
    if isinstance(text, str):
        return text.replace("\r\n", "\n")
    return text or ""


# A string that GitHub may send as null, or with a browser's line ends.
Text = Annotated[str, BeforeValidator(_normalize_text)]


class Account(BaseModel):
    """A user or a bot."""

    login: str
    type: str = "User"


class Label(BaseModel):
    """A label, or an issue type."""

    name: str = ""


class PullSummary(BaseModel):
    """Present on an `IssueReply` that is a pull request."""

    merged_at: str | None = None


class DependenciesSummary(BaseModel):
    """The count of an issue's "blocked by" links."""

    total_blocked_by: int | None = None


class SubIssuesSummary(BaseModel):
    """The count of an issue's sub-issues."""

    total: int = 0


class IssueReply(BaseModel):
    """An issue or a pull request, as the issues API gives it."""

    id: int = 0
    number: int
    title: str
    body: Text = ""
    state: str
    state_reason: str | None = None
    labels: tuple[Label | str, ...] = ()
    user: Account | None = None
    comments: int = 0  # lets a poll notice a second comment within one second
    assignees: tuple[Account, ...] | None = None
    html_url: str = ""
    repository_url: str = ""
    updated_at: str
    pull_request: PullSummary | None = None
    issue_dependencies_summary: DependenciesSummary | None = None
    sub_issues_summary: SubIssuesSummary | None = None
    type: Label | None = None

    @property
    def repo(self) -> str:
        return "/".join(self.repository_url.split("/")[-2:])

    @property
    def link_count(self) -> int | None:
        """How many issues block this one. None if GitHub does not say."""
        summary = self.issue_dependencies_summary
        return summary.total_blocked_by if summary else None

    @property
    def issue(self) -> Issue:
        body, _ = split_last_marker(self.body)  # the part of a split has one
        return Issue(
            self.number,
            self.title,
            body,
            labels=label_names(self.labels),
            assignees=frozenset(account.login.lower() for account in self.assignees or ()),
            open=self.state.lower() == "open",
            url=self.html_url,
            updated_at=self.updated_at,
            type_name=self.type.name if self.type else "",
            comment_count=self.comments,
        )


class Repository(BaseModel):
    """The repo, with what the token's user may do in it."""

    full_name: str
    private: bool = True
    archived: bool = False
    has_issues: bool = True
    default_branch: str | None = None
    permissions: dict[str, bool] = Field(default_factory=dict)


class PullBranch(BaseModel):
    """A pull request's head or base."""

    ref: str
    sha: str
    full_name: str = Field("a deleted fork", validation_alias=AliasPath("repo", "full_name"))


class PullReply(BaseModel):
    """A pull request, as the pulls API gives it."""

    number: int
    html_url: str
    title: str
    state: str
    user: Account | None = None
    updated_at: str
    closed_at: Text = ""
    comments: int | None = None  # lists do not say
    review_comments: int = 0
    head: PullBranch
    base: PullBranch
    merged_at: str | None = None
    node_id: str = ""
    body: Text = ""
    raw_body: str | None = Field(None, validation_alias="body")  # with its own line ends
    draft: bool = False
    labels: tuple[Label | str, ...] | None = None
    assignees: tuple[Account, ...] | None = None

    @property
    def author(self) -> str:
        return self.user.login if self.user else ""


class Team(BaseModel):
    """A team of the repo's organization."""

    slug: str = ""


class EventReply(BaseModel):
    """Something that was done to an issue or a pull request. `event` says which fields it has."""

    event: Text = ""
    actor: Account | None = None
    label: Label | None = None
    assignee: Account | None = None
    assigner: Account | None = None
    requested_reviewer: Account | None = None
    requested_team: Team | None = None


class CommentReply(BaseModel):
    """What comments, reviews and an issue's own text have in common."""

    id: int
    body: Text = ""
    user: Account | None = None
    created_at: Text = Field("", validation_alias=AliasChoices("created_at", "submitted_at"))

    @property
    def author(self) -> str:
        return self.user.login if self.user else ""


class IssueCommentReply(CommentReply):
    """A comment on an issue."""

    updated_at: Text = ""
    minimized: object = None  # set once a maintainer has hidden it


class ReviewReply(CommentReply):
    """A review of a pull request."""

    state: str


class LineCommentReply(CommentReply):
    """A review comment on a line of the diff."""

    pull_request_review_id: int | None = None
    in_reply_to_id: int | None = None
    updated_at: Text = ""
    path: str
    line: int | None = None  # none once the line has changed, and for a comment on a whole file
    original_line: int | None = None
    diff_hunk: str = ""

    @property
    def root_id(self) -> int:
        """The id of its thread's first comment, which GitHub names in every reply."""
        return self.in_reply_to_id or self.id

    @property
    def location(self) -> str:
        line = self.line or self.original_line
        return f"{self.path}:{line}" if line else self.path


class CommitReply(BaseModel):
    """A commit."""

    sha: str


class BranchReply(BaseModel):
    """A branch, with its latest commit."""

    commit: CommitReply


class PermissionReply(BaseModel):
    """A user's permission in the repo."""

    permission: str


def label_names(labels: Iterable[Label | str]) -> frozenset[str]:
    """Returns the names in lower case. GitHub's schema allows a label to be a plain string."""
    names = (label if isinstance(label, str) else label.name for label in labels)
    return frozenset(name.lower() for name in names)


def list_under(key: str, shape: Any) -> Any:
    """Returns the type of a list that GitHub wraps in an object, under `key`."""

    def unwrap(body: object) -> object:
        return body.get(key) if isinstance(body, dict) else None

    return Annotated[shape, BeforeValidator(unwrap)]
