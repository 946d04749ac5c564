"""Remembers what the whole suite said of each tree, so that no step has to run it again to know."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from time import monotonic, time

import psutil

from factory.config.load import Config
from factory.state.stored import read_stored, write_stored
from factory.suites.report import TestReport
from factory.text.plain import digest, tail
from factory.workspace.checkout import Checkout
from factory.workspace.commands import ProjectCommands, TestRun
from factory.workspace.store import Store

_MOST_RESULTS = 1000
_SPARE_REPORTS = 16  # besides two for each worker; a large suite's report has megabytes
_LONGEST_OUTPUT = 3000
_MOST_FAILURES = 20


@dataclass(frozen=True)
class SuiteResult:
    passed: bool
    output: str = ""  # its end, after a failure
    failed_tests: tuple[str, ...] = ()
    seconds: float = 0  # of `test_command`
    total_seconds: float = 0  # with generation and any set-up
    has_report: bool = False
    at: float = 0  # when it ended, in seconds since the epoch

    @property
    def is_of_this_loop(self) -> bool:
        """False if an earlier loop ran it. The machine may have changed since."""
        return self.at >= psutil.Process().create_time()


@dataclass(frozen=True)
class SuiteResults:
    """It is a cache: what is missing or damaged is found out again."""

    config: Config
    store: Store

    def run(self, commands: ProjectCommands, checkout: Checkout, commit: str) -> TestRun:
        """Runs the whole suite, and remembers the result unless set-up failed."""
        began = monotonic()
        test_run = commands.run_tests(checkout, commit)
        if test_run.result != "unprepared":
            with suppress(OSError):
                self._save(commit, test_run, monotonic() - began)
        return test_run

    def result(self, commit: str) -> SuiteResult | None:
        return read_stored(self._file(commit, "result"), SuiteResult)

    def report(self, commit: str) -> TestReport | None:
        file = self._file(commit, "report")
        report = read_stored(file, TestReport)
        if report:
            with suppress(OSError):
                file.touch()  # the base's is needed again and again
        return report

    def _save(self, commit: str, test_run: TestRun, total_seconds: float) -> None:
        result_file = self._file(commit, "result")
        report_file = result_file.with_name(result_file.name.replace("result", "report"))
        if test_run.report:
            write_stored(report_file, test_run.report)
        write_stored(result_file, replace(summarised(test_run), total_seconds=total_seconds))

        folder = result_file.parent
        _keep_newest(folder, "*.result.json", _MOST_RESULTS)
        _keep_newest(folder, "*.report.json", 2 * self.config.settings.max_workers + _SPARE_REPORTS)

    def _file(self, commit: str, kind: str) -> Path:
        settings = self.config.settings
        commands = (settings.setup_command, settings.generate_command, settings.test_command)
        key = digest(self.store.tree(commit), repr(commands), repr(settings.test_report))
        return self.config.paths.state / "suite-results" / f"{key}.{kind}.json"


def summarised(test_run: TestRun) -> SuiteResult:
    failed = test_run.report.failed if test_run.report else []
    return SuiteResult(
        test_run.passed,
        output="" if test_run.passed else tail(test_run.output, _LONGEST_OUTPUT),
        failed_tests=tuple(case.id for case in failed[:_MOST_FAILURES]),
        seconds=test_run.seconds,
        has_report=test_run.report is not None,
        at=time(),
    )


def _keep_newest(folder: Path, pattern: str, most: int) -> None:
    files = list(folder.glob(pattern))
    if len(files) > most:
        for file in sorted(files, key=lambda file: file.stat().st_mtime)[:-most]:
            file.unlink(missing_ok=True)
