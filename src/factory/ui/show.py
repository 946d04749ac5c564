"""The text of `loop show`."""

from collections import defaultdict

from factory.config.paths import Paths
from factory.issues.run.model import Record, Run
from factory.issues.run.results import (
    CommitResult,
    HaltResult,
    MergeResult,
    MutantsResult,
    OldTestsResult,
    PrepareResult,
    PushResult,
    RefineResult,
    TestListResult,
)
from factory.state.refused_hosts import refused_hosts
from factory.text.plain import one_line, printable
from factory.text.templates import render
from factory.ui.formatting import format_duration, format_time, on_machine
from factory.ui.issue_summary import IssueSummary, is_lost, machines_of, result_name

# Any other state is shown under its own name.
_STATE_LABELS = {
    "pr": "A pull request",
    "closed": "Closed without a merge",
    "working": "Being worked",
    "asked": "Waiting for an answer",
    "split": "Not built",
}

# These results are routine, so a round's line leaves them out.
_UNLISTED_RESULTS = (
    RefineResult.UNUSABLE,
    PrepareResult.OK,
    CommitResult.OK,
    TestListResult.OK,
    TestListResult.NO_REPORT,
    OldTestsResult.UNTOUCHED,
    MutantsResult.NOT_TRIED,
    PushResult.OK,
    MergeResult.OK,
    HaltResult.OK,
)


def show_text(issue: IssueSummary, paths: Paths) -> str:
    text = render(
        __package__,
        "show",
        issue=issue,
        flag=paths.project_flag,
        state_line=_state_line(issue),
        duration=format_duration(issue.seconds),
        last_step_at=format_time(issue.last_step_at),
        refused_hosts=refused_hosts(paths, issue=issue.number),
        run_lines=_run_lines(issue.runs),
        folder=paths.issue_folder(issue.number).relative_to(paths.root),
    )
    return printable(text)


def _state_line(issue: IssueSummary) -> str:
    line = _STATE_LABELS.get(issue.state, issue.state.capitalize())
    if issue.state == "pr" and issue.is_draft:
        line = "A draft pull request"
    if issue.shown_state != issue.state:
        line += f" ({issue.shown_state} since)"
    if issue.state == "working":
        line += on_machine(issue.row.get("machine"))
    if issue.note and issue.state not in ("merged", "closed"):
        line += f": {one_line(issue.note, 2000)}"
    return line


def _run_lines(runs: list[Run]) -> list[str]:
    """Returns a line for each round, under a heading for each run if there are several."""
    if len(runs) == 1:
        return _round_lines(runs[0])

    lines = []
    for number, run in enumerate(runs, 1):
        lines.append(f"run {number} ({run.cause})")
        lines += [f"  {line}" for line in _round_lines(run)]
    return lines


def _round_lines(run: Run) -> list[str]:
    by_round = defaultdict(list)
    for record in run.records:
        by_round[record.round].append(record)

    lines = []
    for number, records in sorted(by_round.items()):
        machines = on_machine(", ".join(machines_of(records)))
        listed = [record for record in records if record.result not in _UNLISTED_RESULTS]
        steps = ", ".join(_step_label(record) for record in listed)
        lines.append(f"round {number}{machines}: {steps}".rstrip())
    return lines


def _step_label(record: Record) -> str:
    if is_lost(record):
        return "edits left on another machine"
    if result_name(record) == "OK":
        return record.step
    return f"{record.step} {record.result.value}"
