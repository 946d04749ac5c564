"""The coordinator's view of the whole fleet: which workers are there, and which commits can go."""

import time
from collections.abc import Collection, Sequence
from concurrent.futures import wait
from contextlib import suppress

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.service import RPCError

from factory.agents.roles import Role
from factory.engine.jobs import FreeSlots, Job, Offer
from factory.engine.worker import WAKE_SECONDS
from factory.fleet.server import RPC_TIMEOUT, TemporalServer
from factory.issues.run.journal import Journal
from factory.issues.services import Services
from factory.model.errors import PermanentError, TemporaryError
from factory.model.issues import Ref
from factory.state.rows import FleetFields
from factory.trackers.protocol import FULL_POLL_INTERVAL

COORDINATOR = "the coordinator"  # its identity at the server; no worker's name can have a space

_SECONDS_BETWEEN_LISTINGS = 2
_LONG_POLL_SECONDS = 75  # a live worker asks the server again within this time
_NEVER = float("-inf")


class FleetMonitor:
    """A source whose only job is to delete uploaded commits that nobody needs any more."""

    roles: Sequence[Role] = ()

    def __init__(self, services: Services, server: TemporalServer, queue: str) -> None:
        self.server = server
        self.queue = queue
        self._services = services
        self._workers: list[str] | None = None  # None while the server does not answer
        self._listed_at = _NEVER
        self._swept_at = _NEVER
        self._listing = server.spawn(self._list_workers())

    def why_no_worker(self) -> str:
        if self._workers is None:
            return f"the Temporal server at {self.server.address} does not answer"
        if self._workers:
            return "all are busy or paused"
        command = f"`loop fleet worker{self._services.config.paths.project_flag}`"
        return f"none is connected to {self.queue}: run {command} in a clone"

    def poll(self) -> None:
        """Logs each change of the workers. It waits only a moment for a server that is away."""
        if self._listing.done() and time.monotonic() > self._listed_at + _SECONDS_BETWEEN_LISTINGS:
            self._listing = self.server.spawn(self._list_workers())
        wait([self._listing], WAKE_SECONDS)
        if self._listed_at == _NEVER:
            return

        events = self._services.events
        workers = self._workers or []
        text = (
            f"workers: {', '.join(workers)}" if workers else f"no workers: {self.why_no_worker()}"
        )
        if events.is_new("fleet", text):
            events.emit(
                "FLEET", text, loop={"fleet": FleetFields(queue=self.queue, workers=workers)}
            )

    def catch_up(self, running: Collection[str]) -> None:
        """Its offer needs nothing to be read."""

    def offer(self, running: Collection[str], slots: FreeSlots) -> Offer:
        interval = max(FULL_POLL_INTERVAL * self._services.config.settings.poll_seconds, 60)
        if not slots.maintenance or time.monotonic() < self._swept_at + interval:
            return Offer()
        self._swept_at = time.monotonic()
        return Offer([Job("sweep", lambda _: self._delete_leftovers(running), is_maintenance=True)])

    async def _list_workers(self) -> None:
        client = self.server.client
        request = DescribeTaskQueueRequest(
            namespace=client.namespace,
            task_queue=TaskQueue(name=self.queue),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
        )
        try:
            reply = await client.workflow_service.describe_task_queue(request, timeout=RPC_TIMEOUT)
        except RPCError:
            self._workers = None
        else:
            since = time.time() - _LONG_POLL_SECONDS
            live = {
                each.identity for each in reply.pollers if each.last_access_time.seconds > since
            }
            self._workers = sorted(live - {COORDINATOR})
        self._listed_at = time.monotonic()

    def _delete_leftovers(self, running: Collection[str]) -> None:
        """Deletes what a late worker uploaded, or one whose issue was closed half way."""
        services = self._services
        with suppress(TemporaryError, PermanentError):  # the next time will do
            for number, refs in services.origin.saved().items():
                if f"#{number}" in running:
                    continue
                # An issue without a journal here is another coordinator's.
                journal = Journal(services.config.paths, number, services.events.warn)
                has_ended = journal.runs and not journal.unfinished
                if has_ended or services.tracker.dependency(Ref(number)).state != "open":
                    services.origin.delete(refs)
