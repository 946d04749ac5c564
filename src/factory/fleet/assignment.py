"""One issue on a fleet worker. It runs the usual job, with the workflow plugged into it."""

from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from factory.agents.protocol import Agent
from factory.engine.worker import Worker
from factory.fleet.lease import Lease
from factory.fleet.messages import ELSEWHERE
from factory.fleet.payloads import (
    BRIEF,
    BaseFailed,
    EventLogged,
    IssueBrief,
    RunAmended,
    RunBegan,
    StepFinished,
    replay,
)
from factory.fleet.server import RPC_TIMEOUT
from factory.issues.queue.job import LocalJob, log_early_end
from factory.issues.run.decide import decide, is_at_last_step
from factory.issues.run.handover import upload_commits
from factory.issues.run.journal import Journal
from factory.issues.run.model import Record, Run
from factory.issues.services import Services
from factory.model.clock import now
from factory.model.errors import Stopped
from factory.state.control import Stop
from factory.state.events import Event
from factory.text.plain import tail

_TAKEN_OVER = "another worker has taken it over, or its workflow is gone"


class Assignment:
    def __init__(self, services: Services, lease: Lease) -> None:
        self.lease = lease
        self.number = lease.input.number
        self.ending: Future[str] = Future()  # the answer for the workflow
        logged = [update for update in lease.earlier_updates if isinstance(update, EventLogged)]
        self.agent_runs = sum(event.name == "USAGE" for event in logged)
        self._services = services

    def run(self, local_worker: Worker) -> None:
        remote = RemoteWorker(self, local_worker)
        ending = ELSEWHERE
        try:
            with suppress(Stopped):
                ending = self._work_or_decline(remote)
                self._report_failing_base()
                remote.wait_for(self.lease.send())
        finally:
            self.lease.close()
            self.ending.set_result(ending)

    def forward(self, event: Event) -> None:
        """Sends one of the issue's events on to the coordinator."""
        if event.name == "USAGE":
            self.agent_runs += 1
        text = event.text.removeprefix(f"#{self.number} ")
        self.lease.send_soon(EventLogged(event.name or "", text, event.flat_fields))

    def _work_or_decline(self, remote: "RemoteWorker") -> str:
        """A bug is logged, as in a single loop. If it were raised, the issue would come back."""
        services = self._services
        try:
            return self._work(remote, BRIEF.validate_python(self.lease.input.brief))
        except Stopped:
            raise
        except Exception as error:
            note = f"the loop could not work it: {error}"
            log_early_end(services, LocalJob(services, self.number), remote.worker, "ERROR", note)
            return "declined"
        finally:
            services.tracker.forget_pull(self.number)
            services.test_checkout(self.number).remove()

    def _work(self, remote: "RemoteWorker", brief: IssueBrief) -> str:
        worker = remote.worker
        services = brief.applied_to(self._services)
        journal = Journal(services.config.paths, self.number, services.events.warn)
        journal.replace_all(brief.runs)
        for update in self.lease.earlier_updates:
            replay(update, journal)

        run = journal.unfinished
        if run is None and (journal.runs != brief.runs or not brief.admission):
            return str(decide(journal.run))  # its last worker died with nothing left to do
        admission = None if run and is_at_last_step(run) else brief.admission
        job = LocalJob(services, self.number, admission, _WorkflowJournal(services, remote))

        if admission and (reason := self.lease.control_state.ending):
            log_early_end(services, job, worker, "STOPPED", reason)  # it ended during the wait here
            return "stopped"
        if brief.pull and not worker.with_retries(
            partial(services.tracker.follow_pull, brief.pull)
        ):
            note = f"pull request {brief.pull} was not opened by the user of this machine's token"
            log_early_end(services, job, worker, "WARN", note)
            return "declined"

        ending = job.run(worker)
        return ELSEWHERE if ending == "stopped" and remote.must_hand_issue_on else ending

    def _report_failing_base(self) -> None:
        health = self._services.base_health
        if health.why_queue_waits and (failure := health.last_failure):
            output = f"{tail(failure.output, 4000)}\n[on {self._services.machine}]"
            self.lease.send_soon(BaseFailed(failure.commit, output))


class RemoteWorker:
    """The Supervisor of an assignment. It obeys both this machine and the coordinator."""

    def __init__(self, assignment: Assignment, local_worker: Worker) -> None:
        self.lease = assignment.lease
        self.worker = replace(local_worker, supervisor=self, cancelled=self._why_cancelled)
        self._assignment = assignment
        self._control = local_worker.control
        self._events = local_worker.events
        self._machine_is_paused = False

    @property
    def must_hand_issue_on(self) -> bool:
        """True if the work stopped for a reason of this machine's, and not of the whole fleet's."""
        only_this_machine_stops = self._control.stop_level() and not self.lease.control_state.stop
        return bool(self._machine_is_paused or self.lease.is_lost or only_this_machine_stops)

    def stop_level(self) -> Stop:
        if self.lease.is_lost:
            return Stop.NOW
        return max(self._control.stop_level(), Stop(self.lease.control_state.stop))

    def end_reason(self) -> str:
        return (
            self.lease.control_state.ending or self._control.end_reason() or self._why_cancelled()
        )

    def may_run_agents(self) -> bool:
        state = self.lease.control_state
        # Under a daily budget, the coordinator must first have counted the runs so far.
        is_counted = state.counted is None or state.counted >= self._assignment.agent_runs
        return is_counted and not state.paused and self._control.may_run_agents()

    def stop_if_waiting_is_pointless(self, issue: int | None, agent: Agent) -> None:
        state = self.lease.control_state
        control = self._control
        with control.lock:
            is_stuck = control.agents.must_wait(agent.outage_key, now())
        if state.ending and (state.paused or is_stuck):
            raise Stopped(f"{state.ending} during a pause")
        if (is_stuck or not control.may_run_agents()) and (pause := control.pause()):
            self._machine_is_paused = True
            raise Stopped(f"its machine is paused, so another may take it: {pause.reason}")

    def before_attempt(self) -> None:
        self.wait_for(self.lease.confirm())

    def wait_for(self, answer: Future[None]) -> None:
        """Waits for the workflow's answer. Raises Stopped if the issue has moved on."""
        while not wait([answer], RPC_TIMEOUT.seconds).done:
            if self.stop_level():
                raise Stopped("it was stopped while the Temporal server did not answer")
            if self._events.is_new("temporal", "silent"):
                self._events.warn(
                    "the Temporal server does not answer, and finished steps wait for it"
                )
        self._events.is_new("temporal", "")
        answer.result()
        if self.lease.is_lost:
            raise Stopped(_TAKEN_OVER)

    def _why_cancelled(self) -> str:
        return _TAKEN_OVER if self.lease.is_lost else self.lease.control_state.cancelled


@dataclass(frozen=True)
class _WorkflowJournal:
    """The journal's replica in the workflow's history.

    A step is finished once its commits are on the remote and its record is in that history.
    """

    services: Services
    remote: RemoteWorker

    def begin(self, run: Run) -> None:
        self.remote.wait_for(self.remote.lease.send(RunBegan(run)))

    def amend(self, run: Run) -> None:
        self.remote.wait_for(self.remote.lease.send(RunAmended(replace(run, records=()))))

    def add(self, run: Run, record: Record) -> None:
        lease = self.remote.lease
        upload_commits(self.services, self.remote.worker, lease.input.number, run, [record])
        self.remote.wait_for(lease.send(StepFinished(run.id, len(run.records), record)))
