"""Tells the log and the status what the queue is doing. It says each thing once."""

from collections.abc import Collection, Sequence

from factory.config.load import Config
from factory.issues.queue.admit import Admission, Decision
from factory.model.issues import Issue
from factory.state.events import Event, EventName, Events
from factory.state.rows import IssueRow, QueueRow
from factory.state.status import read_status
from factory.text.plain import count, one_line

_EVENT_FOR: dict[Decision, EventName] = {
    "waiting": "WAITING",
    "parked": "WAITING",
    "asked": "WAITING",
    "full": "WAITING",
    "held": "HELD",
}
_MOST_NAMED = 20


class QueueAnnouncer:
    def __init__(self, config: Config, events: Events, only_issue: int | None = None) -> None:
        status = read_status(config.paths)
        rows = status["issues"]
        # The issues that the status shows as asking.
        self.asking: set[int] = {row["number"] for row in rows if row["state"] == "asked"}
        self._events = events
        self._listed: set[int] = set()
        self._rows: list[QueueRow] | None = None  # so the first poll replaces the last loop's rows
        # With `--issue`, the rest of the queue is not read, so what was known of it stays.
        self._unread = [row for row in status["queue"] if only_issue not in (None, row["number"])]
        self._notes: dict[int, str] = {}
        self._complaints: Sequence[str] = ()
        self._states: dict[int, str | None] = {row["number"]: row["state"] for row in rows}
        self._unclaimed: dict[int, QueueRow] = {}  # those that a worker has, until it claims them
        events.listeners.append(self._note_state)

    def announce(
        self, admissions: Sequence[Admission], listed: Sequence[Issue], running: Collection[int]
    ) -> None:
        """`listed` holds every issue in the queue, also the `running` ones."""
        numbers = {issue.number for issue in listed}
        self._log_new_issues(sorted(numbers - self._listed))
        self._listed = numbers

        with self._events.held():  # so that no claim falls between making the rows and showing them
            rows = self._queue_rows(admissions, listed, running)
            if rows != self._rows:
                self._events.update_loop({"queue": rows})
            self._rows = rows

        for admission in admissions:
            if self._notes.get(admission.number) != admission.note:
                self._log_wait(admission)
            if admission.kind != "asked" and admission.number in self.asking:
                self.end_question(admission.number, "answered; back in the queue")
        self._notes = {admission.number: admission.note for admission in admissions}

    def end_question(self, number: int, note: str) -> None:
        self.asking.discard(number)
        self._events.update_issue(number, {"state": "stopped", "note": note})

    def warn_of(self, warnings: Sequence[str]) -> None:
        """Logs each of the tracker's complaints that it did not have at the last poll."""
        for warning in warnings:
            if warning not in self._complaints:
                self._events.warn(warning)
        self._complaints = warnings

    def _note_state(self, event: Event) -> None:
        if event.number is None or "state" not in event.issue:
            return
        self._states[event.number] = event.issue["state"]
        if event.issue["state"] == "working":  # the status takes it out of the queue by itself
            self._unclaimed.pop(event.number, None)
            if self._rows:
                self._rows = [row for row in self._rows if row["number"] != event.number]

    def _queue_rows(
        self, admissions: Sequence[Admission], listed: Sequence[Issue], running: Collection[int]
    ) -> list[QueueRow]:
        self._unclaimed = {n: row for n, row in self._unclaimed.items() if n in running}
        waiting = []
        for admission in admissions:
            if admission.number in running:
                self._unclaimed[admission.number] = _row(admission)
            else:
                waiting.append(_row(admission))

        known = {*running, *(admission.number for admission in admissions)}
        others = [issue for issue in listed if issue.number not in known]
        # GitHub's list may still hold one that has just been delivered or blocked.
        declined = [
            _issue_row(issue, "declined", "this loop is not taking it for now")
            for issue in others
            if self._states.get(issue.number) in (None, "skipped", "stopped", "asked")
        ]
        return [*self._unclaimed.values(), *waiting, *declined, *self._unread]

    def _log_new_issues(self, numbers: Sequence[int]) -> None:
        if not numbers:
            return
        names = [f"#{number}" for number in numbers[:_MOST_NAMED]]
        if len(numbers) > _MOST_NAMED:
            names.append("…")
        text = f"{count(len(numbers), 'issue')} in the queue: {', '.join(names)}"
        self._events.emit("DISCOVER", text)

    def _log_wait(self, admission: Admission) -> None:
        entry = admission.entry
        if name := _EVENT_FOR.get(admission.kind):
            self._events.emit(name, admission.note, entry.number)
        if admission.kind == "asked":
            self.asking.add(entry.number)
            row = IssueRow(state="asked", title=entry.issue.title, note=entry.question)
            self._events.update_issue(entry.number, row)


def _row(admission: Admission) -> QueueRow:
    note = "starting" if admission.kind == "start" else admission.note
    row = _issue_row(admission.entry.issue, admission.kind, note)
    row["waiting_on"] = list(admission.waiting_on)
    row["held_path"] = one_line(admission.held_path) if admission.held_path else None
    return row


def _issue_row(issue: Issue, kind: str, note: str) -> QueueRow:
    return QueueRow(
        number=issue.number,
        title=one_line(issue.title, 200),
        waiting_on=[],
        held_path=None,
        note=one_line(note, 400),
        kind=kind,
        url=issue.url,
    )
