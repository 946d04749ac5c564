"""The project's own commands: set-up, generation, and the tests on one exact commit."""

import math
import os
import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from factory.config.settings import Settings
from factory.model.errors import Stopped
from factory.model.hosts import Host
from factory.process.child import Child
from factory.process.launcher import Launcher
from factory.process.network.registries import registry_hosts
from factory.process.temp import temp_folder
from factory.suites.report import TestReport
from factory.text.plain import printable
from factory.workspace.changes import ChangedFile
from factory.workspace.checkout import Checkout, changes_attributes
from factory.workspace.git import GitError
from factory.workspace.overlay import overlaid
from factory.workspace.reports import ReportCollector
from factory.workspace.store import Store

# A file that lists dependencies, in any folder.
_MANIFEST = re.compile(
    r"(^|/)("
    r"requirements([^/]*|/[^/]*)\.txt"  # requirements-dev.txt, requirements/dev.txt
    r"|pyproject\.toml|setup\.(py|cfg)|package\.json|Gemfile|go\.mod"
    r")$"
)


@dataclass(frozen=True)
class TestRun:
    """How a project command ended. "unprepared" means that set-up or generation failed."""

    result: Literal["pass", "fail", "timeout", "unprepared"]
    output: str = ""
    report: TestReport | None = None
    seconds: float = 0  # of the test command alone

    @property
    def passed(self) -> bool:
        return self.result == "pass"


@dataclass(frozen=True)
class ProjectCommands:
    """Runs the commands that loop.json names, each in a checkout."""

    settings: Settings
    launcher: Launcher
    store: Store
    lockfiles: Callable[[Sequence[str]], Sequence[str]]  # picks the lockfiles among paths
    variables: Mapping[str, str]
    halted: Callable[[], bool] = lambda: False

    def set_up(self, checkout: Checkout, commit: str, then_check_out: str | None = None) -> TestRun:
        """Creates the checkout anew, runs `setup_command`, and moves to `then_check_out`."""
        checkout.create(commit)
        setup = self._prepare("setup_command", self.settings.setup_command, checkout)
        if not setup.passed:
            return setup

        if self.settings.setup_command:
            checkout.finish_set_up(commit)
        if then_check_out and then_check_out != commit:
            checkout.check_out(then_check_out)
        checkout.mark_ready(commit)
        return setup

    def generate(self, checkout: Checkout, deadline: float = math.inf) -> TestRun:
        return self._prepare("generate_command", self.settings.generate_command, checkout, deadline)

    def run_tests(
        self,
        checkout: Checkout,
        commit: str,
        command: str | None = None,
        *,
        overlay: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> TestRun:
        """Tests `commit` with what set-up installed, and nothing that an earlier run left.

        `overlay` gives other text for tracked files, for this run alone. `timeout` is for
        generation and the tests together; `test_timeout` still holds for each.
        """
        if self._try_reuse(checkout, commit):
            checkout.set_head(commit)
        else:
            setup = self.set_up(checkout, commit)
            if not setup.passed:
                return setup
            if self.settings.setup_command:
                checkout.delete_untracked(ignored=True)

        deadline = math.inf if timeout is None else time.monotonic() + timeout
        tracked = self._tracked_files(commit) if overlay else []
        with overlaid(checkout.path, overlay or {}, tracked):
            generation = self.generate(checkout, deadline)
            if not generation.passed:
                return generation
            command = command or self.settings.test_command or ""
            return self._test(command, checkout, commit, deadline)

    def _test(
        self, command: str, checkout: Checkout, commit: str, deadline: float, *, ask: bool = True
    ) -> TestRun:
        """`ask` is whether to ask pytest for a report."""
        [owner] = self.launcher.tag
        with temp_folder(owner) as (folder, _):
            glob = self.settings.test_report
            collector = ReportCollector(folder, checkout.path, command, glob, self._pytest_options)
            collector.asks_pytest &= ask
            started = time.monotonic()
            with collector.listening():
                line = collector.command_for(command)
                run = self._run(line, checkout, deadline, collector.variables, [folder])
            run = replace(run, seconds=time.monotonic() - started)

            if run.result == "timeout":
                return run
            if collector.asks_pytest and collector.was_refused(run.output):
                return self._test(command, checkout, commit, deadline, ask=False)
            report = collector.report(lambda: self._tracked_files(commit))
            return replace(run, output=collector.without_own_lines(run.output), report=report)

    def _tracked_files(self, commit: str) -> list[str]:
        return self.store.git.paths("ls-tree", "-r", "--name-only", commit)

    @property
    def _pytest_options(self) -> str:
        """The user's own, which reach a command only through `pass_env`."""
        is_passed = "PYTEST_ADDOPTS" in self.settings.pass_env
        return os.environ.get("PYTEST_ADDOPTS", "") if is_passed else ""

    def _try_reuse(self, checkout: Checkout, commit: str) -> bool:
        """Checks out `commit` in place. Returns False if the checkout must be set up again."""
        set_up_at = checkout.set_up_at
        if not set_up_at:
            return False

        try:
            was_plain = checkout.is_plain
            # A stray link or .gitattributes would mislead `check_out`.
            checkout.delete_untracked(ignored=True)
            checkout.check_out(commit)
            # Again, because git lists no nested repo in a folder while that folder is tracked.
            checkout.delete_untracked(ignored=True)
            if was_plain and checkout.is_plain and not self.settings.setup_command:
                return True
            files = self.store.change(set_up_at, commit).files
        except GitError:  # the store was made anew, or the tests left something in the way
            return False
        return not self._need_new_set_up(files)

    def _need_new_set_up(self, changed: Sequence[ChangedFile]) -> bool:
        paths = [file.path for file in changed]
        if self.settings.setup_command and any(map(_MANIFEST.search, paths)):
            return True
        if self.lockfiles(paths) or changes_attributes(paths):
            return True
        return any(file.is_submodule for file in changed)

    def _prepare(
        self, setting: str, command: str | None, checkout: Checkout, deadline: float = math.inf
    ) -> TestRun:
        if not command:
            return TestRun("pass")
        installs = setting == "setup_command" and self.launcher.closes_network
        run = self._run(command, checkout, deadline, hosts=registry_hosts() if installs else ())
        if run.passed:
            return run
        return TestRun("unprepared", f"{run.output}\n[{setting} failed: {command}]".lstrip())

    def _run(
        self,
        command: str,
        checkout: Checkout,
        deadline: float,
        variables: Mapping[str, str] | None = None,
        writable: Sequence[Path] = (),
        hosts: Sequence[Host] = (),
    ) -> TestRun:
        timeout = min(self.settings.test_timeout, deadline - time.monotonic())
        if timeout <= 0:
            return TestRun("timeout", "[no time was left]")
        child = Child(
            command,
            checkout.path,
            timeout,
            sandboxed=self.settings.sandbox_commands,
            variables={**self.variables, **(variables or {})},
            writable=writable,
            hosts=hosts,
            halted=self.halted,
        )
        ended = self.launcher.run(child)
        if ended.halted:
            raise Stopped("the loop was stopped")

        output = printable(ended.output).rstrip()
        if ended.timed_out:
            cause = " (test_timeout)" if timeout == self.settings.test_timeout else ""
            output += f"\n[timed out after {timeout:g} s{cause}]"
            return TestRun("timeout", output.lstrip())
        return TestRun("pass" if ended.code == 0 else "fail", output)
