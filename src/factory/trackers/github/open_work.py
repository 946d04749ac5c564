"""Reads the open issues and pull requests, with their checks and reviews, for a tick."""

import threading
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from typing import Any, Literal, TypeVar

from factory.model.open_work import (
    BaseBranch,
    Checks,
    Failure,
    OpenIssue,
    OpenPull,
    OpenWork,
    Remark,
    Review,
)
from factory.text.hidden import visible, without_invisible
from factory.text.markers import read_marker
from factory.text.plain import excerpt
from factory.trackers.github.api import PAGE, Api, Listing
from factory.trackers.github.ci import CiResults, CommitChecks
from factory.trackers.github.errors import NotFoundError
from factory.trackers.github.history import IssueHistory, nodes_of, read_history
from factory.trackers.github.job_log import check_log
from factory.trackers.github.optional import Resource
from factory.trackers.github.replies import (
    Account,
    BranchReply,
    CommentReply,
    IssueCommentReply,
    IssueReply,
    Label,
    LineCommentReply,
    PullReply,
    ReviewReply,
    label_names,
)
from factory.trackers.github.users import Users

T = TypeVar("T")
Item = TypeVar("Item", bound=OpenIssue)

_MOST_LISTED = 1000  # of issues and pull requests together, and of pull requests alone
_MOST_DETAILED = 50  # of each kind, since one costs up to five requests
_MOST_COMMENTS = 10
_MOST_LOGS = 5  # of the base's failed jobs
_LONGEST_TEXT = 2000


class _OpenPullReply(PullReply):
    labels: tuple[Label | str, ...] = ()
    assignees: tuple[Account, ...] | None = None


class _ReviewReply(ReviewReply):
    commit_id: str | None = None


class _Kept:
    """The lists of one reading. The next asks whether they have changed, which costs no quota."""

    def __init__(self) -> None:
        self.lists: dict[str, Listing[Any]] = {}  # by URL
        self.checks: dict[str, CommitChecks] = {}  # by commit


class OpenWorkReader:
    """Reads for one tick at a time."""

    def __init__(self, api: Api, base: str) -> None:
        self._api = api
        self._base = base
        self._lock = threading.Lock()
        self._kept = _Kept()

    def read(self, *, trusted_only: bool) -> OpenWork:
        with self._lock:
            reading = _Reading(self._api, self._base, self._kept, trusted_only)
            work = reading.everything()
            self._kept = reading.kept
            return work


class _Reading:
    """With `trusted_only` it also drops the names of people, branches and checks.

    Whoever opens a pull request chooses those.
    """

    def __init__(self, api: Api, base: str, earlier: _Kept, trusted_only: bool) -> None:
        self.kept = _Kept()
        self._api = api
        self._base = base
        self._earlier = earlier
        self._trusted_only = trusted_only
        self._users = Users(api)  # its own, as a permission may have been taken away since
        self._left_out: list[str] = []

    def everything(self) -> OpenWork:
        listed = self._open(list[IssueReply], "issues")
        issues = [item for item in listed if not item.pull_request]
        pulls = self._open(list[_OpenPullReply], "pulls")
        if max(len(issues), len(pulls)) > _MOST_DETAILED:
            self._left_out.append(
                f"only the {_MOST_DETAILED} most recently updated issues, and as many pull "
                "requests, were read in detail"
            )

        work = OpenWork(
            [self._issue(issue, rank < _MOST_DETAILED) for rank, issue in enumerate(issues)],
            [self._pull(pull, rank < _MOST_DETAILED) for rank, pull in enumerate(pulls)],
            self._base_branch(),
        )
        return replace(work, left_out=[*self._left_out, *self._api.optional.warnings])

    def _open(self, shape: type[list[T]], kind: str) -> list[T]:
        url = self._api.url(kind, state="open", sort="updated", direction="desc", per_page=PAGE)
        items = list(islice(self._api.get_all(shape, url), _MOST_LISTED))
        if len(items) == _MOST_LISTED:
            self._left_out.append(f"the list of {kind} stops at {_MOST_LISTED}")
        return items

    def _issue(self, reply: IssueReply, detailed: bool) -> OpenIssue:
        if not detailed:
            return self._listed(OpenIssue, reply)

        issue = self._described(OpenIssue, reply)
        if self._trusted_only and issue.title is not None:
            history = read_history(self._api, reply.number)
            if history and self._only_maintainers_edited(history):
                issue = _with_text(issue, history.title, history.body)
            else:
                issue = replace(issue, title=None, body=None)
        comments = self._comments(reply.number) if reply.comments else []
        return replace(issue, latest_comments=self._remarks(comments))

    def _only_maintainers_edited(self, history: IssueHistory) -> bool:
        edits = nodes_of(history.userContentEdits)
        if PAGE in (len(edits), len(history.events)):  # the history is cut short
            return False
        editors = [edit.editor for edit in edits]
        editors += [event.actor for event in history.events if event.label is None]
        return all(
            editor and self._is_maintainer(Account(login=editor.login, type=editor.kind))
            for editor in editors
        )

    def _pull(self, reply: _OpenPullReply, detailed: bool) -> OpenPull:
        describe = self._described if detailed else self._listed
        pull = replace(describe(OpenPull, reply), draft=reply.draft, head=reply.head.sha)
        if pull.title is not None:
            pull = replace(pull, branch=reply.head.ref, base=reply.base.ref)
        if not detailed:
            return pull

        number = reply.number
        url = self._api.url("pulls", number, "reviews", per_page=PAGE)
        listed = self._list(Resource.REVIEWS, number, list[_ReviewReply], url)
        submitted = [review for review in listed if review.state != "PENDING"]
        reviews = self._standing_reviews(submitted, reply.head.sha)
        is_refused = self._api.optional.refused(Resource.REVIEWS, number)

        comments = [*self._comments(number), *submitted]
        if submitted:  # each comment on a line belongs to a review
            comments += self._line_comments(number, submitted)
        return replace(
            pull,
            checks=self._checks(reply.head.sha),
            review_state=None if is_refused else _review_state(reviews),
            reviews=reviews,
            latest_comments=self._remarks(comments),
        )

    def _listed(self, kind: type[Item], reply: IssueReply | _OpenPullReply) -> Item:
        """Returns what can be said of it without a further request."""
        return kind(
            reply.number,
            sorted(label_names(reply.labels)),  # only a maintainer can make a label
            url=reply.html_url,
            updated_at=reply.updated_at,
            assigned=bool(reply.assignees),
            title=None if self._trusted_only else without_invisible(reply.title),
        )

    def _described(self, kind: type[Item], reply: IssueReply | _OpenPullReply) -> Item:
        by_maintainer = self._is_maintainer(reply.user)
        item = self._listed(kind, reply)
        item = replace(item, author=self._name(reply.user), by_maintainer=by_maintainer)
        if self._trusted_only and (not by_maintainer or _is_by_a_loop(reply.body)):
            return item
        return _with_text(item, reply.title, reply.body)

    def _standing_reviews(self, submitted: list[_ReviewReply], head: str) -> list[Review]:
        """Each person's latest review. A mere comment does not replace their verdict."""
        latest: dict[str, _ReviewReply] = {}
        for review in submitted:
            login = review.user.login if review.user else ""
            if review.state != "COMMENTED" or login not in latest:
                latest[login] = review
        return [
            Review(
                self._name(review.user),
                self._is_maintainer(review.user),
                review.state,
                of_head=review.commit_id == head,
            )
            for review in latest.values()
        ]

    def _comments(self, number: int) -> list[CommentReply]:
        url = self._api.url("issues", number, "comments", per_page=PAGE)
        listed = self._list(Resource.COMMENTS, number, list[IssueCommentReply], url)
        return [comment for comment in listed if not comment.minimized]

    def _line_comments(self, number: int, submitted: list[_ReviewReply]) -> list[CommentReply]:
        url = self._api.url("pulls", number, "comments", per_page=PAGE)
        listed = self._list(Resource.LINE_COMMENTS, number, list[LineCommentReply], url)
        reviews = {None, *(review.id for review in submitted)}
        lines = [line for line in listed if line.pull_request_review_id in reviews]
        if self._trusted_only:  # the pull request's author chose the path
            return [*lines]
        return [line.model_copy(update={"body": f"{line.location}: {line.body}"}) for line in lines]

    def _remarks(self, comments: Iterable[CommentReply]) -> list[Remark]:
        newest_first = sorted(comments, key=lambda each: (each.created_at, each.id), reverse=True)
        remarks = filter(None, map(self._remark, newest_first))
        return list(islice(remarks, _MOST_COMMENTS))[::-1]

    def _remark(self, comment: CommentReply) -> Remark | None:
        text = _shortened(comment.body)
        if not text:
            return None
        by_maintainer = not _is_by_a_loop(comment.body) and self._is_maintainer(comment.user)
        if self._trusted_only and not by_maintainer:
            return None
        return Remark(self._name(comment.user) or "", by_maintainer, comment.created_at, text)

    def _base_branch(self) -> BaseBranch | None:
        try:
            branch = self._api.get(BranchReply, self._api.url("branches", self._base)).value
        except NotFoundError:
            self._left_out.append(f"the repo has no branch {self._base}")
            return None
        head = branch.commit.sha
        return BaseBranch(self._base, head, self._checks(head, logs=_MOST_LOGS))

    def _checks(self, commit: str, logs: int = 0) -> Checks:
        """`logs` is for how many failed checks the job's log is downloaded."""
        reader = self._earlier.checks.get(commit) or CommitChecks(self._api, commit)
        self.kept.checks[commit] = reader
        results = reader.results()
        state = _checks_state(results)
        if state == "none" and self._api.optional.refused(Resource.WORKFLOW_RUNS, commit):
            return Checks("unreadable", 0, 0)

        checks = Checks(state, len(results.failed), len(results.running))
        if self._trusted_only:
            return checks
        failing = [
            Failure(check.name, check_log(self._api, check) if rank < logs else check.summary)
            for rank, check in enumerate(results.failed)
        ]
        return replace(checks, failing=failing, running=sorted(results.running))

    def _list(self, resource: Resource, number: int, shape: type[list[T]], url: str) -> list[T]:
        listing = self._earlier.lists.get(url) or Listing(self._api, shape, url)
        self.kept.lists[url] = listing
        was_read = self._api.optional.read(resource, number, listing.refresh) is not None
        return listing.items if was_read else []

    def _is_maintainer(self, user: Account | None) -> bool:
        """False too if the token may not ask."""
        ask = self._api.optional.read
        return bool(ask(Resource.PERMISSIONS, None, lambda: self._users.can_write(user)))

    def _name(self, user: Account | None) -> str | None:
        if user is None or (self._trusted_only and not self._is_maintainer(user)):
            return None
        return user.login


def _is_by_a_loop(body: str) -> bool:
    """The loop may post under a maintainer's login, but an agent wrote the text."""
    return any(map(read_marker, body.splitlines()))  # a person may have added lines around it


def _with_text(item: Item, title: str, body: str) -> Item:
    return replace(item, title=without_invisible(title), body=_shortened(body))


def _shortened(markdown: str) -> str:
    return excerpt(visible(markdown).strip(), _LONGEST_TEXT)


def _checks_state(results: CiResults) -> Literal["passing", "failing", "running", "none"]:
    if results.failed:
        return "failing"
    if results.running:
        return "running"
    return "passing" if results.has_checks else "none"


def _review_state(
    reviews: list[Review],
) -> Literal["changes_requested", "approved", "commented", "none"]:
    """As on GitHub, only a maintainer's verdict counts."""
    verdicts = {review.state for review in reviews if review.by_maintainer}
    if "CHANGES_REQUESTED" in verdicts:
        return "changes_requested"
    if "APPROVED" in verdicts:
        return "approved"
    return "commented" if reviews else "none"
