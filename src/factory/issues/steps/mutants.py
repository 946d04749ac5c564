"""Makes small changes to the added code, one at a time, and sees whether the tests notice."""

from dataclasses import dataclass
from itertools import chain, islice
from time import monotonic

from factory.issues.run import suite
from factory.issues.run.context import StepContext
from factory.issues.run.model import Finding, FindingKind, Record, Run
from factory.issues.run.results import PROVEN, MutantsResult, Step
from factory.issues.run.sources import changed_sources
from factory.issues.run.step import Evidence, StepDefinition
from factory.mutants.compiling import did_not_compile
from factory.mutants.make import FEWEST_TO_JUDGE, Mutant, make_mutants
from factory.text.markdown import code
from factory.text.plain import count, one_line
from factory.workspace.commands import TestRun

# A mutant hangs if its tests take this many times as long as usual, and these seconds more.
_HANG_FACTOR = 3
_HANG_SECONDS = 3
_MOST_SHOWN = 12


@dataclass(frozen=True)
class _Tests:
    """What runs on each mutant."""

    command: str | None  # None for the whole suite
    seconds: float  # that it takes on the candidate
    total_seconds: float  # with generation


def mutants(context: StepContext) -> Record:
    """The record's text is the score, or why there is none."""
    settings = context.settings
    proof = context.run.latest(Step.PROOF)
    has_tests = proof is not None and (proof.result in PROVEN or bool(proof.paths))
    if not (proof and has_tests and settings.mutants):
        return context.record(MutantsResult.NOT_TRIED)

    # The seed is the same in every round, so that the builder meets its survivors again.
    made = islice(
        make_mutants(changed_sources(context).code, str(context.number)), settings.mutants
    )
    first = next(made, None)
    if first is None:
        return context.record(MutantsResult.NOT_TRIED, "it adds no code that the loop can mutate")

    deadline = monotonic() + settings.mutant_seconds - proof.repeat_seconds
    tests = _tests_to_run(context, deadline, are_inline=bool(proof.paths))
    findings = []
    is_out_of_time = False
    for mutant in chain([first], made):
        context.worker.raise_if_stopped()
        test_run = _run_on(context, mutant, tests, deadline)
        if test_run is None:
            is_out_of_time = True
            break
        if fate := _fate(test_run):
            path = one_line(mutant.path)
            change = one_line(mutant.change, 200)
            findings.append(Finding(fate, path, mutant.line, change, one_line(mutant.code, 120)))
    return _record(context, findings, is_out_of_time)


def _tests_to_run(context: StepContext, deadline: float, *, are_inline: bool) -> _Tests:
    candidate = context.run.candidate
    files = [] if are_inline else suite.runnable_tests(context)
    command = suite.command_for(context.settings, files)
    began = monotonic()
    if command and began < deadline:
        unmutated = context.workspace.run_tests(candidate, command, timeout=deadline - began)
        if unmutated.passed:
            return _Tests(command, unmutated.seconds, monotonic() - began)
    whole = context.workspace.suite_result(candidate)
    return _Tests(None, whole.seconds, max(whole.total_seconds, whole.seconds))


def _run_on(context: StepContext, mutant: Mutant, tests: _Tests, deadline: float) -> TestRun | None:
    """None if the time is up. A run that the deadline cuts off says nothing of its mutant."""
    seconds_left = deadline - monotonic()
    if seconds_left <= tests.seconds:
        return None
    hangs_after = _HANG_FACTOR * tests.total_seconds + _HANG_SECONDS
    test_run = context.workspace.run_tests(
        context.run.candidate,
        tests.command,
        overlay={mutant.path: mutant.text},
        timeout=min(hangs_after, seconds_left),
    )
    was_cut_off = test_run.result == "timeout" and seconds_left < hangs_after
    return None if was_cut_off else test_run


def _fate(test_run: TestRun) -> FindingKind | None:
    """None for a mutant that does not compile or load: any test would seem to kill that."""
    if test_run.passed:
        return "survived"
    if test_run.result == "timeout":
        return "killed"
    failed = test_run.report.failed if test_run.report else []
    if failed:
        return None if all(case.is_load_error for case in failed) else "killed"
    if test_run.result == "unprepared" or did_not_compile(test_run.output):
        return None
    return "killed"


def _record(context: StepContext, findings: list[Finding], is_out_of_time: bool) -> Record:
    if not findings:
        reason = "none fitted in mutant_seconds" if is_out_of_time else "none compiled"
        context.log("PROOF", f"round {context.round}: no mutant was tried: {reason}")
        return context.record(MutantsResult.NOT_TRIED, reason)

    killed = sum(finding.kind == "killed" for finding in findings)
    score = f"{killed} of {count(len(findings), 'mutant')} killed"
    if is_out_of_time:
        score += ", until mutant_seconds ran out"
    context.log("PROOF", f"round {context.round}: {score}")

    is_weak = len(findings) >= FEWEST_TO_JUDGE and killed < len(findings) / 2
    findings.sort(key=lambda finding: (finding.subject, finding.number))
    result = MutantsResult.WEAK if is_weak else MutantsResult.OK
    return context.record(result, score, findings=findings)


def _evidence(record: Record, run: Run) -> Evidence:
    if record.result is MutantsResult.NOT_TRIED:
        return Evidence(
            None, markdown=f"No mutant was tried: {record.text}." if record.text else ""
        )

    is_good = record.result is MutantsResult.OK
    verdict = f"{record.text}." if is_good else f"**Its tests are weak:** only {record.text}."
    return Evidence(is_good, record.text, verdict=verdict, to_check=_lines_without_a_test(record))


def _lines_without_a_test(record: Record) -> str:
    changes_by_line: dict[str, list[str]] = {}
    for mutant in record.found("survived"):
        line = f"{code(f'{mutant.subject}:{mutant.number}')} {code(mutant.code)}"
        changes_by_line.setdefault(line, []).append(code(mutant.detail))
    if not changes_by_line:
        return ""

    lines = [f"  - {line}: {', '.join(changes)}" for line, changes in changes_by_line.items()]
    if len(lines) > _MOST_SHOWN:
        lines[_MOST_SHOWN:] = [f"  - and {len(lines) - _MOST_SHOWN} more"]
    heading = "Read first **the lines that no test holds**. The tests still pass after each change:"
    return "\n".join([heading, *lines])


STEP = StepDefinition(mutants, "trying mutants of the change", chart_as="test", evidence=_evidence)
