"""Runs the whole suite on the candidate, and again if the failure may be a flake."""

from dataclasses import replace

from factory.issues.run import suite
from factory.issues.run.context import StepContext
from factory.issues.run.model import Finding, Record, Run
from factory.issues.run.results import TestResult
from factory.issues.run.step import Evidence, StepDefinition
from factory.suites.compare import failure_summary
from factory.suites.report import TestCase
from factory.text.plain import count, excerpt
from factory.text.templates import code_list
from factory.workspace.commands import TestRun

_MOST_TRIES = 3
_MOST_NAMED = 20
_NO_REPORT = (
    "The test command exited with 0, but wrote no test report, although it does on the base. "
    "Something in this change ends the tests early, or keeps them from running."
)
_HIDDEN_FAILURES = "The test command exited with 0, but its report lists failed tests."


def test(context: StepContext) -> Record:
    """The record's text has the failing tests and their messages first, and then the log."""
    run = context.run
    workspace = context.workspace
    if context.settings.setup_command and not workspace.test_checkout.set_up_at:
        # Set-up runs on the base: whatever it built from the branch's code would spoil the proof.
        workspace.commands.set_up(workspace.test_checkout, run.start.base)

    test_run, flaky = _run_past_flakes(context)
    if test_run.passed and run.rules.requires_proof and (doubt := _doubt(context, test_run)):
        test_run = replace(test_run, result="fail", output=f"{doubt}\n\n{test_run.output}")

    result = TestResult.PASS
    output = test_run.output
    findings = [Finding("flaky", name) for name in flaky]
    if not test_run.passed:
        result = TestResult.FAIL
        findings = [Finding("failed", case.id) for case in _failed(test_run)]
        if test_run.report and findings:
            output = f"{failure_summary(test_run.report)}\n\nThe log:\n\n{output}"
    context.save(STEP.text_file, output)

    line = f"round {context.round}: {result.value}"
    if why := suite.why_no_answer(test_run):
        line += f" ({why})"
    elif flaky and test_run.passed:
        line += f" (flaky: {', '.join(flaky[:3])})"
    context.log("TEST", line, {"tests": result.value})
    text = excerpt(output, suite.LONGEST_OUTPUT)
    return context.record(result, text, commit=run.candidate, findings=findings[:_MOST_NAMED])


def _run_past_flakes(context: StepContext) -> tuple[TestRun, list[str]]:
    """Returns the last run, and the tests that failed in the runs before it."""
    candidate = context.run.candidate
    failed_before: list[str] = []
    test_run = context.workspace.run_suite(candidate)
    for _ in range(_MOST_TRIES - 1):
        failed = _failed(test_run)
        is_repeated = any(case.id in failed_before for case in failed)
        if test_run.result != "fail" or is_repeated or not _may_be_flakes(context, failed):
            break
        # Passing alone is not enough: the change may break them only after other tests have run.
        failed_before += [case.id for case in failed]
        test_run = context.workspace.run_suite(candidate)
    return test_run, failed_before


def _may_be_flakes(context: StepContext, failed: list[TestCase]) -> bool:
    """True if the change touched none of these tests, and they do not fail again on their own."""
    base = suite.base_report(context) if failed else None
    if base is None:
        return False
    on_base = {case.id for case in base.cases if not case.is_load_error}
    files = sorted({case.file for case in failed})
    if any(case.id not in on_base for case in failed):
        return False
    if not all(context.change.only_adds_to(file) for file in files if file):
        return False

    command = suite.command_for(context.settings, files)
    if command is None:
        return True
    again = _failed(context.workspace.run_tests(context.run.candidate, command))
    return {case.id for case in again}.isdisjoint(case.id for case in failed)


def _doubt(context: StepContext, test_run: TestRun) -> str:
    """Why a pass by the exit status does not count. Empty if it does."""
    if test_run.report and not test_run.report.failed:
        return ""
    base = suite.base_report(context)
    if base is None:
        return ""
    if test_run.report is None:
        return _NO_REPORT
    tolerated = {case.id for case in base.failed}
    return "" if tolerated.issuperset(case.id for case in _failed(test_run)) else _HIDDEN_FAILURES


def _failed(test_run: TestRun) -> list[TestCase]:
    return list(test_run.report.failed) if test_run.report else []


def _evidence(record: Record, run: Run) -> Evidence:
    if record.result is TestResult.FAIL:
        return Evidence(False, "tests fail")

    failures = run.failures_of_candidate if run.has_started else []
    flaky = record.subjects("flaky")
    flaky += [name for failure in failures for name in failure.subjects("failed")]
    flaky = list(dict.fromkeys(flaky))
    if not failures and not flaky:
        return Evidence(True, "tests pass")

    times = count(len(failures) + bool(record.findings), "time")
    summary = f"tests pass, but the suite failed {times} on this commit, and then passed"
    to_check = f"**A test may be flaky:** the suite failed {times} on this commit, and then passed."
    if flaky:
        summary += f" (flaky: {', '.join(flaky[:3])})"
        to_check += f" The flake: {code_list(flaky, 5)}."
    return Evidence(True, summary, to_check=to_check)


STEP = StepDefinition(
    test, "running the tests", chart_as="test", text_file="test-output.txt", evidence=_evidence
)
