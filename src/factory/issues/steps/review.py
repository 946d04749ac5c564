"""A reviewer, who has seen nothing of the builder's conversation, judges the candidate."""

from collections.abc import Iterator
from dataclasses import replace

from factory.agents.protocol import Answer, Failed
from factory.engine.briefing import attach
from factory.issues.pulls.criteria import present_criteria
from factory.issues.run.agent_steps import agent_record, ask_agent
from factory.issues.run.answers import ReviewReport, read_review, read_verdict
from factory.issues.run.cautions import cautions_for
from factory.issues.run.context import StepContext
from factory.issues.run.model import Finding, Record, Run
from factory.issues.run.prompts import last_test_output, step_prompt
from factory.issues.run.results import ReviewResult
from factory.issues.run.sources import changed_sources
from factory.issues.run.step import Evidence, StepDefinition
from factory.mutants.hints import hints
from factory.suites.report import TestReport
from factory.text.plain import one_line, printable

_LONGEST_DIFF = 80_000
_MOST_TESTS_OF_A_CRITERION = 4


def review(context: StepContext) -> Record:
    run = context.run
    context.workspace.ready_worktree(run).save_state(run.candidate)
    reviewer = context.agents.reviewer
    report = context.workspace.suite_report(run.candidate)
    prompt = _prompt(context, report)
    said = ask_agent(context, reviewer, "review", prompt, may_be_outage=_has_crashed)
    if isinstance(said, Record):
        return said

    result = ReviewResult.NO_VERDICT
    if isinstance(said, Answer):
        result = read_verdict(said.text)
        context.save(STEP.text_file, printable(said.text))

    if result is ReviewResult.NO_VERDICT:
        context.log("REVIEW", f"round {context.round}: no verdict", {"review": None})
    else:
        context.log("REVIEW", f"round {context.round}: {result.name}", {"review": result.value})
    record = agent_record(context, result, said, run.candidate)
    if result is ReviewResult.PASS:
        record = replace(record, findings=tuple(_findings(run, read_review(record.text), report)))
    return replace(record, digest=run.digest, steps_aside=isinstance(said, Failed))


def _findings(run: Run, answer: ReviewReport, report: TestReport | None) -> Iterator[Finding]:
    if run.hears_maintainers:
        for number, wording in answer.amended.items():
            yield Finding("amended", one_line(wording, 500), number)
    if report:
        yield from _tests_of_criteria(answer, report)


def _tests_of_criteria(answer: ReviewReport, report: TestReport) -> Iterator[Finding]:
    """Looks up each test that the reviewer names. A finding's detail is the test's outcome."""
    for number, (_, grounds) in answer.criteria.items():
        for name, case in report.tests_named_in(grounds)[:_MOST_TESTS_OF_A_CRITERION]:
            outcome = case.outcome if case else "no such test"
            yield Finding("criterion", one_line(name, 200), number, outcome)


def _has_crashed(failure: Failed) -> bool:
    return not failure.timed_out


def _prompt(context: StepContext, report: TestReport | None) -> str:
    sources = changed_sources(context)
    test_paths = {source.path for source in sources.tests}
    tests = [case.id for case in report.cases if case.file in test_paths] if report else []
    whole_diff = context.workspace.worktree.notes / "change.diff"
    return step_prompt(
        context,
        diff=attach(context.change.patch(), _LONGEST_DIFF, whole_diff, "diff"),
        stat=context.change.stat,
        test_output=last_test_output(context),
        cautions=cautions_for(context),
        hints=hints(sources.code, sources.tests),
        changed_tests=tests,
        criteria=present_criteria(context.completed.ticket.criteria, context.runs),
        may_run_commands=context.agents.reviewer.readers_run_commands,
    )


def _evidence(record: Record, run: Run) -> Evidence | None:
    if record.result is ReviewResult.PASS:
        return Evidence(True, "review passed")
    if record.result is ReviewResult.FIX:
        return Evidence(False, "review asks for fixes")
    return None


STEP = StepDefinition(
    review,
    "reviewing",
    chart_as="review",
    uses_agent=True,
    reads_comments=True,
    text_file="review.md",
    evidence=_evidence,
)
