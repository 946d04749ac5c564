"""The Tracker protocol on GitHub."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from urllib.parse import quote

from factory.config.load import Config
from factory.model.errors import PartialPollError, TemporaryError, UsageError
from factory.model.issues import (
    Approval,
    Dependency,
    Issue,
    NewPart,
    Pull,
    PullText,
    Ref,
)
from factory.model.open_work import OpenWork
from factory.model.pulls import FailedCheck, OwnPull, PullComment, RejectedPull
from factory.model.screenshots import Screenshot
from factory.text.markdown import code
from factory.trackers.github import answers, posts, pull_writes
from factory.trackers.github.access import find_access
from factory.trackers.github.api import PAGE, Api
from factory.trackers.github.approval import Approvals
from factory.trackers.github.attachments import download_screenshots, retry_with_signed_urls
from factory.trackers.github.dependencies import Dependencies
from factory.trackers.github.errors import NotFoundError
from factory.trackers.github.inbox import GitHubInbox
from factory.trackers.github.issue_cache import IssueCache
from factory.trackers.github.job_log import check_log
from factory.trackers.github.open_work import OpenWorkReader
from factory.trackers.github.own_pulls import OwnPulls
from factory.trackers.github.poll import Poller
from factory.trackers.github.replies import IssueReply, Label, PullReply, label_names
from factory.trackers.github.reruns import Reruns
from factory.trackers.github.review_requests import request_review
from factory.trackers.github.set_up import GitHubSetUp, sign_in
from factory.trackers.github.takeover import Takeover, hand_back
from factory.trackers.github.users import Users
from factory.trackers.protocol import FULL_POLL_INTERVAL, Inbox, Queue


class GitHubTracker(GitHubSetUp):
    """Joins the parts of this package, which share one `Api` and one `IssueCache`."""

    is_hosted = True

    def __init__(self, config: Config) -> None:
        settings = config.settings
        if "," in settings.ready_label:
            raise UsageError(
                "ready_label holds a comma, which GitHub's lists read as two labels: choose another"
            )
        access = find_access(config)
        api = Api(access, settings.github_write_seconds)
        super().__init__(api, config)

        self.name = access.repo
        self.remote = access.remote
        self.login: str | None = None
        self.is_public = False

        self._cache = IssueCache(api, settings.ready_label, settings.blocked_label)
        self._dependencies = Dependencies(api, self._cache, settings.base)
        self._users = Users(api)
        self._own = OwnPulls(api, self._users, settings)
        self._reruns = Reruns(api, self._own.rerunning)
        self._approvals = Approvals(api, self._cache, self._users, settings)
        self._poller = Poller(api, self._cache, self._dependencies)
        self._open_work = OpenWorkReader(api, settings.base)
        self._inbox: GitHubInbox | None = None
        self._follows_own = True
        self._connected = False
        self._polls = 0

    def connect(self) -> None:
        if self._connected:
            return
        token = sign_in(self._api)
        self.name = self._api.repo
        self.login = token.login
        self.is_public = not token.repo.private
        self._users.login = token.login
        self._connected = True

    def refresh(self) -> None:
        with self._dependencies.lock:
            full = self._polls % FULL_POLL_INTERVAL == 0
            changed = self._poller.poll(full=full)
            if self._inbox:
                self._inbox.changed(changed)
            if self._follows_own:
                self._own.changed(changed)
                if full:
                    self._own.resync_due = True

            self._polls += 1
            if full and self._polls > 1:
                self._cache.sweep()
                self._users.forget_permissions()
                self._dependencies.sweep()
            self._dependencies.recheck()
        try:
            self._own.catch_up(self._polls)
        except TemporaryError as error:
            raise PartialPollError(str(error), error.retry_at) from None

    def queue(self) -> Queue:
        """The ready and blocked issues, and any pause label, from the cache. No request is made."""
        return replace(
            self._cache.queue(),
            warnings=self._api.optional.warnings,
            fixed_by=self._own.fixed_by,
        )

    def dependency(self, ref: Ref) -> Dependency:
        return self._dependencies.get(ref)

    def read(self, number: int) -> Issue | None:
        return self._cache.read(number)

    def approval(self, number: int) -> Approval | None:
        return self._approvals.get(number)

    def backlog(self, limit: int) -> list[Issue]:
        items = self._api.get_all(
            list[IssueReply], self._api.url("issues", state="open", per_page=PAGE)
        )
        issues = (item.issue for item in items if not item.pull_request)
        not_ready = (issue for issue in issues if not issue.has(self._settings.ready_label))
        return list(islice(not_ready, limit))

    def open_work(self, *, trusted_only: bool) -> OpenWork:
        return self._open_work.read(trusted_only=trusted_only)

    def linked_issue(self, number: int, ticket: Approval) -> Issue | None:
        return self._approvals.linked_issue(number, ticket)

    def screenshots(self, number: int, texts: Sequence[str], folder: Path) -> list[Screenshot]:
        screenshots = download_screenshots(self._api.access, texts, folder)
        return retry_with_signed_urls(self._api, number, screenshots, folder)

    def last_pull_from(self, branch: str) -> OwnPull | None:
        pull = self._last_reply_from(branch)
        if pull is None:
            return None
        takeover = Takeover(self._api, self._users, pull.number, self._settings.blocked_label)
        takeover.refresh(pull)
        view = OwnPull(pull.number, 0, pull.html_url, "open", pull.head.sha, pull.base.ref)
        if pull.state != "open":
            return replace(view, state="merged" if pull.merged_at else "closed")
        return replace(view, taken=takeover.reason(pull))

    def _last_reply_from(self, branch: str) -> PullReply | None:
        pulls = self._api.get_all(list[PullReply], posts.pulls_url(self._api, branch, "all"))
        from_branch = [pull for pull in pulls if pull.head.ref == branch]
        return max(from_branch, key=lambda pull: (pull.state == "open", pull.number), default=None)

    def rejected_pull(self, branch: str) -> RejectedPull | None:
        last = self._last_reply_from(branch)
        if last is None or last.state == "open" or last.merged_at:
            return None
        comments = self._own.new_conversation(last).maintainer_comments()
        return RejectedPull(last.number, last.head.sha, comments)

    def own_pulls(self) -> Mapping[int, OwnPull]:
        return self._own.views

    def follow_pull(self, number: int) -> OwnPull | None:
        return self._own.follow(number)

    def forget_pull(self, issue: int) -> None:
        self._own.forget(issue)

    def check_log(self, check: FailedCheck) -> str:
        return check_log(self._api, check)

    def inbox(self, query: str, only: int | None, *, alone: bool) -> Inbox:
        self._inbox = GitHubInbox(self._api, self._users, query, only)
        self._follows_own = not alone
        return self._inbox

    def unblock(self, number: int) -> None:
        """Does nothing: on GitHub, a person can take the blocked label off."""

    def ensure_assigned(self, number: int) -> frozenset[str]:
        if self.login:
            return self._assign("POST", number)
        issue = self.read(number)
        return issue.assignees if issue else frozenset()

    def ensure_unassigned(self, number: int) -> None:
        if self.login:
            with suppress(NotFoundError):
                self._assign("DELETE", number)

    def ensure_label(self, number: int, label: str) -> None:
        url = self._api.url("issues", number, "labels")
        labels = self._api.write(list[Label | str], "POST", url, {"labels": [label]})
        self._cache.record_write(number, labels=label_names(labels))
        if label.lower() in map(str.lower, self._cache.labels) and not self._cache.get(number):
            self.read(number)

    def ensure_no_label(self, number: int, label: str) -> None:
        with suppress(NotFoundError):
            self._api.write(object, "DELETE", self._api.url("issues", number, "labels", label))
        cached = self._cache.get(number)
        self._cache.record_write(
            number, labels=cached.labels - {label.lower()} if cached else frozenset()
        )

    def ensure_comment(self, number: int, key: str, body: str, **facts: str) -> int:
        comment = posts.ensure_comment(self._api, self._users, number, key, body, facts)
        self._own.commented(number, comment)
        return comment.id

    def ensure_part(self, part: NewPart) -> int:
        number = posts.ensure_part(self._api, self._users, part).number
        self.read(number)  # lists lag, and a draining loop must not leave without it
        return number

    def ensure_pull(self, number: int, text: PullText) -> Pull:
        known = number in self._own.views
        pull, warnings = pull_writes.ensure_pull(self._api, number, text)
        self._own.record_write(pull, pushed=known)
        return Pull(pull.number, pull.html_url, warnings)

    def ensure_pull_base(self, number: int, base: str) -> None:
        self._own.record_write(pull_writes.ensure_pull_base(self._api, number, base), pushed=False)

    def pull_conversation(self, number: int) -> tuple[PullComment, ...]:
        return self._own.conversation(number)

    def ensure_answer(self, pull: int, key: str, body: str, **facts: str) -> None:
        answer = answers.Answer(self._api, self._users, pull, key, body, facts)
        self._own.commented(pull, answer.ensure_comment())

    def ensure_reply(self, pull: int, thread_id: str, key: str, body: str, **facts: str) -> None:
        facts["thread"] = thread_id
        answer = answers.Answer(self._api, self._users, pull, key, body, facts)
        self._own.commented(pull, answer.ensure_reply(thread_id))

    def request_review(self, pull: int, logins: Sequence[str]) -> None:
        request_review(self._api, pull, logins)

    def hand_back(self, pull: int) -> None:
        hand_back(self._api, pull, self._settings.blocked_label)
        self._own.follow(pull)

    def rerun_failed(self, checks: Sequence[FailedCheck]) -> bool:
        return self._reruns.start(checks)

    def markdown_branch_link(self, branch: str) -> str:
        return f"[{code(branch)}]({self._api.access.web}/{self.name}/tree/{quote(branch)})"

    def unblock_instructions(self, number: int) -> str:
        blocked = code(self._settings.blocked_label)
        ready = code(self._settings.ready_label)
        return (
            "comment `/loop` with what the agents should know, "
            f"or take {blocked} off and put {ready} on"
        )

    def _assign(self, verb: str, number: int) -> frozenset[str]:
        item = self._api.write(
            IssueReply,
            verb,
            self._api.url("issues", number, "assignees"),
            {"assignees": [self.login]},
        )
        self._cache.record_write(number, assignees=item.issue.assignees)
        return item.issue.assignees
