"""The schedules, as a source of jobs for the pool."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from factory.agents.roles import Role
from factory.engine.jobs import FreeSlots, Job, Offer
from factory.engine.session import Session
from factory.engine.worker import Worker
from factory.model.clock import now
from factory.model.errors import UsageError
from factory.schedules.editor import ScheduleEditor
from factory.schedules.protocol import TickServices
from factory.schedules.runner import ScheduleRunner
from factory.schedules.schedule import DueAction, Schedule, due_action, next_fire
from factory.schedules.store import ScheduleStore
from factory.schedules.times import local_zone


class ScheduleSource:
    """Offers a job for each tick that is due. With `drain`, each schedule fires at most once."""

    roles: Sequence[Role] = ("planner",)

    def __init__(
        self, session: Session, store: ScheduleStore, services: TickServices, *, drain: bool
    ) -> None:
        self._session = session
        self._store = store
        self._drain = drain
        self._runner = ScheduleRunner(session, store, services)
        self._fingerprint: object = None
        self._live: list[Schedule] = []
        self._due: dict[str, Schedule] = {}  # by job key, the most urgent first
        self._offered: set[str] = set()  # since the last poll or, when draining, since the start

    def poll(self) -> None:
        try:
            self._reload_if_changed()
            self._find_due()
        except OSError as error:
            self._warn_once([f"the schedules cannot be kept up: {error}"])
        if not self._drain:
            self._offered.clear()

    def catch_up(self, running: Collection[str]) -> None:
        """Does nothing, since `poll` has read all that `offer` needs."""

    def offer(self, running: Collection[str], slots: FreeSlots) -> Offer:
        waiting = [key for key in self._due if key not in running and key not in self._offered]
        jobs = []
        for key in waiting[: slots.workers]:
            self._offered.add(key)
            fire = partial(self._fire, self._due[key])
            jobs.append(Job(key, fire, cancelled=partial(self._reason_to_cancel, key)))
        return Offer(jobs)

    def _reload_if_changed(self) -> None:
        fingerprint = self._store.fingerprint()
        if fingerprint == self._fingerprint:
            return

        schedules, problems = self._store.read()
        self._live = [schedule for schedule in schedules if schedule.live]
        self._warn_once(problems)
        if any(each.kind == "once" and each.status == "completed" for each in schedules):
            with suppress(UsageError):
                ScheduleEditor(self._store).remove_completed()
        self._fingerprint = fingerprint

    def _find_due(self) -> None:
        """Notes which ticks are due, and does at once whatever needs no agent."""
        zone = local_zone()
        actions = [(schedule, due_action(schedule, now(), zone)) for schedule in self._live]

        due = [schedule for schedule, action in actions if action is DueAction.FIRE]
        # One-shots go first, since they are missed if they wait too long.
        due.sort(key=lambda schedule: (schedule.kind != "once", next_fire(schedule, zone)))
        self._due = {f"schedule {schedule.id}": schedule for schedule in due}

        for schedule, action in actions:
            if action not in (None, DueAction.FIRE) or not self._store.has_spec(schedule):
                self._runner.run_due(schedule)

    def _warn_once(self, problems: list[str]) -> None:
        events = self._session.events
        if events.is_new("schedules", "\n".join(problems)):
            for problem in problems:
                events.emit("WARN", problem, notify=not self._drain)

    def _fire(self, schedule: Schedule, worker: Worker) -> None:
        # The number is above those of the issues' workers, so that LOOP_WORKER stays unique.
        number = self._session.config.settings.max_workers + worker.number
        self._runner.run_due(schedule, replace(worker, number=number))

    def _reason_to_cancel(self, key: str) -> str:
        """Returns why a tick should not start its agent after all, or an empty string."""
        if self._drain and (pause := self._session.control.pause()):
            return pause.reason
        return "" if key in self._due else "it is no longer due"
