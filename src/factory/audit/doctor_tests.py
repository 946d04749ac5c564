"""Looks for mistakes in `test_command`, and checks that the tests pass on the base branch."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from factory.audit.fetched_base import FetchedBase, fetched_base
from factory.audit.runner_counts import Counts, read_counts
from factory.config.load import Config
from factory.model.checks import Check
from factory.process.launcher import Launcher
from factory.state.files import make_state_folder, write_whole
from factory.suites.report import TestReport
from factory.suites.runners import ANY_RUNNER, propose, settings_to_add
from factory.text.plain import count, tail
from factory.workspace.commands import TestRun

# A command that resolves dependencies, and so may rewrite the lockfile.
_RESOLVES_DEPENDENCIES = re.compile(
    r"\b(?P<tool>uv|cargo)\s"
    r"(?:.*\s)?"  # options, or a toolchain such as +nightly
    r"(?:run|sync|test|nextest|build|check|clippy)\b"
)
# A flag or variable that keeps such a command from rewriting it.
_KEEPS_LOCKFILE = re.compile(r"--(locked|frozen|no-sync|no-project)\b|\bUV_(LOCKED|FROZEN)=")
_SHELL_WORD = re.compile(r"""[^\s;&|()="']+""")

_OUTPUT_FILE = "doctor-output.txt"
_LONGEST_QUOTE = 600

_ENVIRONMENT_ADVICE = (
    "make one in each checkout with setup_command (such as uv sync --locked), "
    "and run the tests from it"
)


def test_command_checks(config: Config) -> list[Check]:
    """Returns a warning for each likely mistake in `test_command`, or else one OK."""
    command = config.settings.test_command or ""
    words = _SHELL_WORD.findall(command)

    warnings = list(_lockfile_warnings(command))
    if warning := _clone_venv_warning(config, words):
        warnings.append(warning)
    return warnings or [Check("OK", "test_command", command)]


def _lockfile_warnings(command: str) -> Iterator[Check]:
    tools = set()
    for part in re.split(r"[;&|\n]", command):
        match = _RESOLVES_DEPENDENCIES.search(part)
        if match and not _KEEPS_LOCKFILE.search(part):
            tools.add(match["tool"])

    for tool in sorted(tools):
        message = f"{tool} without --locked may rewrite the lockfile, which blocks the issue"
        yield Check("WARN", "test_command", message, "add --locked")


def _clone_venv_warning(config: Config, words: list[str]) -> Check | None:
    """Warns if the command names a program in a virtual environment inside the user's clone."""
    clone = config.paths.clone.resolve()
    for word in words:
        is_path = "/" in word
        if is_path and not Path(word).is_absolute() and config.settings.setup_command:
            continue  # setup_command may create that program in each checkout

        if is_path:
            program = clone / word
        else:
            program = Path(shutil.which(word) or "/")
        # `os` is used because pathlib raises for a word that cannot be a path, such as a long one.
        venv = Path(os.path.realpath(program.parent.parent))
        if venv.is_relative_to(clone) and os.access(venv / "pyvenv.cfg", os.F_OK):
            message = (
                f"{word} is in the clone's own virtual environment, {venv}, "
                "which is not a checkout's"
            )
            return Check("WARN", "test_command", message, _ENVIRONMENT_ADVICE)
    return None


def base_test_checks(config: Config) -> Iterator[Check]:
    """Runs the project's tests on the base branch, and yields the result."""
    with fetched_base(config) as base:
        launcher = Launcher(base.config)
        where = f"{config.settings.base} at {base.commit[:7]}, in a clean checkout"
        test_run = base.run_tests(launcher)
        if test_run.passed:
            yield from _passing_checks(test_run, where)
        else:
            yield _failure_check(base, launcher, test_run, where)
        if test_run.passed or test_run.report:
            yield _report_check(config, test_run.report)


def _report_check(config: Config, report: TestReport | None) -> Check:
    if report:
        outcomes = Counter(case.outcome for case in report.cases)
        counts = ", ".join(f"{outcomes[each]} {each}" for each in ("passed", "failed", "skipped"))
        return Check("OK", "test report", f"it lists {count(len(report.cases), 'test')}: {counts}")

    settings = config.settings
    proposal = propose(config.paths.clone, settings.test_command or "")
    additions = settings_to_add(replace(proposal, test_files_command=None), settings)
    if settings.test_report:
        fix = f"make test_command write JUnit XML to {settings.test_report}, or mend test_report"
    elif proposal.missing:
        fix = f"{proposal.missing}; `loop init` then proposes the settings"
    elif additions:
        fix = f"put this in loop.json: {additions}"
    else:
        fix = ANY_RUNNER
    message = "no readable report came, so skipped and lost tests go unnoticed"
    return Check("WARN", "test report", message, fix)


def _passing_checks(test_run: TestRun, where: str) -> Iterator[Check]:
    counts = read_counts(test_run.output)
    if counts is None and test_run.report:
        outcomes = Counter(case.outcome for case in test_run.report.cases)
        counts = Counts(outcomes["passed"], outcomes["skipped"])
    if counts is None:
        last_line = test_run.output.rpartition("\n")[2].strip()
        ending = f', ending with "{tail(last_line, 200)}"' if last_line else ""
        yield Check("OK", "tests", f"they pass on {where}{ending}")
        return

    yield Check("OK", "tests", f"they pass on {where}: {counts}")
    if counts.skipped > counts.total / 2:
        message = f"{counts.skipped} of {counts.total} are skipped, so a pass shows little"
        fix = "give them what they lack: see setup_command, pass_env and sandbox_paths"
        yield Check("WARN", "skipped tests", message, fix)
    elif counts.total == 0:
        fix = "make test_command find them"
        yield Check("WARN", "no tests", "the runner found none, so a pass shows nothing", fix)


def _failure_check(base: FetchedBase, launcher: Launcher, test_run: TestRun, where: str) -> Check:
    """Tells the sandbox's fault from the project's, by running the tests outside it."""
    settings = base.config.settings
    output = _quoted_output(base.config, test_run.output)
    failure = f"they do not pass on {where}"
    if test_run.result == "unprepared":
        failure = f"they cannot start, as the set-up fails on {where}"
    message = f"{failure}: {output}"
    fix = (
        "if they pass in your clone, a clean checkout lacks something: "
        "see setup_command and pass_env"
    )
    if not settings.sandbox_commands or launcher.sandbox_problem():
        return Check("FAIL", "tests", message, fix)
    if launcher.closes_network:  # outside the sandbox, the network would be open
        fix += ", sandbox_paths or network_allow: they were not tried outside the sandbox"
        return Check("FAIL", "tests", message, fix)
    if settings.require_sandbox:
        fix += ", or sandbox_paths: with require_sandbox, they were not tried outside the sandbox"
        return Check("FAIL", "tests", message, fix)

    if not base.run_tests(launcher, outside_sandbox=True).passed:
        return Check("FAIL", "tests", f"{failure}, sandboxed or not: {output}", fix)

    if base.run_tests(launcher).passed:
        message = f"they failed on {where}, and passed after a run outside the sandbox: {output}"
        fix = "mend the flaky test; or, if they must write outside the checkout, see sandbox_paths"
        return Check("WARN", "tests", message, fix)

    message = f"the sandbox makes them fail on {where}, as they pass outside it: {output}"
    fix = 'add the path that they need to sandbox_paths, or set "sandbox_commands": false'
    return Check("FAIL", "tests", message, fix)


def _quoted_output(config: Config, output: str) -> str:
    """Quotes the end, and saves a longer output: npm and pip print the cause far above the end."""
    quote = f'"{tail(output, _LONGEST_QUOTE)}"'
    if len(output) <= _LONGEST_QUOTE:
        return quote
    file = config.paths.state / _OUTPUT_FILE
    try:
        make_state_folder(config.paths)
        write_whole(file, f"{output}\n")
    except OSError:
        return quote
    return f"the whole output is in {file}, and ends {quote}"
