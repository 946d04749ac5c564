"""Where schedules are stored.

A loop is stored whole in `.loop/schedules/<id>/spec.json`. A cron or a one-shot is defined in the
crons file, and its progress is in `.loop/crons/<name>/spec.json`.
"""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, PlainSerializer

from factory.config.crons import crons_path
from factory.config.paths import Paths
from factory.model.errors import UsageError
from factory.schedules.crons import read_crons
from factory.schedules.schedule import (
    LONGEST_LOOP,
    Schedule,
    ScheduleKind,
    ScheduleStatus,
    Sees,
    Tick,
    with_prompt,
)
from factory.schedules.times import parse_interval, parse_iso
from factory.state.stored import read_stored, refuse_later_release, write_stored


@dataclass(frozen=True)
class ScheduleStore:
    """Reads the schedules of one project. `ScheduleEditor` changes them."""

    paths: Paths
    crons_file: Path

    def read(self) -> tuple[list[Schedule], list[str]]:
        """Returns the readable schedules, oldest first, and an error message for each other one."""
        stored, spec_problems = self._read_specs()
        try:
            crons, cron_problems = read_crons(self.crons_file)
        except UsageError as error:
            crons = []
            cron_problems = [str(error)]

        schedules = [schedule for schedule in stored if schedule.kind == "loop"]
        progress = {schedule.id: schedule for schedule in stored if schedule.kind != "loop"}
        for cron in crons:
            schedules.append(_with_progress(cron, progress.pop(cron.id, None)))

        # If the whole file was read, then a cron that it no longer names was removed from it.
        if not cron_problems:
            for removed in progress.values():
                schedules.append(replace(removed, status="cancelled") if removed.live else removed)

        schedules.sort(key=lambda schedule: (schedule.created_at, schedule.id))
        return schedules, cron_problems + spec_problems

    def schedules(self) -> list[Schedule]:
        """Returns the readable schedules, oldest first."""
        schedules, _ = self.read()
        return schedules

    def refuse_bad_crons(self) -> None:
        """Raises UsageError if anything in the crons file is invalid."""
        _, problems = read_crons(self.crons_file)
        if problems:
            raise UsageError(problems[0])

    def find(self, name: str) -> Schedule:
        """Returns the schedule with that id, in any letter case. A live one is preferred."""
        schedules, problems = self.read()
        for schedule in sorted(schedules, key=lambda schedule: not schedule.live):
            if schedule.id.casefold() == name.strip().casefold():
                return schedule

        unread = f" among those that can be read ({problems[0]})" if problems else ""
        raise UsageError(
            f"there is no schedule {name!r}{unread}: "
            f"`loop schedule list{self.paths.project_flag}` names them"
        )

    def folder(self, schedule: Schedule) -> Path:
        if schedule.kind == "loop":
            return self.paths.state / "schedules" / schedule.id

        # A cron's name may hold characters that a folder's may not. The digest keeps it unique.
        slug = re.sub(r"[^A-Za-z0-9]+", "-", schedule.id)[:40]
        digest = hashlib.sha256(schedule.id.encode()).hexdigest()[:6]
        return self.paths.state / "crons" / f"{slug}-{digest}"

    def spec_path(self, schedule: Schedule) -> Path:
        return self.folder(schedule) / "spec.json"

    def has_spec(self, schedule: Schedule) -> bool:
        """False for a cron that was written by hand and has not been saved since."""
        return self.spec_path(schedule).exists()

    def spec_paths(self) -> list[Path]:
        state = self.paths.state
        return sorted([*state.glob("schedules/*/spec.json"), *state.glob("crons/*/spec.json")])

    def fingerprint(self) -> object:
        """Returns a value that changes when any of the files does, without reading them."""
        stats = []
        for path in [self.crons_file, *self.spec_paths()]:
            with suppress(OSError):
                stat = path.stat()
                stats.append((path, stat.st_ino, stat.st_mtime_ns, stat.st_size))
        return stats

    def _read_specs(self) -> tuple[list[Schedule], list[str]]:
        schedules = []
        problems = []
        for path in self.spec_paths():
            try:
                schedules.append(read_spec(path))
            except UsageError as error:
                problems.append(str(error))
        return schedules, problems


def open_schedules(paths: Paths, crons_file: str) -> ScheduleStore:
    return ScheduleStore(paths, crons_path(paths, crons_file))


def _with_progress(cron: Schedule, progress: Schedule | None) -> Schedule:
    """Joins a cron's definition with its stored progress.

    A name that is used again after it was stopped, or with a new time, starts afresh.
    """
    if not progress or progress.status == "cancelled":
        return replace(cron, sees=cron.sees or _sees_unless_stated(cron))

    progress = with_prompt(progress, cron.prompt)
    sees = cron.sees or progress.sees
    if progress.fire_at != cron.fire_at:
        return replace(cron, sees=sees)
    return replace(
        progress,
        interval=cron.interval,
        cron=cron.cron,
        allow=cron.allow,
        github=cron.github,
        edit=cron.edit,
        sees=sees,
    )


def _sees_unless_stated(cron: Schedule) -> Sees | None:
    """For a cron without a spec: one that was written by hand, or whose `.loop/` is lost.

    A command wrote one that has the canary, and only release b723b7d left `sees` out.
    """
    return None if cron.has_canary else "files"


_StoredTime = Annotated[
    datetime,
    BeforeValidator(lambda text: parse_iso(str(text), "the time")),  # local, if it has no offset
    PlainSerializer(lambda moment: moment.isoformat()),  # pydantic would write UTC as `Z`
]


class _StoredSchedule(BaseModel):
    """The format of `spec.json`. People may edit the file, so most fields are optional."""

    id: str | None = None
    kind: ScheduleKind = "loop"
    prompt: str
    created_at: _StoredTime
    interval: str | None = None
    cron: str | None = None
    fire_at: _StoredTime | None = None
    ends_at: _StoredTime | None = None
    allow: list[str] = []
    github: bool = False
    edit: bool = False
    sees: Sees | None = None
    status: ScheduleStatus
    counted_from: _StoredTime | None = None
    paused_at: _StoredTime | None = None
    in_flight: list[str] = []
    fired: int | None = None
    ticks: list[Tick] = []

    def to_schedule(self, folder_name: str) -> Schedule:
        """Fills in what the file leaves out. Raises UsageError if that is not possible."""
        values = dict(self)
        values["prompt"] = self.prompt.strip()
        if self.fired is None:
            values["fired"] = len(self.ticks)

        if self.kind == "loop":
            parse_interval(self.interval or "")
            values["id"] = folder_name
            values["ends_at"] = self.ends_at or self.created_at + LONGEST_LOOP
        elif self.id is None:
            raise UsageError("it has no id")
        return Schedule(**values)


def write_spec(path: Path, schedule: Schedule) -> None:
    write_stored(path, _StoredSchedule.model_construct(**vars(schedule)), durable=True)


def read_spec(path: Path) -> Schedule:
    """Raises UsageError if the file is damaged, or was written by a later release."""
    with suppress(OSError, ValueError):  # a file that was written by hand may state no version
        refuse_later_release(path, path.read_bytes())

    with suppress(UsageError):
        if stored := read_stored(path, _StoredSchedule):
            return stored.to_schedule(path.parent.name)
    raise UsageError(f"{path} is damaged: mend it, or delete its folder")
