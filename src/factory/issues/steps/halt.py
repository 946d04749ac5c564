"""The first half of a block: it saves the work, and records why the run ends."""

from contextlib import suppress

from factory.issues.run.context import StepContext
from factory.issues.run.model import Record
from factory.issues.run.results import HaltResult, Interruption, Step, TestResult
from factory.issues.run.start_point import withdrawn_commits
from factory.issues.run.step import StepDefinition
from factory.model.errors import PermanentError


def halt(context: StepContext) -> Record:
    """The record's commit is the work that was pushed, if any was."""
    if context.run.has_started:
        context.store.keep(f"issue-{context.number}", context.run.snapshot)
        context.workspace.worktree.restore_state()
    pushed = _push_tested_work(context)
    action = context.action
    return context.record(HaltResult.OK, action.reason, commit=pushed, cause=action.cause)


def _push_tested_work(context: StepContext) -> str | None:
    """Pushes the last commit that passed the tests, so that the next run can start from it.

    A follow-up or a tick pushes nothing, since its pull request would then hold unreviewed work.
    """
    run = context.run
    tested = run.latest(TestResult.PASS)
    was_refused = Interruption.REFUSED in run.results(Step.PUSH)
    if tested and tested.commit and run.cause == "ticket" and not was_refused:
        context.origin.fetch()
        if withdrawn_commits(context.services, context.number, run, tested.commit):
            return None
        with suppress(PermanentError):
            if context.origin.push(tested.commit, context.branch):
                return tested.commit
    return None


STEP = StepDefinition(halt, "saving the work", is_irreversible=True)
