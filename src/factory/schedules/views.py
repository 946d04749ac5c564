"""Schedules as `schedule list`, `schedule show`, `status` and the dashboard print them."""

from dataclasses import asdict
from datetime import datetime, timedelta
from typing import Any

from factory.config.crons import crons_setting
from factory.config.paths import Paths
from factory.model.clock import iso, now
from factory.schedules.schedule import DueAction, Schedule, due_action, next_fire, without_canary
from factory.schedules.store import open_schedules
from factory.schedules.times import local_zone
from factory.state.lock import live_holders, scheduler
from factory.text.plain import count, one_line

ScheduleRow = dict[str, Any]

_ENDED_SHOWN_FOR = timedelta(days=1)  # counted from the last tick
# A system timer has no process to look for, but it fires a tick within a minute.
_OVERDUE_AFTER = timedelta(minutes=2)


def schedule_row(schedule: Schedule) -> ScheduleRow:
    """Returns the schedule as `--json` prints it."""
    status = schedule.status
    if due_action(schedule, now(), local_zone()) is DueAction.END:
        status = "completed"

    next_tick = next_fire(schedule, local_zone()) if status == "active" else None
    if next_tick and schedule.cap and next_tick >= schedule.cap:
        next_tick = None

    return {
        "id": schedule.id,
        "kind": schedule.kind,
        "status": status,
        "interval": schedule.interval,
        "cron": schedule.cron,
        "created_at": iso(schedule.created_at),
        "fire_at": _iso_or_none(schedule.fire_at),
        "ends_at": _iso_or_none(schedule.cap),
        "next_fire": _iso_or_none(next_tick),
        "prompt": schedule.prompt,
        "allow": schedule.allow,
        "github": schedule.github,
        "edit": schedule.edit,
        "sees": None if schedule.edit else schedule.sees or "commit",
        "fired": schedule.fired,
        "last_tick": asdict(schedule.last_tick) if schedule.last_tick else None,
    }


def schedule_status(paths: Paths) -> dict[str, Any]:
    """Returns the fields of `status` that describe the schedules and the process firing them."""
    schedules, warnings = open_schedules(paths, crons_setting(paths)).read()
    rows = [schedule_row(each) for each in schedules if each.live or _has_recent_tick(each)]

    holder = scheduler(paths)
    if any(map(_is_overdue, rows)) and not holder and not _is_schedule_command_running(paths):
        warnings.append(
            "a tick is overdue, and nothing is running to fire it: "
            f"run `loop start schedule{paths.project_flag}`"
        )
    return {
        "schedules": rows,
        "scheduler": holder.pid if holder else None,
        "schedule_warnings": warnings,
    }


def schedule_lines(row: ScheduleRow) -> list[str]:
    """Returns a line for the schedule, and another for its last tick if it has one."""
    when = f"every {row['interval']}" if row["interval"] else f"at {row['cron'] or row['fire_at']}"
    facts = [row["status"], f"{row['kind']} {when}", count(row["fired"], "tick")]
    facts += [f"--{switch}" for switch in ("github", "edit") if row.get(switch)]
    if row["next_fire"]:
        facts.append(f"next {row['next_fire']}")
    if row["ends_at"]:
        facts.append(f"cap {row['ends_at']}")
    prompt = one_line(without_canary(row["prompt"]), 80)
    summary = f"{row['id']}: {', '.join(facts)}: {prompt}"

    tick = row["last_tick"]
    if not tick:
        return [summary]
    last_tick = f"{row['id']}, last tick {tick['at']} ({tick['result']}): {tick['answer']}"
    return [summary, one_line(last_tick, 400)]


def _iso_or_none(moment: datetime | None) -> str | None:
    return iso(moment) if moment else None


def _has_recent_tick(schedule: Schedule) -> bool:
    tick = schedule.last_tick
    return tick is not None and tick.at > iso(now() - _ENDED_SHOWN_FOR)


def _is_overdue(row: ScheduleRow) -> bool:
    if not row["next_fire"]:
        return False
    return datetime.fromisoformat(row["next_fire"]) < now() - _OVERDUE_AFTER


def _is_schedule_command_running(paths: Paths) -> bool:
    return any(process.sidecar for process, _ in live_holders(paths))
