"""Tells an agent's outage from a fault of one job, and says when to try again. It does no I/O.

Each agent has one `Outages`. When its wait is over, one run of that agent goes ahead as a probe.
"""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta

from factory.model.retry import Backoff

OUTAGE_SECONDS = Backoff(first=30, longest=15 * 60)

_MARGIN_AFTER_RESET = timedelta(seconds=2)
_PROBE_HAS_GOT_THROUGH = timedelta(minutes=2)  # an outage would have ended the run sooner
# A job that has met the outage probes a little later, since another job's run tells us more.
_DELAY_FOR_AFFECTED_JOBS = timedelta(seconds=1)
_FAILURES_FOR_AN_OUTAGE = 3


@dataclass(frozen=True)
class Pause:
    reason: str
    until: datetime | None = None


@dataclass(frozen=True)
class Attempt:
    """One agent run."""

    job: str
    step: str
    began: datetime


class Outages:
    def __init__(self) -> None:
        self._reason = ""
        self._since: datetime | None = None
        self._until: datetime | None = None
        self._is_reset_known = False  # the agent has said when its limit resets
        self._waits_in_a_row = 0
        self._probing_job: str | None = None
        self._affected: dict[str, int] = {}  # how often each job has met it since the last success
        self._first_met: dict[tuple[str, str], datetime] = {}  # by job and step
        self._last_success: dict[str, datetime] = {}  # by step
        self._failed_in_a_row: dict[str, list[str]] = defaultdict(list)  # by step, the jobs
        self._crashing_since: dict[str, datetime] = {}  # by step

    def pause(self, now: datetime) -> Pause | None:
        if self._until is None:
            return None
        end = self._until if self._is_reset_known else self._until + _PROBE_HAS_GOT_THROUGH
        if now >= end:
            self._end()
            return None
        return Pause(self._reason, self._until)

    def is_probe_due(self, now: datetime) -> bool:
        return self._until is not None and now >= self._until and self._probing_job is None

    def claim_probe(self, job: str, now: datetime) -> bool:
        """True if `job` is the one that may try whether the outage is over."""
        if job in self._affected:
            now -= _DELAY_FOR_AFFECTED_JOBS
        if self.is_probe_due(now):
            self._probing_job = job
        return self._probing_job == job

    def note_success(self, attempt: Attempt) -> None:
        last = self._last_success.get(attempt.step, attempt.began)
        self._last_success[attempt.step] = max(attempt.began, last)
        self._first_met.pop((attempt.job, attempt.step), None)
        self._failed_in_a_row[attempt.step].clear()
        self._crashing_since.pop(attempt.step, None)
        if self._began_after_outage(attempt):
            self._end()
            self._waits_in_a_row = 0
            self._affected.clear()

    def note_failure(self, attempt: Attempt) -> bool:
        """Returns True if failures have come in a row over several jobs, as in an outage."""
        jobs = self._failed_in_a_row[attempt.step]
        jobs.append(attempt.job)
        # Each further failure of a reviewer would first cost a whole build.
        is_enough = len(jobs) >= _FAILURES_FOR_AN_OUTAGE or attempt.step == "review"
        if is_enough and len(set(jobs)) > 1:
            return True
        if self._began_after_outage(attempt):
            self._end()
        return False

    def note_crashes(self, attempt: Attempt, now: datetime, reason: str) -> None:
        """Pauses as for an outage, though this one may take a person to end."""
        if not self._crashing_since and not self._is_reset_known:
            self._reason = reason  # an earlier outage's would name the wrong fix
        self._crashing_since.setdefault(attempt.step, now)
        self._wait(attempt, now, reason, None)

    def note_outage(
        self, attempt: Attempt, now: datetime, reason: str, resets_at: datetime | None = None
    ) -> None:
        self._crashing_since.clear()  # the outage may be what made the agent crash
        self._wait(attempt, now, reason, resets_at)

    def lasting_crashes(self, now: datetime, patience: timedelta) -> Pause | None:
        """The pause, if one step has done nothing but crash for that long, and no probe runs."""
        is_lasting = any(now - since >= patience for since in self._crashing_since.values())
        if is_lasting and self._probing_job is None and not self._is_reset_known:
            return self.pause(now)
        return None

    def _wait(
        self, attempt: Attempt, now: datetime, reason: str, resets_at: datetime | None
    ) -> None:
        self._affected[attempt.job] = self._affected.get(attempt.job, 0) + 1
        self._first_met.setdefault((attempt.job, attempt.step), now)

        reset = resets_at + _MARGIN_AFTER_RESET if resets_at else None
        is_current = self._began_after_outage(attempt)
        if reset and reset > now and (is_current or not self._is_reset_known):
            self._begin(now, reset, reason, is_reset_known=True)
        elif is_current:
            self._waits_in_a_row += 1
            wait = timedelta(seconds=OUTAGE_SECONDS.delay(self._waits_in_a_row))
            first_reason = self._reason if self._until else reason
            self._begin(now, now + wait, first_reason, is_reset_known=False)

    def affects_only(self, attempt: Attempt) -> bool:
        """True if this job alone meets the outage, while others have got through the same step."""
        success = self._last_success.get(attempt.step)
        others_pass = success is not None and success > self._first_met[attempt.job, attempt.step]
        return others_pass and not self._is_reset_known and self._affected.keys() == {attempt.job}

    def should_step_aside(self, job: str) -> bool:
        """True if this job alone has met the outage more than once, so another should try."""
        return self._affected.keys() == {job} and self._affected[job] > 1

    def _began_after_outage(self, attempt: Attempt) -> bool:
        """A run that was under way when the outage began says nothing of how things are now."""
        return self._since is None or attempt.began >= self._since

    def _begin(self, now: datetime, until: datetime, reason: str, *, is_reset_known: bool) -> None:
        self._since = now
        self._until = until
        self._reason = reason
        self._is_reset_known = is_reset_known
        self._probing_job = None

    def _end(self) -> None:
        self._since = None
        self._until = None
        self._probing_job = None
