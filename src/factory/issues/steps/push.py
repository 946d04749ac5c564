"""Pushes the very commit that was tested and reviewed. It never forces."""

from factory.issues.pulls.commit_message import RUN_TRAILER
from factory.issues.pulls.stack import fresh_parent
from factory.issues.run.context import StepContext
from factory.issues.run.model import Record
from factory.issues.run.results import PushResult, Step
from factory.issues.run.start_point import withdrawn_commits
from factory.issues.run.step import StepDefinition
from factory.workspace.git_errors import WorkflowRefused


def push(context: StepContext) -> Record:
    run = context.run
    review = run.latest(Step.REVIEW)
    if review and review.digest and review.digest != run.digest:
        reason = "a maintainer has commented since the review, so it is reviewed again"
        context.log("REVIEW", reason, {"review": None})
        return context.record(PushResult.REVIEW_OUTDATED)

    parent = fresh_parent(context.tracker, run) if context.is_stacked else None
    if parent and parent.state != "open":
        return context.record(PushResult.BRANCH_MOVED)

    context.origin.fetch()
    if withdrawn_commits(context.services, context.number, run, run.candidate):
        return context.record(PushResult.BRANCH_MOVED)

    try:
        if context.origin.push(run.candidate, context.branch):
            return context.record(PushResult.OK, commit=run.candidate)
    except WorkflowRefused:
        # GitHub compares the branch's workflows with those on the base, which may be newer.
        if context.store.tip(run.start.target) == run.start.base:
            raise
        return context.record(PushResult.BRANCH_MOVED)
    return context.record(_who_moved_the_branch(context), commit=run.candidate)


def _who_moved_the_branch(context: StepContext) -> PushResult:
    """Of two loops, the one that pushes second gives way. A person's commits are built upon."""
    store = context.store
    candidate = context.run.candidate
    base = context.origin.fetch()
    head = store.tip(context.branch) or base
    if store.contains(head, candidate):
        return PushResult.OK  # an earlier try did push it

    trailers = f"--format=%(trailers:key={RUN_TRAILER},valueonly)"
    log = store.git("log", "--first-parent", trailers, head, "--not", candidate, base, "--")
    other_runs = set(log.split()) - {run.id for run in context.runs}
    return PushResult.OTHER_LOOP_FIRST if other_runs else PushResult.BRANCH_MOVED


STEP = StepDefinition(push, "pushing the branch", is_irreversible=True)
