"""Takes an issue that was admitted from a list that may lag: reads it afresh, begins or resumes its run, claims it."""

import secrets
from dataclasses import replace
from typing import Literal

from factory.model.clock import iso, now
from factory.model.errors import Rejected
from factory.model.issues import Approval, Issue
from factory.pipeline.admit import Verdict
from factory.pipeline.decide import Outcome
from factory.pipeline.follow import FollowUp
from factory.pipeline.messages import skip_comment
from factory.pipeline.plant import Plant
from factory.pipeline.prompts import follow_up_brief
from factory.pipeline.run import Record, Rules, Run, Step
from factory.pipeline.task import Task
from factory.process.meanwhile import meanwhile
from factory.text.masking import mask

# later: from the back of the queue. changed: to be admitted again. declined: not until the issue changes.
Ending = Outcome | Literal["stopped", "later", "changed", "declined"]


def take(task: Task, verdict: Verdict) -> Ending | None:
    """None where the work may go on."""
    entry, doomed = verdict.entry, verdict.kind == "doomed"
    with meanwhile(lambda: "" if doomed else task.plant.origin.fetch()) as base:
        run = _follow_up_run(task, entry.follow_up) if entry.follow_up else _ticket_run(task, verdict)
    if not isinstance(run, Run):
        return run
    if doomed:
        cause = "hand-over" if entry.follow_up else "dependency"
        run = replace(run, records=(Record(Step.PREPARE, 1, "refused", verdict.note, cause=cause),))
    elif not (_base_allows(task, run, base.result()) and (entry.follow_up or _claim(task, entry.issue))):
        return "changed"
    resumed = not doomed and _goes_on(task, run)
    if not resumed:
        task.journal.begin(run)
    words = ["resumed"] * resumed + [f"follow-up ({run.cause})"] * (run.cause != "ticket") + [task.ticket.title]
    facts = {"title": task.ticket.title, "worker": task.worker.number, "since": iso(now()), "note": ""}
    facts["machine"] = task.plant.machine
    task.say(
        "TAKE", ": ".join(words), state="working", **facts, **dict.fromkeys([] if resumed else ["tests", "review"])
    )
    for warning in entry.readiness.warnings:
        task.say("WARN", warning)
    return None


def objection_to(approval: Approval, *, by_hand: bool) -> str:
    """Whoever types `--issue` stands in for the label, but has not seen a stranger's later edit."""
    return approval.bad_edit if by_hand else approval.bad_label or approval.bad_edit


def skip(plant: Plant, issue: Issue, note: str, problems: list[str] | None = None) -> None:
    """With `problems`, the issue is told too."""
    if problems:
        try:
            plant.tracker.ensure_comment(issue.number, "not-ready", skip_comment(problems))
        except Rejected as error:
            plant.events.emit("WARN", f"the comment could not be posted: {error}", issue.number)
    plant.events.emit("SKIPPED", note, issue.number, state="skipped", title=issue.title, step=None, note=note)


def _ticket_run(task: Task, verdict: Verdict) -> Run | Ending:
    entry, tracker = verdict.entry, task.plant.tracker
    approval = tracker.approval(task.number)
    if approval is None:
        return "declined"
    if _essence(approval.issue, tracker.login) != _essence(entry.issue, tracker.login):
        return "changed"
    if objection := objection_to(approval, by_hand=task.by_hand):
        advice = f"Someone with write permission must read it, and put `{task.settings.ready_label}` on again"
        skip(task.plant, approval.issue, objection, [f"{objection[0].upper()}{objection[1:]}. {advice}"])
        return "declined"
    if not task.by_hand and any(run.trigger == approval.trigger for run in task.journal.finished):
        return "declined"
    parent = tracker.own_pulls().get(verdict.stacked_on) if verdict.stacked_on else None
    if verdict.stacked_on and not (parent and parent.state == "open"):
        return "changed"
    run = _new_run(task, approval.issue, approval.trigger, base_may_fail=entry.base_may_fail)
    depends_on = tuple(map(str, entry.depends_on))
    return replace(
        run, depends_on=depends_on, stacked_on=verdict.stacked_on, parent_pull=parent.number if parent else None
    )


def _follow_up_run(task: Task, follow_up: FollowUp) -> Run:
    """With the ticket as it was approved. Should the journal be lost, an edit by a stranger must not slip in."""
    pull, parent = follow_up.pull, follow_up.parent
    if last := next(reversed(task.journal.runs), None):
        issue = Issue(task.number, last.title, last.body, frozenset(last.labels))
    elif (approval := task.plant.tracker.approval(task.number)) and approval.unchanged:
        issue = approval.issue
    else:
        issue = Issue(task.number, pull.title, "")
    run = _new_run(task, issue, follow_up.trigger)
    return replace(
        run,
        cause=follow_up.cause,
        rules=replace(run.rules, may_build=follow_up.may_build),
        depends_on=last.depends_on if last else (),
        stacked_on=parent.issue if parent else None,
        parent_pull=parent.number if parent else None,
        pull=pull.number,
        brief="" if follow_up.hand_over else follow_up_brief(task, follow_up),
        answers=tuple(item.id for item in pull.feedback) if follow_up.cause == "comment" else (),
    )


def _new_run(task: Task, issue: Issue, trigger: str, *, base_may_fail: bool = False) -> Run:
    rules = Rules(task.settings.max_rounds, task.settings.max_issue_tokens, task.settings.proof, base_may_fail)
    issue = without_secrets(issue)
    return Run(secrets.token_hex(6), trigger, issue.title, issue.body, tuple(sorted(issue.labels)), rules)


def _goes_on(task: Task, wanted: Run) -> bool:
    """An unfinished run goes on with the ticket as it was taken, unless a changed one has been approved since."""
    run = task.journal.unfinished
    if run is None or run.cause != wanted.cause or (run.has_started and not task.store.has(run.work)):
        return False
    if run.cause != "ticket":
        return run.pull == wanted.pull
    return (run.title, run.body) == (wanted.title, wanted.body) or (run.trigger == wanted.trigger and not task.by_hand)


def _base_allows(task: Task, run: Run, base: str) -> bool:
    task.base = base
    if not (run.rules.base_may_fail or task.base_is_green(task.base)):
        task.bench.remove()
        return False
    task.worker.checkpoint()
    return True


def without_secrets(issue: Issue) -> Issue:
    """As a journal may hold it, since a fleet passes journals around."""
    return replace(issue, title=mask(issue.title), body=mask(issue.body))


def _essence(issue: Issue, login: str | None) -> Issue:
    return replace(without_secrets(issue), url="", updated_at="", blocked_by=(), assignees=issue.assignees - {login})


def _claim(task: Task, issue: Issue) -> bool:
    """Of two loops that take one issue, the one whose assignment finds someone else there yields."""
    tracker = task.plant.tracker
    if tracker.login is None or tracker.login in issue.assignees:
        return True
    try:
        if not tracker.ensure_assigned(task.number) - {tracker.login}:
            return True
        tracker.ensure_unassigned(task.number)
    except Rejected as error:
        task.say("WARN", f"it could not be assigned, and is worked all the same: {error}")
        return True
    return False
