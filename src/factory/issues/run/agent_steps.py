"""What the steps that run an agent have in common."""

from collections.abc import Callable
from dataclasses import replace

from factory.agents.protocol import Agent, AgentStep, Answer, Failed, Outage, Request
from factory.engine.agent_runs import AgentRun, log_to, run_agent
from factory.issues.run.causes import BlockCause
from factory.issues.run.context import StepContext
from factory.issues.run.decide import usd_are_spent
from factory.issues.run.model import Record
from factory.issues.run.results import Interruption, Result
from factory.text.plain import excerpt, one_line, printable

_LONGEST_TEXT = 24_000  # characters of an answer that the journal keeps


def ask_agent(
    context: StepContext,
    agent: Agent,
    step: AgentStep,
    prompt: str,
    may_be_outage: Callable[[Failed], bool] = lambda _: False,
) -> Answer | Failed | Record:
    """Runs the agent in the issue's worktree. It returns as `answer_or_interruption` does."""
    worktree = context.workspace.worktree
    request = Request(
        step,
        prompt,
        worktree.path,
        log_to(context.folder / "agent.log"),
        issue=context.number or None,
        round=context.round,
        notes=worktree.notes,
        denied=context.services.denied_patterns,
        max_usd=context.run.usd_left,
    )
    tick = context.services.tick
    if tick and step == "build":
        request = replace(request, step="schedule", edits=True, allow=tick.allow)
    run = context.paid_work.once(lambda: run_agent(context.worker, agent, request, may_be_outage))
    return answer_or_interruption(context, run)


def answer_or_interruption(context: StepContext, run: AgentRun) -> Answer | Failed | Record:
    """The agent's own result. If an outage, its cap or a stop cut it off, the step's record."""
    result = run.result
    if run.halted:
        return context.record(Interruption.KILLED, usage=result.usage)
    if isinstance(result, Failed) and result.over_budget:
        spent = usd_are_spent(context.run.spent + result.usage, context.run.rules.max_issue_usd)
        reason = f"the {context.action.step} run was stopped, having {spent}"
        return context.record(
            Interruption.REFUSED, reason, usage=result.usage, cause=BlockCause.BUDGET
        )
    if isinstance(result, Failed) and result.reached_cap:
        reason = f"the agent reached a limit of its own: {one_line(result.reason)}"
        return context.record(
            Interruption.REFUSED, reason, usage=result.usage, cause=BlockCause.BUDGET
        )
    if not isinstance(result, Outage):
        return result
    kind = Interruption.LONE_OUTAGE if run.only_this_job else Interruption.OUTAGE
    record = context.record(kind, one_line(result.reason), usage=result.usage)
    return replace(record, steps_aside=run.step_aside)


def agent_record(
    context: StepContext, result: Result, said: Answer | Failed, commit: str | None = None
) -> Record:
    """A record with the agent's answer, or with the reason why it gave none."""
    if isinstance(said, Failed):
        context.log("WARN", f"the {context.action.step} run failed: {said.reason}")
    text = said.text if isinstance(said, Answer) else said.reason
    kept = excerpt(printable(text), _LONGEST_TEXT)
    return context.record(result, kept, commit=commit, usage=said.usage)
