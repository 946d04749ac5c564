"""The content of `loop report`, which its text and its web page share."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from factory.config.paths import Paths
from factory.issues.pulls.clashes import dependencies_first
from factory.model.clock import now
from factory.state.rehearsal import Rehearsal, read_rehearsal
from factory.state.status import read_status
from factory.text.plain import count
from factory.ui.history import Spending, latest_reviews, read_history, schedule_activity
from factory.ui.issue_summary import IssueSummary, recent_summaries
from factory.ui.status_text import queued_rows

_HEADLINE_LABELS = {
    "merged": "merged",
    "closed": "closed unmerged",
    "blocked": "blocked",
    "asked": "asking",
    "split": "split",
    "working": "being worked",
}
_STATES_WITH_A_SECTION = ("pr", "blocked", "skipped", "asked")
_MOST_QUEUE_ROWS = 20
_MOST_SHARED_FILES = 3


class ActionItem(NamedTuple):
    """Something that only the user can do."""

    title: str
    detail: str


@dataclass(frozen=True)
class PlannedMerge:
    """An open pull request, at its position in the suggested merge order."""

    issue: IssueSummary
    after: list[int]  # the issues whose open pull requests it depends on
    # The first few of its files that an earlier pull request changes too, each with the last
    # issue to do so.
    shared_files: dict[str, int]


class Report:
    """What the loop has done since a given time, and what it needs from the user."""

    def __init__(self, paths: Paths, since: datetime) -> None:
        self.paths = paths
        self.since = since
        self.made_at = now()

        self.status = read_status(paths)
        self._queue = queued_rows(self.status)
        self.shown_queue = self._queue[:_MOST_QUEUE_ROWS]
        self.more_in_queue = len(self._queue) - len(self.shown_queue)

        self.issues = recent_summaries(paths, since)
        self.rehearsal = read_rehearsal(paths) or Rehearsal("", {})
        self.merges = merge_order(self._in_state("pr"), self.rehearsal.order)
        self.other_issues = [
            issue for issue in self.issues if issue.state not in _STATES_WITH_A_SECTION
        ]
        journals = list(paths.state.glob("issue-*/run.json"))
        self.older_count = len(journals) - sum(1 for issue in self.issues if issue.runs)

        history = read_history(paths, ("USAGE", "REVIEW", "tick", "missed"), since)
        self.spending = Spending(history)
        self.reviews = latest_reviews(history)
        self.schedules = schedule_activity(history)

    @property
    def headline(self) -> str:
        parts = []
        if self.merges:
            parts.append(f"{count(len(self.merges), 'pull request')} to read")
        for state, label in _HEADLINE_LABELS.items():
            if issues := self._in_state(state):
                parts.append(f"{len(issues)} {label}")
        return ", ".join(parts) or "No issue was finished"

    @property
    def order_heading(self) -> str:
        """Says how much of the merge order was tested."""
        tested = [merge for merge in self.merges if merge.issue.number in self.rehearsal.order]
        if not tested:
            return "Pull requests, in a merge order that was not tested"
        which = "a merge order that was tested"
        if len(tested) < len(self.merges):
            which = f"a merge order that was tested as far as #{tested[-1].issue.number}"
        return f"Pull requests, in {which} (on {self.rehearsal.base[:7]})"

    @property
    def blocks(self) -> dict[str, list[IssueSummary]]:
        """The blocked issues by cause, with the commonest cause first."""
        by_cause = defaultdict(list)
        for issue in self._in_state("blocked"):
            cause = issue.halt.cause if issue.halt else "unknown"
            by_cause[cause].append(issue)
        return dict(sorted(by_cause.items(), key=lambda item: -len(item[1])))

    @property
    def action_items(self) -> list[ActionItem]:
        """The most urgent comes first."""
        return [*self._problems(), *self._pulls_to_read()]

    def _problems(self) -> Iterator[ActionItem]:
        flag = self.paths.project_flag
        if self.status.get("died"):
            detail = f"`loop run{flag}` goes on from the last finished step."
            yield ActionItem("The loop died", detail)
        if paused := self.status["paused"]:
            yield ActionItem("The loop is paused", paused["reason"])

        for issue in self._in_state("asked"):
            retry = f"`loop retry {issue.number} --note TEXT{flag}`"
            detail = f"{issue.note} Comment on the issue, or run {retry}."
            yield ActionItem(f"Answer the question on #{issue.number}", detail)

        for cause, issues in self.blocks.items():
            yield ActionItem(f"Unblock {_numbers(issues)} ({cause})", issues[0].advice)

        for merge in self.merges:
            issue = merge.issue
            if issue.halt:
                detail = f"{issue.note[0].upper()}{issue.note[1:]}. {issue.advice}"
                yield ActionItem(f"Take over the work on #{issue.number}", detail)

        for schedule in self.schedules:
            if schedule.problem:
                answer = schedule.shown_ticks[-1]["answer"]
                yield ActionItem(f"The schedule {schedule.id} {schedule.problem}", answer)

        for issue in self._in_state("skipped"):
            yield ActionItem(f"#{issue.number} was skipped", issue.note)

    def _pulls_to_read(self) -> Iterator[ActionItem]:
        for clash in self.rehearsal.clashes:
            yield ActionItem(f"A clash: {clash.description}", ", ".join(clash.names))

        issues = [merge.issue for merge in self.merges]
        issues = [issue for issue in issues if not self.rehearsal.clashes_of(issue.number)]
        if drafts := [issue for issue in issues if issue.is_draft]:
            detail = "A draft lacks proof, or changes what existing tests pinned."
            yield ActionItem(f"Judge the draft for {_numbers(drafts)}", detail)

        if ready := [issue for issue in issues if issue.is_ready_to_merge]:
            refs = {f"#{issue.number}" for issue in ready}
            waiting = [f"#{row['number']}" for row in self._queue if refs & set(row["waiting_on"])]
            detail = "Tested and reviewed; read each diff first."
            if waiting:
                detail += f" Waiting for a merge: {', '.join(waiting)}."
            yield ActionItem(f"Merge the work on {_numbers(ready)}", detail)

    def _in_state(self, state: str) -> list[IssueSummary]:
        return [issue for issue in self.issues if issue.state == state]


def merge_order(issues: Sequence[IssueSummary], tested: Sequence[int] = ()) -> list[PlannedMerge]:
    """Returns the order in which to merge the issues' open pull requests.

    The `tested` order comes first. In the rest, each comes after those that it depends on, small
    ones come before large ones, and those that are not ready to merge come last.
    """
    by_ref = {f"#{issue.number}": issue for issue in issues}
    needs = {}
    for issue in issues:
        needs[issue.number] = [by_ref[ref].number for ref in issue.depends_on if ref in by_ref]
    numbers = [number for number in tested if number in needs]
    numbers += [issue.number for issue in sorted(issues, key=_effort_to_merge)]

    last_to_change: dict[str, int] = {}
    merges = []
    for number in dependencies_first(numbers, needs):
        issue = by_ref[f"#{number}"]
        after = list(needs[number])
        if issue.stacked_on and issue.stacked_on not in after:
            after.append(issue.stacked_on)

        shared = [path for path in issue.changed_files if path in last_to_change]
        shared_files = {path: last_to_change[path] for path in shared[:_MOST_SHARED_FILES]}
        merges.append(PlannedMerge(issue, after, shared_files))
        last_to_change |= dict.fromkeys(issue.changed_files, issue.number)
    return merges


def _effort_to_merge(issue: IssueSummary) -> tuple[bool, int, int]:
    return not issue.is_ready_to_merge, len(issue.changed_files), issue.number


def _numbers(issues: list[IssueSummary]) -> str:
    return ", ".join(f"#{issue.number}" for issue in issues)
