"""Knows whether the base's own tests pass. While they fail, the queue waits."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from factory.config.load import Config
from factory.state.events import Event, Events
from factory.state.red_base import OUTPUT_FILE, delete_red_base, read_red_base, write_red_base
from factory.text.plain import one_line, tail
from factory.trackers.protocol import FULL_POLL_INTERVAL
from factory.workspace.commands import TestRun
from factory.workspace.store import Store

_REMEMBERED_COMMITS = 64
_MOST_FLAKY_NAMES = 20
_TRIES = 3  # a flaky test must not hold the whole queue


@dataclass(frozen=True)
class BaseTest:
    """What the suite says of one commit of the base."""

    commit: str
    began: float
    passed: bool
    output: str = ""  # kept only after a failure
    next_try: float = 0  # until then, a failure is trusted


class BaseHealth:
    def __init__(self, config: Config, events: Events, store: Store, *, retries: bool) -> None:
        """Without `retries`, a failure holds the queue until the base moves or the loop ends."""
        self.last_failure: BaseTest | None = None  # of the base's newest commit
        self._config = config
        self._events = events
        self._store = store
        self._seconds_between_tries = float("inf")
        if retries:
            self._seconds_between_tries = FULL_POLL_INTERVAL * config.settings.poll_seconds
        # One test runs at a time, and those who wait share its result.
        self._lock = threading.Lock()
        self._tests: dict[str, BaseTest] = {}  # by commit, oldest first
        self._tip_at_failure: str | None = None
        events.listeners.append(self._note_pass_in_fleet)

    @property
    def why_queue_waits(self) -> str:
        """Empty if the base's tip passes, or if it is time to test it again."""
        failure = self.last_failure
        if failure and self._tip() == self._tip_at_failure and time.monotonic() < failure.next_try:
            return f"the tests fail on the base, {self._config.settings.base}"
        return ""

    def verdict(self, commit: str) -> bool | None:
        """Whether that commit passes. None if the tests must run to tell."""
        test = self._tests.get(commit)
        if test is None or (not test.passed and time.monotonic() >= test.next_try):
            return None
        return test.passed

    def passes(self, commit: str, run_tests: Callable[[], TestRun], *, again: bool = False) -> bool:
        """Runs the tests only if it must.

        A pass is trusted until someone asks `again`, and a failure until the next try is due.
        """
        asked = time.monotonic()
        with self._lock:
            test = self._tests.get(commit)
            is_distrusted = test is not None and again and test.began < asked
            is_retry_due = test is not None and not test.passed and asked >= test.next_try
            if test is None or is_distrusted or is_retry_due:
                has_failed_before = test is not None and not test.passed
                test = self._test(commit, run_tests, 1 if has_failed_before else _TRIES)
            elif not test.passed:
                self._hold_queue_if_newest(test)
            return test.passed

    def _tip(self) -> str | None:
        return self._store.tip(self._config.settings.base)

    def _test(self, commit: str, run_tests: Callable[[], TestRun], tries: int) -> BaseTest:
        began = time.monotonic()
        runs = [run_tests()]
        while runs[-1].result == "fail" and len(runs) < tries:
            runs.append(run_tests())

        if runs[-1].passed:
            test = BaseTest(commit, began, passed=True)
            if len(runs) > 1:
                self._log_flake(runs[:-1])
            self._clear_red_base(commit)
            if self.last_failure and self.last_failure.commit == commit:
                self.last_failure = None
        else:
            next_try = time.monotonic() + self._seconds_between_tries
            test = BaseTest(commit, began, False, runs[-1].output, next_try)
            self._hold_queue_if_newest(test)

        self._tests[commit] = test
        if len(self._tests) > _REMEMBERED_COMMITS:
            del self._tests[next(iter(self._tests))]
        if test.passed or test is self.last_failure:
            self._log(test)
        return test

    def _log_flake(self, failed: list[TestRun]) -> None:
        output = one_line(tail(failed[0].output, 300))
        cases = [case for run in failed if run.report for case in run.report.failed]
        names = list(dict.fromkeys(one_line(case.id) for case in cases))[:_MOST_FLAKY_NAMES]
        named = f" ({', '.join(names[:3])})" if names else ""
        text = f'the base has a flaky test: "{output}", and then it passed{named}'
        self._events.emit("WARN", text, details={"flaky": names or [output]})

    def _note_pass_in_fleet(self, event: Event) -> None:
        if commit := event.details.get("passed_base"):
            self._clear_red_base(commit)

    def _clear_red_base(self, passed: str) -> None:
        """An older commit's pass says nothing of the tip."""
        red = read_red_base(self._config.paths)
        if red and (passed in (red.commit, self._tip()) or not self._store.has(passed)):
            delete_red_base(self._config.paths)

    def _hold_queue_if_newest(self, failure: BaseTest) -> None:
        """A fleet worker may report a commit that this machine has not fetched yet."""
        if failure.commit == self._tip() or not self._store.has(failure.commit):
            self.last_failure = failure
            self._tip_at_failure = self._tip()

    def _log(self, test: BaseTest) -> None:
        base = f"{self._config.settings.base} at {test.commit[:7]}"
        is_new = self._events.is_new("red base", "" if test.passed else test.commit)
        if test.passed:
            self._events.emit("BASE", f"the tests pass on {base}")
            return

        file = self._config.paths.state / OUTPUT_FILE
        write_red_base(self._config.paths, self._config.settings.base, test.commit, test.output)
        if is_new:
            self._events.warn(
                f"the base is red, so the queue waits: the tests fail on {base}: "
                f'"{one_line(tail(test.output, 400))}" (all of it is in {file}). '
                "If they pass in your clone, a clean checkout lacks something: see setup_command "
                "and pass_env. An issue labelled loop:fix-base still runs"
            )
