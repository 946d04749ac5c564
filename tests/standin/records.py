"""What the stand-in remembers. Times are whole seconds since the epoch."""

from dataclasses import dataclass, field


@dataclass
class User:
    login: str
    permission: str  # admin, maintain, write, triage, read or none
    token: str
    token_may_push: bool = True  # false for a fine-grained token that only reads Contents

    @property
    def bot(self):
        return self.login.endswith("[bot]")

    @property
    def writes(self):
        return self.permission in ("admin", "maintain", "write")


@dataclass
class Comment:
    id: int
    by: str
    body: str
    created: int
    updated: int
    minimized: bool = False


@dataclass
class LineComment:
    id: int
    path: str
    line: int
    body: str
    reply_to: int | None = None  # the id of its thread's first comment
    updated: int | None = None  # set by an edit


@dataclass
class Review:
    id: int
    by: str
    # APPROVED, CHANGES_REQUESTED, COMMENTED, PENDING or DISMISSED. None holds comments on lines
    # that belong to no review.
    state: str | None
    body: str
    commit: str
    at: int
    comments: list[LineComment]


@dataclass
class Check:
    id: int
    kind: str  # job (of Actions), app (another app's check run) or status
    commit: str
    name: str
    conclusion: str | None  # None while it runs
    log: str
    summary: str
    at: int  # it starts then, and takes a second
    attempt: int = 1


@dataclass
class WorkflowRun:
    """All the Actions jobs on one commit."""

    id: int
    attempt: int = 1
    earlier_jobs: list[Check] = field(default_factory=list)  # those that a re-run replaced


@dataclass
class Ruleset:
    id: int
    branches: str  # a shell pattern
    rules: dict[str, dict | None]  # each type's parameters
    bypass: tuple[str, ...]  # logins


@dataclass
class Event:
    id: int
    kind: str  # labeled, renamed, edited, assigned, review_requested or ready_for_review
    by: str
    at: int
    label: str = ""  # or whom it assigns or asks for a review


@dataclass(eq=False)
class Issue:
    repo: str
    number: int
    title: str
    body: str | None
    by: str
    created: int
    updated: int
    state: str = "open"
    state_reason: str | None = None
    closed: int | None = None
    deleted: bool = False
    labels: set[str] = field(default_factory=set)
    assignees: set[str] = field(default_factory=set)
    comments: list[Comment] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    blocked_by: list["Issue"] = field(default_factory=list)
    sub_issues: list["Issue"] = field(default_factory=list)
    type: str | None = None


@dataclass(eq=False)
class Pull(Issue):
    head: str = ""  # `owner:branch` for a fork's
    base: str = "main"
    head_sha: str = "0" * 40
    base_sha: str = "0" * 40  # as at the last push to the head
    reviewers: set[str] = field(default_factory=set)
    reviews: list[Review] = field(default_factory=list)
    draft: bool = False
    merged_at: int | None = None
    merge_commit: str | None = None


@dataclass
class Request:
    method: str
    path: str  # without /api/v3; GraphQL is /graphql
    query: dict
    body: object = None
    git: bool = False
    accept: str = field(default="", kw_only=True)
    user: str | None = None
    status: int | None = None  # None until it is answered, and where it never is
    fault: str | None = None
    route: str | None = None  # the path as GitHub's OpenAPI description spells it
    reply: object = field(default=None, repr=False)  # kept only under `fake_github.keep_replies`

    @property
    def write(self):
        """True for an API write or a push."""
        if self.git:
            return self.path.endswith("/git-receive-pack")
        if self.path == "/graphql":
            return self.body["query"].lstrip().startswith("mutation")
        return self.method != "GET"

    def __str__(self):
        return f"{self.method} {self.path}"


class Log(list):
    """Every request, in order of arrival. `clear()` starts a new count."""

    @property
    def api(self):
        return [request for request in self if not request.git]

    @property
    def reads(self):
        """The reads that count against the quota."""
        return [request for request in self.api if not request.write and request.status != 304]

    @property
    def not_modified(self):
        return [request for request in self.api if request.status == 304]

    @property
    def writes(self):
        return [request for request in self.api if request.write]

    @property
    def pushes(self):
        return [request for request in self if request.git and request.write]


class Refused(Exception):
    """Becomes an error reply."""

    def __init__(self, status, message, *errors):
        super().__init__(message)
        self.status = status
        self.body = {
            "message": message,
            "documentation_url": "https://docs.github.com/rest",
            "status": str(status),
        }
        if errors:
            self.body["errors"] = list(errors)
