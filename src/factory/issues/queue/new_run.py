"""Makes a run from an issue: its text, its trusted comments and the issues that it links to."""

import secrets
from collections.abc import Sequence
from dataclasses import replace

from factory.config.settings import Settings
from factory.issues.run.discussion import comments_for_agents, text_digest
from factory.issues.run.journal import unfinished_run
from factory.issues.run.model import LinkedIssue, Run, RunRules
from factory.issues.run.refinements import cached_ticket
from factory.model.issues import Approval, Issue
from factory.text.hidden import visible
from factory.text.masking import mask
from factory.text.plain import excerpt, one_line, printable
from factory.trackers.protocol import Tracker

MOST_LINKED_ISSUES = 5
LONGEST_LINKED_BODY = 6000  # characters


def new_run(issue: Issue, trigger: str, settings: Settings, *, base_may_fail: bool = False) -> Run:
    issue = without_secrets(issue)
    return Run(
        id=secrets.token_hex(6),
        trigger=trigger,
        title=issue.title,
        body=issue.body,
        labels=tuple(sorted(issue.labels)),
        rules=RunRules(
            settings.max_rounds,
            settings.max_issue_tokens,
            settings.proof,
            base_may_fail,
            max_issue_usd=settings.max_issue_usd,
            top_rung=len(settings.escalate_to),
        ),
        type_name=issue.type_name,
    )


def run_with_comments(
    approval: Approval, settings: Settings, *, base_may_fail: bool = False
) -> Run:
    run = new_run(approval.issue, approval.trigger, settings, base_may_fail=base_may_fail)
    only_answers = not settings.issue_comments
    comments, left_out = comments_for_agents(approval.comments, only_answers=only_answers)
    return replace(
        run, comments=comments, comments_left_out=left_out, approved_at=approval.approved_at
    )


def linked_issues(approval: Approval, tracker: Tracker) -> tuple[LinkedIssue, ...]:
    """Reads the first few issues of this repo that the ticket mentions, if they can be trusted."""
    issue = approval.issue
    references = cached_ticket(issue.title, issue.body, tracker.name).references
    numbers = [ref.number for ref in references if not ref.repo and ref.number != issue.number]
    found = []
    for number in numbers[:MOST_LINKED_ISSUES]:
        if linked := tracker.linked_issue(number, approval):
            body = excerpt(printable(visible(linked.body)).strip(), LONGEST_LINKED_BODY)
            found.append(LinkedIssue(number, one_line(visible(linked.title)), body))
    return tuple(found)


def resumable_run(runs: Sequence[Run], issue: Issue) -> Run | None:
    """The unfinished run of this very text, if there is one."""
    run = unfinished_run(runs)
    if run and run.cause == "ticket" and text_digest(run) == text_digest(issue):
        return run
    return None


def without_secrets(issue: Issue) -> Issue:
    """The issue as a journal may hold it. A fleet passes journals through its server."""
    return replace(issue, title=mask(issue.title), body=mask(issue.body))
