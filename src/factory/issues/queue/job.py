"""One job on an issue: claim it, then do its run's steps until the run ends or has to wait."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

from factory.engine.run_control import GaveWay
from factory.engine.worker import StoreDamaged, Worker
from factory.issues.queue.admit import Admission
from factory.issues.queue.claim import Claim, Claimed
from factory.issues.run.decide import is_at_last_step
from factory.issues.run.handover import take_over
from factory.issues.run.journal import Journal, JournalReplica
from factory.issues.run.listening import IssueListener, TicketEdited
from factory.issues.run.model import Record
from factory.issues.run.results import PushResult, Step
from factory.issues.run.runner import Ending, Runner
from factory.issues.run.workspace import recover_commits
from factory.issues.services import Services
from factory.model.clock import iso, now
from factory.model.errors import Stopped
from factory.model.issues import branch_for
from factory.state.events import EventName
from factory.state.rows import IssueRow


class IssueJob(Protocol):
    """Works one issue: on this machine or, in a fleet, on another."""

    @property
    def number(self) -> int: ...

    @property
    def admission(self) -> Admission | None:
        """None if the run only has to update the issue on GitHub, which needs no admission."""

    def run(self, worker: Worker) -> Ending: ...


MakeJob = Callable[[Services, int, Admission | None], IssueJob]


@dataclass(frozen=True)
class LocalJob:
    services: Services
    number: int
    admission: Admission | None = None
    replica: JournalReplica | None = None

    def run(self, worker: Worker) -> Ending:
        try:
            return self._claim_and_advance(worker)
        except Stopped as stop:
            log_early_end(self.services, self, worker, "STOPPED", str(stop))
            return (
                "changed" if isinstance(stop, TicketEdited | StoreDamaged | GaveWay) else "stopped"
            )
        except Exception as error:
            log_early_end(
                self.services, self, worker, "ERROR", f"the loop could not work it: {error}"
            )
            return "failed"

    def _claim_and_advance(self, worker: Worker) -> Ending:
        services = self.services
        admission = self.admission
        journal = Journal(services.config.paths, self.number, services.events.warn, self.replica)
        listener = IssueListener(
            services, journal, admission.entry.hand_approval if admission else None
        )
        worker.with_retries(lambda: take_over(services, journal))

        base_tip = ""
        if admission is None:
            if not worker.with_retries(lambda: self._may_finish(journal)):
                return "stopped"
        else:
            claim = Claim(services, worker, journal, listener, admission)
            claimed = worker.with_retries(claim.make, "claim")
            if not isinstance(claimed, Claimed):
                return claimed
            base_tip = claimed.base_tip
        return Runner(services, worker, journal, listener, base_tip).advance()

    def _may_finish(self, journal: Journal) -> bool:
        """False for a follow-up whose push never landed. Its trigger stands, and admits it."""
        run = journal.unfinished
        if run is None or not run.has_started:
            return True
        self.services.origin.fetch()
        recover_commits(self.services, run)
        return is_at_last_step(run) or self._record_push_if_it_landed(journal)

    def _record_push_if_it_landed(self, journal: Journal) -> bool:
        services = self.services
        run = journal.run
        head = services.store.tip(branch_for(self.number))
        if head is None or not services.store.contains(head, run.candidate):
            return False
        record = Record(Step.PUSH, run.round, PushResult.OK, commit=run.candidate, at=iso(now()))
        journal.add(replace(record, machine=services.machine))
        return True


def log_early_end(
    services: Services, job: IssueJob, worker: Worker, name: EventName, note: str
) -> None:
    """Logs why a job ends before its run has, and marks the issue as stopped."""
    row = IssueRow(state="stopped", note=note)
    entry = job.admission.entry if job.admission else None
    if entry and not entry.follow_up:
        row["title"] = entry.issue.title
    elif entry and worker.cancelled():
        # Its pull request was merged or closed, so nothing is left to go on with.
        row.update({"state": "pr", "step": None})
    services.events.emit(name, note, job.number, issue=row)
