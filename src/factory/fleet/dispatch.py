"""The coordinator's job on an issue: it starts and controls the workflow, and copies reports."""

import queue
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, cast

from pydantic import Field
from temporalio.client import WorkflowExecutionStatus
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError, RPCStatusCode

from factory.engine.worker import WAKE_SECONDS, Worker
from factory.fleet.history import Handle, messages
from factory.fleet.messages import (
    LOST,
    ControlState,
    Message,
    WorkerReport,
    WorkerRequest,
    WorkflowEnd,
    WorkflowInput,
)
from factory.fleet.mirror import Mirror
from factory.fleet.monitor import FleetMonitor
from factory.fleet.payloads import BRIEF, IssueBrief, StoredAdmission
from factory.fleet.server import RPC_TIMEOUT
from factory.fleet.workflow import IssueWorkflow
from factory.issues.queue.admit import Admission
from factory.issues.queue.job import log_early_end
from factory.issues.run.handover import DISPATCH_FILE, upload_commits
from factory.issues.run.journal import Journal
from factory.issues.run.runner import Ending
from factory.issues.services import Services
from factory.model.errors import Stopped, TemporaryError
from factory.state.stored import load_stored, write_stored

# Seconds of silence after which a worker counts as gone. Its issue moves after 2 or 3 such spans.
PATIENCE = 12.0
_SECONDS_BEFORE_LOGGING_A_WAIT = 2


@dataclass(frozen=True)
class _DispatchFile:
    """What a coordinator needs to find the workflow again after a restart."""

    number: int
    admission: StoredAdmission
    dispatch_id: Annotated[str, Field(alias="order")]
    copied: int  # the position in the history up to which the log has its events


class RemoteJob:
    """An IssueJob that a fleet worker does."""

    def __init__(
        self,
        services: Services,
        number: int,
        admission: Admission | None,
        *,
        monitor: FleetMonitor,
        earlier: _DispatchFile | None = None,
    ) -> None:
        self.number = number
        self.admission = admission
        self._services = services
        self._monitor = monitor
        self._server = monitor.server
        self._dispatch_id = earlier.dispatch_id if earlier else _new_dispatch_id()
        self._copied = earlier.copied if earlier else 0
        self._file = services.config.paths.issue_folder(number) / DISPATCH_FILE

    def run(self, worker: Worker) -> Ending:
        services = self._services
        try:
            journal = Journal(services.config.paths, self.number, services.events.warn)
            mirror = Mirror(services, worker, journal)
            if run := journal.unfinished:  # a single loop may have begun it here
                upload_commits(services, worker, self.number, run, run.records)

            ending = self._dispatch(worker, journal, mirror)
            # The last steps take the ready label off, so the queue would never bring it back.
            while (
                ending in ("changed", "stopped")
                and mirror.is_at_last_step
                and not worker.control.end_reason()
            ):
                self._dispatch_id = _new_dispatch_id()
                ending = self._dispatch(worker, journal, mirror)

            mirror.finish(ending)
            self._file.unlink()
            return ending
        except Stopped as stop:
            log_early_end(services, self, worker, "STOPPED", str(stop))
            return "stopped"

    def _dispatch(self, worker: Worker, journal: Journal, mirror: Mirror) -> Ending:
        self._write_file()
        handle, sent = worker.with_retries(
            lambda: self._server.call(self._find_or_start(worker, journal, mirror))
        )
        return self._follow(handle, sent, worker, mirror)

    async def _find_or_start(
        self, worker: Worker, journal: Journal, mirror: Mirror
    ) -> tuple[Handle, ControlState | None]:
        """The issue's workflow and, if it was started now, the control state that it was given."""
        name = f"loop/{self._services.tracker.name.lower()}/issue-{self.number}"
        if handle := await self._find(name):
            return handle, None

        self._copied = 0
        state = self._control_state(worker, mirror)
        run = journal.unfinished
        home = run.records[-1].machine if run and run.records else None
        brief = IssueBrief.of(self._services, self.admission, journal.runs)
        queue_name = self._monitor.queue
        stored_brief = BRIEF.dump_python(brief, mode="json", by_alias=True)
        started = await self._server.client.start_workflow(
            IssueWorkflow.run,
            WorkflowInput(self.number, queue_name, home or "", PATIENCE, state, stored_brief),
            id=name,
            task_queue=queue_name,
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
            task_timeout=RPC_TIMEOUT,
            memo={"order": self._dispatch_id},
        )
        return self._server.client.get_workflow_handle(name, run_id=started.result_run_id), state

    async def _find(self, name: str) -> Handle | None:
        """The workflow with that name, if this job started it or if it is still running."""
        client = self._server.client
        try:
            last = await client.get_workflow_handle(name).describe()
        except RPCError as error:
            if error.status is RPCStatusCode.NOT_FOUND:
                return None
            raise
        if await last.memo_value("order", "") != self._dispatch_id:
            if last.status is not WorkflowExecutionStatus.RUNNING:
                return None
            self._copied = 0
        return client.get_workflow_handle(name, run_id=last.run_id)

    def _follow(
        self, handle: Handle, sent: ControlState | None, worker: Worker, mirror: Mirror
    ) -> Ending:
        """Reads the workflow's history to its end, and signals each change of the control state."""
        inbox: queue.SimpleQueue[tuple[int, Message]] = queue.SimpleQueue()

        async def listen() -> None:
            async for message in messages(handle):
                inbox.put(message)

        listening = self._server.spawn(listen())
        without_worker_since = float("inf")
        try:
            while not (listening.done() and inbox.empty()):
                with suppress(queue.Empty):
                    position, message = inbox.get(timeout=WAKE_SECONDS)
                    match message:
                        case WorkflowEnd():
                            return self._ending(message.ending, worker, mirror)
                        case WorkerReport():
                            without_worker_since = float("inf")
                            self._copy(position, message, mirror)
                        case WorkerRequest(lease=0):
                            without_worker_since = min(without_worker_since, time.monotonic())
                            mirror.note_no_worker(is_new=position > self._copied)
                if inbox.empty():
                    sent = self._signal_if_changed(
                        handle, sent, self._control_state(worker, mirror)
                    )
                if time.monotonic() > without_worker_since + _SECONDS_BEFORE_LOGGING_A_WAIT:
                    self._log_wait(mirror)
            raise RuntimeError(f"its history cannot be read: {listening.exception()!r}")
        finally:
            listening.cancel()
            self._is_new_wait("")

    def _copy(self, position: int, report: WorkerReport, mirror: Mirror) -> None:
        self._is_new_wait("")
        mirror.copy(report, is_new=position > self._copied)
        if position > self._copied:
            self._copied = position
            self._write_file()

    def _ending(self, ending: str, worker: Worker, mirror: Mirror) -> Ending:
        if outcome := mirror.outcome:
            return outcome
        if ending == LOST:
            warning = "its workflow was lost or terminated, so it is handed out again"
            self._services.events.warn(warning, self.number)
            return "changed"
        if ending == "stopped" and not mirror.machine:  # no worker is there to log why
            mirror.state = "stopped"
            reason = worker.cancelled() or worker.control.end_reason() or "outside working hours"
            log_early_end(self._services, self, worker, "STOPPED", reason)
        return cast(Ending, ending)

    def _log_wait(self, mirror: Mirror) -> None:
        note = f"waits for a fleet worker: {self._monitor.why_no_worker()}"
        if self._is_new_wait(note):
            mirror.log_wait(note, self.admission.entry.issue.title if self.admission else None)

    def _is_new_wait(self, note: str) -> bool:
        return self._services.events.is_new(f"no worker for {self.number}", note)

    def _control_state(self, worker: Worker, mirror: Mirror) -> ControlState:
        control = worker.control
        settings = self._services.config.settings
        has_budget = bool(settings.max_daily_tokens or settings.max_daily_usd)
        should_not_start = bool(worker.cancelled()) or control.window.is_outside_hours
        has_started = mirror.was_taken or mirror.is_at_last_step
        return ControlState(
            stop=control.stop_level(),
            ending=control.end_reason(),
            cancelled=worker.cancelled(),
            paused=control.pause_without_outages() is not None,
            counted=mirror.agent_runs if has_budget else None,
            withdrawn=bool(control.end_reason()) or (should_not_start and not has_started),
        )

    def _signal_if_changed(
        self, handle: Handle, sent: ControlState | None, state: ControlState
    ) -> ControlState | None:
        """Returns the state that the workflow now has."""
        if state == sent:
            return sent
        try:
            self._server.call(_signal(handle, state))
        except TemporaryError as error:
            if state.ending:
                raise Stopped(f"{state.ending}, but its worker cannot be told: {error}") from None
            return sent
        return state

    def _write_file(self) -> None:
        write_stored(
            self._file, _DispatchFile(self.number, self.admission, self._dispatch_id, self._copied)
        )


def jobs_under_way(services: Services, monitor: FleetMonitor) -> list[RemoteJob]:
    """The jobs that an earlier coordinator handed out, and did not see the end of."""
    jobs = []
    for file in sorted(services.config.paths.state.glob(f"issue-*/{DISPATCH_FILE}")):
        if found := load_stored(file, _DispatchFile, services.events.warn):
            jobs.append(
                RemoteJob(services, found.number, found.admission, monitor=monitor, earlier=found)
            )
    return jobs


def _new_dispatch_id() -> str:
    return secrets.token_hex(6)


async def _signal(handle: Handle, state: ControlState) -> None:
    try:
        await handle.signal(IssueWorkflow.control, state)
    except RPCError as error:
        if error.status is not RPCStatusCode.NOT_FOUND:  # it has just ended
            raise
