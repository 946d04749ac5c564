"""Finds the issues that a view should show, and reads no more of a long history than it must."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from functools import cached_property

from factory.config.paths import Paths
from factory.issues.outcomes.ends import PullEnds
from factory.issues.run.journal import read_runs
from factory.issues.run.model import Run
from factory.issues.run.results import DeliverResult
from factory.model.clock import now
from factory.state.blocks import read_blocks
from factory.state.files import issue_files
from factory.state.pulls import PullState, last_change, read_pull_states
from factory.state.rehearsal import read_rehearsal
from factory.state.rows import IssueRow, QueueRow
from factory.state.status import read_status
from factory.state.stored import has_time_since
from factory.ui.formatting import parse_time
from factory.ui.history import HistoryEntry, read_history
from factory.ui.issue_summary import IssueSummary, PullEnd

_JOURNAL = "run.json"
_ACTS = ("RETRY", "TAKEOVER")
_ENDS_OF_A_JOB = ("BLOCKED", "ASKED", "FOLLOWUP", "PR")


class KnownIssues:
    def __init__(self, paths: Paths, since: datetime | None = None) -> None:
        self.status = read_status(paths)
        self.blocks = read_blocks(paths)
        self._paths = paths
        self._since = since
        self._rows: dict[int, IssueRow] = {row["number"]: row for row in self.status["issues"]}
        self._queue: dict[int, QueueRow] = {row["number"]: row for row in self.status["queue"]}
        self._pulls = read_pull_states(paths)
        self._ends = PullEnds(paths)
        self._summaries: dict[int, IssueSummary] = {}

    @property
    def journal_count(self) -> int:
        return len(self._journal_times)

    def recent_or_open(self) -> list[IssueSummary]:
        """The issues that have changed since then, and those of any age that are not settled."""
        ended = {n for n, end in self._pull_ends.items() if self._is_recent(end.at)}
        unsettled = {*self._active(), *self._pulls, *self._blocked()}
        summaries = []
        for number in sorted({*self._recent_journals(), *ended, *unsettled}):
            issue = self.summary(number)
            has_changed = issue.last_step_at is not None and (
                number in ended or self._is_recent(issue.last_step_at)
            )
            is_open = issue.shown_state not in ("merged", "closed", "unblocked", "None")
            if has_changed or (number in unsettled and is_open):
                summaries.append(issue)
        return summaries

    def unexplained_blocks(self) -> dict[int, str]:
        """The address of each blocked issue that has no journal, and that nobody has dealt with."""
        return {
            number: link
            for number, link in (self.blocks or {}).items()
            if number not in self._journal_times and number not in self._acts
        }

    def summary(self, number: int) -> IssueSummary:
        if number not in self._summaries:
            act = self._acts.get(number)
            runs = read_runs(self._paths, number)
            self._summaries[number] = IssueSummary(
                number,
                runs,
                self._rows.get(number, IssueRow()),
                self._queue.get(number, QueueRow()),
                self._pull_ends.get(number) or self._local_merge(number, runs),
                self._pull(number, act),
                last_act=act["event"] if act else "",
                may_be_blocked=self.blocks is None or number in self.blocks,
            )
        return self._summaries[number]

    def _local_merge(self, number: int, runs: list[Run]) -> PullEnd | None:
        """A local branch that was merged since the loop last looked.

        Such a merge has no time, so after a second run it could be that of the first.
        """
        delivery = runs[0].latest(DeliverResult.OK) if len(runs) == 1 else None
        if number not in self._pulls or not (delivery and delivery.text.startswith("file:")):
            return None
        return PullEnd("merged", now()) if self._ends.of(number, runs) else None

    def _pull(self, number: int, act: HistoryEntry | None) -> PullState | None:
        """With what a command has done to it since the loop last saw it change."""
        pull = self._pulls.get(number)
        if pull is None or act is None or act.get("by") != "command":
            return pull
        if act["at"].timestamp() < int(last_change(self._paths.issue_folder(number))):
            return pull
        if act["event"] == "TAKEOVER":
            return replace(pull, taken=pull.taken or "someone ran `loop takeover`")
        return replace(pull, taken="", checks_known=False) if pull.taken else pull

    def _active(self) -> Iterator[int]:
        """Those that are in progress, await an answer, or are still queued after a failure."""
        for number, row in self._rows.items():
            is_left_in_queue = row["state"] in ("skipped", "stopped") and number in self._queue
            if is_left_in_queue or row["state"] in ("working", "asked"):
                yield number

    def _blocked(self) -> list[int]:
        if self.blocks is None:
            return [number for number, row in self._rows.items() if row["state"] == "blocked"]
        return [number for number in self.blocks if number in self._journal_times]

    def _recent_journals(self) -> Iterator[int]:
        """A copy of the folder gives every file a new time, so its text is looked at too."""
        since = self._since
        for number, written in self._journal_times.items():
            if since is None:
                yield number
            elif written >= since.timestamp():
                with open(f"{self._paths.state}/issue-{number}/{_JOURNAL}", "rb") as journal:  # noqa: PTH123
                    if has_time_since(journal.read(), since):
                        yield number

    def _is_recent(self, at: datetime) -> bool:
        return self._since is None or at >= self._since

    @cached_property
    def _journal_times(self) -> dict[int, float]:
        return dict(issue_files(self._paths, _JOURNAL))

    @cached_property
    def _pull_ends(self) -> dict[int, PullEnd]:
        """Since the last rehearsal at least, since a merge changes what that says."""
        since = self._since
        rehearsal = read_rehearsal(self._paths)
        if since and rehearsal and rehearsal.heads:
            since = min(since, parse_time(rehearsal.at) or since)
        entries = self._by_issue(("merged", "closed"), since)
        return {number: PullEnd(entry["event"], entry["at"]) for number, entry in entries.items()}

    @cached_property
    def _acts(self) -> dict[int, HistoryEntry]:
        """The retries and takeovers, of any age, after which no job on the issue has ended."""
        acts = self._by_issue(_ACTS, None)
        times = [act["at"] for n, act in acts.items() if n in self._rows or n in self._pulls]
        if not times:
            return acts
        latest = self._by_issue((*_ACTS, *_ENDS_OF_A_JOB), min(times))
        return {number: entry for number, entry in latest.items() if entry["event"] in _ACTS}

    def _by_issue(self, names: tuple[str, ...], since: datetime | None) -> dict[int, HistoryEntry]:
        """The last such event of each issue."""
        entries = read_history(self._paths, names, since)
        return {entry["number"]: entry for entry in entries if isinstance(entry.get("number"), int)}


def read_summary(paths: Paths, number: int) -> IssueSummary | None:
    """Returns None if the loop has no record of the issue."""
    issue = KnownIssues(paths).summary(number)
    return issue if issue.runs or issue.row or issue.queue_row else None
