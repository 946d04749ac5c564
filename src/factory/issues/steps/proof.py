"""Checks that the changed tests fail on the base's code, twice, and pass on the change, twice."""

from dataclasses import dataclass, replace
from time import monotonic

from factory.gates.test_files import has_inline_tests
from factory.issues.run import suite
from factory.issues.run.context import StepContext
from factory.issues.run.model import Finding, Record, Run
from factory.issues.run.results import PROVEN, ProofResult
from factory.issues.run.sources import changed_sources
from factory.issues.run.step import Evidence, StepDefinition
from factory.text.markdown import inert
from factory.text.plain import one_line
from factory.text.templates import code_list
from factory.workspace.commands import TestRun

_MOST_NAMED = 20
_HOLDS = "the changed tests fail without this change and pass with it"
_PASS_ANYWAY = "the changed tests pass without this change too"


@dataclass(frozen=True)
class _Verdict:
    result: ProofResult
    reason: str
    failures: tuple[Finding, ...] = ()  # on the base's code
    repeat_seconds: float = 0
    with_inline_tests: tuple[str, ...] = ()  # source files


_BASE_FAILS = _Verdict(
    ProofResult.INCONCLUSIVE, "the base's own tests fail, so a failure there shows nothing"
)
_FLAKY_ON_CHANGE = _Verdict(
    ProofResult.MISSING, "the tests are flaky: with this change they both passed and failed"
)
_FLAKY_SUITE = _Verdict(
    ProofResult.INCONCLUSIVE,
    "the suite is flaky: it failed when it was repeated, and no report tells in which test",
)
_FLAKY_ON_BASE = _Verdict(
    ProofResult.MISSING, "the tests are flaky: without this change they failed, and then passed"
)


def proof(context: StepContext) -> Record:
    """The record's paths are the source files that hold the change's tests, if any do."""
    if exemption := _exemption(context):
        verdict = _Verdict(ProofResult.EXEMPT, exemption)
    else:
        verdict = _try_tests_on_old_code(context)

    if context.run.rules.proof != "off":
        words = {
            ProofResult.PROVEN: "proven",
            ProofResult.NOT_REPEATED: "proven (not repeated)",
            ProofResult.EXEMPT: "exempt",
        }
        word = words.get(verdict.result, "not proven")
        context.log("PROOF", f"round {context.round}: {word}: {verdict.reason}")
    record = context.record(
        verdict.result,
        verdict.reason,
        commit=context.run.candidate,
        paths=verdict.with_inline_tests,
        findings=verdict.failures[:_MOST_NAMED],
    )
    return replace(record, repeat_seconds=round(verdict.repeat_seconds, 2))


def _exemption(context: StepContext) -> str:
    """Why this change needs no proof. Empty if it needs one."""
    ticket = context.completed
    if context.run.rules.proof == "off":
        return "proof is off"
    if ticket.waives_proof and "type" in ticket.drafted:
        return f"it is a {ticket.type} ticket, by a type that an agent drafted and no person chose"
    if ticket.waives_proof:
        return f"it is a {ticket.type} ticket"
    if len(suite.changed_test_paths(context)) == len(context.change.files):
        return "it changes only tests"
    return ""


def _try_tests_on_old_code(context: StepContext) -> _Verdict:
    change = context.change
    workspace = context.workspace
    files = suite.test_files_of(context)
    tests = [file.path for file in change.files if file.exists and files.is_test(file.path)]
    if not tests:
        return _without_a_failing_test(context, "no test was added or changed")
    if changed_sources(context).changes_only_comments:
        return _Verdict(ProofResult.MISSING, "outside the tests, it changes only comments")

    runnable = suite.runnable_tests(context)
    has_helpers = not all(map(files.is_runnable, tests))
    if not runnable and not has_helpers:
        return _without_a_failing_test(context, "the whole suite runs none of the changed tests")

    command = suite.command_for(context.settings, runnable)
    if command and not workspace.run_tests(change.new, command).passed:
        if workspace.run_tests(change.new, command).passed:
            return _FLAKY_ON_CHANGE
        command = None  # the command does not work, or these tests need the others

    verdict = _judge(context, command)
    if command and has_helpers and verdict.reason == _PASS_ANYWAY:
        return _judge(context, None)  # a changed helper or fixture may matter to any test
    return verdict


def _judge(context: StepContext, command: str | None) -> _Verdict:
    """`command` has just passed on the candidate. Without one, the whole suite serves."""
    change = context.change
    old_code = suite.code_with_other_tests(context, code_of=change.old, tests_of=change.new)
    first = context.workspace.run_tests(old_code, command)
    if why := suite.why_no_answer(first):
        return _Verdict(ProofResult.INCONCLUSIVE, f"{why} on the base's code")
    failures = _failures(context, first)
    if first.passed and not failures:
        return _without_a_failing_test(context, _PASS_ANYWAY)
    if not _pass_on_the_base_itself(context, command):
        return _BASE_FAILS

    once = _Verdict(ProofResult.NOT_REPEATED, _HOLDS, failures)
    if command:
        return _repeated(context, once, context.workspace.run_tests(old_code, command))

    needed = first.seconds + context.workspace.suite_result(change.new).seconds
    if needed > context.settings.mutant_seconds:
        return once
    began = monotonic()
    verdict = _repeat_whole_suite(context, once, old_code, began + context.settings.mutant_seconds)
    return replace(verdict, repeat_seconds=monotonic() - began)


def _repeat_whole_suite(
    context: StepContext, once: _Verdict, old_code: str, deadline: float
) -> _Verdict:
    def run_on(commit: str) -> TestRun:
        return context.workspace.run_tests(commit, None, timeout=max(deadline - monotonic(), 0.1))

    verdict = _repeated(context, once, run_on(old_code))
    if verdict.result is not ProofResult.PROVEN:
        return verdict
    on_change = run_on(context.change.new)
    if suite.why_no_answer(on_change):
        return once
    if on_change.passed or _only_other_tests_fail(context, on_change, verdict):
        return verdict
    return _FLAKY_ON_CHANGE if on_change.report else _FLAKY_SUITE


def _only_other_tests_fail(context: StepContext, test_run: TestRun, verdict: _Verdict) -> bool:
    """True if the failures are old tests that are no part of the proof, and so mere flakes."""
    base = suite.base_report(context)
    if base is None or test_run.report is None or not test_run.report.failed:
        return False
    others = {case.id for case in base.cases} - {failure.subject for failure in verdict.failures}
    return all(case.id in others for case in test_run.report.failed)


def _repeated(context: StepContext, once: _Verdict, second: TestRun) -> _Verdict:
    """Judges the second run on the base's code. Only tests that failed both times count."""
    if suite.why_no_answer(second):
        return once
    again = _failures(context, second)
    if second.passed and not again:
        return _FLAKY_ON_BASE

    # Parameters may be drawn afresh for each run.
    names = {_without_parameters(failure) for failure in again}
    both = tuple(failure for failure in once.failures if _without_parameters(failure) in names)
    if once.failures and again and not both:
        return _FLAKY_ON_BASE
    return _Verdict(ProofResult.PROVEN, _HOLDS, both)


def _without_parameters(failure: Finding) -> str:
    return failure.subject.partition("[")[0]


def _failures(context: StepContext, on_old_code: TestRun) -> tuple[Finding, ...]:
    """The tests that fail on the base's code, or skip there, and that run on the change."""
    if on_old_code.report is None:
        return ()
    report = context.workspace.suite_report(context.change.new)
    on_change = {case.id: case.outcome for case in report.cases} if report else {}

    failures = []
    for case in on_old_code.report.cases:
        if case.outcome == "passed" or on_change.get(case.id, "passed") != "passed":
            continue
        if case.is_load_error:
            failures.append(Finding("proves-at-import", case.file or case.id))
        elif case.outcome == "failed" or case.id in on_change:
            failures.append(Finding("proves", case.id, detail=case.outcome))
    return tuple(failures)


def _pass_on_the_base_itself(context: StepContext, command: str | None) -> bool:
    """A failure proves something only if the base's own versions of those tests pass."""
    change = context.change
    if command and context.run.rules.base_may_fail:
        tests = suite.runnable_tests(context)
        existing = [file.path for file in change.files if file.existed and file.path in tests]
        if suite.working_command_for(context, existing, change.old):
            return True
    return suite.suite_passes_on_base(context)


def _without_a_failing_test(context: StepContext, reason: str) -> _Verdict:
    """The proof is missing, unless the builder could not have given one."""
    if context.run.rules.base_may_fail and not suite.suite_passes_on_base(context):
        return _BASE_FAILS

    test_paths = suite.changed_test_paths(context)
    added = context.change.added_lines
    sources = [path for path in added if path not in test_paths]
    with_tests = [
        path for path in sources if has_inline_tests(path, [text for _, text in added[path]])
    ]
    with_tests += [path for path in suite.sources_with_edited_tests(context) if path in sources]
    if not with_tests:
        return _Verdict(ProofResult.MISSING, reason)
    paths = tuple(map(one_line, with_tests[:_MOST_NAMED]))
    reason = f"its tests live inside source files ({paths[0]}), and cannot run without them"
    return _Verdict(ProofResult.INCONCLUSIVE, reason, with_inline_tests=paths)


def _evidence(record: Record, run: Run) -> Evidence:
    reason = record.text
    if record.result in PROVEN:
        return _evidence_of_proof(record)
    if record.result is ProofResult.EXEMPT:
        line = f"No proof was asked for: {reason}."
        return Evidence(None, f"no proof asked for: {reason}", line, "No proof was asked for.")
    if record.result is ProofResult.MISSING and run.rules.requires_proof:
        return Evidence(False, f"not proven: {reason}")  # the description quotes the builder too
    to_check = f"Not proven: {inert(reason)}."
    return Evidence(False, f"not proven: {reason}", verdict="Not proven.", to_check=to_check)


def _evidence_of_proof(record: Record) -> Evidence:
    summary = "its tests fail without the change"
    word = "Proven"
    repeats = "Both held twice."
    if record.result is ProofResult.NOT_REPEATED:
        summary += " (not repeated)"
        word += " (not repeated)"
        repeats = "No repeat fitted in `mutant_seconds`; `test_files_command` would help."
    line = f"{word}: {record.text}. {repeats}"

    at_import = record.subjects("proves-at-import")
    tests = record.found("proves")
    if failed := [test.subject for test in tests if test.detail == "failed"]:
        line += f" Failed on the base: {code_list(failed, 10)}."
    if skipped := [test.subject for test in tests if test.detail == "skipped"]:
        line += f" Skipped on the base: {code_list(skipped, 10)}."
    if at_import:
        how = "Failed there at import" if tests else "On the base they failed only at import"
        line += f" {how}: {code_list(at_import, 10)}."
    return Evidence(True, summary, line, verdict=f"{word} by tests that fail without the change.")


STEP = StepDefinition(
    proof,
    "checking that the new tests fail without the change",
    chart_as="test",
    evidence=_evidence,
)
