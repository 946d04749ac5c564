"""A builder edits the files in the worktree. Each build begins a round, or repeats one."""

from dataclasses import replace

from factory.agents.protocol import Answer, Failed
from factory.issues.pulls.commit_message import has_earlier_commits
from factory.issues.pulls.conventions import pull_template
from factory.issues.run.agent_steps import agent_record, ask_agent
from factory.issues.run.answers import read_question
from factory.issues.run.context import StepContext
from factory.issues.run.model import Record
from factory.issues.run.prompts import last_test_output, step_prompt
from factory.issues.run.results import (
    BuildResult,
    Interruption,
    PlanResult,
    ReviewResult,
    Step,
    TestResult,
)
from factory.issues.run.step import StepDefinition
from factory.issues.steps.commit import refusal_by_gates


def build(context: StepContext) -> Record:
    run = context.run
    worktree = context.workspace.ready_worktree(run)

    def did_nothing(failure: Failed) -> bool:
        if failure.timed_out:
            return False
        return worktree.snapshot() == context.store.tree(run.snapshot) and not worktree.problems

    progress = f"round {context.round} of {run.rules.max_rounds}"
    context.log("BUILD", progress, {"tests": None, "review": None})

    def may_be_outage(failure: Failed) -> bool:
        return not run.may_escalate and did_nothing(failure)  # the ladder goes before a pause

    said = ask_agent(context, context.builder, "build", _prompt(context), may_be_outage)
    if isinstance(said, Record):
        if said.result is Interruption.REFUSED:  # for a budget; the block keeps these edits
            return replace(said, commit=_snapshot(context))
        return said
    if isinstance(said, Failed):
        if did_nothing(said):
            return agent_record(context, Interruption.COULD_NOT_RUN, said)
        return agent_record(context, BuildResult.CUT_OFF, said, _snapshot(context))

    # A follow-up's answer is posted on its pull request anyway, so a question there needs no wait.
    if run.cause == "ticket" and read_question(said.text):
        return _question(context, said)
    return agent_record(context, BuildResult.OK, said)


def _question(context: StepContext, said: Answer) -> Record:
    """Edits that pass the gates may leave this machine, so any fleet worker can go on with them."""
    snapshot = _snapshot(context)
    record = agent_record(context, BuildResult.QUESTION, said, snapshot)
    return replace(record, passed_gates=refusal_by_gates(context, snapshot) is None)


def _snapshot(context: StepContext) -> str:
    tree = context.workspace.worktree.snapshot()
    return context.store.commit(tree, [context.run.start.commit], "Work in progress")


def _prompt(context: StepContext) -> str:
    run = context.run
    sent_back_by = run.sent_back_by
    tests_failed = sent_back_by is not None and sent_back_by.result is TestResult.FAIL
    review = run.latest(ReviewResult.PASS, ReviewResult.FIX)
    last_build = run.latest(Step.BUILD)
    last_result = last_build.result if last_build else BuildResult.OK
    return step_prompt(
        context,
        plan=run.latest(PlanResult.OK),
        sent_back_by=sent_back_by,
        test_output=last_test_output(context) if tests_failed else "",
        open_review=review if review and review.result is ReviewResult.FIX else None,
        last_build=last_build,
        last_builder_asked=last_result is BuildResult.QUESTION,
        last_builder_finished=last_result is BuildResult.OK,
        template=pull_template(context),
        has_commits=has_earlier_commits(run),
        escalation=run.latest(Step.ESCALATE),
    )


STEP = StepDefinition(build, "building", chart_as="build", uses_agent=True, reads_comments=True)
