"""The three steps that an agent takes."""

from collections.abc import Callable
from typing import Literal

from factory.agents.protocol import Agent, Answer, Failed, Outage, Request
from factory.engine.agent_runs import log_to, run_agent
from factory.pipeline import prompts
from factory.pipeline.answers import read_plan_block, read_verdict
from factory.pipeline.run import Record, Step
from factory.pipeline.task import Task
from factory.process.meanwhile import meanwhile
from factory.text.plain import excerpt, one_line, printable

_LONGEST_TEXT = 24_000


def plan(task: Task) -> Record:
    is_new = not task.checkout.set_up_at
    task.worktree().lend(task.run.work, is_new=is_new)
    task.say("PLAN", "planning")
    result = _ask(task, task.plant.crew.planner, "plan", prompts.plan(task), suspect=lambda _: True)
    if isinstance(result, Record):
        return result
    if isinstance(result, Failed):
        return _record(task, Step.PLAN, "failed", result)
    task.save("plan.md", printable(result.text))
    if reason := read_plan_block(result.text):
        return Record(Step.PLAN, task.round, "blocked", printable(reason), usage=result.usage)
    return _record(task, Step.PLAN, "ok", result)


def build(task: Task) -> Record:
    worktree = task.worktree()

    def did_nothing(failure: Failed) -> bool:
        return not failure.timed_out and worktree.snapshot() == task.store.tree(task.run.work)

    task.say("BUILD", f"round {task.round} of {task.run.rules.max_rounds}", tests=None, review=None)
    result = _ask(task, task.plant.crew.builder, "build", prompts.build(task), suspect=did_nothing)
    if isinstance(result, Record):
        return result
    if isinstance(result, Answer):
        return _record(task, Step.BUILD, "ok", result)
    if did_nothing(result):
        return _record(task, Step.BUILD, "failed", result)
    edits = task.store.commit(worktree.snapshot(), [task.run.start.commit], "Work in progress")
    return _record(task, Step.BUILD, "cut", result, edits)


def review(task: Task) -> Record:
    worktree = task.worktree()
    with meanwhile(lambda: prompts.review(task)) as prompt:
        worktree.lend(task.run.candidate)
    result = _ask(task, task.plant.crew.reviewer, "review", prompt.result())
    if isinstance(result, Record):
        return result
    verdict = read_verdict(result.text) if isinstance(result, Answer) else None
    if isinstance(result, Answer):
        task.save("review.md", printable(result.text))
    task.say("REVIEW", f"round {task.round}: {verdict.upper() if verdict else 'no verdict'}", review=verdict)
    return _record(task, Step.REVIEW, verdict or "none", result, task.run.candidate)


def _ask(
    task: Task,
    agent: Agent,
    step: Literal["plan", "build", "review"],
    prompt: str,
    suspect: Callable[[Failed], bool] = lambda _: False,
) -> Answer | Failed | Record:
    """A run that was cut off from outside comes back as its record, which counts its tokens and costs no round."""
    request = Request(
        step,
        prompt,
        task.checkout.path,
        log_to(task.journal.folder / "agent.log"),
        issue=task.number,
        round=task.round,
        notes=task.checkout.notes,
        denied=task.denied,
    )
    run = run_agent(task.worker, agent, request, suspect)
    task.step_aside = run.step_aside
    if run.halted:
        return Record(Step(step), task.round, "halted", usage=run.result.usage)
    if isinstance(run.result, Outage):
        result = "lone-outage" if run.singled_out else "outage"
        return Record(Step(step), task.round, result, one_line(run.result.reason), usage=run.result.usage)
    return run.result


def _record(task: Task, step: Step, name: str, result: Answer | Failed, commit: str | None = None) -> Record:
    if isinstance(result, Failed):
        task.say("WARN", f"the {step} run failed: {result.reason}")
    text = result.text if isinstance(result, Answer) else result.reason
    return Record(step, task.round, name, excerpt(printable(text), _LONGEST_TEXT), commit, usage=result.usage)
