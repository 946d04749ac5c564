"""The queue of issues, and the follow-ups on their pull requests, as a source of jobs."""

import itertools
import time
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

from factory.agents.roles import ALL_ROLES, Role
from factory.engine.faults import FailureStreak
from factory.engine.jobs import FreeSlots, Job, Offer
from factory.engine.run_control import RunControl
from factory.engine.worker import Worker
from factory.issues.pulls.abandon import abandon_follow_up
from factory.issues.pulls.follow import FollowUp
from factory.issues.pulls.open_pulls import issues_with_open_pulls
from factory.issues.pulls.watch import PullWatch
from factory.issues.queue.admit import (
    Admission,
    DependencyGraph,
    PoolState,
    QueuedIssue,
    admit,
    by_priority,
)
from factory.issues.queue.announcements import QueueAnnouncer
from factory.issues.queue.intake import Intake, stackable
from factory.issues.queue.job import IssueJob, LocalJob, MakeJob
from factory.issues.queue.maintenance import Maintenance
from factory.issues.queue.open_items import OpenItems
from factory.issues.queue.scope import Scope
from factory.issues.run.journal import (
    needs_no_admission,
    read_runs,
    unfinished_run,
    unfinished_runs,
)
from factory.issues.run.listening import why_issue_is_cancelled, why_pull_is_cancelled
from factory.issues.run.runner import Ending
from factory.issues.services import Services
from factory.model.errors import PartialPollError, TemporaryError
from factory.model.issues import Issue, Ref
from factory.text.plain import count
from factory.tickets.readiness import Readiness
from factory.trackers.protocol import FULL_POLL_INTERVAL

_MOST_FAILURES = 3
_NOT_WORKED = ("changed", "declined", "failed")
_LEFT_THE_QUEUE = "the issue was closed, or its ready label was taken off"


@dataclass
class _Running:
    """A job that the pool has been given."""

    job: IssueJob
    cancelled: str = ""  # why it should stop, once it should
    ending: Ending = "declined"

    def run(self, worker: Worker) -> None:
        self.ending = self.job.run(worker)


class IssueSource:
    roles: Sequence[Role] = ALL_ROLES

    def __init__(
        self,
        services: Services,
        control: RunControl,
        scope: Scope,
        make_job: MakeJob = LocalJob,
        under_way: Sequence[IssueJob] = (),
    ) -> None:
        """`make_job` lets a fleet run jobs elsewhere.

        `under_way` lists those that are still running from an earlier loop.
        """
        self._services = services
        self._tracker = services.tracker
        self._settings = services.config.settings
        self._control = control
        self._scope = scope
        self._make_job = make_job
        self._intake = Intake(services.config, services.tracker)
        self._watch = PullWatch(services)
        self._maintenance = Maintenance(services)
        self._announcer = QueueAnnouncer(services.config, services.events, scope.issue)
        self._open_items = OpenItems(services)

        self._under_way = list(under_way)
        elsewhere = {job.number for job in under_way}
        unfinished = unfinished_runs(services.config.paths, services.events.warn)
        left = {number: run for number, run in unfinished.items() if number not in elsewhere}
        self._at_last_step = [number for number, run in left.items() if needs_no_admission(run)]
        self._left_follow_ups = {number for number, run in left.items() if run.pull}
        self._running: dict[int, _Running] = {}
        self._declined: dict[int, Issue] = {}  # not to be tried again while they stay as they are
        self._failed: set[int] = set()  # those of them that get another try all the same
        self._failures: Counter[int] = Counter()
        self._sent_to_back: dict[int, int] = {}  # each with its position there
        self._positions = itertools.count(1)
        self._polls = 0
        self._last_poll_failed = False
        self._pulls_are_behind = False
        self._failed_watches = FailureStreak(control.faults, "pull watch", "")

        # What `catch_up` has read for `offer`.
        self._entries: list[QueuedIssue] = []
        self._graph: DependencyGraph = {}
        self._with_open_pull: set[int] = set()

    def poll(self) -> None:
        is_full_poll = self._polls % FULL_POLL_INTERVAL == 0
        follows_a_fault = self._last_poll_failed
        self._last_poll_failed = True
        self._tracker.connect()
        pull_error: TemporaryError | None = None
        try:
            self._tracker.refresh()
        except PartialPollError as error:
            pull_error = error
        self._scope.refresh(self._tracker)

        queue = self._tracker.queue()
        self._control.label_pause = queue.pause_reason
        self._announcer.warn_of(queue.warnings)
        self._open_items.update(self._running.keys())
        self._cancel_unwanted_jobs()
        self._watch_pulls(pull_error, is_full_poll and self._polls > 0)
        self._close_needless_follow_ups()
        if self._scope.issue is None:
            self._end_abandoned_questions({issue.number for issue in queue.issues})
        if is_full_poll:
            self._maintenance.schedule_tidying()
        if is_full_poll or follows_a_fault:
            while self._failed:
                number = self._failed.pop()
                self._declined.pop(number, None)
                self._finish_if_at_last_step(number)
        self._polls += 1
        self._last_poll_failed = False

    def catch_up(self, running: Collection[str]) -> None:
        for number in [number for number in self._running if _key(number) not in running]:
            self._note_end(self._running.pop(number))

        if self._settings.max_open_prs:
            self._with_open_pull = issues_with_open_pulls(self._services)
        entries = self._entries_without_a_job()
        self._graph = self._intake.graph(entries)
        self._entries = by_priority(entries, self._graph, self._settings.priority_labels)
        # Follow-ups come before new issues, and what was sent to the back comes last.
        self._entries.sort(
            key=lambda entry: (self._sent_to_back.get(entry.number, 0), not entry.follow_up)
        )

    def offer(self, running: Collection[str], slots: FreeSlots) -> Offer:
        jobs = self._unfinished_jobs(slots.workers)
        pool = self._pool_state(slots.workers - len(jobs))
        admissions = admit(self._entries, self._graph, pool)
        for admission in admissions:
            if admission.kind == "start":
                jobs.append(
                    self._start(self._make_job(self._services, admission.number, admission))
                )

        to_block = [admission for admission in admissions if admission.kind == "block"]
        skipped = self._maintenance.newly_skipped(admissions)
        unread = self._maintenance.with_unread_comments(self._blocked_issues())
        if slots.maintenance and to_block:
            job = LocalJob(self._services, to_block[0].number, to_block[0])
            jobs.append(self._start(job, is_maintenance=True))
        elif slots.maintenance:
            in_use = {*self._running, *self._at_last_step, *(each.number for each in admissions)}
            jobs += filter(None, [self._maintenance.next_job(in_use, skipped, unread)])

        lacks_a_worker = self._at_last_step or any(each.kind == "queued" for each in admissions)
        is_behind = self._pulls_are_behind or self._intake.is_behind
        return Offer(
            jobs,
            more=bool(lacks_a_worker or to_block or skipped or unread or is_behind),
            is_held=any(each.number in pool.awaiting_agents for each in admissions),
            idle_note=self._idle_note(admissions),
            announce=partial(self._announce, admissions),
        )

    def _announce(self, admissions: Sequence[Admission]) -> None:
        self._announcer.announce(admissions, self._scope.listed(self._tracker), self._running)
        if not self._running and all(each.kind != "queued" for each in admissions):
            self._open_items.forget_red_base_if_it_moved()

    def _watch_pulls(self, error: TemporaryError | None, is_full_poll: bool) -> None:
        """Many pull requests take many requests. If one fails, that must not hold the queue."""
        try:
            if not self._scope.is_single:
                self._watch.update(is_full_poll=is_full_poll)
        except TemporaryError as later_error:
            error = error or later_error
        if error and not self._pulls_are_behind:
            warning = f"the open pull requests could not all be read, and will be: {error}"
            self._services.events.warn(warning)
        if error:
            self._failed_watches.add(error, time.monotonic(), has_ticket=False)
        else:
            self._failed_watches.end(succeeded=True)
        self._pulls_are_behind = error is not None and not self._scope.is_single

    def _close_needless_follow_ups(self) -> None:
        """Call it right after the pull requests were read."""
        if not self._left_follow_ups or self._pulls_are_behind or self._scope.is_single:
            return
        due = {follow_up.pull.issue for follow_up in self._watch.due_follow_ups()}
        for number in self._left_follow_ups - {*self._running, *self._at_last_step}:
            if number not in due:
                abandon_follow_up(self._services, number)
            self._left_follow_ups.remove(number)

    def _cancel_unwanted_jobs(self) -> None:
        listed = {issue.number: issue for issue in self._scope.listed(self._tracker)}
        fixed_by = {} if self._scope.issue else self._tracker.queue().fixed_by
        for number, running in self._running.items():
            admission = running.job.admission
            if admission is None:
                continue  # it needs no label, and its steps read afresh what they depend on
            if admission.entry.follow_up:
                running.cancelled = self._why_follow_up_is_cancelled(admission.entry.follow_up)
            elif number in fixed_by:
                running.cancelled = f"pull request #{fixed_by[number]} says that it fixes this"
            elif number in listed:
                running.cancelled = why_issue_is_cancelled(
                    listed[number], self._tracker.login, None
                )
            else:
                running.cancelled = _LEFT_THE_QUEUE

    def _why_follow_up_is_cancelled(self, follow_up: FollowUp) -> str:
        if follow_up.cause == "restack" or follow_up.pull.state != "open":
            return ""  # its pull request may have closed with the parent's branch
        pull = self._tracker.own_pulls().get(follow_up.pull.issue)
        was_taken = bool(follow_up.pull.taken)
        return why_pull_is_cancelled(pull, self._settings.base, was_taken=was_taken)

    def _end_abandoned_questions(self, listed: set[int]) -> None:
        """The question of an issue that has left the queue needs nobody any more."""
        for number in self._announcer.asking - listed:
            runs = read_runs(self._services.config.paths, number)
            never_had_label = (
                bool(runs) and self._settings.ready_label.lower() not in runs[-1].labels
            )
            if not never_had_label or self._tracker.dependency(Ref(number)).state != "open":
                self._announcer.end_question(number, _LEFT_THE_QUEUE)

    def _note_end(self, ended: _Running) -> None:
        number = ended.job.number
        admission = ended.job.admission
        self._watch.forget(number)
        self._intake.forget(number)
        if ended.ending == "changed":
            self._finish_if_at_last_step(number)
        elif ended.ending == "failed":
            self._note_failure(number)
        if admission is None:
            return

        if admission.entry.follow_up and ended.ending in ("changed", "stopped"):
            self._left_follow_ups.add(number)
        if ended.ending == "later":
            self._sent_to_back[number] = next(self._positions)
        elif ended.ending in ("declined", "failed"):
            self._declined[number] = admission.entry.issue
        was_worked = admission.kind == "start" and ended.ending not in _NOT_WORKED
        self._scope.note_ending(number, ended.ending, was_worked=was_worked)
        if ended.ending == "changed":
            self._scope.read_again(self._tracker, number)

    def _note_failure(self, number: int) -> None:
        self._failures[number] += 1
        if self._failures[number] < _MOST_FAILURES:
            self._failed.add(number)
        else:
            text = "it keeps failing, and is left alone until it changes or the loop starts again"
            self._services.events.emit("ERROR", text, number, notify=True)

    def _finish_if_at_last_step(self, number: int) -> None:
        run = unfinished_run(read_runs(self._services.config.paths, number))
        has_a_job = number in self._running or number in self._at_last_step
        if run and needs_no_admission(run) and not has_a_job:
            self._at_last_step.append(number)

    def _entries_without_a_job(self) -> list[QueuedIssue]:
        """The queued issues and due follow-ups that no job has, and that may be tried."""
        with_a_job = {*self._running, *self._at_last_step, *(job.number for job in self._under_way)}
        issues = [
            issue for issue in self._scope.listed(self._tracker) if issue.number not in with_a_job
        ]
        self._intake.hand_approval = self._scope.hand_approval

        entries = {
            each.pull.issue: _queued_follow_up(each) for each in self._watch.due_follow_ups()
        }
        for entry in self._intake.entries(issues, by_hand=self._scope.issue is not None):
            entries[entry.number] = entry

        for number, issue in list(self._declined.items()):
            if number not in entries or entries[number].issue != issue:
                del self._declined[number]
        for number in self._sent_to_back.keys() - entries.keys() - with_a_job:
            del self._sent_to_back[number]

        busy = {*with_a_job, *self._declined, *self._maintenance.being_tidied}
        return [entries[number] for number in entries.keys() - busy if self._scope.allows(number)]

    def _unfinished_jobs(self, free_workers: int) -> list[Job]:
        """Starts what an earlier loop left: jobs on other machines, and last updates on GitHub."""
        jobs = [self._start(job) for job in self._under_way]
        self._under_way = []
        while self._at_last_step and len(jobs) < free_workers:
            jobs.append(
                self._start(self._make_job(self._services, self._at_last_step.pop(0), None))
            )
        return jobs

    def _pool_state(self, free_workers: int) -> PoolState:
        if self._scope.once:
            free_workers = min(free_workers, 1 - len(self._running))
        admissions = [running.job.admission for running in self._running.values()]
        own_pulls = self._tracker.own_pulls()
        return PoolState(
            free_workers,
            running={each.number: each.entry.paths for each in admissions if each},
            blocked_label=self._settings.blocked_label,
            base_failure=self._services.base_health.why_queue_waits,
            stackable=stackable(self._tracker, self._settings) - self._running.keys(),
            awaiting_agents=self._control.issues_awaiting_agents(),
            taken={n for n, pull in own_pulls.items() if pull.taken and pull.state == "open"},
            max_open_prs=self._settings.max_open_prs,
            with_pull={*self._with_open_pull, *self._running, *self._at_last_step},
        )

    def _blocked_issues(self) -> list[Issue]:
        """The blocked issues whose `/loop` comments this loop should obey."""
        if self._scope.issue is not None:
            return []
        busy = {*self._running, *self._at_last_step}
        return [issue for issue in self._tracker.queue().blocked if issue.number not in busy]

    def _start(self, job: IssueJob, *, is_maintenance: bool = False) -> Job:
        running = _Running(job)
        self._running[job.number] = running
        return Job(
            _key(job.number), running.run, is_maintenance, lambda: running.cancelled, job.number
        )

    def _idle_note(self, admissions: Sequence[Admission]) -> str:
        if not admissions:
            return f"nothing more to do for the label {self._settings.ready_label}"
        left = f"nothing can start; {count(len(admissions), 'issue')} left in the queue"
        return self._services.base_health.why_queue_waits or left


def _key(number: int) -> str:
    return f"#{number}"


def _queued_follow_up(follow_up: FollowUp) -> QueuedIssue:
    """Wraps a follow-up as an issue.

    `updated_at` holds its trigger, so that a new trigger counts as a change.
    """
    title = f"Follow-up ({follow_up.cause}): {follow_up.pull.title}"
    issue = Issue(follow_up.pull.issue, title, "", updated_at=follow_up.trigger)
    return QueuedIssue(issue, Readiness(), follow_up=follow_up)
