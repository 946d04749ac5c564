"""Does what is due for one schedule, and records it."""

from contextlib import suppress
from datetime import datetime

from filelock import FileLock, Timeout

from factory.engine.session import Session
from factory.engine.worker import Worker
from factory.model.clock import iso, now
from factory.model.errors import Stopped, UsageError
from factory.schedules.editor import ScheduleEditor
from factory.schedules.protocol import TickServices
from factory.schedules.schedule import DueAction, Schedule, Tick, due_action
from factory.schedules.store import ScheduleStore
from factory.schedules.tick import run_tick
from factory.schedules.times import local_zone
from factory.text.plain import count


class ScheduleRunner:
    """Fires ticks and ends schedules. A lock lets one process at a time work on each schedule."""

    def __init__(self, session: Session, store: ScheduleStore, services: TickServices) -> None:
        self._session = session
        self._store = store
        self._services = services
        self._editor = ScheduleEditor(store)

    def run_due(self, schedule: Schedule, worker: Worker | None = None) -> None:
        """Does whatever is due. Without a worker, it does only what needs no agent."""
        folder = self._store.folder(schedule)
        folder.mkdir(parents=True, exist_ok=True)

        # Timeout means that another process has the lock. UsageError means that the schedule has
        # just been stopped, or that its file has just become invalid.
        with suppress(Timeout, UsageError, Stopped), FileLock(folder / "fire.lock", timeout=0):
            # It is read again, since another process may have fired it a moment ago.
            schedule = self._editor.ensure_spec(schedule.id)
            match due_action(schedule, now(), local_zone()):
                case DueAction.FIRE if worker:
                    began = now()
                    if tick := self._run_tick(schedule, began, worker):
                        self._record(schedule, began, tick)
                case DueAction.MISS:
                    due_at = iso(schedule.fire_at or now())
                    text = f"it was due at {due_at}, and is deleted unfired: {schedule.prompt}"
                    self._record(schedule, now(), Tick(iso(now()), "missed", text))
                case DueAction.END:
                    self._editor.end(schedule.id, "completed", "completed")
                    text = f"{schedule.id} reached its cap after {count(schedule.fired, 'tick')}"
                    self._session.events.emit("SCHEDULE", text)
                case DueAction.REWIND:
                    self._editor.count_from_now(schedule.id)

    def _run_tick(self, schedule: Schedule, began: datetime, worker: Worker) -> Tick | None:
        folder = self._store.folder(schedule)
        return run_tick(self._session, self._services, worker, schedule, folder, iso(began))

    def _record(self, schedule: Schedule, began: datetime, tick: Tick) -> None:
        events = self._session.events
        self._editor.record_tick(schedule, began, tick)
        events.record(
            "missed" if tick.result == "missed" else "tick",
            {
                "id": schedule.id,
                "kind": schedule.kind,
                "result": tick.result,
                "answer": tick.answer,
            },
        )

        heading = schedule.id
        if tick.result in ("failed", "missed"):
            heading += f" {tick.result}"
        notify = _is_worth_notifying(tick, schedule.last_tick)
        events.emit("SCHEDULE", f"{heading}: {tick.answer}", notify=notify)

        if schedule.kind == "once":
            self._editor.remove_completed()


def _is_worth_notifying(tick: Tick, previous: Tick | None) -> bool:
    """False for an empty answer, and for a failure that follows another."""
    if tick.result == "failed":
        return previous is None or previous.result != "failed"
    return tick.result != "nothing"
