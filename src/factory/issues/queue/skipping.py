"""Tells the log, and the issue, why the loop has not started on it."""

from factory.issues.queue.admit import Admission
from factory.issues.services import Services
from factory.issues.texts import render_post
from factory.model.errors import PermanentError
from factory.model.issues import QUESTION_LABEL, Approval, Issue
from factory.state.rows import IssueRow


def objection_to(approval: Approval, *, by_hand: bool) -> str:
    """Why the issue may not instruct the loop. Empty if it may.

    Typing `--issue` stands in for the ready label, but not for reading an outsider's later edit.
    """
    if by_hand:
        return approval.bad_edit
    return approval.bad_label or approval.bad_edit


def skip_unapproved(services: Services, issue: Issue, objection: str) -> None:
    label = services.config.settings.ready_label
    advice = f"Someone with write permission must read it, and put `{label}` on again"
    problem = f"{objection[0].upper()}{objection[1:]}. {advice}"
    _comment(services, issue, render_post("skipped", problems=[problem], draft="", is_strict=False))
    _log(services, issue, objection)


def skip_for(services: Services, issue: Issue, problem: str) -> None:
    _comment(services, issue, render_post("skipped", problems=[problem], draft="", is_strict=False))
    _log(services, issue, problem)


def skip_unadmitted(services: Services, admission: Admission) -> None:
    """An issue that is assigned to someone else gets no comment."""
    entry = admission.entry
    if admission.kind == "not-ready":
        comment = render_post(
            "skipped",
            problems=entry.readiness.problems,
            drafted=entry.drafted,
            draft=entry.refinement.draft if entry.refinement else "",
            is_strict=services.config.settings.readiness == "strict",
        )
        _comment(services, entry.issue, comment)
    _log(services, entry.issue, admission.note)


def remove_question_label(services: Services, issue: Issue) -> None:
    if not issue.has(QUESTION_LABEL):
        return
    try:
        services.tracker.ensure_no_label(issue.number, QUESTION_LABEL)
    except PermanentError as error:
        warning = f"the {QUESTION_LABEL} label could not be taken off: {error}"
        services.events.warn(warning, issue.number)


def _comment(services: Services, issue: Issue, comment: str) -> None:
    try:
        services.tracker.ensure_comment(issue.number, "not-ready", comment)
    except PermanentError as error:
        services.events.warn(f"the comment could not be posted: {error}", issue.number)
    remove_question_label(services, issue)  # any question was about another text


def _log(services: Services, issue: Issue, note: str) -> None:
    row = IssueRow(state="skipped", title=issue.title, step=None, note=note)
    services.events.emit("SKIPPED", note, issue.number, issue=row)
