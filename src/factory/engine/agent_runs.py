"""Every agent run goes through here, so that pauses, budgets and outages apply to all alike."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from factory.agents.protocol import Agent, Answer, Failed, Outage, Request, Result
from factory.engine.outages import Attempt, Outages
from factory.engine.worker import Worker
from factory.model.clock import iso, now
from factory.model.usage import Usage
from factory.state.events import Details
from factory.state.files import append_to_log
from factory.text.plain import one_line, printable
from factory.workspace.git import GitError

_LONGEST_LOG_LINE = 20_000


@dataclass(frozen=True)
class AgentRun:
    """An agent's result, and what the engine makes of it."""

    result: Result
    halted: bool = False  # `stop --now` cut it off
    only_this_job: bool = False  # it met an outage that other jobs do not meet
    step_aside: bool = False  # another job should make the next try


def run_agent(
    worker: Worker,
    agent: Agent,
    request: Request,
    may_be_outage: Callable[[Failed], bool] = lambda _: False,
) -> AgentRun:
    """Waits out any pause, runs the agent and counts its tokens.

    Failures for which `may_be_outage` is true count as an outage once several come in a row.
    """
    worker.wait_until_agent_may_run()
    attempt = Attempt(worker.job, request.step, now())
    request.log(f"\n=== {iso(attempt.began)} {request.step}, round {request.round} ({agent.name})")
    result = agent.run(replace(request, halted=worker.halted, worker=worker.number))
    _count_usage(worker, agent, request, result.usage)
    if worker.halted() and not isinstance(result, Answer):
        return AgentRun(result, halted=True)

    is_suspect = False
    if isinstance(result, Failed) and not result.reached_cap:
        with suppress(GitError, OSError):  # the run is paid for, so its result must get back
            is_suspect = may_be_outage(result)
    with worker.control.lock:
        run = _judge(worker.control.outages, attempt, agent.name, result, is_suspect)
        worker.control.pause()  # logs a pause that has just begun or ended
    return run


def log_to(path: Path) -> Callable[[str], None]:
    """Returns a `Request.log` that appends to that file."""

    def log(line: str) -> None:
        with suppress(OSError):
            append_to_log(path, printable(line[:_LONGEST_LOG_LINE]))

    return log


def _judge(
    outages: Outages, attempt: Attempt, agent: str, result: Result, is_suspect: bool
) -> AgentRun:
    if isinstance(result, Outage):
        reason = one_line(f"{agent}: {result.reason.removeprefix(f'{agent}: ')}", 600)
        outages.note_outage(attempt, now(), reason, result.resets_at)
        return AgentRun(
            result,
            only_this_job=outages.affects_only(attempt),
            step_aside=outages.should_step_aside(attempt.job),
        )

    if not is_suspect:
        outages.note_success(attempt)
    elif isinstance(result, Failed) and outages.note_failure(attempt):
        reason = one_line(f"{agent} keeps failing, whatever the issue: {result.reason}", 300)
        outages.note_crashes(attempt, now(), reason)
        return AgentRun(Outage(reason, result.usage), step_aside=True)
    return AgentRun(result)


def _count_usage(worker: Worker, agent: Agent, request: Request, usage: Usage) -> None:
    if usage.tokens:
        with suppress(OSError):
            worker.control.spend.add(usage.tokens)
    details: Details = {
        "job": worker.job,
        "agent": agent.name,
        "for": request.step,
        "usage": {**asdict(usage), "tokens": usage.tokens},
    }
    text = f"{request.step} round {request.round}: {usage}"
    worker.events.emit("USAGE", text, request.issue, details=details)
