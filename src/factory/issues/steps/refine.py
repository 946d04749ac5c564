"""A refiner drafts what a ticket lacks. It only reads: none of the repo's code runs for it."""

from dataclasses import replace

from factory.agents.protocol import Failed, Request
from factory.engine.agent_runs import AgentRun, log_to, run_agent
from factory.engine.worker import Worker
from factory.issues.run.agent_steps import agent_record, answer_or_interruption
from factory.issues.run.context import StepContext
from factory.issues.run.model import Record, Run
from factory.issues.run.prompts import shared_values
from factory.issues.run.refinements import known_refinements, read_refinement
from factory.issues.run.results import Interruption, RefineResult
from factory.issues.run.step import StepDefinition
from factory.issues.run.workspace import retire_worktree
from factory.issues.services import Services
from factory.issues.texts import render_prompt
from factory.model.issues import branch_for
from factory.tickets.split import MOST_PARTS


def refine(context: StepContext) -> Record:
    services = context.services
    run = context.run
    known = known_refinements(services.config.paths, context.number, context.runs).get(run.digest)
    if known:
        context.log("REFINE", "nothing has changed since a refiner read it, so that answer stands")
        return replace(context.record(known.result, known.text), digest=run.digest, is_reused=True)

    context.log("REFINE", "drafting what the ticket lacks")
    retire_worktree(services, context.number)
    parent_tip = context.store.tip(branch_for(run.stacked_on)) if run.stacked_on else None
    commit = parent_tip or context.base_tip
    agent_run = context.paid_work.once(
        lambda: run_refiner(services, context.worker, context.number, run, commit)
    )
    said = answer_or_interruption(context, agent_run)
    if isinstance(said, Record):
        return said
    if isinstance(said, Failed):
        return agent_record(context, Interruption.COULD_NOT_RUN, said)

    refinement = read_refinement(said.text, run.digest, context.number)
    if refinement.result is RefineResult.UNUSABLE:
        context.log("WARN", f"the refiner's answer cannot be used: {refinement.text}")
    else:
        context.save(STEP.text_file, refinement.text)
    record = context.record(refinement.result, refinement.text, usage=said.usage)
    return replace(record, digest=run.digest)


def run_refiner(services: Services, worker: Worker, number: int, run: Run, commit: str) -> AgentRun:
    """Runs it in a checkout of `commit` that has had no set-up, and is removed afterwards."""
    last = run.records[-1] if run.ends_in(RefineResult.UNUSABLE) else None
    checkout = services.worktree(number)
    try:
        checkout.create(commit)
        prompt = render_prompt(
            "refine",
            most_parts=MOST_PARTS,
            unusable=last.text if last else "",
            **shared_values(services, number, run, commit, checkout.notes),
        )
        log = log_to(services.config.paths.issue_folder(number) / "agent.log")
        request = Request(
            "refine",
            prompt,
            checkout.path,
            log,
            issue=number,
            notes=checkout.notes,
            max_usd=run.usd_left,
        )
        return run_agent(worker, services.agents.planner, request, may_be_outage=lambda _: True)
    finally:
        checkout.remove()


STEP = StepDefinition(
    refine, "drafting the ticket", chart_as="plan", uses_agent=True, text_file="draft.md"
)
