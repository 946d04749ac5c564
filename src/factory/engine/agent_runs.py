"""Every agent run goes through here, so that pauses, budgets and outages apply to all alike."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from factory.agents.protocol import Agent, Answer, Failed, Outage, Request, Result
from factory.engine.outages import Attempt, Outages
from factory.engine.worker import Worker
from factory.model.clock import iso, now
from factory.state.events import Details
from factory.state.files import append_to_log
from factory.text.plain import one_line, printable
from factory.workspace.git import GitError

_LONGEST_LOG_LINE = 20_000


@dataclass(frozen=True)
class AgentRun:
    """An agent's result, and what the engine makes of it."""

    result: Result
    agent: str  # the label of the one that ran, which may be the fallback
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
    own = agent
    agent = worker.wait_for_agent(own, edits=request.may_edit)
    if agent is not own:
        text = f"{agent.label} does the {request.step} step, as {own.label} is in an outage"
        worker.events.emit("FALLBACK", text, request.issue)
    attempt = Attempt(worker.job, request.step, now())
    request.log(f"\n=== {iso(attempt.began)} {request.step}, round {request.round} ({agent.name})")
    result = agent.run(replace(request, halted=worker.halted, worker=worker.number))
    _count_usage(worker, agent, request, result)
    if worker.halted() and not isinstance(result, Answer):
        return AgentRun(result, agent.label, halted=True)

    is_suspect = False
    if isinstance(result, Failed) and not (result.reached_cap or result.over_budget):
        with suppress(GitError, OSError):  # the run is paid for, so its result must get back
            is_suspect = may_be_outage(result)
    with worker.control.lock:
        outages = worker.control.agents.outages[agent.outage_key]
        run = _judge(outages, attempt, agent, result, is_suspect)
        pause = worker.control.pause()  # logs a pause that has just begun or ended
    if isinstance(run.result, Outage) and not pause:
        worker.events.warn(f"{agent.label} is in an outage: {run.result.reason}", request.issue)
    return run


def log_to(path: Path) -> Callable[[str], None]:
    """Returns a `Request.log` that appends to that file."""

    def log(line: str) -> None:
        with suppress(OSError):
            append_to_log(path, printable(line[:_LONGEST_LOG_LINE]))

    return log


def _judge(
    outages: Outages, attempt: Attempt, agent: Agent, result: Result, is_suspect: bool
) -> AgentRun:
    name = agent.name
    if isinstance(result, Outage):
        reason = one_line(f"{name}: {result.reason.removeprefix(f'{name}: ')}", 600)
        outages.note_outage(attempt, now(), reason, result.resets_at)
        return AgentRun(
            result,
            agent.label,
            only_this_job=outages.affects_only(attempt),
            step_aside=outages.should_step_aside(attempt.job),
        )

    if not is_suspect:
        outages.note_success(attempt)
    elif isinstance(result, Failed) and outages.note_failure(attempt):
        reason = one_line(f"{name} keeps failing, whatever the issue: {result.reason}", 300)
        outages.note_crashes(attempt, now(), reason)
        return AgentRun(
            Outage(reason, result.usage, model=result.model), agent.label, step_aside=True
        )
    return AgentRun(result, agent.label)


def _count_usage(worker: Worker, agent: Agent, request: Request, result: Result) -> None:
    usage = result.usage
    with suppress(OSError):
        worker.control.spend.add(usage.tokens or 0, usage.cost_usd or 0)
    details: Details = {
        "job": worker.job,
        "agent": agent.name,
        "label": agent.label,
        "model": result.model,
        "for": request.step,
        "usage": {**asdict(usage), "tokens": usage.tokens},
    }
    text = f"{request.step} round {request.round}: {usage}"
    worker.events.emit("USAGE", text, request.issue, details=details)
