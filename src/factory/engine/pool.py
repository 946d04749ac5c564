"""Polls the sources and runs their jobs, each on a thread, until the loop is to end."""

import itertools
import queue
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from factory.config.settings import Settings
from factory.engine.faults import TRIES, FailureStreak
from factory.engine.jobs import FreeSlots, Job, Offer, Source
from factory.engine.run_control import RunControl
from factory.engine.worker import WAKE_SECONDS, Worker, seconds_until_retry
from factory.model.clock import iso, now
from factory.model.errors import PermanentError, UsageError
from factory.model.retry import Backoff
from factory.process.awake import SleepInhibitor
from factory.state.events import Events
from factory.state.rows import WorkerRow

_SECONDS_TO_END_JOBS = 10  # for jobs to end after `stop --now`; the journal covers any that do not
_SCHEDULE_POLL_SECONDS = 0.25
_SCHEDULE_WORKERS = 3
_MAINTENANCE_WORKER = 0


class Pool:
    def __init__(
        self,
        sources: Sequence[Source],
        settings: Settings,
        control: RunControl,
        events: Events,
        *,
        for_schedules: bool = False,
    ) -> None:
        """A pool `for_schedules` polls often, ignores working hours and logs nothing when idle."""
        self.size = _SCHEDULE_WORKERS if for_schedules else settings.max_workers
        self.has_tried_a_poll = threading.Event()
        self._poll_seconds = _SCHEDULE_POLL_SECONDS if for_schedules else settings.poll_seconds
        self._for_schedules = for_schedules
        self._sources = sources
        self._control = control
        self._events = events
        self._running: dict[str, int] = {}  # each job's key, and its worker's number
        self._shown: list[WorkerRow] = []
        self._ended: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._sleep_inhibitor = SleepInhibitor()
        self._next_poll = 0.0
        name = "schedules" if for_schedules else "queue"
        self._failed_polls = FailureStreak(control.faults, f"{name} poll", f"{name} poll")
        self._failed_catch_ups = FailureStreak(control.faults, f"{name} catch-up", "")
        self._has_polled = False
        self._drains = False

    def run(self, *, drain: bool) -> str:
        """Returns why it ended. With `drain`, it ends once nothing runs and nothing can start."""
        self._drains = drain
        try:
            reason = self._run_until_the_end()
            self._run_closing_jobs()
            return reason
        finally:
            self.has_tried_a_poll.set()
            self._sleep_inhibitor.set_active(False)

    def _run_until_the_end(self) -> str:
        offer = Offer()
        could_start: list[Source] = []
        job_ended = False
        while not (reason := self._control.end_reason()):
            just_polled = self._poll_if_due()
            self.has_tried_a_poll.set()
            in_hours = self._for_schedules or self._control.in_hours()
            may_start = [
                source
                for source in self._sources
                if self._control.may_start_jobs(source.roles) and in_hours
            ]
            if self._has_polled and (just_polled or job_ended or may_start != could_start):
                offer = self._start_jobs(may_start)
            could_start = may_start

            has_work_left = (offer.more or offer.is_held) and in_hours
            has_work_left |= bool(self._control.store_damage)
            is_idle = self._has_polled and not self._running and not has_work_left
            if is_idle and self._drains:
                if just_polled and not self._failed_polls.length:
                    return offer.idle_note if in_hours else "outside working hours"
                if job_ended:
                    self._next_poll = 0  # poll once more before leaving

            self._log_idle(offer.idle_note if is_idle and in_hours else "")
            self._sleep_inhibitor.set_active(bool(self._running) or offer.more)
            job_ended = self._wait()
            if job_ended and self._control.store_damage:
                self._next_poll = 0  # the poll makes the store again

        self._wait_for_running_jobs()
        return reason

    def _run_closing_jobs(self) -> None:
        if self._has_polled and not self._for_schedules and self._control.may_close():
            self._start_jobs(may_start=[], is_closing=True)
            self._wait_for_running_jobs()

    def _log_idle(self, note: str) -> None:
        if not self._for_schedules and self._events.is_new("idle", note) and note:
            self._events.emit("IDLE", note)

    def _wait_for_running_jobs(self) -> None:
        deadline = float("inf")
        while self._running and time.monotonic() < deadline:
            if self._control.halted():
                deadline = min(deadline, time.monotonic() + _SECONDS_TO_END_JOBS)
            elif not self._control.stop_level():
                self._poll_if_due()  # work on an issue that is closed now should still stop
            self._wait()
        if self._has_polled:
            self._start_jobs(may_start=[])  # so that the sources learn how their jobs ended

    def _poll_if_due(self) -> bool:
        """Returns True after a successful poll."""
        if time.monotonic() < self._next_poll:
            return False
        try:
            if self._control.store_damage and not self._for_schedules and not self._running:
                self._control.rebuild_store()
            for source in self._sources:
                source.poll()
        except Exception as error:
            self._postpone_poll(error, self._failed_polls)
            return False

        self._failed_polls.end(succeeded=True)
        self._has_polled = True
        self._next_poll = time.monotonic() + self._poll_seconds
        return True

    def _postpone_poll(self, error: Exception, failures: FailureStreak) -> None:
        """Raises the error again if it is a bug, or a mistake in the set-up that shows at once."""
        is_refused = isinstance(error, PermanentError) and failures.length + 1 >= TRIES
        is_mistake = isinstance(error, UsageError) or (is_refused and self._drains)
        if is_mistake and not self._has_polled:
            raise error
        if self._control.note_store_damage(error):
            self._next_poll = time.monotonic() + min(self._poll_seconds, 1)
            return

        if not failures.add(error, time.monotonic(), has_ticket=False):
            raise error
        if failures.length == 1:
            self._events.warn(f"the poll failed, and will be tried again: {error}")
        backoff = Backoff(first=1, longest=min(max(self._poll_seconds, 1) * 6, 64))
        delay = seconds_until_retry(error, backoff.delay(failures.length))
        self._next_poll = time.monotonic() + delay

    def _start_jobs(self, may_start: Sequence[Source], is_closing: bool = False) -> Offer:
        """Starts what each source offers. Returns their offers as one, without the jobs."""
        offers = []
        has_failed = False
        is_a_worker_wanted = False
        for source in self._sources:
            try:
                source.catch_up(self._running.keys())
            except Exception as error:
                self._postpone_poll(error, self._failed_catch_ups)
                offers.append(Offer(more=True))
                has_failed = True
                continue
            slots = self._free_slots() if source in may_start else FreeSlots(0, 0, is_closing)
            offer = source.offer(self._running.keys(), slots)
            offer.announce()
            for job in offer.jobs:
                self._start(job)
            offers.append(offer)
            is_a_worker_wanted |= offer.more and source in may_start

        if not self._for_schedules:
            self._control.is_a_worker_wanted = is_a_worker_wanted
        if not has_failed:
            self._failed_catch_ups.end(succeeded=True)
        notes = "; ".join(offer.idle_note for offer in offers if offer.idle_note)
        more = any(offer.more for offer in offers)
        return Offer(more=more, is_held=any(offer.is_held for offer in offers), idle_note=notes)

    def _free_slots(self) -> FreeSlots:
        maintenance = list(self._running.values()).count(_MAINTENANCE_WORKER)
        working = len(self._running) - maintenance
        return FreeSlots(self.size - working, 1 - maintenance)

    def _start(self, job: Job) -> None:
        if job.is_maintenance:
            number = _MAINTENANCE_WORKER
        else:
            number = next(n for n in itertools.count(1) if n not in self._running.values())
        self._running[job.key] = number
        if not job.is_maintenance:
            row = WorkerRow(worker=number, job=job.key, issue=job.issue, since=iso(now()))
            self._show_workers([*self._shown, row])

        control = self._control
        worker = Worker(number, job.key, control, self._events, control, job.cancelled, job.issue)
        threading.Thread(
            target=self._run_job, args=(job, worker), name=job.key, daemon=True
        ).start()

    def _show_workers(self, rows: list[WorkerRow]) -> None:
        if rows != self._shown and not self._for_schedules:
            self._events.update_loop({"workers": rows})
        self._shown = rows

    def _run_job(self, job: Job, worker: Worker) -> None:
        try:
            job.run(worker)
        except Exception as error:
            text = f"ended unexpectedly: {error!r}"
            self._events.emit("ERROR", text if job.issue else f"{job.key} {text}", job.issue)
        finally:
            self._ended.put(job.key)

    def _wait(self) -> bool:
        """Sleeps briefly, or until a job ends or a poll is due. Returns True if a job has ended."""
        running_before = len(self._running)
        until_poll = max(self._next_poll - time.monotonic(), 0.01)
        with suppress(queue.Empty):
            del self._running[self._ended.get(timeout=min(WAKE_SECONDS, until_poll))]
            while True:
                del self._running[self._ended.get_nowait()]
        self._show_workers([row for row in self._shown if row["job"] in self._running])
        return len(self._running) < running_before
