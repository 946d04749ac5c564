"""What a running job knows of the pool: whether it may go on, and how to wait."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception

from factory.agents.protocol import Agent
from factory.engine.faults import FailureStreak
from factory.engine.run_control import RunControl
from factory.model.clock import now
from factory.model.errors import Stopped, TemporaryError
from factory.model.retry import Backoff
from factory.state.control import Stop
from factory.state.events import Events

T = TypeVar("T")

WAKE_SECONDS = 0.1  # how often anything that waits looks for a stop
RETRY_SECONDS = Backoff(first=1, longest=60)
# Once the loop is ending, a job still waits this long for a fault to pass.
_SECONDS_TO_WAIT_AT_THE_END = 10


class StoreDamaged(Stopped):
    """The job ends without blame, and may start again once the git store has been made again."""

    def __init__(self) -> None:
        super().__init__("the loop's git store is damaged, and is made again first")


class Supervisor(Protocol):
    """Whatever tells a job to stop or wait: this machine's RunControl, or a fleet's coordinator."""

    def stop_level(self) -> Stop: ...

    def end_reason(self) -> str:
        """Why the loop is ending. Empty while it is not."""

    def may_run_agents(self) -> bool:
        """False during a pause that is no agent's outage."""

    def stop_if_waiting_is_pointless(self, issue: int | None, agent: Agent) -> None:
        """Called while a job cannot run its agent. It may raise Stopped."""

    def before_attempt(self) -> None:
        """Called before each try of a step. Raises Stopped if the job is no longer this one's."""


@dataclass(frozen=True)
class Worker:
    """One slot of the pool, for as long as one job has it."""

    number: int
    job: str
    control: RunControl
    events: Events
    supervisor: Supervisor
    cancelled: Callable[[], str] = lambda: ""
    issue: int | None = None

    def halted(self) -> bool:
        """True after `stop --now`, when running processes are to be killed."""
        return self.supervisor.stop_level() is Stop.NOW

    def raise_if_stopped(self) -> None:
        """Raises Stopped if no further step should begin."""
        if reason := self.cancelled():
            raise Stopped(reason)
        if self.supervisor.stop_level():
            raise Stopped("the loop was stopped")

    def wait_for_agent(self, agent: Agent, *, edits: bool) -> Agent:
        """Waits out any pause. Returns the agent or, during its outage, the fallback."""
        # A job that has got this far is past its own fault, and must not wait for itself.
        self.control.faults.end_pause(self.job)
        while True:
            self.raise_if_stopped()
            may_run = self.supervisor.may_run_agents()
            if may_run and (chosen := self.control.claim_agent(self.job, agent, edits=edits)):
                return chosen
            self.supervisor.stop_if_waiting_is_pointless(self.issue, agent)
            if self.control.store_damage and self.issue:  # the rebuild waits for this job
                raise StoreDamaged
            time.sleep(WAKE_SECONDS)

    def with_retries(self, action: Callable[[], T], activity: str = "") -> T:
        """Repeats `action` for as long as its failure may not be this job's fault.

        If two jobs in a row meet the same refusal in an `activity`, the loop pauses, and the
        tries go on. Raises StoreDamaged if the job must end so that the store can be made again.
        """
        streak = FailureStreak(self.control.faults, self.job, activity)

        def attempt() -> T:
            self.supervisor.before_attempt()
            return action()

        def should_retry(error: BaseException) -> bool:
            if self.control.note_store_damage(error):
                raise StoreDamaged
            return streak.add(error, time.monotonic())

        retrying = Retrying(
            retry=retry_if_exception(should_retry), wait=self._delay, sleep=self._sleep
        )
        succeeded = False
        try:
            result = retrying(attempt)
            succeeded = True
            return result
        finally:
            streak.end(succeeded=succeeded)
            self.events.is_new(f"retrying {self.job}", "")

    def _delay(self, state: RetryCallState) -> float:
        error = state.outcome.exception() if state.outcome else None
        assert isinstance(error, Exception)
        if self.events.is_new(f"retrying {self.job}", "yes"):
            warn_about_job(self.events, self.job, self.issue, f"waits, and will try again: {error}")
        self.control.pause()  # logs a pause that has just begun

        delay = seconds_until_retry(error, RETRY_SECONDS.delay(state.attempt_number))
        reason = self.supervisor.end_reason()
        if reason and state.idle_for + delay > _SECONDS_TO_WAIT_AT_THE_END:
            raise Stopped(f"{reason} while waiting: {error}")
        return delay

    def _sleep(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            reason = self.supervisor.end_reason()
            if self.supervisor.stop_level() or (reason and left > _SECONDS_TO_WAIT_AT_THE_END):
                raise Stopped(f"{reason} while waiting to try again")
            time.sleep(min(left, WAKE_SECONDS))


def warn_about_job(events: Events, job: str, issue: int | None, text: str) -> None:
    """The line starts with the issue's number, or else with the job's key."""
    events.warn(text if issue else f"{job} {text}", issue)


def seconds_until_retry(error: Exception, otherwise: float) -> float:
    """Until the time that the server named, if it named one."""
    if isinstance(error, TemporaryError) and error.retry_at:
        return max((error.retry_at - now()).total_seconds(), 1)
    return otherwise
