"""What happened to one issue, from its journal, its row in the status and the history."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from factory.issues.run.answers import ReviewReport, read_review
from factory.issues.run.causes import advice_for
from factory.issues.run.decide import Action, decide
from factory.issues.run.model import DRAFT_CAUSE, Record, Run, latest_in
from factory.issues.run.refinements import completed
from factory.issues.run.results import (
    DeliverResult,
    Interruption,
    PushResult,
    ReviewResult,
    Step,
    TestResult,
    UnknownResult,
)
from factory.issues.run.step import Evidence, definition, evidence_in
from factory.model.issues import branch_for, issue_of_branch
from factory.model.usage import Usage
from factory.state.pulls import PullState
from factory.state.rows import IssueRow, QueueRow
from factory.text.plain import tail
from factory.tickets.draft import CompletedTicket
from factory.ui.formatting import join_present, on_machine, parse_time
from factory.ui.status_text import current_step, is_listed_in_queue

_TAKE_OVER = "Take the pull request on from here, or comment `/loop` on it with what to do."
_TEST_OUTPUT_LINES = 15


class PullEnd(NamedTuple):
    """How and when a pull request ended."""

    state: str  # "merged" or "closed"
    at: datetime


class JudgedCriterion(NamedTuple):
    """An acceptance criterion, with the reviewer's judgement and the grounds for it."""

    text: str
    judgement: str
    grounds: str


@dataclass(frozen=True)
class IssueSummary:
    """The facts about one issue that `show`, the report and the demo print."""

    number: int
    runs: list[Run]
    row: IssueRow  # empty if the status has none for it
    queue_row: QueueRow  # likewise
    pull_end: PullEnd | None
    pull: PullState | None = None  # while it is open
    last_act: str = ""  # "RETRY" or "TAKEOVER", if no job on it has ended since
    may_be_blocked: bool = True  # False once the loop has seen it closed or without the label

    @property
    def title(self) -> str:
        if self.runs:
            return self.runs[-1].title
        return self.row.get("title") or self.queue_row.get("title") or ""

    @cached_property
    def state(self) -> str:
        """One of `IssueState`, or `queued`, `merged` or `closed`."""
        is_queued = bool(self.queue_row) and is_listed_in_queue(self.queue_row, self.row)
        if not is_queued and self.row.get("state") in ("working", "skipped", "asked"):
            return str(self.row.get("state"))
        if not self.runs:
            return "queued" if is_queued else str(self.row.get("state"))

        state = self._state_in_journal()
        is_still_so = (state == "pr" and self.pull) or (state == "blocked" and self.may_be_blocked)
        return "queued" if is_queued and not is_still_so else state

    @property
    def shown_state(self) -> str:
        """As `state`, unless a person has since dealt with its block or its question."""
        if self.state not in ("blocked", "asked", "stopped"):
            return self.state
        if self.last_act == "TAKEOVER":
            return "taken over"
        if self.last_act == "RETRY" and self.state != "stopped":
            return "retried"
        return "unblocked" if self.state == "blocked" and not self.may_be_blocked else self.state

    def _state_in_journal(self) -> str:
        if self.pull_end and not self._restarted_after(self.pull_end.at):
            return self.pull_end.state
        if self.runs[-1].cause != "ticket":
            return "pr"  # however a follow-up ends, its pull request stays open

        outcome = decide(self.runs[-1])
        return "stopped" if isinstance(outcome, Action) else outcome

    @property
    def note(self) -> str:
        """The detail that goes with the state: the current step, or why the issue is held up."""
        if self.state == "working":
            return current_step(self.row)
        if self.state == "pr" and self.runs:
            return self._follow_up_note()
        if self.halt:
            return self.halt.text
        if self.state == "queued":
            return self.queue_row.get("note") or self.row.get("note") or ""
        return self.row.get("note") or ""

    @property
    def short_note(self) -> str:
        """The note and the machines, for a list that gives the issue one line."""
        note = self.note if self.state in ("working", "stopped") else ""
        return join_present(", ", note, on_machine(", ".join(self.machines)).strip())

    @property
    def awaited_follow_up(self) -> str:
        """A clause, if its open pull request is about to change."""
        if self.note:
            return self.note
        if self.pull and self.pull.has_feedback:
            return "a maintainer's feedback has no answer yet"
        return "more work on it is queued" if self.queue_row else ""

    @property
    def taken(self) -> str:
        """A clause, if a person has its pull request."""
        return self.pull.taken if self.pull else ""

    @property
    def head(self) -> str | None:
        """The last commit of its pull request."""
        if self.pull and self.pull.head:
            return self.pull.head
        return self.delivery.commit if self.delivery else None

    @property
    def has_work(self) -> bool:
        """True if `loop takeover` has something to hand over."""
        return any(record.step is Step.BUILD for record in self.records)

    @property
    def cause(self) -> str:
        return self.halt.cause if self.halt else "unknown"

    @property
    def flaky_tests(self) -> list[str]:
        """The tests that failed and then passed on one commit, in any of its runs."""
        tests = [record for record in self.records if record.step is Step.TEST]
        passed = {record.commit for record in tests if record.result is TestResult.PASS}
        names = []
        for record in tests:
            if record.commit in passed:
                names += [*record.subjects("flaky"), *record.subjects("failed")]
        return list(dict.fromkeys(names))

    @property
    def machines(self) -> list[str]:
        """The fleet worker that is working on it, or else all that have worked on it."""
        if self.state != "working":
            return machines_of(self.records)
        machine = self.row.get("machine")
        return [machine] if machine else []

    @property
    def agent_machines(self) -> list[str]:
        """The fleet workers on which an agent ran for this issue."""
        return machines_of(
            record
            for record in self.records
            if definition(record.step).uses_agent and not is_lost(record)
        )

    @cached_property
    def records(self) -> list[Record]:
        return [record for run in self.runs for record in run.records]

    @property
    def last_step_at(self) -> datetime | None:
        return parse_time(self.records[-1].at) if self.records else None

    @property
    def usage(self) -> Usage:
        return sum((run.usage for run in self.runs), Usage())

    @property
    def seconds(self) -> float:
        return sum(record.seconds for record in self.records)

    @property
    def rounds(self) -> int:
        """The number of rounds in which a builder ran, over all runs."""
        total = 0
        for run in self.runs:
            builds = [record for record in run.records if record.step is Step.BUILD]
            total += len({build.round for build in builds if not is_lost(build)})
        return total

    @property
    def depends_on(self) -> list[str]:
        """References such as `#4`. The issue that it is stacked on comes first."""
        refs = [ref for run in self.runs for ref in run.depends_on]
        if self.runs and self.runs[-1].stacked_on:
            refs.insert(0, f"#{self.runs[-1].stacked_on}")
        return list(dict.fromkeys(refs))

    @property
    def stacked_on(self) -> int | None:
        """The issue whose branch its pull request still targets."""
        if self.pull and self.pull.base:
            return issue_of_branch(self.pull.base)
        delivered = [run for run in self.runs if run.latest(DeliverResult.OK)]
        if not delivered:
            return None
        run = delivered[-1]
        if run.stacked_on and run.has_started and run.start.target == branch_for(run.stacked_on):
            return run.stacked_on
        return None

    @property
    def link(self) -> str:
        """The address of its pull request.

        If another machine opened that, the journal here may hold only a follow-up that replied,
        or no delivery at all.
        """
        for record in reversed(self.records):
            if isinstance(record.result, DeliverResult):
                return record.text
        return self.row.get("pr") or (self.pull.url if self.pull else "")

    @cached_property
    def delivery(self) -> Record | None:
        return latest_in(self.runs, DeliverResult.OK)

    @property
    def changed_files(self) -> tuple[str, ...]:
        return self.delivery.paths if self.delivery else ()

    @property
    def is_draft(self) -> bool:
        """A person's choice on GitHub counts, once the loop has seen it."""
        if self.pull and self.pull.draft is not None:
            return self.pull.draft
        return self.was_delivered_as_draft

    @property
    def draft_reason(self) -> str:
        if not self.was_delivered_as_draft:
            return "it is marked as one on GitHub"
        return self.faults or "it changes the test runner's settings, which may hide tests"

    @property
    def faults(self) -> str:
        """What the loop's checks found against the change. Empty if nothing."""
        return "; ".join(found.summary for found in self.evidence if found.is_good is False)

    @property
    def was_delivered_as_draft(self) -> bool:
        return self.delivery is not None and self.delivery.cause == DRAFT_CAUSE

    @property
    def halt(self) -> Record | None:
        """The record of why the issue is blocked, or why its follow-up needs a person."""
        was_given_back = self.state == "pr" and self.last_act == "RETRY"
        if self.runs and self.state in ("blocked", "pr") and not was_given_back:
            return self.runs[-1].latest(Step.HALT)
        return None

    @property
    def question(self) -> str:
        """The full text of the question that awaits an answer."""
        if self.state == "asked" and self.runs and self.runs[-1].questions:
            return self.runs[-1].questions[-1].text
        return ""

    @property
    def answers(self) -> list[str]:
        """What maintainers answered to the agents' questions."""
        return [record.text for record in self.records if record.step is Step.ANSWER]

    @property
    def drafted_sections(self) -> tuple[str, ...]:
        """The parts of the ticket that the refiner wrote."""
        return self._completed_ticket().drafted if self.runs else ()

    @property
    def advice(self) -> str:
        """What the user should do about the halt, if there is one."""
        if not self.halt:
            return ""
        return _TAKE_OVER if self.state == "pr" else advice_for(self.runs[-1])

    @cached_property
    def review(self) -> ReviewReport | None:
        record = latest_in(self._runs_with_evidence(), ReviewResult.PASS, ReviewResult.FIX)
        return read_review(record.text) if record else None

    @property
    def has_findings(self) -> bool:
        return self.review is not None and self.review.has_findings

    @property
    def criteria(self) -> list[JudgedCriterion]:
        if not self.review:
            return []
        judged = []
        for number, text in enumerate(self._completed_ticket().ticket.criteria, 1):
            judgement, grounds = self.review.criteria.get(number, ("not judged", ""))
            judged.append(JudgedCriterion(text, judgement, grounds))
        return judged

    @cached_property
    def evidence(self) -> list[Evidence]:
        """What the loop's own checks found out about the change."""
        return [found for found in evidence_in(self._runs_with_evidence()) if found.summary]

    @property
    def test_output(self) -> str:
        """The end of the last test run's output, if the run halted."""
        if not self.halt:
            return ""
        test = self.runs[-1].latest(TestResult.PASS, TestResult.FAIL)
        if test is None:
            return ""
        lines = tail(test.text, 2000).strip().split("\n")
        return "\n".join(lines[-_TEST_OUTPUT_LINES:])

    def _follow_up_note(self) -> str:
        run = self.runs[-1]
        if self.halt:
            return f"its follow-up ({run.cause}) needs you: {self.halt.text}"
        if isinstance(decide(run), Action):
            return f"its follow-up ({run.cause}) is not finished"
        return ""

    def _completed_ticket(self) -> CompletedTicket:
        run = self.runs[-1]
        return completed(run, self.number, run.draft, "")

    def _runs_with_evidence(self) -> list[Run]:
        """Returns the runs that pushed to its pull request or, if it has none, the last run."""
        if self.state in ("pr", "merged", "closed"):
            return [run for run in self.runs if run.latest(PushResult.OK, DeliverResult.OK)]
        return self.runs[-1:]

    def _restarted_after(self, end: datetime) -> bool:
        """True if the issue was labelled again, or got a new pull request, after `end`.

        A follow-up that merely ran on for a moment does not count.
        """
        for run in self.runs:
            for record in run.records:
                counts = run.cause == "ticket" or record is self.delivery
                at = parse_time(record.at)
                if counts and at and at > end:
                    return True
        return False


def machines_of(records: Iterable[Record]) -> list[str]:
    return list(dict.fromkeys(record.machine for record in records if record.machine))


def is_lost(record: Record) -> bool:
    """True if the record only marks that a builder's edits stayed on another machine.

    Such a record counts neither as an agent run nor as a round.
    """
    return record.result is Interruption.EDITS_LOST


def result_name(record: Record) -> str:
    """Returns the name of the result in its enum, such as OK or FAIL, which many steps share."""
    return "" if isinstance(record.result, UnknownResult) else record.result.name
