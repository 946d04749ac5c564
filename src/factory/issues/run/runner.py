"""Does one run's steps: it asks `decide` for the next, does it, and records it in the journal."""

import time
import traceback
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from factory.engine.worker import Worker
from factory.issues.run.causes import BlockCause
from factory.issues.run.context import PaidWork, StepContext
from factory.issues.run.decide import Action, Outcome, decide, is_at_last_step
from factory.issues.run.discussion import question_line
from factory.issues.run.journal import Journal
from factory.issues.run.ladder import next_attempt
from factory.issues.run.listening import IssueListener
from factory.issues.run.model import Record
from factory.issues.run.results import (
    DELIVERY_STEPS,
    BaseResult,
    DeliverResult,
    EscalateResult,
    HaltResult,
    Interruption,
    RefineResult,
    Step,
)
from factory.issues.run.step import definition
from factory.issues.run.suite import retest_base
from factory.issues.run.workspace import SetUpFailed
from factory.issues.services import Services
from factory.model.clock import iso, now
from factory.model.errors import PermanentError, Stopped, TemporaryError, TicketError
from factory.model.usage import Usage
from factory.state.rows import IssueRow
from factory.text.plain import one_line, printable, tail
from factory.workspace.git_errors import ContentRefused

# How a job on an issue ends. A fleet stores these words.
Ending = (
    Outcome
    | Literal[
        "asked",  # the run waits for a maintainer's answer
        "stopped",  # the loop or a person stopped it
        "later",  # it goes to the back of the queue
        "changed",  # it must be admitted again
        "declined",  # it must not be tried again until the issue changes
        "failed",  # the loop could not work it, and tries again at the next full poll
    ]
)


@dataclass(frozen=True)
class Runner:
    services: Services
    worker: Worker
    journal: Journal
    listener: IssueListener
    base_tip: str = ""

    def advance(self) -> Ending:
        """Does steps until the run ends or has to wait."""
        while isinstance(action := decide(self.journal.run), Action):
            if not is_at_last_step(self.journal.run):
                self.worker.raise_if_stopped()
            record = self._timed(action)

            run = self.journal.run
            following = decide(replace(run, records=(*run.records, record)))
            # The end is logged before it is recorded, so that no crash can leave it unlogged.
            if not isinstance(following, Action):
                _conclude(self._context(action), following, record)
            elif following.step is Step.ANSWER:
                _announce_question(self._context(action))
            self._add(record)

            if ending := self._reason_to_wait(self._context(action), following):
                return ending
        return action

    def _context(self, action: Action) -> StepContext:
        journal = self.journal
        return StepContext(
            self.services, self.worker, journal.number, journal.runs, action, self.base_tip
        )

    def _timed(self, action: Action) -> Record:
        row = IssueRow(
            state="working",
            title=self._context(action).completed.ticket.title,
            step=action.step,
            round=action.round,
            worker=self.worker.number,
        )
        self.services.events.update_issue(self.journal.number, row)

        began = time.monotonic()
        context = self._context(action)
        record = self._record_of(context)
        if agent_run := context.paid_work.run:
            record = replace(record, agent=agent_run.agent, model=one_line(agent_run.result.model))
        return replace(
            record,
            at=iso(now()),
            seconds=round(time.monotonic() - began, 2),
            worker=self.worker.number,
            machine=self.services.machine,
        )

    def _record_of(self, context: StepContext) -> Record:
        """Does the step. A failure becomes its record, unless the job has to stop."""
        action = context.action
        try:
            return self.worker.with_retries(
                lambda: self._do(action, context.paid_work), action.step
            )
        except Stopped:
            raise
        except PermanentError as error:
            if action.step is Step.HALT:
                raise
            return _record_of_a_refusal(context, error)
        except SetUpFailed as failure:
            with suppress(TemporaryError):
                self.services.origin.fetch()  # a newer tip may pass
            base_fails = not context.run.rules.base_may_fail and not retest_base(context)
            if base_fails and (reason := self.services.base_health.why_queue_waits):
                raise Stopped(reason) from None
            return context.record(Interruption.COULD_NOT_RUN, one_line(tail(str(failure), 600)))
        except Exception as error:
            if action.step is Step.BLOCK:
                raise
            return _record_of_a_bug(context, error)

    def _do(self, action: Action, paid_work: PaidWork) -> Record:
        step = definition(action.step)
        if step.is_irreversible:
            self.listener.check_freshly()
        elif step.reads_comments:
            self.listener.check_last_poll()
        return step.run(replace(self._context(action), paid_work=paid_work))

    def _add(self, record: Record) -> None:
        def add_if_missing() -> None:
            run = self.journal.run
            if run.records and run.records[-1] is record:
                return
            if record.result is EscalateResult.OK:
                self.journal.begin(next_attempt(run, record))
            else:
                self.journal.add(record)

        try:
            add_if_missing()
        except OSError:  # the step is done, and must not be repeated because the disk is full
            self.worker.with_retries(add_if_missing)
        if record.usage != Usage():
            usage = self.journal.usage
            spent = IssueRow(tokens=usage.tokens, cost_usd=usage.cost_usd)
            self.services.events.update_issue(self.journal.number, spent)

    def _reason_to_wait(self, context: StepContext, following: Action | Outcome) -> Ending | None:
        last = context.run.records[-1]
        if context.run.is_asking:
            return "asked"
        if last.result is RefineResult.READY:
            # The draft may bring a risk, dependencies or paths, so it is admitted like any ticket.
            row = IssueRow(state="stopped", step=None, note="drafted; back in the queue")
            context.log("REFINE", "the draft is written", row)
            return "changed"
        if isinstance(following, Action) and following.later:
            note = f"back in the queue: {one_line(last.text, 200)}"
            if last.result is BaseResult.FAIL:
                note = (
                    self.services.base_health.why_queue_waits or "its base commit fails the tests"
                )
            context.log("WAITING", note, {"state": "stopped", "note": note})
            return "later"
        return None


def _record_of_a_refusal(context: StepContext, error: PermanentError) -> Record:
    reason = one_line(str(error))
    if isinstance(error, ContentRefused):
        return context.record(Interruption.REFUSED, reason, cause=BlockCause.CONTENT)

    # A follow-up's own push can remove its trigger, so it might never be admitted again.
    may_wait = context.run.cause == "ticket" and context.action.step in DELIVERY_STEPS
    is_first = not context.run.latest(Interruption.POSTPONED)
    if may_wait and is_first and not isinstance(error, TicketError):
        return context.record(Interruption.POSTPONED, reason)
    return context.record(Interruption.REFUSED, reason)


def _record_of_a_bug(context: StepContext, error: Exception) -> Record:
    context.save("traceback.txt", printable(traceback.format_exc()))
    action = context.action
    if action.step is Step.HALT:
        # The first reason for the block matters more than this one.
        return context.record(HaltResult.OK, action.reason, cause=action.cause)
    where = f"in the {action.step} step (see traceback.txt in the issue's folder)"
    return context.record(
        Interruption.ERROR, one_line(f"the loop itself failed {where}: {error}", 600)
    )


def _announce_question(context: StepContext) -> None:
    """The worktree stays, for the agent that gets the answer."""
    context.workspace.test_checkout.release()
    question = question_line(context.run)
    context.log("ASKED", question, {"state": "asked", "step": None, "note": question})


def _conclude(context: StepContext, outcome: Outcome, last: Record) -> None:
    """Gives up the run's checkouts, and logs how it ended."""
    run = context.run
    context.workspace.test_checkout.release()
    if outcome != "blocked":  # a person may want to look at a blocked issue's files
        context.workspace.worktree.release()

    usage = sum((each.usage for each in context.runs), Usage())
    row = IssueRow(state=outcome, step=None, tokens=usage.tokens, cost_usd=usage.cost_usd)
    match outcome:
        case "skipped":
            context.store.keep(f"issue-{context.number}", run.snapshot)
            row["note"] = f"another loop pushed to {context.branch} first"
            context.log("SKIPPED", row["note"], row)
        case "split":
            row["note"] = f"split into {last.text}"
            context.log("SPLIT", row["note"], row)
        case "blocked":
            _log_block(context, row)
        case "pr":
            row.update({"pr": last.text, "note": "", "tests": "pass", "review": "pass"})
            if run.pull:
                done = "updated" if last.result is DeliverResult.OK else "answered on"
                context.log("FOLLOWUP", f"{run.cause}: {done} {last.text}", row)
            else:
                context.log("PR", last.text, row)


def _log_block(context: StepContext, row: IssueRow) -> None:
    halt = context.run.records[-1]
    events = context.services.events
    if context.run.pull:
        # The pull request stays open, so the issue itself is not blocked.
        note = f"handed to a person: {halt.text}"
        row.update({"state": "pr", "note": note})
        events.emit("FOLLOWUP", note, context.number, issue=row, notify=True)
    else:
        row["note"] = halt.text
        events.emit("BLOCKED", halt.text, context.number, issue=row, details={"cause": halt.cause})
