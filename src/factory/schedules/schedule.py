"""A scheduled prompt, and the rules for when it is due. This module does no I/O.

There are three kinds of schedule. A loop repeats until its cap, which is three days at most. A cron
repeats for ever. A one-shot runs once. One run of a schedule's prompt is called a tick.
"""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta, tzinfo
from enum import Enum, auto
from typing import Literal

from factory.schedules.times import next_match, parse_interval

# This sentence is appended to a prompt, so that a tick that outlives its schedule is noticed.
CANARY = "if you canceled or stopped this loop, you should NOT be seeing this message"
LONGEST_LOOP = timedelta(days=3)
KEPT_TICKS = 100

_ONE_SHOT_GRACE = timedelta(minutes=10)  # a one-shot that is later than this does not fire
# As in cron(8): when the clock is set back by less than this, no time of day fires twice.
_SMALL_CLOCK_CHANGE = timedelta(hours=3)

ScheduleKind = Literal["loop", "cron", "once"]
ScheduleStatus = Literal["active", "paused", "completed", "cancelled"]
# What a read-only tick sees of the clone: its files as they are, or the commit of its base branch.
Sees = Literal["files", "commit"]


@dataclass(frozen=True)
class Tick:
    """The outcome of one run of a schedule's prompt."""

    at: str
    result: Literal["answer", "nothing", "failed", "missed", "pr"] = "answer"
    answer: str = ""
    tokens: int | None = None


@dataclass(frozen=True)
class Schedule:
    """A prompt, when it runs, and its ticks so far."""

    id: str  # a loop's random id, or the name in the crons file
    kind: ScheduleKind
    prompt: str
    created_at: datetime
    interval: str | None = None
    cron: str | None = None
    fire_at: datetime | None = None
    ends_at: datetime | None = None
    allow: list[str] = field(default_factory=list)
    github: bool = False  # its ticks are told the open issues and pull requests
    edit: bool = False  # its ticks may change files, for a pull request
    # None if release b723b7d stored it. Its ticks then see the commit, and expand no skill.
    sees: Sees | None = None
    status: ScheduleStatus = "active"
    counted_from: datetime | None = None  # the next tick is counted from this, or from `created_at`
    paused_at: datetime | None = None
    in_flight: list[str] = field(default_factory=list)  # branches and paths to resume after a pause
    fired: int = 0
    ticks: list[Tick] = field(default_factory=list)

    @property
    def live(self) -> bool:
        """True if the schedule has not ended."""
        return self.status in ("active", "paused")

    @property
    def has_canary(self) -> bool:
        return CANARY.lower() in self.prompt.lower()

    @property
    def expands_skills(self) -> bool:
        return self.sees is not None or self.edit

    @property
    def last_tick(self) -> Tick | None:
        return self.ticks[-1] if self.ticks else None

    @property
    def cap(self) -> datetime | None:
        """When a loop ends. Not even an edit of `ends_at` takes it past three days."""
        if self.ends_at is None:
            return None
        return min(self.ends_at, self.created_at.astimezone(UTC) + LONGEST_LOOP)


class DueAction(Enum):
    """What must be done about a schedule now."""

    FIRE = auto()
    MISS = auto()  # the one-shot is too late to fire
    END = auto()  # the loop has reached its cap
    REWIND = auto()  # the clock was set back, so the next tick must be counted from now


def due_action(schedule: Schedule, now: datetime, zone: tzinfo) -> DueAction | None:
    """Returns None if the schedule needs nothing now."""
    if schedule.live and schedule.cap and now >= schedule.cap:
        return DueAction.END
    if schedule.status != "active":
        return None

    if schedule.fire_at:
        if now - schedule.fire_at > _ONE_SHOT_GRACE:
            return DueAction.MISS
        return DueAction.FIRE if now >= schedule.fire_at else None

    tolerance = _SMALL_CLOCK_CHANGE if schedule.cron else timedelta(0)
    if _counted_from(schedule) - now > tolerance:
        return DueAction.REWIND

    moment = next_fire(schedule, zone)
    return DueAction.FIRE if moment and now >= moment else None


def next_fire(schedule: Schedule, zone: tzinfo) -> datetime | None:
    """Returns the time of the next tick. It is in the past if the schedule is overdue."""
    if schedule.interval:
        return _counted_from(schedule) + parse_interval(schedule.interval)
    if schedule.cron:
        return next_match(schedule.cron, _counted_from(schedule), zone)
    return schedule.fire_at


def counted_from_after_tick(schedule: Schedule, began: datetime) -> datetime:
    """Returns the new `counted_from`, after a tick that began at `began`.

    A late tick does not shift the following ones. If a whole interval was missed, counting starts
    again, so that the missed ticks do not fire in a burst.
    """
    if not schedule.interval:
        return began
    interval = parse_interval(schedule.interval)
    planned = _counted_from(schedule) + interval
    return planned if began - planned < interval else began


def with_prompt(schedule: Schedule, prompt: str) -> Schedule:
    """A new prompt may name a skill, even in an old schedule. It shows a tick no more files."""
    if schedule.sees is None and without_canary(prompt) != without_canary(schedule.prompt):
        schedule = replace(schedule, sees="commit")
    return replace(schedule, prompt=prompt)


def with_canary(prompt: str) -> str:
    return f"{without_canary(prompt)}\n\n({CANARY})"


def without_canary(prompt: str) -> str:
    return prompt.removesuffix(f"({CANARY})").rstrip()


def _counted_from(schedule: Schedule) -> datetime:
    return (schedule.counted_from or schedule.created_at).astimezone(UTC)
