"""Merges the loop's open pull requests onto the base, in its own store, and runs the suite."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, partial

from factory.engine.activity import busy_with
from factory.engine.worker import Worker
from factory.issues.pulls.clashes import dependencies_first, without_clashes
from factory.issues.pulls.open_pulls import OpenPull, open_pulls
from factory.issues.run.journal import read_runs
from factory.issues.run.model import DRAFT_CAUSE, latest_in
from factory.issues.run.results import DeliverResult
from factory.issues.run.suite import command_for
from factory.issues.run.suite_results import SuiteResult, summarised
from factory.issues.run.workspace import project_commands
from factory.issues.services import Services
from factory.issues.texts import render_post
from factory.model.clock import iso, now
from factory.model.errors import PermanentError
from factory.model.issues import branch_for
from factory.state.red_base import delete_red_base, read_red_base, write_red_base
from factory.state.rehearsal import Clash, Rehearsal, read_rehearsal, write_rehearsal
from factory.text.plain import count, one_line
from factory.workspace.checkout import Checkout
from factory.workspace.git import GitError
from factory.workspace.store import Store

_COMMENT_KEY = "clash"
_MOST_FILES = 20


def rehearse(services: Services, worker: Worker, *, again: bool = False) -> Rehearsal:
    """Rehearses, stores the result, and tells the pull requests that clash.

    With `again`, trees that failed in an earlier rehearsal are tested once more.
    """
    paths = services.config.paths
    base = services.origin.fetch()
    pulls = {}
    for issue, pull in open_pulls(services).items():
        if head := services.store.tip(branch_for(issue)):
            pulls[issue] = replace(pull, head=head)

    trial = _Trial(services, worker, base, pulls, again)
    try:
        with busy_with(worker, f"Rehearsing {count(len(pulls), 'pull request')}", is_logged=False):
            rehearsal = trial.run()
    finally:
        trial.checkout.release()

    earlier = read_rehearsal(paths) or Rehearsal("", {})
    if rehearsal.problem:  # what was known of these pull requests may well still hold
        known = [each for each in earlier.clashes if set(each.issues) <= pulls.keys()]
        rehearsal = replace(rehearsal, clashes=tuple(known))
    told = _tell_pulls(services, worker, rehearsal, pulls, earlier.told)
    rehearsal = replace(rehearsal, at=iso(now()), told=told)
    write_rehearsal(paths, rehearsal)
    if pulls and replace(earlier, at="") != replace(rehearsal, at=""):
        services.events.emit("REHEARSE", "; ".join(summary_of(rehearsal)))
    return rehearsal


def summary_of(rehearsal: Rehearsal) -> list[str]:
    if rehearsal.problem:
        return [f"the pull requests could not be rehearsed: {rehearsal.problem}"]
    lines = []
    if rehearsal.order:
        order = ", ".join(f"#{issue}" for issue in rehearsal.order)
        lines.append(f"the tests pass on {rehearsal.base[:7]} with {order} merged, in that order")
    for clash in rehearsal.clashes:
        names = f" ({', '.join(clash.names[:3])})" if clash.names else ""
        lines.append(one_line(f"a clash: {clash.description}{names}"))
    return lines or ["there is no open pull request to rehearse"]


@dataclass(frozen=True)
class _Merged:
    commit: str | None  # None after a conflict
    conflicts: tuple[str, ...] = ()


class _CannotTell(Exception):
    """No test run would say anything about the pull requests."""


class _Trial:
    """One rehearsal's merges and test runs."""

    def __init__(
        self,
        services: Services,
        worker: Worker,
        base: str,
        pulls: Mapping[int, OpenPull],
        distrusts_failures: bool,
    ) -> None:
        self.checkout = Checkout(services.store, services.origin, "trials", "rehearsal")
        self._services = services
        self._worker = worker
        self._base = base
        self._pulls = pulls
        self._distrusts_failures = distrusts_failures
        self._results: dict[str, SuiteResult] = {}  # by tree
        # A bisection merges the same first few again and again.
        self._merge_two = cache(partial(_merge_two, services.store))

    def run(self) -> Rehearsal:
        heads = {issue: pull.head for issue, pull in self._pulls.items()}
        order, needs = self._merge_order()
        order, conflicts = without_clashes(order, needs, self._conflict)
        try:
            if order and self._fail(order) and self._base_fails():
                raise _CannotTell("the base's own tests fail")
            order, failures = without_clashes(order, needs, self._fail)
        except _CannotTell as problem:
            return Rehearsal(self._base, heads, problem=str(problem))

        clashes = []
        for issues in conflicts:
            files = tuple(map(one_line, self._merge(issues).conflicts[:_MOST_FILES]))
            clashes.append(Clash(tuple(issues), "conflict", files))
        for issues in failures:
            result = self._test(issues) or SuiteResult(False)
            clashes.append(Clash(tuple(issues), "tests", result.failed_tests, result.output))
        return Rehearsal(self._base, heads, tuple(order), tuple(clashes))

    def _merge_order(self) -> tuple[list[int], dict[int, list[int]]]:
        """Small ones first and drafts last, as in the report. Also returns what each one needs."""
        effort = {}
        needs = {}
        for issue, pull in self._pulls.items():
            runs = read_runs(self._services.config.paths, issue)
            delivery = latest_in(runs, DeliverResult.OK)
            is_draft = delivery is not None and delivery.cause == DRAFT_CAUSE
            effort[issue] = (is_draft, len(delivery.paths) if delivery else 0, issue)
            refs = {ref for run in runs for ref in run.depends_on}
            needs[issue] = [n for n in self._pulls if n == pull.parent or f"#{n}" in refs]
        return list(dependencies_first(sorted(effort, key=effort.__getitem__), needs)), needs

    def _base_fails(self) -> bool:
        """Also keeps the answer for the report, since no queued issue may ever test this commit."""
        config = self._services.config
        result = self._test([])
        if result and not result.passed:
            red = read_red_base(config.paths)
            if red is None or red.commit != self._base:
                write_red_base(config.paths, config.settings.base, self._base, result.output)
            return True
        delete_red_base(config.paths)
        return False

    def _conflict(self, issues: list[int]) -> bool:
        return self._merge(issues).commit is None

    def _fail(self, issues: list[int]) -> bool:
        result = self._test(issues)
        return result is not None and not result.passed

    def _merge(self, issues: list[int]) -> _Merged:
        merged = _Merged(self._base)
        for issue in issues:
            if merged.commit:
                merged = self._merge_two(merged.commit, self._pulls[issue].head)
        return merged

    def _test(self, issues: list[int]) -> SuiteResult | None:
        """None if they do not merge."""
        commit = self._merge(issues).commit
        if commit is None:
            return None
        tree = self._services.store.tree(commit)
        if tree not in self._results:
            self._results[tree] = self._known_result(commit) or self._run_suite(commit, issues)
        return self._results[tree]

    def _known_result(self, commit: str) -> SuiteResult | None:
        result = self._services.suite_results.result(commit)
        return None if result and self._distrusts_failures and not result.passed else result

    def _run_suite(self, commit: str, issues: list[int]) -> SuiteResult:
        self._worker.raise_if_stopped()
        text = f"testing the base with {count(len(issues), 'pull request')} merged"
        self._services.events.emit("REHEARSE", text)
        commands = project_commands(self._services, self._worker)
        results = self._services.suite_results
        test_run = results.run(commands, self.checkout, commit)
        if (
            test_run.result == "unprepared"
            and not commands.set_up(self.checkout, self._base).passed
        ):
            raise _CannotTell("setup_command fails on the base too")

        # Tests that pass on their own may be flakes, and a flake is no clash.
        failed = test_run.report.failed if test_run.report else []
        command = command_for(commands.settings, sorted({case.file for case in failed}))
        if command and commands.run_tests(self.checkout, commit, command).passed:
            test_run = results.run(commands, self.checkout, commit)
        return summarised(test_run)


def _merge_two(store: Store, onto: str, head: str) -> _Merged:
    try:
        merged = store.merge(onto, head)
    except GitError as error:
        if "unrelated histories" not in error.stderr:
            raise
        return _Merged(None)
    if merged.conflicts:
        return _Merged(None, merged.conflicts)
    return _Merged(store.commit(merged.tree, [onto, head], "Rehearsal"))


def _tell_pulls(
    services: Services,
    worker: Worker,
    rehearsal: Rehearsal,
    pulls: Mapping[int, OpenPull],
    told_before: Mapping[int, int],
) -> dict[int, int]:
    """Keeps one comment up to date on each that clashes with another. Returns those that do."""
    told = {}
    for issue, pull in pulls.items():
        clashes = [clash for clash in rehearsal.clashes_of(issue) if len(clash.issues) > 1]
        if pull.number is None or not (clashes or told_before.get(issue) == pull.number):
            continue
        body = render_post("clash", issue=issue, clashes=clashes, pulls=pulls)
        try:
            post = partial(services.tracker.ensure_comment, pull.number, _COMMENT_KEY, body)
            worker.with_retries(post)
        except PermanentError as error:
            services.events.warn(f"its clash could not be posted: {error}", issue)
        if clashes:
            told[issue] = pull.number
    return told
