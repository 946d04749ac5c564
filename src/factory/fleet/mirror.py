"""Copies what a worker reports into the coordinator's own journal, log, status and budget."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import cast

from pydantic import TypeAdapter

from factory.engine.worker import Worker
from factory.fleet.messages import WorkerReport
from factory.fleet.payloads import UPDATES, BaseFailed, EventLogged, StepFinished, replay
from factory.issues.pulls.watch import start_watching
from factory.issues.run.decide import Action, Outcome, decide, is_at_last_step
from factory.issues.run.handover import delete_uploaded_commits
from factory.issues.run.journal import Journal
from factory.issues.run.model import latest_in
from factory.issues.run.results import Step
from factory.issues.run.runner import Ending
from factory.issues.run.step import definition
from factory.issues.services import Services
from factory.issues.steps.block import add_lesson
from factory.model.errors import PermanentError
from factory.state.events import Details, EventName
from factory.state.files import write_whole
from factory.state.rows import IssueRow
from factory.workspace.commands import TestRun

# Each picks its own keys out of an event's flat fields.
_ISSUE_ROW = TypeAdapter(IssueRow)
_DETAILS = TypeAdapter(Details)

_EVENTS_THAT_NAME_THE_MACHINE = ("TAKE", "STOPPED", "WARN", "ERROR")


class Mirror:
    """For one issue, while a workflow has it."""

    def __init__(self, services: Services, worker: Worker, journal: Journal) -> None:
        self.machine = ""  # the one that has the issue now
        self.was_taken = False  # by any worker, so far
        self.agent_runs = 0
        self.state: str | None = None  # of its row in the status, once this job has set one
        self._services = services
        self._events = services.events
        self._worker = worker
        self._journal = journal
        self._number = journal.number
        self._saw_a_step = False

    @property
    def is_at_last_step(self) -> bool:
        run = self._journal.unfinished
        return run is not None and is_at_last_step(run)

    @property
    def outcome(self) -> Outcome | None:
        """Set once the last record has come. Its worker may die before it tells the workflow."""
        if not self._saw_a_step:
            return None
        decision = decide(self._journal.run)
        return None if isinstance(decision, Action) else decision

    def copy(self, report: WorkerReport, *, is_new: bool) -> None:
        """A report that is not new was logged and counted before a restart of the coordinator."""
        self.machine = report.machine
        self.was_taken = True
        for update in UPDATES.validate_python(report.entries):
            if isinstance(update, EventLogged):
                self._copy_event(update, is_new)
            elif isinstance(update, StepFinished):
                self._copy_step(update)
            elif isinstance(update, BaseFailed):
                failed = partial(TestRun, "fail", update.output)
                self._services.base_health.passes(update.commit, failed, again=True)
            else:
                replay(update, self._journal)

    def note_no_worker(self, *, is_new: bool) -> None:
        """Call it when the workflow asks for a new worker."""
        if self.machine and self.state == "working" and is_new:
            what_next = "another worker goes on from the last finished step"
            self._events.warn(f"{self.machine} fell silent, so {what_next}", self._number)
        self.machine = ""

    def log_wait(self, note: str, title: str | None) -> None:
        if self.outcome:  # its row stays as the run ended
            self._events.emit("WAITING", f"is done, but its workflow {note}", self._number)
            return
        self.state = "working"
        row = IssueRow(
            state="working", step=None, machine=None, worker=self._worker.number, note=note
        )
        if title is not None:
            row["title"] = title
        self._events.emit("WAITING", note, self._number, issue=row)

    def finish(self, ending: Ending) -> None:
        """Does here what the worker's last steps did on its own machine."""
        if self.state == "working":
            self._events.update_issue(self._number, _row_after(ending))

        journal = self._journal
        pull = journal.run.pull if journal.runs else None
        if ending == "blocked" and journal.runs:
            add_lesson(self._services.config.paths, self._number, journal.run)
        if ending == "pr" and (delivery := latest_in(journal.runs, Step.DELIVER)):
            pull = int(delivery.text.rpartition("/")[2])
            start_watching(journal.folder, pull, delivery.commit or "")

        # GitHub's lists lag, so what the worker changed there is read directly.
        tracker = self._services.tracker
        with suppress(PermanentError):
            self._worker.with_retries(partial(tracker.read, self._number))
            if pull:
                self._worker.with_retries(partial(tracker.follow_pull, pull))
        if ending in ("pr", "blocked", "skipped", "split"):
            delete_uploaded_commits(self._services, self._number)

    def _copy_step(self, update: StepFinished) -> None:
        journal = self._journal
        record = replace(update.record, worker=self._worker.number)
        self._saw_a_step = bool(journal.runs) and journal.run.id == update.run
        replay(replace(update, record=record), journal)
        if record.text and (name := definition(record.step).text_file):
            write_whole(journal.folder / name, record.text + "\n")

    def _copy_event(self, event: EventLogged, is_new: bool) -> None:
        """Emits a fleet worker's event on this machine, and counts its spend once."""
        row = _ISSUE_ROW.validate_python(event.facts)
        details = _DETAILS.validate_python(event.facts)
        row["machine"] = self.machine
        if "worker" in row:
            row["worker"] = self._worker.number
        self.state = row.get("state", self.state)

        if event.name == "USAGE":
            self.agent_runs += 1
            usage = details["usage"]
            if is_new:
                self._worker.control.spend.add(
                    int(usage["tokens"] or 0), usage.get("cost_usd") or 0
                )

        text = event.text
        if event.name in _EVENTS_THAT_NAME_THE_MACHINE:
            text += f" (on {self.machine})"
        name = cast(EventName, event.name) if event.name and is_new else None
        notify = event.facts.get("notify")
        self._events.emit(name, text, self._number, issue=row, details=details, notify=notify)


def _row_after(ending: Ending) -> IssueRow:
    match ending:
        case "pr" | "blocked" | "asked" | "split":
            return IssueRow(state=ending, step=None, note="")
    return IssueRow(state="stopped", step=None, note="back in the queue")
