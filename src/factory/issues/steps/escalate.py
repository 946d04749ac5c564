"""Ends one builder's attempt, and gives the next of `escalate_to` a fresh one, as a new run."""

from dataclasses import replace

from factory.issues.run.context import StepContext
from factory.issues.run.ladder import name_of_attempt
from factory.issues.run.model import Record
from factory.issues.run.results import EscalateResult, Step
from factory.issues.run.step import StepDefinition
from factory.issues.run.workspace import retire_worktree
from factory.text.plain import excerpt

_LONGEST_DETAIL = 3000


def escalate(context: StepContext) -> Record:
    """The record's text is an account of what failed, for the next builder."""
    run = context.run
    rules = run.rules
    ref = name_of_attempt(context.number, len(context.runs))
    context.store.keep(ref, run.snapshot)
    retire_worktree(context.services, context.number)

    last_build = run.latest(Step.BUILD)  # the fallback may have done it
    failed = last_build.agent if last_build and last_build.agent else context.builder.label
    following = context.agents.builder_for(rules.rung + 1).label
    reason = context.action.reason
    text = f"{failed} gave way to {following}, as {reason}; its work is on refs/kept/{ref}"
    context.log("ESCALATE", text, {"tests": None, "review": None})

    account = reason
    if run.sent_back_by and run.sent_back_by.text:
        detail = excerpt(run.sent_back_by.text, _LONGEST_DETAIL)
        account += f"\n\nWhat last sent its work back ({run.sent_back_by.step}):\n\n{detail}"
    record = context.record(
        EscalateResult.OK,
        account,
        commit=run.start.commit,
        start=run.start,
        cause=context.action.cause,
    )
    return replace(record, round=1, agent=failed)


STEP = StepDefinition(escalate, "handing it to the next builder")
