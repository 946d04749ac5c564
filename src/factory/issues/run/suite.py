"""What the steps that run the project's tests have in common."""

import shlex
from collections.abc import Sequence

from factory.config.settings import Settings
from factory.gates.test_files import TestFiles, rust_test_modules
from factory.issues.run.context import StepContext
from factory.issues.run.results import Step
from factory.suites.compare import is_rewritten
from factory.suites.report import TestCase, TestReport
from factory.workspace.commands import TestRun

LONGEST_OUTPUT = 16_000  # characters of a test run's output that the journal keeps

_MOST_EXAMINED = 20
_WHY_NO_ANSWER = {"timeout": "the tests timed out", "unprepared": "set-up or generation failed"}


def why_no_answer(run: TestRun) -> str:
    """Empty if the tests ran to their end."""
    return _WHY_NO_ANSWER.get(run.result, "")


def test_files_of(context: StepContext) -> TestFiles:
    return _test_files(context.settings)


def _test_files(settings: Settings) -> TestFiles:
    return TestFiles(settings.test_paths, [settings.test_command, settings.test_files_command])


def changed_test_paths(context: StepContext) -> list[str]:
    """The changed files that are tests, or that configure the test runner."""
    files = test_files_of(context)
    changed = context.change.paths
    return [path for path in changed if files.is_test(path) or files.is_runner_config(path)]


def code_with_other_tests(
    context: StepContext, *, code_of: str, tests_of: str, also: Sequence[str] = ()
) -> str:
    """Makes a commit that has the code of one commit, and the changed tests as another has them.

    The paths in `also` go with the tests.
    """
    return context.store.graft(code_of, tests_of, [*changed_test_paths(context), *also])


def runnable_tests(context: StepContext) -> list[str]:
    """The changed test files that can be run, without new ones that the whole suite leaves out."""
    files = test_files_of(context)
    listed = context.run.latest(Step.TEST_LIST)
    left_out = listed.subjects("never-ran") if listed else []
    changed = [file.path for file in context.change.files if file.exists]
    return [path for path in changed if files.is_runnable(path) and path not in left_out]


def changed_test_texts(context: StepContext) -> dict[str, tuple[str | None, str | None]]:
    """Each changed test file's text before and after."""
    change = context.change
    files = test_files_of(context)
    return {file.path: change.texts(file) for file in change.files if files.is_runnable(file.path)}


def are_untouched(context: StepContext, cases: Sequence[TestCase]) -> bool:
    """True if there are some, the base has each of them, and the change rewrites none."""
    base = base_report(context) if cases else None
    if base is None:
        return False
    on_base = {case.id for case in base.cases if not case.is_load_error}
    if any(case.id not in on_base for case in cases):
        return False
    texts = changed_test_texts(context)
    # Where a whole file counts as one test, its id is its path.
    return not any(case.id in texts or is_rewritten(case, texts) for case in cases[:_MOST_EXAMINED])


def command_for(settings: Settings, paths: Sequence[str]) -> str | None:
    """The command that runs only these test files. None if the whole suite has to run.

    That is so if a file is a helper or a fixture, which may matter to any test.
    """
    template = settings.test_files_command
    if not template or not paths or not all(map(_test_files(settings).is_runnable, paths)):
        return None
    arguments = [f"./{path}" if path.startswith("-") else path for path in paths]
    return template.replace("{files}", shlex.join(arguments))


def working_command_for(context: StepContext, paths: Sequence[str], passing_on: str) -> str | None:
    """As `command_for`, but tried on a commit where the suite passes.

    If it fails there, it can show nothing.
    """
    command = command_for(context.settings, paths)
    return command if command and context.workspace.run_tests(passing_on, command).passed else None


def suite_passes_on_base(context: StepContext) -> bool:
    base = context.run.start.base
    if context.is_stacked:  # another issue's branch says nothing about the queue's base
        return context.workspace.suite_result(base).passed
    return context.workspace.base_passes(base)


def base_report(context: StepContext) -> TestReport | None:
    """The results of the base's own tests."""
    base = context.run.start.base
    if context.services.suite_results.result(base) is None:
        suite_passes_on_base(context)  # the next claim then need not test this commit again
    return context.workspace.suite_report(base)


def retest_base(context: StepContext) -> bool:
    """Runs the suite on the base again. For a stacked run, that is the base below the stack."""
    commit = context.base_tip if context.is_stacked else context.run.start.base
    return context.workspace.base_passes(commit, again=True)


def sources_with_edited_tests(context: StepContext) -> list[str]:
    """The Rust source files in which the change alters or removes a test module."""
    change = context.change
    files = test_files_of(context)

    def modules(commit: str, path: str) -> set[str]:
        return set(rust_test_modules(context.store.read(commit, path)))

    sources = [path for path in change.paths if path.endswith(".rs") and not files.is_test(path)]
    return [path for path in sources if modules(change.old, path) - modules(change.new, path)]
