"""The loop's own pull requests, kept current at no cost while they are quiet."""

import re
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Literal

from factory.config.settings import Settings
from factory.model.errors import PermanentError, TemporaryError
from factory.model.issues import Ref, issue_of_branch
from factory.model.pulls import FailedCheck, OwnPull, PullComment
from factory.text.hidden import visible
from factory.text.structure import blocks
from factory.tickets.outline import split_code
from factory.trackers.github.api import PAGE, Api, Listing
from factory.trackers.github.ci import HeadChecks
from factory.trackers.github.conversation import Conversation
from factory.trackers.github.posts import pulls_url
from factory.trackers.github.pull_reader import PullReader
from factory.trackers.github.replies import BranchReply, CommentReply, IssueReply, PullReply
from factory.trackers.github.takeover import Takeover
from factory.trackers.github.users import Users

# Re-running a check shows in no list of changes, so each full poll reads this many in turn.
_RECHECKS = 10
_MOST_ERRORS_IN_A_ROW = 3

_REPO = r"[\w.-]{1,100}/[\w.-]{1,100}"
_CLOSES = re.compile(
    r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)[*_:]{0,4} {1,4}"  # the keyword
    rf"(?:({_REPO})?#|GH-|https?://[\w.:-]{{1,100}}/({_REPO})/issues/)"  # `a/b#`, `GH-` or a URL
    r"([1-9][0-9]{0,8})\b"  # the issue's number
)
_OWN_MARKER = "<!-- loop-factory:v1 pull "


@dataclass
class _WatchedPull:
    """All that is known of one of the loop's pull requests."""

    pull: PullReply
    head: str  # the branch's tip, which may be newer than `pull.head`
    conversation: Conversation
    takeover: Takeover
    checks: HeadChecks
    parent_sought: bool = False
    rechecked: int = 0  # at which poll

    @property
    def open(self) -> bool:
        return self.pull.state == "open"

    @property
    def state(self) -> Literal["open", "merged", "closed"]:
        if self.open:
            return "open"
        return "merged" if self.pull.merged_at else "closed"

    def view(self, issue: int) -> OwnPull:
        return OwnPull(
            self.pull.number,
            issue,
            self.pull.html_url,
            self.state,
            self.head,
            self.pull.base.ref,
            self.pull.title,
            self.checks.failed,
            self.conversation.feedback,
            self.conversation.posts,
            self.pull.closed_at,
            draft=self.pull.draft,
            taken=self.takeover.reason(self.pull),
            failing_checks=self.checks.failing,
            running_checks=self.checks.running,
            checks_known=self.checks.known,
            changes_requested_by=self.conversation.changes_requested_by,
        )


class OwnPulls:
    """Watches the pull requests that the loop's user opened from the loop's branches."""

    def __init__(self, api: Api, users: Users, settings: Settings) -> None:
        self.views: Mapping[int, OwnPull] = {}  # replaced whole, so that readers need no lock
        self.resync_due = False
        self._api = api
        self._users = users
        self._settings = settings
        self._reads_feedback = settings.max_followups > 0
        # Held across all the reads for one pull request, so that none of them undoes a write.
        self._lock = threading.RLock()
        url = api.url("pulls", state="open", direction="asc", per_page=PAGE)
        self._open = Listing(api, list[PullReply], url)
        self._reader = PullReader(api)
        self._watched: dict[int, _WatchedPull] = {}  # by issue
        # The issues that each open pull request closes, whoever opened it. Also replaced whole.
        self._closes: Mapping[int, tuple[Ref, ...]] = {}

    @property
    def fixed_by(self) -> dict[int, int]:
        """By issue number: a person's open pull request that would close that issue."""
        own = {view.number for view in self.views.values()}
        fixed_by = {}
        for pull, refs in self._closes.items():
            for ref in refs:
                if pull not in own and self._api.is_ours(ref.repo):
                    fixed_by[ref.number] = pull
        return fixed_by

    def changed(self, items: list[IssueReply]) -> None:
        """Notes what a poll found changed, for `catch_up` to read."""
        closes = dict(self._closes)
        for item in items:
            closes.pop(item.number, None)
            if item.pull_request and item.state == "open" and (refs := closed_issues(item.body)):
                closes[item.number] = refs
        self._closes = closes
        with self._lock:
            watched = {watch.pull.number for watch in self._watched.values()}
            for item in items:
                ours = item.pull_request and item.state == "open" and self._users.is_us(item.user)
                if ours or item.number in watched:
                    self._reader.expect(item.number, item.updated_at)

    def _resync(self, poll: int) -> None:
        """Compares the list of open pull requests with what is watched, and rechecks a few."""
        self._open.refresh()
        closes = {pull.number: closed_issues(pull.body) for pull in self._open.items}
        self._closes = {number: refs for number, refs in closes.items() if refs}

        listed = {pull.number: pull.updated_at for pull in self._open.items if self._issue(pull)}
        with self._lock:
            pulls = [watch.pull for watch in self._watched.values() if watch.open]
            known = {pull.number: pull.updated_at for pull in pulls}
            for number, _ in listed.items() ^ known.items():
                self._reader.expect(number)
        self.resync_due = False  # if a recheck fails, it can wait for the next full poll

        longest_unchecked = sorted(self._open_watches(), key=lambda pair: pair[1].rechecked)
        for issue, watch in longest_unchecked[:_RECHECKS]:
            with self._lock:
                if self._reads_feedback:
                    watch.conversation.refresh(watch.pull)
                watch.checks.refresh()
                watch.rechecked = poll
                self._update_view(issue)

    def catch_up(self, poll: int) -> None:
        """Reads what has changed, and probes the running checks of at most one other head."""
        if self.resync_due:
            self._resync(poll)
        with self._lock:
            due = self._reader.due()
        reads: list[Callable[[], object]] = [partial(self.follow, number) for number in due]
        reads.append(partial(self._poll_checks, poll))
        _try_each(reads)

    def _poll_checks(self, poll: int) -> None:
        """Reads the checks of every new head or, if there is none, of the newest that is due."""
        unread = []
        due = []
        for issue, watch in self._open_watches():
            checks = watch.checks
            if checks.needs_refresh:
                unread.append((issue, checks))
            elif not checks.settled and checks.next_probe <= poll:
                due.append((issue, checks))

        due.sort(key=lambda pair: pair[1].probes)
        chosen = unread or due[:1]
        _try_each([partial(self._read_checks, issue, checks, poll) for issue, checks in chosen])

    def _read_checks(self, issue: int, checks: HeadChecks, poll: int) -> None:
        with self._lock:
            if checks.needs_refresh:
                checks.refresh()
            else:
                checks.probe(poll)
            self._update_view(issue)

    def follow(self, number: int) -> OwnPull | None:
        """Reads a pull request afresh, and returns the one that is now watched for its issue."""
        with self._lock, self._reader.reading(number) as pull:
            issue = self._issue(pull) if pull else None
            if pull is None:
                self._mark_closed(number)
            elif issue and (watch := self._watch(issue, pull)):
                watch.takeover.refresh(pull)
                if self._reads_feedback:
                    watch.conversation.refresh(pull)
                self._find_parent(watch)
                self._update_view(issue)
            else:
                self._reader.forget(number)

            for view in self.views.values():
                if view.number == number or view.issue == issue:
                    return view
            return None

    def forget(self, issue: int) -> None:
        with self._lock:
            if watch := self._watched.pop(issue, None):
                self._reader.forget(watch.pull.number)
            self._update_view(issue)

    def record_write(self, pull: PullReply, *, pushed: bool) -> None:
        with self._lock:
            if (issue := self._issue(pull)) and self._watch(issue, pull, pushed=pushed):
                self._reader.expect(pull.number, pull.updated_at)
                self._update_view(issue)

    def commented(self, number: int, comment: CommentReply) -> None:
        with self._lock:
            for issue, watch in self._watched.items():
                if watch.pull.number == number:
                    watch.conversation.record_write(comment)
                    self._update_view(issue)

    def rerunning(self, jobs: Sequence[FailedCheck]) -> None:
        with self._lock:
            for issue, watch in self._watched.items():
                if on_head := [job for job in jobs if job.commit == watch.head]:
                    watch.checks.expect_reruns(on_head)
                    self._update_view(issue)

    def conversation(self, number: int) -> tuple[PullComment, ...]:
        """Reads it afresh. That of a watched pull request costs no quota unless it has changed."""
        with self._lock:
            for watch in self._watched.values():
                if watch.pull.number == number:
                    return watch.conversation.trusted_comments()
        pull = self._api.get(PullReply, self._api.url("pulls", number)).value
        return self.new_conversation(pull).trusted_comments()

    def new_conversation(self, pull: PullReply) -> Conversation:
        return Conversation(self._api, self._users, pull, self._settings.review_bots)

    def _issue(self, pull: PullReply) -> int | None:
        """Returns the issue that `pull` is for, or None if it is not one of the loop's own."""
        ours = self._users.is_us(pull.user) and self._api.is_ours(pull.head.full_name)
        return issue_of_branch(pull.head.ref) if ours else None

    def _watch(self, issue: int, pull: PullReply, *, pushed: bool = False) -> _WatchedPull | None:
        """Starts or updates the watch. Returns None if the issue has a more current one."""
        watch = self._watched.get(issue)
        if watch and watch.pull.number != pull.number:
            # An open one wins over a closed one; otherwise the newer wins.
            if (watch.open, watch.pull.number) > (pull.state == "open", pull.number):
                return None
            self._reader.forget(watch.pull.number)
            watch = None

        if watch is None:
            takeover = Takeover(self._api, self._users, pull.number, self._settings.blocked_label)
            checks = HeadChecks(self._api, pull.head.sha, pull.base.sha)
            watch = _WatchedPull(pull, pull.head.sha, self.new_conversation(pull), takeover, checks)
            self._watched[issue] = watch
        elif pull.updated_at >= watch.pull.updated_at:
            if pushed or pull.head.sha != watch.head:
                watch.head = self._tip(pull)
            watch.pull = pull

        head, base = watch.checks.commits
        if head != watch.head:
            watch.checks = HeadChecks(self._api, watch.head, watch.pull.base.sha)
        elif base != watch.pull.base.sha:
            watch.checks.move_base(watch.pull.base.sha)
        return watch

    def _find_parent(self, child: _WatchedPull) -> None:
        """Watches the pull request that `child` is stacked on.

        One that ended while the loop was down is in no list of open ones, and the journal may be
        lost.
        """
        branch = child.pull.base.ref
        issue = issue_of_branch(branch)
        if issue and child.open and not child.parent_sought and issue not in self._watched:
            for pull in self._api.get_all(list[PullReply], pulls_url(self._api, branch, "all")):
                if self._issue(pull) == issue and self._watch(issue, pull):
                    self._reader.expect(pull.number)
            self._update_view(issue)
        child.parent_sought = True

    def _tip(self, pull: PullReply) -> str:
        """Reads the branch's tip, as a pull request shows a push a moment after its branch does."""
        if pull.state == "open":
            url = self._api.url("branches", *pull.head.ref.split("/"))
            with suppress(PermanentError):
                reply = self._api.confirming_refusal(lambda: self._api.get(BranchReply, url))
                return reply.value.commit.sha
        return pull.head.sha

    def _mark_closed(self, number: int) -> None:
        for issue, watch in self._watched.items():
            if watch.pull.number == number:
                watch.pull = watch.pull.model_copy(update={"state": "closed"})
                self._update_view(issue)

    def _open_watches(self) -> list[tuple[int, _WatchedPull]]:
        """Returns the open ones, each with its issue."""
        with self._lock:
            return [(issue, watch) for issue, watch in self._watched.items() if watch.open]

    def _update_view(self, issue: int) -> None:
        views = dict(self.views)
        views.pop(issue, None)
        if issue in self._watched:
            views[issue] = self._watched[issue].view(issue)
        self.views = views


def _try_each(reads: Sequence[Callable[[], object]]) -> None:
    """Raises a read's error only at the end, so that one pull request cannot hide the others."""
    last_error = None
    errors_in_a_row = 0
    for read in reads:
        try:
            read()
            errors_in_a_row = 0
        except TemporaryError as error:
            last_error = error
            errors_in_a_row += 1
            if errors_in_a_row == _MOST_ERRORS_IN_A_ROW:
                break
    if last_error:
        raise last_error


def closed_issues(body: str) -> tuple[Ref, ...]:
    """Returns the issues that a pull request's description closes, as in `Fixes #1`.

    Code and hidden text close nothing, and a description that the loop wrote is skipped.
    """
    if _OWN_MARKER in body or not _CLOSES.search(body):
        return ()
    paragraphs = [token.content for token in blocks(visible(body)) if token.type == "inline"]
    prose = "\n".join(stretch for text in paragraphs for stretch in split_code(text)[0])
    matches = _CLOSES.findall(prose)
    return tuple(Ref(int(number), named or linked) for named, linked, number in matches)
