"""The stream of events. Every event goes to the log, the history and the listeners."""

import gzip
import json
import re
import shutil
import threading
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Literal, TypeVar, cast

from filelock import FileLock
from typing_extensions import TypedDict

from factory.config.paths import Paths
from factory.model.clock import iso, now
from factory.state.files import VERSION, append_line, append_to_log
from factory.state.rows import IssueRow, LoopFields, ReviewRow
from factory.state.stored import has_time_since, parse_lines, read_stored_lines
from factory.text.plain import one_line

Fields = TypeVar("Fields", IssueRow, LoopFields, "Details")

_LARGEST_HISTORY = 20_000_000  # bytes
_LONGEST_SEARCH_BY_DATE = timedelta(days=31)

# fmt: off
EventName = Literal[
    # The loop as a whole.
    "START", "UNTIL", "HOURS", "PAUSE", "RESUME", "IDLE", "END", "WARN", "ERROR", "USAGE", "BASE",
    "FLEET", "DEMO", "REHEARSE", "BUSY",
    # The queue.
    "DISCOVER", "WAITING", "HELD", "SKIPPED", "RETRY", "TAKE",
    # An issue's steps.
    "REFINE", "ANSWER", "PLAN", "BUILD", "TEST", "PROOF", "REVIEW", "MERGE", "ESCALATE",
    "FALLBACK",
    # How a job on an issue ends, and what becomes of its pull request.
    "PR", "FOLLOWUP", "BLOCKED", "ASKED", "SPLIT", "STOPPED", "merged", "closed",
    "RERUN", "TAKEOVER", "LEARN",
    "SCHEDULE",
]
# fmt: on

# Fields that go only to the history. One is named `for`, which a class cannot declare.
Details = TypedDict(
    "Details",
    {
        "job": str,
        "agent": str,  # its kind
        "label": str,  # its name in `agents`, if it has one
        "model": str,
        "for": str,  # the step that an agent ran for
        "usage": dict[str, bool | int | float | None],
        "cause": str,  # of a block
        "pull": int,
        "activity": str,  # of a job's worker; empty once it is over
        "passed_base": str,  # a commit
        "flaky": list[str],  # tests of the base
        "pr_review": ReviewRow,
        "by": str,
        "refused_host": str,  # with its port
        "allow_entry": str,  # what would allow that host
        "id": str,  # this and the following describe a schedule and its tick
        "kind": str,
        "prompt": str,
        "result": str,
        "answer": str,
    },
    total=False,
)


@dataclass(frozen=True)
class Event:
    """Something that happened, and how it changes the status."""

    name: EventName | None  # None for a change of the status that is not worth a line in the log
    text: str
    at: datetime
    number: int | None = None  # of the issue or pull request that it is about
    issue: IssueRow = field(default_factory=IssueRow)  # changes to that issue's row
    loop: LoopFields = field(default_factory=LoopFields)  # changes to the loop's own fields
    details: Details = field(default_factory=Details)
    notify: bool | None = None  # if True, it is sent as a notification, whatever its name

    def __str__(self) -> str:
        return f"{iso(self.at)} {(self.name or '').upper()} {self.text}"

    @property
    def flat_fields(self) -> dict[str, Any]:
        """All its fields in one mapping, as the history stores them."""
        fields = {**self.issue, **self.loop, **self.details}
        return fields if self.notify is None else fields | {"notify": self.notify}


class Events:
    """Any thread may use it. Listeners are called one event at a time, in order."""

    def __init__(self, paths: Paths) -> None:
        self.listeners: list[Callable[[Event], None]] = []
        self._paths = paths
        self._lock = threading.RLock()
        self._last_text: dict[str, str] = {}  # by topic

    def emit(
        self,
        name: EventName | None,
        text: str,
        number: int | None = None,
        *,
        issue: IssueRow | None = None,
        loop: LoopFields | None = None,
        details: Details | None = None,
        notify: bool | None = None,
    ) -> None:
        """Raises nothing for a full disk or a closed terminal, since the work must go on."""
        with self._lock:
            event = Event(
                name,
                one_line(text if number is None else f"#{number} {text}", 2000),
                now(),
                number,
                issue=_as_single_lines(issue or IssueRow()),
                loop=_as_single_lines(loop or LoopFields()),
                details=_as_single_lines(details or Details()),
                notify=notify,
            )
            # Listeners come first, so whoever reads a line of the log finds the status up to date.
            for listener in self.listeners:
                with suppress(OSError):
                    listener(event)
            if name:
                with suppress(OSError):
                    self._write(name, event)

    def held(self) -> AbstractContextManager[object]:
        """While it is entered, no other thread's event gets through."""
        return self._lock

    def warn(self, text: str, number: int | None = None) -> None:
        self.emit("WARN", text, number)

    def update_issue(self, number: int, changes: IssueRow) -> None:
        """Changes an issue's row in the status, and logs nothing."""
        self.emit(None, "", number, issue=changes)

    def update_loop(self, changes: LoopFields) -> None:
        """Changes the loop's own fields in the status, and logs nothing."""
        self.emit(None, "", loop=changes)

    def record(self, name: str, details: Details, number: int | None = None) -> None:
        """Adds an entry to the history only. Commands beside the running loop use it too."""
        event = Event(None, "", now(), number, details=details)
        with _history_lock(self._paths):
            _append_to_history(self._paths, name, event)

    def is_new(self, topic: str, text: str) -> bool:
        """True if `text` differs from the last text given for `topic`, so it is worth logging.

        An empty text makes the topic start afresh.
        """
        with self._lock:
            previous = self._last_text.pop(topic, "")
            if text:
                self._last_text[topic] = text
            return text != previous

    def _write(self, name: str, event: Event) -> None:
        with _history_lock(self._paths):
            append_to_log(self._paths.state / "loop.log", str(event))
            _append_to_history(self._paths, name, event)


def read_whole_history(paths: Paths, since: datetime | None = None) -> Iterator[dict[str, Any]]:
    """The entries of the archives that were written after `since`, then those of today's file."""
    for archive in sorted(paths.state.glob("history-*.jsonl.gz")):
        if since is None or archive.stat().st_mtime >= since.timestamp():
            with suppress(OSError, EOFError), gzip.open(archive) as lines:
                yield from parse_lines(lines, dict[str, Any])
    yield from read_stored_lines(paths.state / "history.jsonl", dict[str, Any])


def read_named_events(
    paths: Paths, names: Collection[str], since: datetime | None = None
) -> Iterator[dict[str, Any]]:
    """As `read_whole_history`, but quicker: it parses only the lines that may be wanted."""
    alternatives = "|".join(map(re.escape, names))
    name = re.compile(f'"event": ?"(?:{alternatives})"'.encode())
    for content in _history_files(paths, since):
        for match in name.finditer(content, _start_of_recent(content, since)):
            start = content.rfind(b"\n", 0, match.start()) + 1
            end = content.find(b"\n", start)
            line = content[start:] if end < 0 else content[start:end]
            if since is None or has_time_since(line, since):
                yield from parse_lines([line], dict[str, Any])


def _start_of_recent(content: bytes, since: datetime | None) -> int:
    """A position before which no line is that late. A line's date may be of any time zone."""
    if since is None or now() - since > _LONGEST_SEARCH_BY_DATE:
        return 0
    first_day = since.date() - timedelta(days=2)
    days = (first_day + timedelta(days=n) for n in range((now().date() - first_day).days + 3))
    alternatives = "|".join(map(str, days))
    match = re.search(f'"at": ?"(?:{alternatives})'.encode(), content)
    return content.rfind(b"\n", 0, match.start()) + 1 if match else len(content)


def _history_files(paths: Paths, since: datetime | None) -> Iterator[bytes]:
    for archive in sorted(paths.state.glob("history-*.jsonl.gz")):
        if since is None or archive.stat().st_mtime >= since.timestamp():
            lines = []
            with suppress(OSError, EOFError, zlib.error), gzip.open(archive) as file:
                while chunk := file.read1():  # one that was cut short still gives its start
                    lines.append(chunk)
            yield b"".join(lines)
    with suppress(FileNotFoundError):
        yield (paths.state / "history.jsonl").read_bytes()


def archive_history(paths: Paths) -> Path:
    """Moves the history to a dated, compressed file, and returns that file."""
    with _history_lock(paths):
        return _archive(paths.state / "history.jsonl")


def _as_single_lines(fields: Fields) -> Fields:
    cleaned = {
        key: one_line(value) if isinstance(value, str) else value for key, value in fields.items()
    }
    return cast(Fields, cleaned)


def _history_lock(paths: Paths) -> FileLock:
    return FileLock(paths.state / "history.lock")


def _append_to_history(paths: Paths, name: str, event: Event) -> None:
    """The caller holds the history's lock."""
    entry = event.flat_fields
    entry |= {"version": VERSION, "event": name, "at": iso(event.at), "text": event.text}
    if event.number is not None:
        entry["number"] = event.number

    history = paths.state / "history.jsonl"
    append_line(history, json.dumps(entry))
    if history.stat().st_size > _LARGEST_HISTORY:
        _archive(history)


def _archive(history: Path) -> Path:
    archive = history.with_name(f"history-{now():%Y-%m-%d}.jsonl.gz")
    with history.open("rb") as source, gzip.open(archive, "ab") as target:
        shutil.copyfileobj(source, target)
    history.unlink()
    return archive
