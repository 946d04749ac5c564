"""Lets a system timer (cron, systemd or launchd) call `schedule tick` every minute.

The timer's definition is printed for the user, and never installed. Each call is a new process, so
an agent's outage is stored. Otherwise every call would try again, and announce a pause.
"""

import hashlib
import os
import plistlib
import shlex
import sys
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from factory.config.load import Config
from factory.config.paths import Paths
from factory.engine.outages import OUTAGE_SECONDS, Pause
from factory.model.clock import iso, now
from factory.state.control import is_paused, pause_reason
from factory.state.spend import Spend
from factory.state.stored import read_stored, write_stored

_OUTAGE_FILE = "tick-outage.json"


def default_timer() -> str:
    """Returns the kind of timer that is usual on this machine."""
    if sys.platform == "darwin":
        return "launchd"
    return "systemd" if Path("/run/systemd/system").is_dir() else "cron"


def timer_definition(kind: str, paths: Paths) -> str:
    """Returns the text to install, with a comment that says how."""
    digest = hashlib.sha256(os.fsencode(paths.state)).hexdigest()[:8]

    # A timer's own PATH would not find the agent.
    command = ["/usr/bin/env", f"PATH={os.environ.get('PATH', os.defpath)}"]
    command += [sys.executable, "-P", "-m", "factory", "schedule", "tick"]
    if paths.project:
        command += ["--project", f"projects/{paths.project}"]

    define = {"cron": _cron, "systemd": _systemd, "launchd": _launchd}[kind]
    return define(f"loop-schedule-{digest}", str(paths.root), command)


def _cron(name: str, root: str, command: list[str]) -> str:
    line = f"cd {shlex.quote(root)} && {shlex.join(command)} >/dev/null"
    line = line.replace("%", "\\%")  # cron reads a bare % as a line break
    return f"# {name}: add this with `crontab -e`\n* * * * * {line}"


def _systemd(name: str, root: str, command: list[str]) -> str:
    start = " ".join(map(_systemd_quoted, command))
    units = (
        f"# ~/.config/systemd/user/{name}.service\n"
        f"[Service]\nType=oneshot\nWorkingDirectory={root}\nExecStart={start}\n\n"
        f"# ~/.config/systemd/user/{name}.timer\n"
        "[Timer]\nOnCalendar=minutely\nAccuracySec=1s\n\n[Install]\nWantedBy=timers.target\n\n"
        f"# Then: systemctl --user daemon-reload && systemctl --user enable --now {name}.timer"
    )
    return units.replace("%", "%%")  # systemd reads a bare % as the start of a specifier


def _systemd_quoted(argument: str) -> str:
    escaped = argument.replace("\\", "\\\\").replace('"', '\\"').replace("$", "$$")
    return f'"{escaped}"'


def _launchd(name: str, root: str, command: list[str]) -> str:
    job = {
        "Label": name,
        "ProgramArguments": command,
        "WorkingDirectory": root,
        "StartInterval": 60,
    }
    path = f"~/Library/LaunchAgents/{name}.plist"
    advice = f"<!-- Save as {path}, then: launchctl bootstrap gui/$(id -u) {path} -->"
    return plistlib.dumps(job).decode() + advice


@dataclass(frozen=True)
class _StoredOutage:
    """The format of `tick-outage.json`."""

    reason: str
    until: float  # a Unix time
    wait: float = 0  # the length of this back-off, in seconds


def reason_to_wait(config: Config) -> str:
    """Returns why `schedule tick` should start nothing now, or an empty string."""
    paths = config.paths
    if is_paused(paths):
        return pause_reason(paths)

    if used_up := Spend(paths).used_up_budget(config.settings):
        return f"{used_up.name} is used up until {iso(used_up.until)}"

    outage = read_stored(paths.state / _OUTAGE_FILE, _StoredOutage)
    if outage and (seconds_left := outage.until - now().timestamp()) > 0:
        return f"{outage.reason}; the next try is in {seconds_left:.0f} s"
    return ""


def remember_outage(paths: Paths, outage: Pause | None) -> None:
    """Stores the outage for the next tick, or forgets the last one."""
    path = paths.state / _OUTAGE_FILE
    if outage is None:
        path.unlink(missing_ok=True)
        return

    previous = read_stored(path, _StoredOutage)
    wait = OUTAGE_SECONDS.after(previous.wait if previous else 0)
    until = now() + timedelta(seconds=wait)
    # A pause that is longer than the first back-off ends when the agent said its limit resets.
    if outage.until and outage.until > now() + timedelta(seconds=OUTAGE_SECONDS.first):
        until = outage.until
    write_stored(path, _StoredOutage(outage.reason, until.timestamp(), wait))
