"""If the change edits existing tests, runs the base's versions of them on the new code."""

from factory.issues.run import suite
from factory.issues.run.context import StepContext
from factory.issues.run.model import Record, Run
from factory.issues.run.results import OldTestsResult
from factory.issues.run.step import Evidence, StepDefinition
from factory.text.plain import excerpt, one_line
from factory.text.templates import code_list

_MOST_PATHS = 100


def old_tests(context: StepContext) -> Record:
    """The record's paths are the tests and runner settings that the change edits."""
    files = suite.test_files_of(context)
    edited = [
        file.path
        for file in context.change.files
        if files.is_runner_config(file.path) or (file.existed and files.is_test(file.path))
    ]
    result = OldTestsResult.UNTOUCHED
    text = ""
    if edited:
        result, text = _run_old_versions(context, edited)

    inline = [] if result is OldTestsResult.FAIL else suite.sources_with_edited_tests(context)
    if inline and result is OldTestsResult.INCONCLUSIVE:
        edited += inline
    elif inline:
        edited = inline
        result = OldTestsResult.INCONCLUSIVE
        text = "their tests live inside the source, and cannot be put back alone"

    if result is OldTestsResult.UNTOUCHED:
        return context.record(result)
    what = "the base's versions of the changed tests, on the new code"
    context.log("PROOF", f"round {context.round}: {what}: {result.value}")
    return context.record(result, text, paths=tuple(map(one_line, edited[:_MOST_PATHS])))


def _run_old_versions(context: StepContext, edited: list[str]) -> tuple[OldTestsResult, str]:
    change = context.change
    command = suite.working_command_for(context, edited, passing_on=change.old)
    commit = suite.code_with_other_tests(context, code_of=change.new, tests_of=change.old)
    test_run = context.workspace.run_tests(commit, command)
    if test_run.passed:
        return OldTestsResult.PASS, ""
    if why := suite.why_no_answer(test_run):
        return OldTestsResult.INCONCLUSIVE, why
    if command or suite.suite_passes_on_base(context):
        return OldTestsResult.FAIL, excerpt(test_run.output, suite.LONGEST_OUTPUT // 2)
    return OldTestsResult.INCONCLUSIVE, "they fail on the base too"


def _evidence(record: Record, run: Run) -> Evidence:
    versions = f"The base's versions of {code_list(record.paths)}"
    match record.result:
        case OldTestsResult.PASS:
            return Evidence(True, markdown=f"{versions} still pass on the new code.")
        case OldTestsResult.INCONCLUSIVE:
            line = f"{versions} could not be tried on the new code: {record.text}."
            return Evidence(None, to_check=line)
        case OldTestsResult.FAIL:
            warning = (
                f"**Existing tests changed:** {code_list(record.paths)}. The base's versions fail "
                "on the new code, as they do whenever a change alters what they pin. "
                "Check that the ticket asks for that."
            )
            summary = f"existing tests changed: {', '.join(record.paths[:5])}"
            return Evidence(False, summary, draft_reason=warning)
    return Evidence(None)


STEP = StepDefinition(
    old_tests,
    "running the base's versions of the changed tests",
    chart_as="test",
    evidence=_evidence,
)
