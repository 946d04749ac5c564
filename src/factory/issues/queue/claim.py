"""Claims an admitted issue: reads it afresh, begins or resumes its run, and assigns it.

`admit` judged a list that may lag, so whatever matters is checked again here.
"""

from dataclasses import dataclass, replace

from factory.engine.worker import Worker
from factory.issues.queue.admit import Admission, QueuedIssue
from factory.issues.queue.follow_up_run import follow_up_run, with_conversation
from factory.issues.queue.new_run import (
    linked_issues,
    resumable_run,
    run_with_comments,
    without_secrets,
)
from factory.issues.queue.skipping import (
    objection_to,
    remove_question_label,
    skip_for,
    skip_unapproved,
)
from factory.issues.queue.takeover import name_of_takeover
from factory.issues.run.causes import BlockCause
from factory.issues.run.discussion import (
    awaits_answer,
    dependency_warnings,
    text_digest,
)
from factory.issues.run.journal import Journal
from factory.issues.run.ladder import chosen_builder, objection_to_builder, with_builder
from factory.issues.run.listening import IssueListener
from factory.issues.run.model import Record, Run
from factory.issues.run.refinements import cached_ticket
from factory.issues.run.results import DELIVERY_STEPS, Interruption, RefineResult, Step
from factory.issues.run.runner import Ending
from factory.issues.run.workspace import IssueWorkspace, recover_commits
from factory.issues.services import Services
from factory.model.clock import iso, now
from factory.model.errors import PermanentError
from factory.model.issues import Approval, Issue, branch_for
from factory.model.usage import Usage
from factory.state.rows import IssueRow


@dataclass(frozen=True)
class Claimed:
    """The run is in the journal, and its steps may begin."""

    base_tip: str


class Claim:
    def __init__(
        self,
        services: Services,
        worker: Worker,
        journal: Journal,
        listener: IssueListener,
        admission: Admission,
    ) -> None:
        self._services = services
        self._tracker = services.tracker
        self._settings = services.config.settings
        self._worker = worker
        self._journal = journal
        self._listener = listener
        self._admission = admission
        self._entry = admission.entry
        self._number = admission.number

    def make(self) -> Claimed | Ending:
        """Claims the issue. If it cannot, it returns how the job ends."""
        approval = self._listener.read_approval()
        follow_up = self._entry.follow_up
        wanted: Run | Ending
        if follow_up:
            earlier = self._journal.runs
            wanted = follow_up_run(self._services, follow_up, earlier, approval) or "declined"
        else:
            wanted = self._ticket_run(approval)
        if not isinstance(wanted, Run):
            return wanted

        base_tip = ""
        unfinished = None
        if self._admission.kind == "block":
            run = self._refused_at_once(wanted)
        else:
            base_tip = self._services.origin.fetch()
            unfinished = self._run_to_resume(wanted)
            if unfinished:
                run = _brought_up_to_date(unfinished, wanted)
            else:
                run = self._with_reviewed_work(wanted)
            # A refiner only reads, and its draft may yet stop the ticket. So it needs no passing
            # base, and the issue is not assigned for it.
            if not run.needs_draft and not (self._base_allows(run, base_tip) and self._assign()):
                return "changed"

        if unfinished is None:
            self._journal.begin(run)
        elif run != unfinished:
            self._journal.amend(run)
        if approval and not follow_up:
            remove_question_label(self._services, approval.issue)
        self._log(run, is_resumed=unfinished is not None)
        return Claimed(base_tip)

    def _ticket_run(self, approval: Approval | None) -> Run | Ending:
        if approval is None:
            return "declined"
        if ending := self._reason_not_to_run(approval):
            return ending

        stacked_on = self._admission.stacked_on
        parent = self._tracker.own_pulls().get(stacked_on) if stacked_on else None
        if stacked_on and (parent is None or parent.state != "open"):
            return "changed"

        entry = self._entry
        run = run_with_comments(approval, self._settings, base_may_fail=entry.base_may_fail)
        run = with_builder(_with_refinement(run, entry), chosen_builder(approval), self._settings)
        if run.needs_draft and self._was_just_drafted(run, approval.issue):
            return self._after_unseen_draft(run)
        own_pull = self._tracker.own_pulls().get(self._number)
        if own_pull and own_pull.state == "open":  # it was labelled again
            run = with_conversation(run, self._tracker, own_pull.number)
        return replace(
            run,
            depends_on=tuple(map(str, entry.depends_on)),
            stacked_on=stacked_on,
            parent_pull=parent.number if parent else None,
            linked=linked_issues(approval, self._tracker),
        )

    def _reason_not_to_run(self, approval: Approval) -> Ending | None:
        entry = self._entry
        if self._comparable(approval.issue) != self._comparable(entry.issue):
            return "changed"
        if objection := objection_to(approval, by_hand=entry.by_hand):
            skip_unapproved(self._services, approval.issue, objection)
            return "declined"
        if objection := objection_to_builder(chosen_builder(approval), self._settings):
            skip_for(self._services, approval.issue, objection)
            return "declined"

        is_done = any(run.trigger == approval.trigger for run in self._journal.finished)
        if is_done and not entry.by_hand:
            return "declined"
        unfinished = resumable_run(self._journal.runs, approval.issue)
        if self._admission.kind != "block" and awaits_answer(approval, unfinished):
            return "declined"
        return None

    def _comparable(self, issue: Issue) -> Issue:
        others = issue.assignees - {self._tracker.login}
        return replace(without_secrets(issue).comparable_fields, assignees=others)

    def _was_just_drafted(self, run: Run, issue: Issue) -> bool:
        last = resumable_run(self._journal.runs, issue)
        return last is not None and last.ends_in(RefineResult.READY) and last.digest == run.digest

    def _after_unseen_draft(self, run: Run) -> Ending:
        """Ends the job for a run that has a draft which `admit` did not use.

        In a fleet, a second worker can be handed an issue that the first has just drafted.
        """
        if run.digest not in self._entry.outdated_refinements:
            return "changed"
        problem = "this machine and the coordinator trust different comments"
        self._services.events.warn(f"its draft cannot be used, as {problem}", self._number)
        return "declined"

    def _refused_at_once(self, run: Run) -> Run:
        """A run whose first record leads straight to a block."""
        cause = BlockCause.HAND_OVER if self._entry.follow_up else BlockCause.DEPENDENCY
        record = Record(Step.PREPARE, 1, Interruption.REFUSED, self._admission.note, cause=cause)
        return replace(run, records=(record,))

    def _run_to_resume(self, wanted: Run) -> Run | None:
        """The unfinished run goes on, unless the ticket has changed or its work is gone."""
        run = self._journal.unfinished
        if run is None or run.cause != wanted.cause:
            return None
        if run.has_started and not recover_commits(self._services, run):
            return None
        if self._was_continued_by_a_person(run):
            return None
        if run.cause != "ticket":
            is_still_asked_for = set(run.answers) <= set(wanted.answers)
            return run if run.pull == wanted.pull and is_still_asked_for else None
        has_outdated_draft = wanted.needs_draft and run.ends_in(RefineResult.READY)
        return run if text_digest(run) == text_digest(wanted) and not has_outdated_draft else None

    def _was_continued_by_a_person(self, run: Run) -> bool:
        """True if a person took the run's work over, and has pushed since."""
        store = self._services.store
        head = store.tip(branch_for(self._number))
        has_moved = run.has_started and head not in (None, run.start.head, run.candidate)
        return has_moved and store.kept(name_of_takeover(run)) is not None

    def _with_reviewed_work(self, wanted: Run) -> Run:
        """If the last run blocked only because its delivery was refused, this one starts there."""
        if not self._journal.runs or wanted.cause != "ticket":
            return wanted
        blocked = self._journal.run
        records = _records_before_refused_delivery(blocked)
        is_same_work = text_digest(blocked) == text_digest(wanted) and blocked.cause == "ticket"
        if not (records and is_same_work and recover_commits(self._services, blocked)):
            return wanted
        if self._was_continued_by_a_person(blocked):
            return wanted

        free = [replace(record, usage=Usage(), seconds=0, is_reused=True) for record in records]
        return replace(
            wanted,
            rules=replace(wanted.rules, rung=blocked.rules.rung),
            records=tuple(free),
            refinement=blocked.refinement,
            needs_draft=False,
            stacked_on=blocked.stacked_on,
            parent_pull=blocked.parent_pull,
        )

    def _base_allows(self, run: Run, base_tip: str) -> bool:
        workspace = IssueWorkspace(self._services, self._worker, self._number)
        if not run.rules.base_may_fail and not workspace.base_passes(base_tip):
            workspace.test_checkout.remove()
            return False
        self._worker.raise_if_stopped()
        return True

    def _assign(self) -> bool:
        """Returns False if another loop was quicker: its user is then among the assignees too."""
        tracker = self._tracker
        entry = self._entry
        if entry.follow_up or tracker.login is None or tracker.login in entry.issue.assignees:
            return True
        try:
            others = tracker.ensure_assigned(self._number) - {tracker.login}
            if others:
                tracker.ensure_unassigned(self._number)
        except PermanentError as error:
            warning = f"it could not be assigned, and is worked all the same: {error}"
            self._services.events.warn(warning, self._number)
            return True
        return not others

    def _log(self, run: Run, *, is_resumed: bool) -> None:
        title = cached_ticket(run.title, run.body, self._tracker.name).title
        text = title if run.cause == "ticket" else f"follow-up ({run.cause}): {title}"
        row = IssueRow(
            state="working",
            title=title,
            worker=self._worker.number,
            since=iso(now()),
            note="",
            machine=self._services.machine,
        )
        if is_resumed:
            text = f"resumed: {text}"
        else:
            row.update({"tests": None, "review": None})

        events = self._services.events
        events.emit("TAKE", text, self._number, issue=row)
        for warning in (
            *self._entry.readiness.warnings,
            *dependency_warnings(run, self._tracker.name),
        ):
            events.warn(warning, self._number)


def _records_before_refused_delivery(run: Run) -> list[Record]:
    """The records up to the passed review. Empty if the run did not block at its delivery."""
    halt = run.latest(Step.HALT)
    if halt is None or halt.cause not in (BlockCause.REFUSED, BlockCause.ERROR):
        return []
    records = list(run.records[: run.records.index(halt)])
    if records[-1].step not in DELIVERY_STEPS:
        return []
    while records and records[-1].step in DELIVERY_STEPS:
        records.pop()
    return [record for record in records if record.result is not Interruption.POSTPONED]


def _with_refinement(run: Run, entry: QueuedIssue) -> Run:
    """Keeps the refinement only if the ticket and its comments are as the refiner read them."""
    if entry.refinement and entry.refinement.digest == run.digest:
        return replace(run, refinement=entry.refinement, needs_draft=entry.needs_draft)
    return replace(run, needs_draft=entry.needs_draft or entry.refinement is not None)


def _brought_up_to_date(run: Run, wanted: Run) -> Run:
    """Once its work has begun, a run learns only of new comments and linked issues."""
    if run.cause != "ticket":
        return run
    if wanted.rules.chosen_builder != run.rules.chosen_builder:  # a maintainer has chosen anew
        choice = wanted.rules
        rules = replace(run.rules, chosen_builder=choice.chosen_builder, rung=choice.rung)
        run = replace(run, rules=rules)
    if not run.has_started:
        return replace(wanted, id=run.id, rules=run.rules, records=run.records)
    return replace(
        run,
        comments=wanted.comments,
        comments_left_out=wanted.comments_left_out,
        linked=wanted.linked,
    )
