"""Reads the CI results of a commit.

They are its commit statuses and its check runs or, if the token may not see those, its Actions
runs.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel

from factory.model.errors import PermanentError
from factory.model.pulls import FailedCheck
from factory.model.retry import Backoff
from factory.text.hidden import visible
from factory.text.plain import excerpt
from factory.trackers.github.api import PAGE, Api, Listing
from factory.trackers.github.optional import Resource
from factory.trackers.github.replies import Text, list_under

_FAILED = ("failure", "timed_out", "error")
# Such a check has not passed either, but no change to the code would mend it.
_STOPPED = ("cancelled", "action_required", "startup_failure")
_LONGEST_SUMMARY = 4000
# How long a failure waits for the other checks. One that awaits an approval may never end.
_LONGEST_WAIT_SECONDS = 1800
_POLL_BACKOFF = Backoff(first=1, longest=math.inf)  # in polls, while checks are running


class _Output(BaseModel):
    title: Text = ""
    summary: Text = ""
    text: Text = ""


class _App(BaseModel):
    slug: str = ""


class CiRun(BaseModel):
    """A check run, a workflow run or a job."""

    id: int
    name: Text = ""
    status: str | None = None
    conclusion: str | None = None
    started_at: Text = ""
    completed_at: Text = ""
    output: _Output = _Output()
    app: _App | None = None
    event: str = ""
    workflow_id: int = 0
    run_attempt: int | None = None

    def replaces(self, other: "CiRun") -> bool:
        """True if this is a later run of the same check.

        Each event on a commit adds check runs beside the old ones. Two of one name that ran at the
        same time are different checks.
        """
        is_same_check = self.name == other.name and self.app == other.app
        has_run = self.conclusion not in ("skipped", "cancelled")
        is_later = self.id > other.id and self.started_at >= other.completed_at
        return is_same_check and has_run and is_later


class _Status(BaseModel):
    id: int
    context: str
    state: str
    description: Text = ""


_CHECKS = list_under("check_runs", list[CiRun])
RUNS = list_under("workflow_runs", list[CiRun])
JOBS = list_under("jobs", list[CiRun])
_STATUSES = list_under("statuses", list[_Status])


@dataclass(frozen=True)
class CiResults:
    """The state of all the checks on one commit."""

    has_checks: bool = False
    running: frozenset[str] = frozenset()
    failed: tuple[FailedCheck, ...] = ()
    stopped: tuple[str, ...] = ()  # such as "build (cancelled)"
    workflow_running: bool = False  # jobs that it has yet to start may have any name
    jobs: tuple[CiRun, ...] = ()  # the check runs or, without them, the jobs that were read
    is_complete: bool = False  # no list was refused


class CommitChecks:
    """Reads the checks on one commit."""

    def __init__(self, api: Api, commit: str) -> None:
        self._api = api
        self._commit = commit
        self._lists: dict[Resource, Listing[Any]] = {
            Resource.CHECK_RUNS: Listing(
                api, _CHECKS, api.url("commits", commit, "check-runs", per_page=PAGE)
            ),
            Resource.WORKFLOW_RUNS: Listing(
                api, RUNS, api.url("actions", "runs", head_sha=commit, per_page=PAGE)
            ),
            Resource.STATUSES: Listing(
                api, _STATUSES, api.url("commits", commit, "status", per_page=PAGE)
            ),
        }
        self._jobs: dict[int, Listing[CiRun]] = {}
        self._unknown: set[Resource] = set()  # the lists that do not know the commit yet
        self._turn = 0

    def has_changed(self) -> bool:
        """True if a list has changed. Each call makes one request, for the next list in turn."""
        self._turn += 1
        readable = [
            each for each in self._lists if self._is_needed(each) and not self._is_refused(each)
        ]
        if not readable:
            return False
        return self._fetch(readable[self._turn % len(readable)])

    def results(self, *, with_passed_jobs: bool = False) -> CiResults:
        """Reads every list."""
        checks: list[CiRun] = self._read(Resource.CHECK_RUNS)
        workflows: list[CiRun] = self._read(Resource.WORKFLOW_RUNS)
        statuses: list[_Status] = self._read(Resource.STATUSES)

        oldest_first = sorted(workflows, key=lambda run: run.id)
        latest = {(run.workflow_id, run.name, run.event): run for run in oldest_first}
        runs = list(latest.values())

        running = {run.name for run in checks if run.status != "completed"}
        running |= {status.context for status in statuses if status.state == "pending"}

        failed = []
        for check in checks:
            if check.conclusion in _FAILED and not any(other.replaces(check) for other in checks):
                failed.append(_failed_check(check, self._commit))
        all_jobs = list(checks)
        for run in runs:
            is_running = run.status != "completed"
            if not (is_running or run.conclusion in _FAILED or with_passed_jobs):
                continue
            jobs = self._jobs_of(run)
            all_jobs += jobs
            failed += self._failed_jobs(run, jobs)
            if is_running:
                running |= {job.name for job in jobs if job.status != "completed"} or {run.name}
        for status in statuses:
            if status.state in _FAILED:
                failed.append(
                    FailedCheck(
                        f"status-{status.id}", status.context, status.description, self._commit
                    )
                )

        return CiResults(
            has_checks=bool(checks or runs or statuses),
            running=frozenset(running),
            failed=tuple(failed),
            stopped=_stopped([*checks, *runs]),
            workflow_running=any(run.status != "completed" for run in runs),
            jobs=tuple(all_jobs),
            is_complete=self._is_complete(),
        )

    def _is_complete(self) -> bool:
        unread = {each for each in self._lists if self._is_refused(each)} | self._unknown
        if Resource.CHECK_RUNS in unread and self._is_needed(Resource.WORKFLOW_RUNS):
            unread.remove(Resource.CHECK_RUNS)  # the Actions runs stand in for them
        return not any(map(self._is_needed, unread))

    def _is_refused(self, resource: Resource) -> bool:
        return self._api.optional.refused(resource, self._commit)

    def _is_needed(self, resource: Resource) -> bool:
        return resource is not Resource.WORKFLOW_RUNS or self._is_refused(Resource.CHECK_RUNS)

    def _read(self, resource: Resource) -> list[Any]:
        if not self._is_needed(resource):
            return []
        self._fetch(resource)
        return [] if self._is_refused(resource) else self._lists[resource].items

    def _fetch(self, resource: Resource) -> bool:
        """True if the list has changed. A refusal counts as a change."""
        try:
            changed = self._api.optional.read(resource, self._commit, self._lists[resource].refresh)
        except PermanentError:  # a commit that GitHub does not know yet
            self._unknown.add(resource)
            return False
        self._unknown.discard(resource)
        return changed is None or changed

    def _jobs_of(self, run: CiRun) -> list[CiRun]:
        """Returns none if the token may not see them."""
        url = self._api.url("actions", "runs", run.id, "jobs", per_page=PAGE)
        jobs = self._jobs.setdefault(run.id, Listing(self._api, JOBS, url))
        try:
            self._api.confirming_refusal(jobs.refresh)
        except PermanentError:
            return []
        return jobs.items

    def _failed_jobs(self, run: CiRun, jobs: list[CiRun]) -> list[FailedCheck]:
        if not jobs and run.conclusion in _FAILED:
            return [FailedCheck(f"run-{run.id}", run.name, commit=self._commit)]
        failed = [job for job in jobs if job.conclusion in _FAILED]
        return [FailedCheck(f"job-{job.id}", job.name, commit=self._commit) for job in failed]


def _stopped(runs: Sequence[CiRun]) -> tuple[str, ...]:
    """Leaves out one that was cancelled for a newer run of the same check."""
    latest = {run.name: run for run in sorted(runs, key=lambda run: run.id)}
    return tuple(
        f"{name} ({run.conclusion.replace('_', ' ')})"
        for name, run in latest.items()
        if run.conclusion and run.conclusion in _STOPPED
    )


def _failed_check(check: CiRun, commit: str) -> FailedCheck:
    # In GitHub Actions, a check run has the same id as its job.
    is_job = check.app is not None and check.app.slug == "github-actions"
    kind = "job" if is_job else "check"
    parts = (check.output.title, check.output.summary, check.output.text)
    summary = visible("\n\n".join(part for part in parts if part))
    return FailedCheck(f"{kind}-{check.id}", check.name, excerpt(summary, _LONGEST_SUMMARY), commit)


def job_id(check: FailedCheck) -> int:
    """Returns 0 if the check is not an Actions job."""
    kind, _, number = check.id.partition("-")
    return int(number) if kind == "job" else 0


class HeadChecks:
    """The checks that fail on a pull request's head but not on its base, and when to ask again."""

    def __init__(self, api: Api, head: str, base: str) -> None:
        self.commits = (head, base)
        self.failed: tuple[FailedCheck, ...] = ()
        self.failing: tuple[str, ...] = ()  # the names of all that fail, whatever the base does
        self.running: tuple[str, ...] = ()
        self.known = False
        self.settled = False  # True once no running check can change `failed`
        self.needs_refresh = True
        self.probes = 0
        self.next_probe = 0  # the number of a poll
        self._api = api
        self._head = CommitChecks(api, head)
        self._base = CommitChecks(api, base)
        self._awaited = self._head
        self._failing_since: float | None = None
        self._reruns: dict[FailedCheck, float] = {}  # with when each was run again
        self._awaits_rerun = False

    def move_base(self, base: str) -> None:
        self.commits = (self.commits[0], base)
        self._base = CommitChecks(self._api, base)
        self._unsettle()
        self.needs_refresh = True

    def expect_reruns(self, jobs: Sequence[FailedCheck]) -> None:
        """Counts `jobs` as running, although GitHub may list their failures for a while yet."""
        self._reruns |= dict.fromkeys(jobs, time.monotonic())
        self._awaits_rerun = True
        self._failing_since = None
        names = {job.name for job in jobs}
        self.failing = tuple(name for name in self.failing if name not in names)
        self.running = tuple(sorted(names.union(self.running)))
        self._unsettle()
        self.needs_refresh = True

    def _unsettle(self) -> None:
        self.failed = ()
        self.settled = False
        self.probes = 0
        self.next_probe = 0
        self._awaited = self._head

    def probe(self, poll: int) -> None:
        """Makes one request, and reads everything again if that shows a change."""
        self.probes += 1
        gap = 1 if self._awaits_rerun else int(_POLL_BACKOFF.delay(self.probes))
        self.next_probe = poll + gap
        if self._awaited.has_changed():
            self.refresh()

    def refresh(self) -> None:
        self.needs_refresh = True  # and stays so if a request fails
        head = self._without_rerun_failures(self._head.results(with_passed_jobs=bool(self._reruns)))
        self.failing = (*dict.fromkeys(check.name for check in head.failed), *head.stopped)
        self.running = tuple(sorted(head.running))
        self.known = head.is_complete
        self._awaits_rerun = self._awaits_rerun and bool(head.running)
        overdue = self._has_failed_for_long(head)
        failed = head.failed if overdue or not head.running else ()

        base = self._base.results() if failed else CiResults()
        failing_on_base = {check.name for check in base.failed}
        failed = tuple(check for check in failed if check.name not in failing_on_base)
        awaits_base = any(base.workflow_running or check.name in base.running for check in failed)

        has_finished = head.has_checks and not head.running and not awaits_base
        settled = has_finished or bool(overdue and failed)
        if self.settled and not settled:  # a check was re-run
            self.probes = 0
            self.next_probe = 0

        self._awaited = self._base if awaits_base else self._head
        self.failed = failed if settled else ()
        self.settled = settled
        self.needs_refresh = False

    def _without_rerun_failures(self, head: CiResults) -> CiResults:
        """A job that was run again counts as running until its next attempt is listed."""
        replaced = set()
        unlisted = set()
        for check, since in list(self._reruns.items()):
            namesakes = [job for job in head.jobs if job.name == check.name]
            is_in_place = any(
                job.id == job_id(check) and job.conclusion not in _FAILED for job in namesakes
            )
            if any(job.id > job_id(check) for job in namesakes):
                replaced.add(check.id)
            elif is_in_place or time.monotonic() - since >= _LONGEST_WAIT_SECONDS:
                del self._reruns[check]
            else:
                replaced.add(check.id)
                unlisted.add(check.name)
        failed = tuple(check for check in head.failed if check.id not in replaced)
        return replace(head, failed=failed, running=head.running | unlisted)

    def _has_failed_for_long(self, head: CiResults) -> bool:
        if not head.failed:
            self._failing_since = None
            return False
        if self._failing_since is None:
            self._failing_since = time.monotonic()
        return time.monotonic() - self._failing_since >= _LONGEST_WAIT_SECONDS
