"""A planner reads the code, and writes a plan for the builder."""

from factory.agents.protocol import Failed
from factory.issues.run.agent_steps import agent_record, ask_agent
from factory.issues.run.answers import read_plan_block, read_question
from factory.issues.run.context import StepContext
from factory.issues.run.model import Record
from factory.issues.run.prompts import step_prompt
from factory.issues.run.results import Interruption, PlanResult, Step
from factory.issues.run.step import StepDefinition
from factory.text.plain import printable


def plan(context: StepContext) -> Record:
    context.workspace.ready_worktree(context.run).save_state(context.run.snapshot)
    context.log("PLAN", "planning")
    planner = context.agents.planner
    said = ask_agent(context, planner, "plan", _prompt(context), may_be_outage=lambda _: True)
    if isinstance(said, Record):
        return said
    if isinstance(said, Failed):
        return agent_record(context, Interruption.COULD_NOT_RUN, said)
    if read_question(said.text):
        return agent_record(context, PlanResult.QUESTION, said)

    context.save(STEP.text_file, printable(said.text))
    if reason := read_plan_block(said.text):
        return context.record(PlanResult.BLOCKED, printable(reason), usage=said.usage)
    return agent_record(context, PlanResult.OK, said)


def _prompt(context: StepContext) -> str:
    """It tells how the run before this one ended, if there was one."""
    earlier = context.runs[-2] if len(context.runs) > 1 else None
    return step_prompt(
        context,
        may_run_commands=context.agents.planner.readers_run_commands,
        earlier=earlier,
        halt=earlier and earlier.latest(Step.HALT),
        was_delivered=earlier and earlier.latest(Step.DELIVER),
        sent_back_by=earlier and earlier.sent_back_by,
    )


STEP = StepDefinition(
    plan, "planning", chart_as="plan", uses_agent=True, reads_comments=True, text_file="plan.md"
)
