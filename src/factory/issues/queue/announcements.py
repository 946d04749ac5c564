"""Tells the log and the status what the queue is doing. It says each thing once."""

from collections.abc import Sequence

from factory.config.load import Config
from factory.issues.queue.admit import Admission, Decision
from factory.state.events import EventName, Events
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
    def __init__(self, config: Config, events: Events) -> None:
        rows = read_status(config.paths)["issues"]
        # The issues that the status shows as asking.
        self.asking: set[int] = {row["number"] for row in rows if row["state"] == "asked"}
        self._events = events
        self._listed: set[int] = set()
        self._rows: list[QueueRow] = []
        self._notes: dict[int, str] = {}
        self._complaints: Sequence[str] = ()

    def announce(self, admissions: Sequence[Admission], listed: set[int]) -> None:
        """`listed` holds every issue in the queue, also those that are being worked."""
        self._log_new_issues(sorted(listed - self._listed))
        self._listed = listed

        rows = [_row(admission) for admission in admissions if admission.kind != "start"]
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
    return QueueRow(
        number=admission.number,
        title=one_line(admission.entry.issue.title, 200),
        waiting_on=list(admission.waiting_on),
        held_path=one_line(admission.held_path) if admission.held_path else None,
        note=one_line(admission.note, 400),
    )
