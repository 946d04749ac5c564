"""The live dashboard of `loop watch` and `loop run`.

Every string from outside goes in as `Text`, which rich never reads as markup.
"""

import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from factory.config.load import Config
from factory.issues.run.results import Step
from factory.issues.run.step import definition
from factory.model.clock import now
from factory.schedules.schedule import without_canary
from factory.schedules.views import schedule_status
from factory.state.events import Event
from factory.state.rows import IssueRow, QueueRow, ReviewRow
from factory.state.spend import Spend
from factory.state.status import Status, read_status
from factory.text.plain import one_line
from factory.ui.formatting import (
    format_dollars,
    format_duration,
    format_time,
    format_tokens,
    join_present,
    on_machine,
    parse_time,
)
from factory.ui.status_text import (
    activity_on,
    current_step,
    fleet_line,
    is_on_another_machine,
    other_work,
    queued_rows,
    unqueued_rows,
    worker_activity,
)

_MOST_ROWS = 5  # in each section
_LOG_TAIL_BYTES = 8192

# By the name of a state or an event.
_COLOURS = {
    **dict.fromkeys(["pr", "posted"], "green"),
    **dict.fromkeys(["blocked", "error", "failed"], "red"),
    **dict.fromkeys(["warn", "pause", "skipped", "stopped", "paused", "asked"], "yellow"),
    "demo": "magenta",
}


class _SectionRow(NamedTuple):
    """A line in one of the lists below the workers."""

    subject: str
    state: str
    note: str


class Dashboard:
    """A rich renderable that reads the state afresh each time that it is drawn."""

    def __init__(self, config: Config) -> None:
        self._paths = config.paths
        self._settings = config.settings
        self._spend = Spend(config.paths)

    def __rich__(self) -> Group:
        status = read_status(self._paths) | schedule_status(self._paths)
        ended = [row for row in unqueued_rows(status) if row["state"] != "working"]
        schedules = sorted(status["schedules"], key=_next_fire_time)

        parts: list[RenderableType] = [*self._heading(status)]
        if status["running"]:
            parts += self._workers(status)
        parts += _section("Queue", [_queue_row(row) for row in queued_rows(status)])
        parts += _section("Ended", [_ended_row(row) for row in reversed(ended)])
        parts += _section("Reviews", [_review_row(row) for row in reversed(status["reviews"])])
        parts += _section("Schedules", [_schedule_row(row) for row in schedules])
        return Group(*parts)

    def _heading(self, status: Status) -> Iterator[Text]:
        yield Text()
        yield self._title(status)
        if limits := " · ".join(self._limits(status)):
            yield Text(one_line(limits), "dim")
        if paused := status["paused"]:
            until = f" until {format_time(parse_time(paused['until']))}" if paused["until"] else ""
            yield Text(one_line(f"Paused{until}: {paused['reason']}"), "bold yellow")
        for warning in status["schedule_warnings"]:
            yield Text(one_line(warning), "yellow")

    def _title(self, status: Status) -> Text:
        title = _text(self._paths.clone.name, "bold")
        if status["running"]:
            title.append(f"  running for {_time_since(status['started'])}", "green")
            if status["until"]:
                title.append(f", takes work until {format_time(parse_time(status['until']))}")
        elif status.get("died"):
            title.append("  the loop died; `loop run` goes on", "yellow")
        elif status["scheduler"]:
            title.append("  not running, but for the schedules", "yellow")
        else:
            title.append("  not running", "yellow")
        return title

    def _limits(self, status: Status) -> Iterator[str]:
        dollars = format_dollars(self._spend.usd_in_last_24_hours())
        if self._settings.max_daily_usd:
            yield f"{dollars} of {format_dollars(self._settings.max_daily_usd)} in 24 h"
        elif self._spend.usd_in_last_24_hours():
            yield f"{dollars} in 24 h"
        if self._settings.max_issue_usd:
            yield f"{format_dollars(self._settings.max_issue_usd)} an issue"

        spent = self._spend.last_24_hours()
        budget = self._settings.max_daily_tokens
        if budget:
            yield f"{format_tokens(spent)} of {format_tokens(budget)} tokens in 24 h"
        elif spent:
            yield f"{format_tokens(spent)} tokens in 24 h"

        if self._settings.max_issue_tokens:
            yield f"{format_tokens(self._settings.max_issue_tokens)} an issue"
        if hours := status.get("hours", self._settings.hours):
            yield f"hours {hours}"
        if fleet := fleet_line(status):
            yield fleet

    def _workers(self, status: Status) -> Iterator[RenderableType]:
        working: list[IssueRow] = [row for row in status["issues"] if row["state"] == "working"]
        waiting = sum(1 for row in working if row["note"] and not row["step"])
        others = other_work(status)
        busy = len(working) - waiting + len(others)
        slots = max(busy, self._settings.max_workers)  # `fleet worker --slots` may give more

        load = f"  {busy} of {slots} busy"
        if waiting:
            load += f", {waiting} waiting"
        yield Text()
        yield Text.assemble(("Workers", "bold"), (load, "dim"))

        for row in sorted(working, key=lambda row: row["worker"] or 0):
            table = _grid(2, None, 9, 10, 7, 13)
            table.add_row(
                _text(row["worker"] or "", "dim"),
                _text(_subject(row)),
                _text(row["step"] or "", "bold cyan"),
                _text(f"round {row['round'] or 1}/{self._settings.max_rounds}"),
                _text(_time_since(row["since"])),
                _text(_tokens(row)),
            )
            yield table
            activity = activity_on(status, row["number"]) or self._activity(row) or "working"
            yield _text(f"└ {_with_machine(row, activity)}", "dim", indent=3)

        for worker in others:
            table = _grid(2, None, 7, 13)
            table.add_row(
                _text(worker["worker"], "dim"),
                _text(worker_activity(worker), "cyan"),
                _text(_time_since(worker["since"])),
                "",
            )
            yield table

    def _activity(self, row: IssueRow) -> str:
        """Returns what is happening to the issue right now, or nothing if that is not known."""
        if not row["step"]:
            return current_step(row)
        if row["step"] not in list(Step):
            return ""

        step = definition(Step(row["step"]))
        if not step.uses_agent:
            return step.activity
        if is_on_another_machine(self._paths, row["machine"]):
            return "its agent.log is there"  # one on this machine would be an earlier run's
        return latest_action(self._paths.issue_folder(row["number"]) / "agent.log")


def event_line(event: Event) -> Table:
    """Formats an event for the lines that scroll by above the dashboard."""
    name = event.name or ""
    colour = _COLOURS.get(name.lower(), "cyan")
    line = Table.grid(Column(), Column(min_width=8), Column(overflow="fold"), padding=(0, 1, 0, 0))
    line.add_row(Text(f"{event.at:%H:%M:%S}", "dim"), Text(name, colour), Text(event.text))
    return line


def latest_action(log: Path) -> str:
    """Returns the last line of an `agent.log`, not counting tools' output, which is indented.

    It returns nothing if the latest agent run has written only its heading.
    """
    try:
        with log.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(size - _LOG_TAIL_BYTES, 0))
            lines = file.read().decode(errors="replace").split("\n")
    except OSError:
        return ""

    last = next((line for line in reversed(lines) if line[:1].strip()), "")
    is_heading = last.startswith("=== ")
    return "" if is_heading else last.removeprefix("> ")


def _section(name: str, rows: list[_SectionRow]) -> Iterator[RenderableType]:
    if not rows:
        return

    table = _grid(2, None, 9, 32)
    for row in rows[:_MOST_ROWS]:
        colour = _COLOURS.get(row.state, "dim")
        table.add_row("", _text(row.subject), _text(row.state, colour), _text(row.note, "dim"))
    shown = f"  {_MOST_ROWS} of {len(rows)}" if len(rows) > _MOST_ROWS else ""

    yield Text()
    yield Text.assemble((name, "bold"), (shown, "dim"))
    yield table


def _queue_row(row: QueueRow) -> _SectionRow:
    return _SectionRow(_subject(row), "queued", row["note"] or "next in line")


def _ended_row(row: IssueRow) -> _SectionRow:
    note = row["note"] or _short_link(row["pr"] or "")
    return _SectionRow(_subject(row), str(row["state"]), _with_machine(row, note))


def _review_row(row: ReviewRow) -> _SectionRow:
    note = row.get("note") or _tokens(row)
    return _SectionRow(_subject(row), row.get("result") or "working", _with_machine(row, note))


def _schedule_row(row: dict[str, Any]) -> _SectionRow:
    last_tick = row["last_tick"] or {}
    state = row["status"]
    if state == "active" and last_tick.get("result") == "failed":
        state = "failed"

    next_fire = parse_time(row["next_fire"])
    if next_fire is None:
        when = ""
    elif next_fire <= now():
        when = "due"
    else:
        when = f"next {format_time(next_fire)}"

    subject = f"{row['id']} {without_canary(row['prompt'])}"
    return _SectionRow(subject, state, join_present(" · ", when, last_tick.get("answer")))


def _next_fire_time(row: dict[str, Any]) -> float:
    next_fire = parse_time(row["next_fire"])
    return next_fire.timestamp() if next_fire else math.inf


def _subject(row: IssueRow | QueueRow | ReviewRow) -> str:
    return f"#{row['number']} {row.get('title') or ''}"


def _with_machine(row: IssueRow | ReviewRow, text: str) -> str:
    """Puts the row's machine before the text, where a narrow column does not cut it off."""
    return join_present(": ", on_machine(row.get("machine")).strip(), text)


def _grid(*widths: int | None) -> Table:
    """The column without a width takes the room that is left."""
    table = Table.grid(padding=(0, 1, 0, 0), expand=True)
    for width in widths:
        table.add_column(width=width, ratio=None if width else 1, no_wrap=True)
    return table


def _text(value: object, style: str = "", indent: int = 0) -> Text:
    return Text(" " * indent + one_line(str(value)), style, no_wrap=True, overflow="ellipsis")


def _time_since(stored: str | None) -> str:
    start = parse_time(stored)
    return format_duration((now() - start).total_seconds()) if start else ""


def _tokens(row: IssueRow | ReviewRow) -> str:
    tokens = row.get("tokens")
    if tokens is not None and (dollars := format_dollars(row.get("cost_usd"))):
        return f"{dollars}, {format_tokens(tokens)}"
    return "" if tokens is None else f"{format_tokens(tokens)} tokens"


def _short_link(url: str) -> str:
    """Returns the end of a pull request's address, such as `pull/12`."""
    return "/".join(url.split("/")[-2:])
