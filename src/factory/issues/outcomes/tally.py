"""Says what one issue adds to the scoreboard, as a whole and for each builder. It does no I/O."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from factory.issues.run.model import Record, Run
from factory.issues.run.results import DeliverResult, Interruption, Step
from factory.model.usage import Usage
from factory.state.pull_ends import PullEnd
from factory.tickets.draft import split_type
from factory.tickets.kinds import stated_types

# No name in `agents` can hold a bracket.
NO_BUILDER = "(no builder)"
NOT_RECORDED = "(not recorded)"
NO_TYPE = "(no type)"

_AGENT_STEPS = (Step.REFINE, Step.PLAN, Step.BUILD, Step.REVIEW)
_NOT_A_TRY = (
    Interruption.OUTAGE,
    Interruption.KILLED,
    Interruption.EDITS_LOST,
    Interruption.NOT_NEEDED,
)


@dataclass
class Tally:
    """One ticket, or one builder's part in it."""

    usage: Usage = field(default_factory=Usage)
    unreported_runs: int = 0  # agent runs whose cost is not known
    rounds: int = 0
    follow_ups: int = 0
    is_delivered: bool = False
    end: PullEnd | None = None
    seconds_to_merge: float | None = None
    blocked_for: str = ""  # a cause
    escalated_for: str = ""  # likewise

    def charge(self, record: Record) -> None:
        if record.step in _AGENT_STEPS and not record.is_reused:
            self.usage += record.usage
            has_run = record.usage.tokens or not isinstance(record.result, Interruption)
            self.unreported_runs += bool(has_run and record.usage.cost_usd is None)


@dataclass(frozen=True)
class IssueTally:
    type: str
    whole: Tally
    by_builder: dict[str, Tally]


@dataclass(frozen=True)
class _Delivery:
    pull: int | None
    at: str
    approved_at: str
    builder: str


def tally_issue(runs: Sequence[Run], ends: Sequence[PullEnd]) -> IssueTally:
    whole = Tally()
    parts: defaultdict[str, Tally] = defaultdict(Tally)
    deliveries: list[_Delivery] = []
    # What precedes the first build, such as the plan, counts for the first builder.
    names = (_builder_of(record) for run in runs for record in run.records)
    builder = next(filter(None, names), NO_BUILDER)

    for run in runs:
        if run.cause == "ticket":
            builder = _add_attempt(run, builder, whole, parts)
            approved_at = run.approved_at
        else:
            builder = deliveries[-1].builder if deliveries else builder
            approved_at = deliveries[-1].approved_at if deliveries else ""
            _add_follow_up(run, whole, parts[builder])
        if delivery := run.latest(DeliverResult.OK):
            deliveries.append(_Delivery(pull_of(delivery), delivery.at, approved_at, builder))

    # A builder who only adds to an open pull request does not deliver it a second time.
    for each in {each.pull: each for each in deliveries}.values():
        end = next((end for end in reversed(ends) if _is_end_of(end, each)), None)
        for tally in (whole, parts[each.builder]):
            _add_delivery(tally, each, end)
    return IssueTally(_type_of(runs), whole, dict(parts))


def pull_of(delivery: Record) -> int | None:
    """None on the local tracker."""
    number = delivery.text.rpartition("/")[2]
    return int(number) if number.isdecimal() else None


def moment(stored: str) -> float | None:
    """A stored time in seconds since the epoch, or None if it is missing or damaged."""
    try:
        return datetime.fromisoformat(stored).timestamp()
    except (ValueError, OverflowError):
        return None


def _add_attempt(run: Run, earlier: str, whole: Tally, parts: defaultdict[str, Tally]) -> str:
    """Returns the builder who had the ticket last."""
    if escalation := run.latest(Step.ESCALATE):
        whole.escalated_for = escalation.cause
        parts[earlier].escalated_for = escalation.cause

    builder = next(filter(None, map(_builder_of, run.records)), earlier)
    rounds = set()
    for record in run.records:
        if name := _builder_of(record):
            builder = name
            rounds.add((name, record.round))
        whole.charge(record)
        parts[builder].charge(record)

    whole.rounds += len({round for _, round in rounds})
    for name, _ in rounds:
        parts[name].rounds += 1
    halt = run.latest(Step.HALT)
    cause = (halt.cause or "unknown") if halt else ""
    whole.blocked_for = parts[builder].blocked_for = cause
    return builder


def _add_follow_up(run: Run, *tallies: Tally) -> None:
    for tally in tallies:
        tally.follow_ups += 1
        for record in run.records:
            tally.charge(record)


def _add_delivery(tally: Tally, delivery: _Delivery, end: PullEnd | None) -> None:
    """A ticket's last pull request counts, unless an earlier one was merged."""
    tally.is_delivered = True
    if tally.end and tally.end.state == "merged":
        return
    tally.end = end
    if end and end.state == "merged":
        labelled, merged = moment(delivery.approved_at), moment(end.at)
        if labelled and merged and merged >= labelled:
            tally.seconds_to_merge = merged - labelled


def _is_end_of(end: PullEnd, delivery: _Delivery) -> bool:
    if end.pull is None and delivery.pull is not None:
        return (moment(end.at) or 0) >= (moment(delivery.at) or 0)
    return end.pull == delivery.pull


def _builder_of(record: Record) -> str:
    """Empty unless the record is of a builder's try."""
    if record.step is not Step.BUILD or (record.result in _NOT_A_TRY and not record.usage.output):
        return ""
    if record.agent or isinstance(record.result, Interruption):
        return record.agent  # none, if `setup_command` failed
    return NOT_RECORDED


def _type_of(runs: Sequence[Run]) -> str:
    """As `complete` decides it. Parsing thousands of whole tickets would take too long."""
    run = next((run for run in reversed(runs) if run.cause == "ticket"), runs[-1])
    stated = stated_types(run.labels, run.type_name)
    drafted = split_type(run.draft)[1]
    if drafted and (not stated or drafted in stated):
        return drafted
    return stated[0] if stated else NO_TYPE
