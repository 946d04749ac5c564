"""Wires up `schedule run` and `schedule tick`. Any number may run beside a running loop."""

import os
from dataclasses import replace

from factory.config.load import Config, load_config
from factory.config.paths import find_paths
from factory.model.clock import now
from factory.schedules.schedule import due_action
from factory.schedules.store import ScheduleStore, open_schedules
from factory.schedules.timers import reason_to_wait, remember_outage
from factory.schedules.times import local_zone
from factory.text.plain import one_line


def keep_firing(project: str | None, length: str | None) -> None:
    """Fires ticks as they come due, until it is stopped or `length` has passed."""
    config, store = _open(project)
    store.refuse_bad_crons()
    _fire(config, length, drain=False)


def fire_due(project: str | None) -> None:
    """Fires the ticks that are due now.

    A system timer calls this every minute, so it starts and logs nothing when none is due.
    """
    config, store = _open(project)
    if not _has_work(store):
        print("No tick is due.")
    elif reason := reason_to_wait(config):
        print(f"Ticks wait: {one_line(reason)}")
    else:
        _fire(config, None, drain=True)

    store.refuse_bad_crons()  # last, so that one invalid cron does not delay the others


def _open(project: str | None) -> tuple[Config, ScheduleStore]:
    paths = replace(find_paths(project), sidecar=str(os.getpid()))
    config = load_config(paths)
    return config, open_schedules(config.paths, config.settings.crons_file)


def _has_work(store: ScheduleStore) -> bool:
    """True if a live schedule is due, or has yet to get its spec."""
    live = [schedule for schedule in store.schedules() if schedule.live]
    return any(due_action(each, now(), local_zone()) or not store.has_spec(each) for each in live)


def _fire(config: Config, length: str | None, *, drain: bool) -> None:
    # These are slow to import, and most calls from a system timer do not get this far.
    from factory.agents import make_agent
    from factory.app.schedule_source import schedule_source
    from factory.app.session import open_session_with_ui
    from factory.engine.pool import Pool
    from factory.engine.preflight import machine_checks
    from factory.engine.run_control import read_window
    from factory.process.launcher import Launcher

    settings = config.settings
    command = "schedule tick" if drain else "schedule run"
    launcher = Launcher(config)
    window = read_window(length, None, settings)
    agent = make_agent(settings.planner, config, launcher)
    checks = machine_checks(config, launcher, None, [agent])

    with open_session_with_ui(config, launcher, command, window, checks) as session:
        source = schedule_source(session, None, drain=drain)
        if drain:
            pool = Pool([source], settings, session.control, session.events, for_schedules=True)
            pool.run(drain=True)
            remember_outage(config.paths, session.control.agents.pause(now(), "planner"))
        else:
            session.work([source], "firing schedules", drain=False)
