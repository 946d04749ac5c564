"""Notices what people do to an issue while it is being worked: edits, comments, cancellations."""

from typing import Protocol

from factory.issues.pulls.stack import closed_with_its_target, fresh_pull
from factory.issues.run.discussion import HandApproval, text_digest, with_later_comments
from factory.issues.run.journal import Journal
from factory.issues.services import Services
from factory.model.errors import Stopped
from factory.model.issues import HANDS_OFF_LABEL, Approval, Issue, issue_of_branch
from factory.model.pulls import OwnPull


class TicketEdited(Stopped):
    """What the run was asked to do has changed, so the issue is admitted and built anew."""


class Listener(Protocol):
    """Either method raises Stopped if people no longer want the run."""

    def check_last_poll(self) -> None: ...

    def check_freshly(self) -> None: ...


class IssueListener:
    """It adds new comments to the run. It raises Stopped if the run should not go on."""

    def __init__(
        self, services: Services, journal: Journal, hand_approval: HandApproval | None = None
    ) -> None:
        """`hand_approval` is given under `--issue`, which needs no ready label."""
        self._services = services
        self._tracker = services.tracker
        self._settings = services.config.settings
        self._journal = journal
        self._hand_approval = hand_approval
        self._last_read: Issue | None = None  # the issue when its comments were last read

    def read_approval(self) -> Approval | None:
        """Reads the issue and its trusted comments afresh."""
        approval = self._tracker.approval(self._journal.number)
        if approval is None:
            return None
        self._last_read = approval.issue
        return self._hand_approval.applied_to(approval) if self._hand_approval else approval

    def check_last_poll(self) -> None:
        """Makes no request unless the last poll shows that the issue has changed."""
        if self._journal.run.pull:
            return
        for issue in self._tracker.queue().issues:
            if issue.number == self._journal.number and self._has_changed(issue):
                self._hear_changes(issue)

    def check_freshly(self) -> None:
        """Reads the issue, or a follow-up's pull request, before a step that cannot be undone."""
        run = self._journal.run
        number = self._journal.number
        if run.pull:
            pull = fresh_pull(self._tracker, number, run.pull)
            reason = why_pull_is_cancelled(pull, self._settings.base, was_taken=run.was_taken)
            if reason and not closed_with_its_target(self._services, run, pull):
                raise Stopped(reason)
            is_withdrawn = set(run.answers) - {feedback.id for feedback in pull.feedback}
            if is_withdrawn and run.has_started:
                raise TicketEdited("a comment that it answers was deleted, or has been answered")
            return

        issue = self._tracker.read(number)
        needed_label = None if self._hand_approval else self._settings.ready_label
        if reason := why_issue_is_cancelled(issue, self._tracker.login, needed_label):
            raise Stopped(reason)
        if needed_label and (taken := self._why_own_pull_is_taken()):
            raise Stopped(f"a person has taken its pull request over: {taken}")
        # Nothing in the issue itself shows for certain that a comment was edited.
        if issue and self._last_read and (self._has_changed(issue) or issue.comment_count):
            self._hear_changes(issue)

    def _why_own_pull_is_taken(self) -> str:
        """An issue that was labelled again may still have an open pull request."""
        known = self._tracker.own_pulls().get(self._journal.number)
        pull = self._tracker.follow_pull(known.number) if known and known.state == "open" else None
        return pull.taken if pull and pull.state == "open" else ""

    def _has_changed(self, issue: Issue) -> bool:
        last = self._last_read
        if last is None:
            return False
        return text_digest(issue) != text_digest(last) or issue.comment_count != last.comment_count

    def _hear_changes(self, seen: Issue) -> None:
        approval = self.read_approval()
        if approval is None:
            return
        self._last_read = seen  # a list that lags would otherwise be read again at every step

        # After an outsider's edit, the run goes on with the text that was approved.
        run = self._journal.run
        if approval.unchanged and text_digest(approval.issue) != text_digest(run):
            raise TicketEdited("the ticket was edited, so it starts again from the new text")
        amended = with_later_comments(run, approval, only_answers=not self._settings.issue_comments)
        if amended != run:
            self._journal.amend(amended)


def why_issue_is_cancelled(issue: Issue | None, login: str | None, ready_label: str | None) -> str:
    """Empty if people still want the loop's user, `login`, to work on it."""
    if issue is None or not issue.open:
        return "the issue was closed"
    if ready_label and not issue.has(ready_label):
        return f"the {ready_label} label was taken off"
    if issue.has(HANDS_OFF_LABEL):
        return f"a person has taken it over: it has the {HANDS_OFF_LABEL} label"
    if others := sorted(issue.assignees - {login}):
        return f"the issue was given to {', '.join(others)}"
    return ""


def why_pull_is_cancelled(pull: OwnPull | None, base: str, *, was_taken: bool) -> str:
    """Empty if a follow-up on it may go on. The loop never reopens what a person has closed."""
    if pull is None or pull.state != "open":
        return "the pull request is no longer open"
    if pull.base != base and not issue_of_branch(pull.base):
        return f"a person has pointed the pull request at {pull.base}"
    if pull.taken and not was_taken:
        return f"a person has taken the pull request over: {pull.taken}"
    return ""
