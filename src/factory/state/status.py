"""`status.json`. The running loop keeps it up to date from its events, and anyone may read it."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from factory.config.paths import Paths
from factory.state.control import is_paused, pause_reason
from factory.state.copies import write_with_copy
from factory.state.events import Event, Events
from factory.state.files import VERSION
from factory.state.lock import live_holder, status_file
from factory.state.rows import IssueRow, ReviewRow, StatusFile, WorkerRow
from factory.state.stored import load_stored, read_stored

Row = TypeVar("Row", IssueRow, ReviewRow)

# The status as `loop status --json` prints it, or one row of it.
Status = dict[str, Any]

_MOST_ENDED_ROWS = 200  # older ones stay in the history and in the issues' folders

_BLANK_STATUS = StatusFile(
    running=False,
    pid=None,
    started=None,
    tmux=None,
    paused=None,
    until=None,
    hours=None,
    fleet=None,
    queue=[],
    issues=[],
    reviews=[],
    workers=[],
    last_pause=None,
    failure=None,
)
_BLANK_ISSUE = IssueRow(
    title=None,
    state=None,
    step=None,
    round=None,
    tests=None,
    review=None,
    pr=None,
    tokens=None,
    cost_usd=None,
    note="",
    worker=None,
    machine=None,
    since=None,
)
_CUT_OFF = IssueRow(
    state="stopped", note="the loop died; the next run goes on from the last finished step"
)


def read_status(paths: Paths) -> Status:
    """The status, corrected if the loop that wrote it has died. A damaged file counts as none."""
    stored = _with_defaults(read_stored(status_file(paths), StatusFile))
    status: Status = {"version": VERSION, **stored}

    holder = live_holder(paths)
    is_alive = holder is not None and holder.pid == stored["pid"]
    if stored["running"] and not is_alive:
        issues = _marked_as_cut_off(stored["issues"])
        status |= {"running": False, "paused": None, "died": True, "issues": issues}
        status |= {"workers": [], "last_pause": stored["paused"]}
    if not status["paused"] and is_paused(paths):
        status["paused"] = {"reason": pause_reason(paths), "until": None}
    return status


class StatusWriter:
    """A listener that applies each event's changes to the status, and writes the file."""

    def __init__(self, paths: Paths, events: Events) -> None:
        self._paths = paths
        self._path = paths.state / "status.json"
        earlier = _with_defaults(load_stored(self._path, StatusFile, events.warn))
        self._status = _BLANK_STATUS.copy()
        self._status["issues"] = _marked_as_cut_off(earlier["issues"])
        self._status["reviews"] = earlier["reviews"]
        # These await a person, whether or not this loop gets to read the whole queue.
        self._status["queue"] = [
            row for row in earlier["queue"] if row.get("kind") in ("not-ready", "assigned", "full")
        ]
        self._last_error: str | None = None

    def __call__(self, event: Event) -> None:
        status = self._status
        review = event.details.get("pr_review")
        if event.name == "ERROR" and event.number is None:
            self._last_error = event.text

        if "activity" in event.details:
            status["workers"] = [_with_activity(row, event) for row in status["workers"]]
        elif event.number is None and event.loop:
            self._apply_to_loop(event)
        elif event.number is not None and review:
            status["reviews"] = _updated(status["reviews"], event.number, ReviewRow(), review)
        elif event.number is not None and event.issue:
            self._apply_to_issue(event.number, event.issue)
        else:
            return
        write_with_copy(self._paths, self._path, self._status, StatusFile)

    def _apply_to_loop(self, event: Event) -> None:
        before = self._status
        status: StatusFile = {**before, **event.loop}
        earlier = {row["job"]: row for row in before["workers"]}
        status["workers"] = [{**earlier.get(row["job"], {}), **row} for row in status["workers"]]
        if event.name == "END":
            has_failed = event.text in ("the loop failed", self._last_error)
            status["failure"] = self._last_error if has_failed else None
            status["last_pause"] = before["paused"]
            status["workers"] = []
        self._status = status

    def _apply_to_issue(self, number: int, changes: IssueRow) -> None:
        status = self._status
        is_known = any(row["number"] == number for row in status["issues"])
        if not is_known and changes.keys() == {"machine"}:
            return  # a fleet worker has it, but has not claimed it yet
        status["issues"] = _updated(status["issues"], number, _BLANK_ISSUE, changes)
        if changes.get("state") == "working":  # in one write, so that it is never on both lists
            status["queue"] = [row for row in status["queue"] if row["number"] != number]


def _with_activity(row: WorkerRow, event: Event) -> WorkerRow:
    if row["job"] != event.details["job"]:
        return row
    return {**row, "activity": event.details["activity"]}


def _updated(rows: Sequence[Row], number: int, blank: Row, changes: Row) -> list[Row]:
    """The rows with the changed one last, and without the oldest of those that have ended."""
    row = next((row for row in rows if row["number"] == number), blank).copy()
    row["number"] = number
    row.update(changes)

    kept = [other for other in rows if other["number"] != number]
    kept.append(row)
    ended = [other["number"] for other in kept if _has_ended(other)]
    too_old = set(ended[:-_MOST_ENDED_ROWS])
    return [other for other in kept if other["number"] not in too_old]


def _has_ended(row: Mapping[str, object]) -> bool:
    return row.get("state") not in ("working", "asked")


def _with_defaults(stored: StatusFile | None) -> StatusFile:
    """The status with every field present. A row without a number is left out."""
    status: StatusFile = {**_BLANK_STATUS, **(stored or StatusFile())}
    status["queue"] = [row for row in status["queue"] if "number" in row]
    status["reviews"] = [row for row in status["reviews"] if "number" in row]
    status["issues"] = [
        {**_BLANK_ISSUE, "state": "stopped", **row} for row in status["issues"] if "number" in row
    ]
    return status


def _marked_as_cut_off(rows: Sequence[IssueRow]) -> list[IssueRow]:
    return [{**row, **_CUT_OFF} if row["state"] == "working" else row for row in rows]
