"""The bars of the report's two charts. Positions are fractions of a chart's width."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from factory.issues.run.model import Record
from factory.issues.run.results import SENDS_WORK_BACK, Interruption, Step
from factory.issues.run.step import definition
from factory.text.plain import one_line
from factory.ui.formatting import format_duration, format_tokens, on_machine, parse_time
from factory.ui.issue_summary import is_lost, result_name
from factory.ui.report import Report

# Each kind of bar has a colour in report.css, and this label in the legend.
_LEGEND = {
    "plan": "plan",
    "build": "build",
    "test": "tests and proof",
    "review": "review",
    "schedule": "schedule",
    "other": "git and gates",
}
# The kind of bar for each step, and for the other jobs that run an agent.
_KINDS = {
    **{step.value: definition(step).chart_as for step in Step},
    "pr-review": "review",
    "schedule": "schedule",
}

# The timeline marks these results, and those of any step that have one of these names.
_SETBACKS = (
    *SENDS_WORK_BACK,
    Interruption.REFUSED,
    Interruption.ERROR,
    Interruption.COULD_NOT_RUN,
    Interruption.EDITS_LOST,
)
_SETBACK_NAMES = ("FAIL", "BLOCKED", "CUT_OFF")

_MOST_JOBS = 15
_NARROWEST_MARGIN = 12  # characters
_LONGEST_NAME = 28
_AXIS_INTERVALS = 4
_LABEL_WIDTH = 0.04
_LABEL_WIDTH_ON_A_PHONE = 0.22


@dataclass(frozen=True)
class Bar:
    """One coloured stretch of a lane."""

    start: float
    width: float
    kind: str
    tooltip: str
    label: str = ""  # shown above it
    is_setback: bool = False
    is_crowded: bool = False  # a phone has no room for its label


class Lane(NamedTuple):
    """One row of a chart."""

    name: str
    bars: list[Bar]
    total: str = ""


@dataclass(frozen=True)
class Chart:
    """A chart of horizontal bars."""

    lanes: list[Lane]
    axis_labels: list[tuple[float, str]]  # each with its position

    @property
    def margin(self) -> int:
        """The room for the names of the lanes, in characters."""
        longest = max(len(lane.name) for lane in self.lanes)
        return min(max(longest, _NARROWEST_MARGIN), _LONGEST_NAME)

    @property
    def legend(self) -> dict[str, str]:
        """The label of each kind of bar that the chart has."""
        used = {bar.kind for lane in self.lanes for bar in lane.bars}
        return {kind: label for kind, label in _LEGEND.items() if kind in used}


class _FinishedStep(NamedTuple):
    """A step that ended in the report's period."""

    end: float  # a Unix time
    run_began: str  # orders steps that end in the same second
    number: int
    record: Record


class _PlacedStep(NamedTuple):
    """A step with its position in a lane of the timeline."""

    start: float  # a Unix time
    number: int
    record: Record

    @property
    def end(self) -> float:
        return self.start + self.record.seconds


def timeline(report: Report) -> Chart | None:
    """Returns a chart of the steps over time, with a lane for each worker of each machine."""
    steps_by_worker = _place_steps(report)
    if not steps_by_worker:
        return None

    first = min(steps[0].start for steps in steps_by_worker.values())
    last = max(steps[-1].end for steps in steps_by_worker.values())
    span = (last - first) or 1

    lanes = []
    for machine, worker in sorted(steps_by_worker):
        bars = _step_bars(steps_by_worker[machine, worker], first, span)
        lanes.append(Lane(_lane_name(machine, worker), bars))
    return Chart(lanes, _time_axis(first, span))


def spend_chart(report: Report) -> Chart | None:
    """Returns a chart of each job's tokens or, if no agent reported any, of each issue's time."""
    if report.spending.tokens_by_job:
        return _stacked_chart(report.spending.tokens_by_job, format_tokens)

    milliseconds: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for step in _finished_steps(report):
        milliseconds[f"#{step.number}"][_kind(step.record)] += round(step.record.seconds * 1000)
    if not milliseconds:
        return None
    return _stacked_chart(milliseconds, lambda amount: format_duration(amount / 1000))


def _finished_steps(report: Report) -> Iterator[_FinishedStep]:
    for issue in report.issues:
        for run in issue.runs:
            for record in run.records:
                at = parse_time(record.at)
                if at and at >= report.since:
                    yield _FinishedStep(at.timestamp(), run.records[0].at, issue.number, record)


def _place_steps(report: Report) -> dict[tuple[str, int], list[_PlacedStep]]:
    """Returns the steps in order of time, by machine and worker."""
    lanes: defaultdict[tuple[str, int], list[_PlacedStep]] = defaultdict(list)
    for step in sorted(_finished_steps(report), key=lambda step: (step.end, step.run_began)):
        record = step.record
        lane = lanes[record.machine or "", record.worker or 0]
        start = step.end - record.seconds
        # Stored times are cut to the second, which would make false gaps and overlaps.
        if lane and start < lane[-1].end + 2:
            start = lane[-1].end
        lane.append(_PlacedStep(start, step.number, record))
    return lanes


def _time_axis(first: float, span: float) -> list[tuple[float, str]]:
    if span < 10 * 60:
        pattern = "%H:%M:%S"
    elif span < 24 * 3600:
        pattern = "%H:%M"
    else:
        pattern = "%a %H:%M"

    labels = []
    for index in range(_AXIS_INTERVALS + 1):
        position = index / _AXIS_INTERVALS
        at = datetime.fromtimestamp(first + position * span).astimezone()
        labels.append((position, at.strftime(pattern)))
    return labels


def _lane_name(machine: str, worker: int) -> str:
    if not worker:  # a maintenance job takes no worker's slot
        return machine or "errands"
    name = one_line(machine, _LONGEST_NAME - 3) or "worker"
    return f"{name} {worker}"


def _kind(record: Record) -> str:
    return "other" if is_lost(record) else _KINDS[record.step]


def _step_bars(steps: list[_PlacedStep], first: float, span: float) -> list[Bar]:
    bars = []
    labelled_issue = None
    labelled_at = labelled_on_a_phone_at = -1.0
    for step in steps:
        record = step.record
        start = (step.start - first) / span

        label = ""
        has_room_for_label = start - labelled_at > _LABEL_WIDTH
        if step.number != labelled_issue and has_room_for_label:
            label = f"#{step.number}"
            labelled_issue = step.number
            labelled_at = start
        is_crowded = start - labelled_on_a_phone_at < _LABEL_WIDTH_ON_A_PHONE
        if label and not is_crowded:
            labelled_on_a_phone_at = start

        tooltip = (
            f"#{step.number} {record.step}{on_machine(record.machine)}, round {record.round}: "
            f"{record.result.value}, {format_duration(record.seconds)}"
        )
        is_setback = record.result in _SETBACKS or result_name(record) in _SETBACK_NAMES
        width = record.seconds / span
        bars.append(Bar(start, width, _kind(record), tooltip, label, is_setback, is_crowded))
    return bars


def _stacked_chart(
    amounts: Mapping[str, Counter[str]], format_amount: Callable[[float], str]
) -> Chart:
    """`amounts` is by job, then by kind. The largest job comes first; the smallest share a lane."""
    jobs = sorted(amounts.items(), key=lambda job: -job[1].total())
    if rest := jobs[_MOST_JOBS:]:
        combined: Counter[str] = sum((parts for _, parts in rest), Counter())
        jobs[_MOST_JOBS:] = [(f"{len(rest)} more", combined)]
    largest = max(parts.total() for _, parts in jobs) or 1

    lanes = []
    for job, parts in jobs:
        bars = []
        start = 0.0
        other_last = sorted(parts.items(), key=lambda part: part[0] == "other")
        for kind, amount in other_last:
            width = amount / largest
            tooltip = f"{job} {kind}: {format_amount(amount)}"
            bars.append(Bar(start, width, _KINDS.get(kind, "other"), tooltip))
            start += width
        lanes.append(Lane(job, bars, format_amount(parts.total())))
    return Chart(lanes, axis_labels=[])
