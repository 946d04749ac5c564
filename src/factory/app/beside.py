"""For commands that work beside any running loop, each with a git store of its own."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from filelock import FileLock, Timeout

from factory.agents.roles import make_agents
from factory.app.session import open_services
from factory.config.load import Config, load_config
from factory.config.paths import find_paths
from factory.engine.run_control import TimeWindow
from factory.engine.session import open_session
from factory.engine.worker import Worker
from factory.issues.services import Services
from factory.model.checks import Check
from factory.model.errors import UsageError
from factory.process.launcher import Launcher
from factory.trackers.protocol import Tracker


def config_beside(project: str | None, command: str, *, needs_tests: bool = False) -> Config:
    paths = replace(find_paths(project), sidecar=str(os.getpid()))
    return replace(load_config(paths, needs_tests=needs_tests), subfolder=command)


@contextmanager
def open_beside(
    config: Config, launcher: Launcher, tracker: Tracker, checks: Sequence[Check]
) -> Iterator[tuple[Services, Worker]]:
    """`config` is from `config_beside`."""
    command = config.subfolder
    config.home.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(config.home / "lock").acquire(blocking=False)
    except Timeout:
        raise UsageError(
            f"another `loop {command}` is running here: wait for it, or end it with `loop stop`"
        ) from None

    with lock, open_session(config, launcher, command, TimeWindow(), checks) as session:
        services = open_services(session, tracker, make_agents(config, launcher), drain=True)
        yield services, Worker(1, command, session.control, session.events, session.control)
