"""An issue's two checkouts: the worktree for its agents, and the checkout for its tests."""

import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from factory.engine.activity import busy_with
from factory.engine.worker import Worker
from factory.gates.lockfiles import lockfiles
from factory.issues.run.model import Run
from factory.issues.run.suite_results import SuiteResult, summarised
from factory.issues.services import Services
from factory.suites.report import TestReport
from factory.workspace.checkout import Checkout
from factory.workspace.commands import ProjectCommands, TestRun
from factory.workspace.git import GitError


class SetUpFailed(Exception):
    """`setup_command` failed in the worktree. The message is its output."""


@dataclass(frozen=True, kw_only=True)
class _WorkersCommands(ProjectCommands):
    """Shows the time that `setup_command` takes."""

    worker: Worker

    def set_up(self, checkout: Checkout, commit: str, then_check_out: str | None = None) -> TestRun:
        if not self.settings.setup_command:
            return super().set_up(checkout, commit, then_check_out)
        with busy_with(self.worker, "Running setup_command"):
            return super().set_up(checkout, commit, then_check_out)


def project_commands(services: Services, worker: Worker, **variables: str) -> ProjectCommands:
    return _WorkersCommands(
        services.config.settings,
        services.launcher,
        services.store,
        lockfiles,
        {**variables, "LOOP_WORKER": str(worker.number)},
        worker.halted,
        worker=worker,
    )


class IssueWorkspace:
    def __init__(self, services: Services, worker: Worker, number: int, round: int = 1) -> None:
        self.worktree = services.worktree(number)
        self.test_checkout = services.test_checkout(number)
        variables = {"LOOP_ROUND": str(round)}
        if not services.tick:
            variables["LOOP_ISSUE"] = str(number)
        self.commands = project_commands(services, worker, **variables)
        self._results = services.suite_results
        self._base_health = services.base_health
        self._store = services.store
        self._worker = worker
        self._is_fleet_worker = services.machine is not None

    def ready_worktree(self, run: Run) -> Checkout:
        """The worktree with the builder's files. One that is missing is made from the journal."""
        if self.worktree.set_up_at:
            self.worktree.mend_index(run.snapshot)
            self.worktree.restore_state()  # this may find that it must be set up again
        if not self.worktree.set_up_at:
            files = self._store.kept(_name_of_edits(run)) or run.snapshot
            set_up = self.commands.set_up(self.worktree, run.start.commit, then_check_out=files)
            if not set_up.passed:
                raise SetUpFailed(set_up.output)
        return self.worktree

    def has_builders_edits(self, run: Run) -> bool:
        """False if the worktree is gone, and nothing was kept of it."""
        return bool(self.worktree.set_up_at or self._store.kept(_name_of_edits(run)))

    def run_suite(self, commit: str) -> TestRun:
        return self._results.run(self.commands, self.test_checkout, commit)

    def run_tests(
        self,
        commit: str,
        command: str | None,
        *,
        overlay: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> TestRun:
        """Runs `command`, or else the whole suite. Nothing remembers the result."""
        checkout = self.test_checkout
        return self.commands.run_tests(checkout, commit, command, overlay=overlay, timeout=timeout)

    def suite_result(self, commit: str) -> SuiteResult:
        """Runs the suite only if it has not run on those files yet."""
        return self._results.result(commit) or summarised(self.run_suite(commit))

    def suite_report(self, commit: str) -> TestReport | None:
        """Likewise. None if the suite writes no report on that commit."""
        result = self._results.result(commit)
        if result and not result.has_report:
            return None
        return self._results.report(commit) or self.run_suite(commit).report

    def base_passes(self, commit: str, *, again: bool = False) -> bool:
        """True if the suite passes on that base commit. `again` ignores an earlier pass."""

        def run_tests() -> TestRun:
            if again:
                self.test_checkout.remove()  # the fault may be in what set-up installed
            elif (known := self._results.result(commit)) and known.passed and known.is_of_this_loop:
                return TestRun("pass")  # as after the merge of what a rehearsal has tested
            return self.run_suite(commit)

        passes = self._base_health.verdict(commit)
        if again or passes is None:
            # A worker that waits for another's run of these tests is busy with them too.
            with busy_with(self._worker, f"Testing the base, at {commit[:7]}"):
                passes = self._base_health.passes(commit, run_tests, again=again)
        elif not passes:
            passes = self._base_health.passes(commit, run_tests)  # which holds the queue
        if passes and self._is_fleet_worker:
            self._worker.events.emit(None, "", self._worker.issue, details={"passed_base": commit})
        return passes


def _name_of_edits(run: Run) -> str:
    """Names what a builder has edited since the run's last snapshot."""
    return f"edits-{run.id}-{len(run.snapshots)}"


def retire_worktree(services: Services, number: int, unfinished: Run | None = None) -> None:
    """Removes the worktree. A person may have edited it, so its files are kept in the store.

    The `unfinished` run gets them back if it is ever resumed.
    """
    worktree = services.worktree(number)
    if start := worktree.set_up_at:
        with suppress(GitError):
            worktree.mend_index(start)
            if unfinished:
                worktree.restore_state()  # a reader's edits are not the builder's
            message = f"The worktree of #{number}, before its removal"
            files = services.store.commit(worktree.snapshot(), [start], message)
            services.store.keep(f"issue-{number}-{files[:12]}", files)
            if unfinished:
                services.store.keep(_name_of_edits(unfinished), files)
    if worktree.problems:  # the store holds only a part of its files
        aside = services.store.home / f"kept-issue-{number}-{secrets.token_hex(4)}"
        worktree.path.rename(aside)
        warning = f"its old worktree is moved to {aside}, for you to delete: {worktree.problems[0]}"
        services.events.warn(warning, number)
    worktree.remove()


def recover_commits(services: Services, run: Run) -> bool:
    """Takes the run's commits from a store that was set aside. Returns True if it can go on."""
    store = services.store
    store.recover(record.commit for record in run.records if record.commit)
    return store.has(run.snapshot)
