"""Knows every reason for the loop not to go on.

It ends on a stop or when `--for` is over. It pauses on request, outside working hours, during an
agent's outage, when the daily budget is spent, and for a fault of the machine or the repo.
"""

import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from factory.agents.protocol import Agent
from factory.agents.roles import ALL_ROLES, Role
from factory.config.load import Config
from factory.config.paths import Paths
from factory.config.settings import Settings
from factory.engine import faults
from factory.engine.availability import Availability
from factory.engine.outages import Pause
from factory.model.clock import iso, now, parse_duration
from factory.model.errors import Stopped, UsageError
from factory.model.hours import Hours, parse_hours
from factory.state.control import Stop, is_paused, pause_reason, requested_stop
from factory.state.events import Events
from factory.state.lock import Holder
from factory.state.spend import Spend

_LEAST_FREE_BYTES = 50_000_000
_DISK_CHECK_SECONDS = 1
# Damage that comes back more often than this is not mended by a new store.
_MOST_REBUILDS_AN_HOUR = 3


class GaveWay(Stopped):
    """The job's agent is in an outage, and other work can use its worker meanwhile."""


@dataclass(frozen=True)
class TimeWindow:
    """When new work may start: within working hours, and before the end that `--for` sets."""

    hours: Hours | None = None
    until: datetime | None = None
    length: str = ""  # the value of `--for`, as the user typed it

    @property
    def is_outside_hours(self) -> bool:
        return self.hours is not None and not self.hours.covers(now())

    def outside_hours_message(self) -> str:
        if self.hours is None:
            return ""
        return f"outside {self.hours.text}; next start {iso(self.hours.next_start(now()))}"


def read_window(length: str | None, hours: str | None, settings: Settings) -> TimeWindow:
    """Reads the flags `--for` and `--hours`. The second replaces the setting `hours`."""
    text = settings.hours if hours is None else hours
    try:
        parsed = None if text is None else parse_hours(text)
    except ValueError as error:
        raise UsageError(f"--hours {error}") from None
    if length is None:
        return TimeWindow(parsed)
    return TimeWindow(parsed, now() + parse_duration(length, "--for"), length.strip())


def reasons_not_to_start(paths: Paths, window: TimeWindow, label_pause: str) -> list[str]:
    """A line for each thing that would keep all work from starting."""
    lines = []
    if window.is_outside_hours:
        lines.append(f"HOURS {window.outside_hours_message()}")
    if reason := pause_reason(paths) if is_paused(paths) else label_pause:
        lines.append(f"PAUSE {reason}")
    return lines


class RunControl:
    """One for each running loop. It is the Supervisor of that loop's own jobs."""

    def __init__(
        self,
        config: Config,
        holder: Holder,
        events: Events,
        window: TimeWindow,
        fallback: Agent | None = None,
    ) -> None:
        self.lock = threading.RLock()
        self.agents = Availability(config.settings, fallback)  # use it only while holding `lock`
        self.is_a_worker_wanted = False  # for a job whose own agents are in no outage
        self._awaited_agents: dict[int, str] = {}  # by issue
        self.faults = faults.FaultLog()
        self.spend = Spend(config.paths)
        self.window = window
        self.label_pause = ""  # set by a source while an issue has the label that pauses the loop
        self.stop_by_signal = Stop.NO
        self.drains = False
        self.gave_up = ""  # the pause that a draining loop has stopped waiting for
        self.store_damage = ""  # no job starts until the pool has called `rebuild_store`
        self.on_store_damage: Callable[[str], None] | None = None  # makes the store again
        self._rebuilds: list[float] = []
        self._next_disk_check = 0.0
        self._config = config
        self._holder = holder
        self._events = events
        self._stop_by_command = Stop.NO
        self._logged_pause: Pause | None = None

    def stop_level(self) -> Stop:
        requested = requested_stop(self._config.paths, self._holder)
        self._stop_by_command = max(self._stop_by_command, requested)
        return max(self._stop_by_command, self.stop_by_signal)

    def halted(self) -> bool:
        """True after `stop --now`."""
        return self.stop_level() is Stop.NOW

    def end_reason(self) -> str:
        """Why no job will ever start again. Empty while jobs may."""
        if self.stop_level():
            return "stopped on request"
        if self.window.until and now() >= self.window.until:
            return f"--for {self.window.length} reached"
        if self.drains and not self.gave_up:
            self.gave_up = self._fault_that_nobody_mends()
        return self.gave_up

    def _fault_that_nobody_mends(self) -> str:
        for pause in self.faults.pauses:
            since = pause.needs_person_since
            if since and time.monotonic() - since >= faults.PATIENCE_SECONDS:
                return f"it gave up after a long pause: {pause.reason}"
        with self.lock:
            patience = timedelta(seconds=faults.PATIENCE_SECONDS)
            crashes = self.agents.lasting_crashes(now(), patience)
            if crashes and not self.pause_without_outages():  # that would have held the probes
                return f"it gave up after a long pause: {crashes.reason}"
        return ""

    def note_store_damage(self, error: BaseException) -> bool:
        """Returns True if `error` shows damage, and the store will be made again for it."""
        recent = [at for at in self._rebuilds if time.monotonic() - at < 3600]
        can_rebuild = self.on_store_damage is not None and len(recent) < _MOST_REBUILDS_AN_HOUR
        if can_rebuild and faults.whose_fault(error) is faults.Fault.STORE:
            self.store_damage = str(error)
            return True
        return False

    def rebuild_store(self) -> None:
        """Call it only while no job runs."""
        assert self.on_store_damage
        self._rebuilds.append(time.monotonic())  # a try that fails counts too
        self.on_store_damage(self.store_damage)
        self.store_damage = ""

    def in_hours(self) -> bool:
        """True within working hours. It logs once when they end."""
        is_outside = self.window.is_outside_hours
        if self._events.is_new("hours", "outside" if is_outside else "") and is_outside:
            self._events.emit("HOURS", self.window.outside_hours_message())
        return not is_outside

    def may_start_jobs(self, roles: Sequence[Role] = ALL_ROLES) -> bool:
        """False during a pause, and while the agent of one of these roles has to be waited for."""
        with self.lock:
            if self.store_damage or (self.pause() and self.pause_without_outages()):
                return False
            return not self.agents.holds_new_jobs(roles, now())

    def may_close(self) -> bool:
        """True if a loop that is ending may still do what needs no agent, such as a rehearsal."""
        is_held_by_a_person = self.stop_level() or is_paused(self._config.paths) or self.label_pause
        has_a_fault = self.gave_up or self.store_damage or self.faults.pauses
        return not (is_held_by_a_person or has_a_fault or self.window.is_outside_hours)

    def may_run_agents(self) -> bool:
        return not (self.pause() and self.pause_without_outages())

    def claim_agent(self, job: str, agent: Agent, *, edits: bool) -> Agent | None:
        """The agent or its fallback. During an outage only one job gets it: the probe."""
        with self.lock:
            return self.agents.claim(job, agent, now(), edits=edits)

    def stop_if_waiting_is_pointless(self, issue: int | None, agent: Agent) -> None:
        if reason := self.end_reason():
            raise Stopped(f"{reason} during a pause")
        with self.lock:
            is_stuck = self.agents.must_wait(agent.outage_key, now())
            if issue and is_stuck and self.is_a_worker_wanted:
                self._awaited_agents[issue] = agent.outage_key
                raise GaveWay(f"{agent.label} is in an outage, so other work goes first")

    def issues_awaiting_agents(self) -> dict[int, str]:
        """Those that gave their worker up and whose agent is still out, each with the reason."""
        reasons = {}
        with self.lock:
            for issue, key in list(self._awaited_agents.items()):
                pause = self.agents.why_stuck(key, now())
                if pause and self.agents.must_wait(key, now()):
                    reasons[issue] = pause.reason
                else:
                    del self._awaited_agents[issue]
        return reasons

    def before_attempt(self) -> None:
        """No other machine can take a job away from a single loop."""

    def pause(self) -> Pause | None:
        """The pause that is in force, if any. It logs each change."""
        with self.lock:
            pause = self.pause_without_outages() or self.agents.pause(now())
            if pause != self._logged_pause:
                self._log_change(self._logged_pause, pause)
                self._logged_pause = pause
            return pause

    def pause_without_outages(self) -> Pause | None:
        """A pause that no successful agent run would end."""
        paths = self._config.paths
        if is_paused(paths):
            return Pause(pause_reason(paths))
        if self.label_pause:
            return Pause(self.label_pause)

        if used_up := self.spend.used_up_budget(self._config.settings):
            return Pause(
                f"{used_up.name} is used up for these 24 hours{used_up.note}", used_up.until
            )

        if time.monotonic() >= self._next_disk_check:
            self._check_disk()
        return next((Pause(pause.reason) for pause in self.faults.pauses), None)

    def _check_disk(self) -> None:
        checked_at = time.monotonic()
        self._next_disk_check = checked_at + _DISK_CHECK_SECONDS
        if problem := _disk_problem(self._config.home) or _disk_problem(self._config.paths.state):
            self.faults.begin_pause("disk", faults.FaultPause(problem, checked_at))
        else:
            self.faults.end_pause("disk")

    def _log_change(self, before: Pause | None, pause: Pause | None) -> None:
        if pause is None:
            self._events.emit("RESUME", "work goes on", loop={"paused": None})
            return
        until = iso(pause.until) if pause.until else None
        text = f"{pause.reason}; until {until}" if until else pause.reason
        # A new end for the same pause changes the status, but is not worth a line.
        has_same_reason = before is not None and before.reason == pause.reason
        self._events.emit(
            None if has_same_reason else "PAUSE",
            text,
            loop={"paused": {"reason": pause.reason, "until": until}},
        )


def _disk_problem(folder: Path) -> str:
    """Writes a file too: a quota or a lack of inodes does not show in the free space."""
    try:
        if shutil.disk_usage(folder).free >= _LEAST_FREE_BYTES:
            with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
                file.write(b"x")
            return ""
    except FileNotFoundError:  # it is made when it is needed
        return ""
    except OSError as error:
        return f"no file can be written in {folder} ({error.strerror}): free some space"
    return f"the disk that holds {folder} is full: free some space"
