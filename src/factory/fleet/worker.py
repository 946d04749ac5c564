"""A fleet worker. It turns the workflows' requests into jobs for this machine's own pool."""

import asyncio
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta

from temporalio import activity
from temporalio.worker import (
    CustomSlotSupplier,
    FixedSizeSlotSupplier,
    SlotPermit,
    SlotReleaseContext,
    WorkerTuner,
)

from factory.agents.roles import ALL_ROLES, Role
from factory.engine.jobs import FreeSlots, Job, Offer
from factory.engine.run_control import RunControl
from factory.engine.worker import WAKE_SECONDS
from factory.fleet.assignment import Assignment
from factory.fleet.lease import Lease
from factory.fleet.messages import ELSEWHERE, WorkerRequest, machine_queue
from factory.fleet.payloads import EventLogged
from factory.fleet.server import TemporalServer
from factory.fleet.workflow import ACTIVITY
from factory.issues.queue.maintenance import Maintenance, issues_with_checkouts
from factory.issues.services import Services
from factory.model.errors import PermanentError, TemporaryError
from factory.state.events import Event

_HEARTBEAT = timedelta(seconds=0.5)
_SECONDS_BETWEEN_TIDYING = 300


class FleetWorker:
    """It reads two task queues: the fleet's, and one for the issues whose worktree is here."""

    roles: Sequence[Role] = ALL_ROLES

    def __init__(
        self, services: Services, control: RunControl, server: TemporalServer, queue: str
    ) -> None:
        self._services = services
        self._control = control
        self._server = server
        self._queue = queue
        self._machine = services.machine or ""
        self._slots = services.config.settings.max_workers
        # By issue: running, or waiting for a slot. Only the Temporal SDK's thread changes it.
        self._assignments: dict[int, Assignment] = {}
        self._started: set[Assignment] = set()
        self._from_shared_queue: set[int] = set()  # the SDK holds a slot permit for these issues
        self._maintenance = Maintenance(services)
        self._next_tidying = 0.0
        self._takes_work = False
        services.events.listeners.append(self._forward)

    @contextmanager
    def open(self) -> Iterator[None]:
        """Takes requests for as long as the block runs."""
        two_slots = FixedSizeSlotSupplier(2)
        tuner = WorkerTuner.create_composite(
            activity_supplier=_FreeSlotSupplier(self._slots_for_shared_queue),
            workflow_supplier=two_slots,
            local_activity_supplier=two_slots,
            nexus_supplier=two_slots,
        )
        options = {
            "activities": [self._advance],
            "max_heartbeat_throttle_interval": 2 * _HEARTBEAT,
            # Each open poll of a dead machine would swallow a request.
            "max_concurrent_activity_task_polls": 1,
            "graceful_shutdown_timeout": 4 * _HEARTBEAT,  # for the last answers to get out
        }
        with (
            self._server.running_workflows(self._queue),
            self._server.serving(machine_queue(self._queue, self._machine), **options),
            self._server.serving(self._queue, tuner=tuner, **options),
        ):
            yield

    def poll(self) -> None:
        """The coordinator watches GitHub. A worker only asks at times which worktrees can go."""
        if time.monotonic() < self._next_tidying:
            return
        self._next_tidying = time.monotonic() + _SECONDS_BETWEEN_TIDYING
        self._maintenance.schedule_tidying()
        if issues_with_checkouts(self._services) - self._assignments.copy().keys():
            with suppress(TemporaryError, PermanentError):
                self._services.tracker.refresh()

    def catch_up(self, running: Collection[str]) -> None:
        self._takes_work = self._may_take_work()

    def offer(self, running: Collection[str], slots: FreeSlots) -> Offer:
        assignments = self._assignments.copy()
        self._started &= set(assignments.values())
        waiting = [
            assignment
            for number, assignment in assignments.items()
            if assignment not in self._started
            and f"#{number}" not in running
            and number not in self._maintenance.being_tidied
        ]
        # While this machine is paused they all start, find that out, and move to another.
        starting = waiting[: slots.workers] if self._takes_work else waiting
        self._started.update(starting)

        jobs = [Job(f"#{each.number}", each.run, issue=each.number) for each in starting]
        if slots.maintenance and (job := self._maintenance.next_job(in_use=assignments)):
            jobs.append(job)
        return Offer(jobs, len(starting) < len(waiting), f"waiting for work on {self._queue}")

    def _may_take_work(self) -> bool:
        return not self._control.end_reason() and self._control.may_start_jobs()

    def _slots_for_shared_queue(self) -> int:
        if not self._may_take_work():
            return 0
        return self._slots - len(self._assignments.keys() - self._from_shared_queue)

    @activity.defn(name=ACTIVITY)
    async def _advance(self, request: WorkerRequest) -> str:
        """The activity. It sends heartbeats until the issue's job has ended."""
        is_shared = activity.info().task_queue == self._queue
        if is_shared:
            self._from_shared_queue.add(request.number)
        try:
            answer = asyncio.ensure_future(self._answer(request, is_shared))
            await asyncio.wait([answer], timeout=_HEARTBEAT.total_seconds())
            while not answer.done():
                activity.heartbeat("alive")
                await asyncio.wait([answer], timeout=_HEARTBEAT.total_seconds())
            return answer.result()
        finally:
            if is_shared:
                self._from_shared_queue.discard(request.number)

    async def _answer(self, request: WorkerRequest, is_shared: bool) -> str:
        info = activity.info()
        if earlier := self._assignments.get(request.number):
            # After a restart of the server, the next request finds the assignment still at work.
            lease = earlier.lease
            if lease.handle.run_id == info.workflow_run_id and lease.number == request.lease:
                return await asyncio.wrap_future(earlier.ending)
            lease.close()
            while request.number in self._assignments:
                await asyncio.sleep(WAKE_SECONDS)

        is_full = len(self._assignments) >= self._slots
        if not self._may_take_work() or (is_shared and is_full):
            return ELSEWHERE
        client = self._server.client
        handle = client.get_workflow_handle(info.workflow_id or "", run_id=info.workflow_run_id)
        lease = Lease(self._server, handle, self._machine, request.attempt)
        if not await lease.claim():
            return ELSEWHERE
        if is_full:
            note = f"waits for a slot on {self._machine}, which holds its worktree"
            row = {"state": "working", "step": None, "note": note}
            lease.send_soon(EventLogged("WAITING", note, row))

        assignment = Assignment(self._services, lease)
        self._assignments[request.number] = assignment
        try:
            return await asyncio.wrap_future(assignment.ending)
        finally:
            del self._assignments[request.number]

    def _forward(self, event: Event) -> None:
        if event.number and (assignment := self._assignments.get(event.number)):
            assignment.forward(event)


class _FreeSlotSupplier(CustomSlotSupplier):
    """Lets the SDK ask the shared queue for work only while this machine has a slot for it."""

    def __init__(self, slots: Callable[[], int]) -> None:
        self._slots = slots
        self._permits: set[SlotPermit] = set()

    async def reserve_slot(self, ctx: object) -> SlotPermit:
        while len(self._permits) >= self._slots():
            await asyncio.sleep(WAKE_SECONDS)
        permit = SlotPermit()
        self._permits.add(permit)
        return permit

    def try_reserve_slot(self, ctx: object) -> None:
        return None

    def mark_slot_used(self, ctx: object) -> None:
        pass

    def release_slot(self, ctx: SlotReleaseContext) -> None:
        self._permits.discard(ctx.permit)
