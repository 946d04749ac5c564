"""`loop run --fleet` and `loop fleet worker`: a fleet's coordinator, and its workers."""

import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from factory.agents.roles import make_agents
from factory.app.session import open_services, open_session_with_ui
from factory.audit.tested_code import tested_code_checks
from factory.config.load import Config
from factory.engine.jobs import Source
from factory.engine.preflight import queue_checks
from factory.engine.run_control import RunControl, TimeWindow
from factory.engine.worker import WAKE_SECONDS
from factory.fleet.dispatch import RemoteJob, jobs_under_way
from factory.fleet.monitor import COORDINATOR, FleetMonitor
from factory.fleet.server import TemporalServer, queue_name
from factory.fleet.worker import FleetWorker
from factory.issues.queue.scope import Scope
from factory.issues.queue.source import IssueSource
from factory.issues.services import Services
from factory.model.errors import UsageError
from factory.process.launcher import Launcher
from factory.state.lock import refuse_if_held
from factory.trackers import open_tracker
from factory.trackers.protocol import Tracker


def connect(tracker: Tracker, identity: str = COORDINATOR) -> TemporalServer:
    """Connects to Temporal. Raises UsageError if the tracker is not a hosted one."""
    if not tracker.is_hosted:
        raise UsageError(
            "a fleet needs a remote that all its machines share: "
            'take "tracker": "local" out of loop.json'
        )
    return TemporalServer(identity)


@contextmanager
def coordinate(
    server: TemporalServer, services: Services, control: RunControl, scope: Scope
) -> Iterator[list[Source]]:
    """Yields the coordinator's sources of jobs."""
    queue = queue_name(services.tracker.name, services.config.settings)
    monitor = FleetMonitor(services, server, queue)
    under_way = jobs_under_way(services, monitor)
    earlier = [job for job in under_way if scope.issue in (None, job.number)]
    make_job = partial(RemoteJob, monitor=monitor)
    with server.running_workflows(queue):
        yield [IssueSource(services, control, scope, make_job, earlier), monitor]


def work_for_fleet(config: Config, slots: int | None, name: str | None) -> None:
    """Works the issues that a coordinator hands out, until the process is stopped."""
    if name is not None and not re.fullmatch(r"[\w.-]{1,64}", name):
        raise UsageError(
            f"--name {name!r} is no name: use up to 64 letters, digits, dots and dashes"
        )
    name = name or _default_name(config)
    refuse_if_held(config.paths)

    tracker = open_tracker(config)
    server = connect(tracker, name)
    tracker.connect()
    launcher = Launcher(config)
    agents = make_agents(config, launcher)
    checks = queue_checks(config, launcher, agents)
    checks += tested_code_checks(config, launcher)

    worker_config = _as_worker(config, slots)
    with open_session_with_ui(
        worker_config, launcher, "fleet worker", TimeWindow(), checks
    ) as session:
        # The base is tested again at the interval of the user's own `poll_seconds`.
        services = open_services(replace(session, config=config), tracker, agents, drain=False)
        services = replace(services, config=worker_config, machine=name)
        queue = queue_name(tracker.name, config.settings)
        worker = FleetWorker(services, session.control, server, queue)
        with worker.open():
            activity = f"working {tracker.name} for the fleet at {server.address} as {name}"
            session.work([worker], activity, drain=False)


def _default_name(config: Config) -> str:
    """Returns the host's name and part of the clone's hash, as one host may have several clones."""
    host = socket.gethostname().partition(".")[0]
    return f"{host}-{config.home.name[-4:]}"


def _as_worker(config: Config, slots: int | None) -> Config:
    """Returns the configuration with the settings that differ on a fleet worker.

    It can poll often, because its polls cost no request. Notifications and the daily budget are
    left to the coordinator.
    """
    changes = {
        "max_workers": slots or config.settings.max_workers,
        "poll_seconds": WAKE_SECONDS,
        "notify": [],
        "max_daily_tokens": 0,
        "max_daily_usd": 0,
    }
    return replace(config, settings=config.settings.model_copy(update=changes))
