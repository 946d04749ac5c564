"""Builds the state that a loop would leave, and checks the text that is made from it."""

from dataclasses import asdict, replace
from datetime import timedelta

from factory.config.paths import Paths
from factory.issues.run.journal import Journal
from factory.issues.run.model import DRAFT_CAUSE, Record, Run, RunRules
from factory.issues.run.results import (
    BlockResult,
    BuildResult,
    CommitResult,
    DeliverResult,
    HaltResult,
    Interruption,
    PlanResult,
    ProofResult,
    ReviewResult,
    Step,
    TestResult,
)
from factory.model.clock import iso, now
from factory.model.usage import Usage
from factory.state.events import Events
from factory.state.files import make_state_folder
from factory.state.pulls import PullState, write_pull_state
from factory.state.status import StatusWriter
from tests.harness import ticket

# Markup, a script, terminal escapes and wide characters, which must all be shown as plain text.
HOSTILE = (
    "[bold red]x[/] <script>document.title='owned'</script> \x1b]0;owned\x07\x1b[2J :smile: 修复"
)
REVIEW = """## Findings

- **Minor** first point
- **Minor** second point

## Criteria

1. MET: test_it

## Not checked

The database.

VERDICT: PASS"""
SPENT = Usage(input=20_000, output=1_000, cache_read=9_000, cost_usd=0.25)


class SampleState:
    """A clone's `.loop` folder, filled by the loop's own writers."""

    def __init__(self, root, project=None):
        self.paths = Paths(root, project)
        (self.paths.clone / ".git").mkdir(parents=True, exist_ok=True)
        make_state_folder(self.paths)
        self.events = Events(self.paths)
        self.events.listeners.append(StatusWriter(self.paths, self.events))

    def deliver(self, number, paths=("a.py",), draft=False, review=REVIEW, **options):
        """Adds a run that ends in a pull request."""
        if draft:
            proof = Record(Step.PROOF, 1, ProofResult.MISSING, "no test was added")
        else:
            proof = Record(Step.PROOF, 1, ProofResult.PROVEN)
        cause = DRAFT_CAUSE if draft else ""

        self.run(
            number,
            Record(Step.PLAN, 1, PlanResult.OK, usage=SPENT),
            Record(Step.BUILD, 1, BuildResult.OK, usage=SPENT),
            Record(Step.TEST, 1, TestResult.PASS, "3 passed"),
            proof,
            Record(Step.REVIEW, 1, ReviewResult.PASS, review, usage=SPENT),
            Record(Step.DELIVER, 1, DeliverResult.OK, link(number), paths=paths, cause=cause),
            **options,
        )

    def block(self, number, cause="rounds", output="FAILED test_it", **options):
        """Adds a run that is blocked after its tests fail."""
        self.run(
            number,
            Record(Step.BUILD, 1, BuildResult.OK),
            Record(Step.COMMIT, 1, CommitResult.OK),
            Record(Step.TEST, 1, TestResult.FAIL, "noise\n" * 99 + output),
            Record(Step.HALT, 1, HaltResult.OK, "the tests still fail", cause=cause),
            Record(Step.BLOCK, 1, BlockResult.OK),
            **options,
        )

    def run(self, number, *records, title=None, hours_ago=1, **fields):
        """Adds a run whose steps take a minute each."""
        title = title or f"Change {number}"
        journal = Journal(self.paths, number, print)
        journal.begin(
            Run("id", "trigger", title, ticket(), (), RunRules(5, 0, "", False), **fields)
        )

        for minute, record in enumerate(records):
            at = iso(now() - timedelta(hours=hours_ago, minutes=-minute))
            journal.add(replace(record, at=at, seconds=60, worker=1 + number % 2))
            uses_agent = record.step in (Step.PLAN, Step.BUILD, Step.REVIEW)
            if uses_agent and record.result is not Interruption.EDITS_LOST:
                self.spend(f"#{number}", record.step, record.usage, machine=record.machine)

    def see_pull(self, number, **facts):
        """Stores the issue's open pull request, as a poll would."""
        seen = {"url": link(number), "head": f"head-{number}", "checks_known": True} | facts
        write_pull_state(self.paths.issue_folder(number), PullState(100 + number, **seen))

    def spend(self, job, step, usage, machine=None):
        details = {"job": job, "for": step, "usage": asdict(usage)}
        self.events.emit("USAGE", "", issue={"machine": machine}, details=details)

    def update(self, number=None, **fields):
        """Changes an issue's row in the status or, without a number, the loop's own fields."""
        if number is None:
            self.events.update_loop(fields)
        else:
            self.events.update_issue(number, fields)

    def record(self, name, number=None, **details):
        self.events.record(name, details, number)


def link(number):
    return f"https://github.com/team/app/pull/{100 + number}"


def assert_contains(text, *parts):
    missing = [part for part in parts if part not in text]
    assert not missing, text


def assert_in_order(text, *parts):
    assert_contains(text, *parts)
    assert sorted(parts, key=text.index) == list(parts), text
