"""Compares which tests ran on the candidate with which ran on the base. It runs none itself."""

from collections.abc import Iterable

from factory.issues.run import suite
from factory.issues.run.context import StepContext
from factory.issues.run.model import Finding, FindingKind, Record, Run
from factory.issues.run.results import TestListResult
from factory.issues.run.step import Evidence, StepDefinition
from factory.suites.compare import compare_suites
from factory.text.plain import count, one_line
from factory.text.templates import code_list

_MOST_OF_A_KIND = 100
_LONGEST_REASON = 200
_WORDS: dict[FindingKind, str] = {
    "skipped": "new, but skipped or expected to fail",
    "never-ran": "new, but never run by the whole suite",
    "gone": "gone from the suite",
    "newly-skipped": "newly skipped",
}
_NO_REPORT = (
    "The suite wrote no per-test report, so these could not be checked: skipped, lost or flaky "
    "tests, and the test for each criterion."
)


def test_list(context: StepContext) -> Record:
    report = context.workspace.suite_report(context.run.candidate)
    if report is None:
        return context.record(TestListResult.NO_REPORT)

    changes = compare_suites(suite.base_report(context), report, suite.changed_test_texts(context))
    names: dict[FindingKind, list[str]] = {
        "skipped": changes.skipped,
        "never-ran": changes.never_ran,
        "gone": changes.gone,
        "newly-skipped": changes.newly_skipped,
    }
    reasons = {
        case.id: one_line(case.message, _LONGEST_REASON)
        for case in report.cases
        if case.outcome == "skipped"
    }
    findings = [
        Finding(kind, name, detail=reasons.get(name, ""))
        for kind in names
        for name in names[kind][:_MOST_OF_A_KIND]
    ]
    if not findings:
        ran = sum(case.outcome == "passed" for case in report.cases)
        return context.record(TestListResult.OK, f"{count(ran, 'test')} ran and passed")

    result = TestListResult.GONE
    if changes.skipped or changes.never_ran:
        result = TestListResult.NOT_RUN
    text = "\n".join(f"{one_line(each.subject)}: {_WORDS[each.kind]}" for each in findings)
    context.log("PROOF", f"round {context.round}: not every test runs: {text[:300]}")
    if why := _why_skipped(findings):
        text += f"\n{why}"
    return context.record(result, text, findings=findings)


def _why_skipped(findings: Iterable[Finding]) -> str:
    """The runner's reasons, which often name what `setup_command` lacks. Empty if it gave none."""
    reasons = list(dict.fromkeys(finding.detail for finding in findings if finding.detail))
    return f"The runner says: {code_list(reasons, 3)}." if reasons else ""


def _evidence(record: Record, run: Run) -> Evidence:
    if record.result is TestListResult.NO_REPORT:
        return Evidence(None, to_check=_NO_REPORT)
    if record.result is TestListResult.OK:
        return Evidence(True, markdown=f"By the suite's report, {record.text}.")

    found = {words: record.subjects(kind) for kind, words in _WORDS.items() if record.found(kind)}
    summary = "; ".join(f"{words}: {', '.join(names[:3])}" for words, names in found.items())
    listed = "; ".join(f"{code_list(names, 10)}: {words}" for words, names in found.items())
    warning = f"**Not every test runs.** {listed}. {_why_skipped(record.findings)}".rstrip()
    if run.rules.requires_proof:
        return Evidence(False, summary, draft_reason=warning)
    return Evidence(False, summary, to_check=warning)


STEP = StepDefinition(test_list, "checking which tests ran", chart_as="test", evidence=_evidence)
