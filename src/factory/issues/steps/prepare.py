"""Chooses the run's start point. The worktree is made later, by the first step that needs it."""

from dataclasses import replace

from factory.issues.pulls.stack import find_target
from factory.issues.run.context import StepContext
from factory.issues.run.model import Record, latest_in
from factory.issues.run.results import DeliverResult, PrepareResult, Step
from factory.issues.run.start_point import find_start_point, refusal_for_lockfiles
from factory.issues.run.step import StepDefinition
from factory.issues.run.workspace import retire_worktree
from factory.model.pulls import RejectedPull
from factory.text.plain import printable, tail

_LONGEST_FEEDBACK = 8000


def prepare(context: StepContext) -> Record:
    """The record's text is what maintainers wrote on a rejected pull request, if there was one."""
    retire_worktree(context.services, context.number)
    rejected = _rejected_pull(context)
    target = find_target(context.services, context.runs, context.base_tip)
    # Commits that came after the rejection are a person's, or a later run's, and stay.
    tick = context.services.tick
    discard = rejected.head if rejected else None
    if tick:  # a schedule's branch outlives its merged pull requests too
        discard = tick.ended_head
    start = find_start_point(context, target, discard)

    previous_run_delivered = latest_in(context.runs[-2:-1], DeliverResult.OK)
    if context.run.cause != "ticket" or previous_run_delivered:
        start = replace(start, has_work=False)
    if refusal := refusal_for_lockfiles(context, start):
        return refusal
    feedback = _feedback_on(rejected) if rejected else ""
    return context.record(PrepareResult.OK, feedback, commit=start.commit, start=start)


def _rejected_pull(context: StepContext) -> RejectedPull | None:
    may_have_one = context.store.tip(context.branch) or latest_in(context.runs, Step.DELIVER)
    if not context.run.pull and may_have_one:
        return context.tracker.rejected_pull(context.branch)
    return None


def _feedback_on(pull: RejectedPull) -> str:
    paragraphs = []
    for feedback in pull.feedback:
        where = f" (on {feedback.location})" if feedback.location else ""
        paragraphs.append(f"{feedback.author}{where}: {feedback.text}")
    return tail(printable("\n\n".join(paragraphs)), _LONGEST_FEEDBACK) or "(They gave no reason.)"


STEP = StepDefinition(prepare, "making the worktree")
