"""Makes every change to a schedule."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from secrets import token_hex
from typing import Any

from filelock import FileLock

from factory.model.clock import iso, now
from factory.model.errors import UsageError
from factory.schedules.crons import (
    CronItem,
    is_named,
    normal_key,
    parse_cron,
    read_crons,
    rewrite_crons,
)
from factory.schedules.schedule import (
    KEPT_TICKS,
    LONGEST_LOOP,
    Schedule,
    ScheduleStatus,
    Tick,
    counted_from_after_tick,
    with_prompt,
)
from factory.schedules.store import ScheduleStore, read_spec, write_spec
from factory.schedules.times import parse_interval
from factory.state.events import Details, Events
from factory.state.files import make_state_folder


class ScheduleEditor:
    """Changes schedules safely while other processes do the same.

    Each method takes one short lock and reads the schedule again. It then writes the crons file,
    the spec and the history, in that order.
    """

    def __init__(self, store: ScheduleStore) -> None:
        self._store = store

    def add_loop(
        self, interval: str, prompt: str, end: datetime | None, powers: CronItem
    ) -> Schedule:
        """`powers` says what its ticks may see and do, in the keys of the crons file."""
        start = now()
        parse_interval(interval)
        if end and end <= start:
            raise UsageError(f"--end {iso(end)} has passed: give a later time")
        latest_end = start + LONGEST_LOOP

        with self._lock():
            loop = Schedule(
                id=self._unused_loop_id(),
                kind="loop",
                prompt=prompt,
                created_at=start,
                interval=interval.strip().lower(),
                ends_at=min(end or latest_end, latest_end),
                **powers,
            )
            return self._save(loop, "created")

    def add_cron(self, item: CronItem) -> Schedule:
        """Adds a cron or a one-shot to the crons file."""
        cron = parse_cron(item, now())
        with self._lock():
            self._store.refuse_bad_crons()
            taken = {other.id.casefold() for other in self._store.schedules() if other.live}
            if cron.id.casefold() in taken:
                raise UsageError(
                    f"{cron.id!r} exists: "
                    "change it with `loop schedule edit`, or choose another name"
                )

            self._rewrite_crons(lambda items: [*_without(items, cron.id), item])
            return self._save(cron, "created")

    def edit(self, name: str, changes: CronItem) -> Schedule:
        """`changes` has the keys of the crons file, also for a loop."""
        with self._lock_live(name) as schedule:
            if schedule.kind == "loop":
                return self._save(_edited_loop(schedule, changes), "edited")

            self._store.refuse_bad_crons()
            self._rewrite_crons(lambda items: [_edited_item(i, schedule, changes) for i in items])
            edited = self._store.find(name)
            edited = replace(edited, status=schedule.status, paused_at=schedule.paused_at)
            return self._save(edited, "edited")

    def pause(self, name: str, in_flight: list[str]) -> Schedule:
        """Pauses it, and stores `in_flight`: the branches and paths to take up when it resumes."""
        with self._lock_live(name) as schedule:
            paused_at = schedule.paused_at or now()
            paused = replace(schedule, status="paused", paused_at=paused_at, in_flight=in_flight)
            return self._save(paused, "paused")

    def resume(self, name: str) -> Schedule:
        with self._lock_live(name) as schedule:
            resumed = replace(schedule, status="active", paused_at=None, in_flight=[])
            return self._save(resumed, "resumed")

    def track(self, name: str) -> Schedule:
        """Adds a schedule to the history, which does not know one that was written by hand."""
        with self._lock_live(name) as schedule:
            return self._save(schedule, "discovered")

    def end(self, name: str, status: ScheduleStatus, event: str) -> Schedule:
        with self._lock_live(name) as schedule:
            self._remove_from_crons_file(schedule)
            return self._save(replace(schedule, status=status), event)

    def ensure_spec(self, name: str) -> Schedule:
        """Saves the schedule as it is now, and returns it.

        A cron that was written by hand needs a spec, so that its timing survives edits to the
        crons file and restarts.
        """
        with self._lock_live(name) as schedule:
            return self._save(schedule)

    def count_from_now(self, name: str) -> None:
        with self._lock_live(name) as schedule:
            self._save(replace(schedule, counted_from=now()))

    def record_tick(self, fired: Schedule, began: datetime, tick: Tick) -> None:
        """`fired` is the schedule as it was when the tick began. Changes made since are kept."""
        with self._lock():
            schedule = read_spec(self._store.spec_path(fired))
            schedule = replace(
                schedule,
                ticks=[*schedule.ticks, tick][-KEPT_TICKS:],
                fired=schedule.fired if tick.result == "missed" else schedule.fired + 1,
                counted_from=counted_from_after_tick(fired, began),
            )
            if schedule.kind == "once" and schedule.fire_at == fired.fire_at:
                schedule = replace(schedule, status="completed")
            self._save(schedule)

    def remove_completed(self) -> None:
        """Removes completed one-shots from the crons file. Until then, their specs stop them."""
        with self._lock():
            schedules = self._store.schedules()
            completed = {schedule.id for schedule in schedules if schedule.status == "completed"}
            crons, _ = read_crons(self._store.crons_file)
            for cron in crons:
                if cron.id in completed:
                    self._remove_from_crons_file(cron)

    def _unused_loop_id(self) -> str:
        while True:
            name = token_hex(4)
            if not (self._store.paths.state / "schedules" / name).exists():
                return name

    def _remove_from_crons_file(self, schedule: Schedule) -> None:
        if schedule.kind != "loop":
            self._rewrite_crons(lambda items: _without(items, schedule.id))

    def _rewrite_crons(self, change: Callable[[list[Any]], list[Any]]) -> None:
        # A cron with no spec is timed from the file's last change, which this would move.
        unsaved = [cron for cron in self._store.schedules() if not self._store.has_spec(cron)]
        rewrite_crons(self._store.crons_file, change)
        for cron in unsaved:
            self._save(cron)

    def _save(self, schedule: Schedule, event: str = "") -> Schedule:
        """Writes the spec, and adds `event`, if there is one, to the history."""
        write_spec(self._store.spec_path(schedule), schedule)
        if event:
            details = Details(id=schedule.id, kind=schedule.kind)
            if event in ("created", "discovered", "edited"):
                details["prompt"] = schedule.prompt
            Events(self._store.paths).record(event, details)
        return schedule

    @contextmanager
    def _lock_live(self, name: str) -> Iterator[Schedule]:
        """Takes the lock and yields the schedule. Raises UsageError if it has ended."""
        with self._lock():
            schedule = self._store.find(name)
            if not schedule.live:
                raise UsageError(
                    f"{schedule.id} is {schedule.status}, and nothing brings it back: "
                    "register a new one"
                )
            yield schedule

    def _lock(self) -> FileLock:
        make_state_folder(self._store.paths)
        return FileLock(self._store.paths.state / "schedules.lock")


def _edited_loop(loop: Schedule, changes: CronItem) -> Schedule:
    if "cron" in changes or "fire_at" in changes:
        raise UsageError(f"{loop.id} is a capped loop: give it an interval, such as 1h")
    edited = replace(with_prompt(loop, changes.get("prompt", loop.prompt)), **changes)
    parse_interval(edited.interval or "")
    return edited


def _edited_item(item: CronItem, cron: Schedule, changes: CronItem) -> CronItem:
    """Applies `changes` if `item` defines `cron`. Raises UsageError if the result is invalid."""
    if not is_named(item, cron.id):
        return item

    replaced = set(changes)
    if "interval" in changes or "cron" in changes:
        replaced |= {"interval", "cron"}  # an item may have only one of the two
    kept = {key: value for key, value in item.items() if normal_key(key) not in replaced}

    edited = kept | changes
    parse_cron(edited, cron.created_at)
    return edited


def _without(items: list[Any], name: str) -> list[Any]:
    return [item for item in items if not is_named(item, name)]
