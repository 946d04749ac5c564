"""Adds up the tickets of a period, by builder and by type."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from statistics import median

from factory.config.paths import Paths
from factory.issues.outcomes.ends import PullEnds
from factory.issues.outcomes.tally import IssueTally, Tally, moment, tally_issue
from factory.issues.run.journal import read_runs
from factory.model.usage import Usage
from factory.state.files import issue_files


@dataclass(frozen=True)
class Score:
    """One row. Its fields are those of `loop stats --json`; None stands for "not known"."""

    name: str
    tickets: int
    delivered: int
    merged: int
    merged_untouched: int  # with no commit or change request from a person
    merged_unknown: int  # of which that is not known
    closed: int
    blocked: int
    blocked_by_cause: dict[str, int]
    escalated: int
    escalated_by_cause: dict[str, int]
    rounds: int
    follow_ups: int
    delivered_share: float | None
    merged_share: float | None
    untouched_share: float | None
    tokens: int | None
    cost_usd: float | None
    usd_per_merge: float | None
    is_estimate: bool
    unreported_runs: int  # if there are any, the dollars are a lower bound
    median_seconds_to_merge: float | None


@dataclass(frozen=True)
class Scoreboard:
    total: Score
    builders: list[Score]
    types: list[Score]
    is_cut: bool = False  # the period has more tickets than were read


def read_scoreboard(paths: Paths, since: datetime, most: int | None = None) -> Scoreboard:
    """A ticket counts, with all its runs, if it was worked on, merged or closed since then.

    With `most`, only that many of the latest ones are read.
    """
    # Each step and each end replaces or deletes a file in the folder, which moves its time.
    changed_at = dict(issue_files(paths, "."))
    recent = [number for number, at in changed_at.items() if at >= since.timestamp()]
    recent.sort(key=changed_at.__getitem__, reverse=True)
    issues = list(_tallies(paths, recent[:most], since.timestamp()))
    by_builder = defaultdict(list)
    by_type = defaultdict(list)
    for issue in issues:
        by_type[issue.type].append(issue.whole)
        for name, part in issue.by_builder.items():
            by_builder[name].append(part)
    total = _score("all", [issue.whole for issue in issues])
    is_cut = most is not None and len(recent) > most
    return Scoreboard(total, _scores(by_builder), _scores(by_type), is_cut)


def _tallies(paths: Paths, numbers: Sequence[int], since: float) -> Iterator[IssueTally]:
    pull_ends = PullEnds(paths)
    for number in numbers:
        runs = read_runs(paths, number)
        ends = pull_ends.of(number, runs)
        times = [run.records[-1].at for run in runs if run.records]
        if times and any((moment(at) or 0) >= since for at in [*times, *(end.at for end in ends)]):
            yield tally_issue(runs, ends)


def _scores(groups: Mapping[str, Sequence[Tally]]) -> list[Score]:
    scores = [_score(name, tallies) for name, tallies in groups.items()]
    return sorted(scores, key=lambda score: (-score.tickets, score.name))


def _score(name: str, tallies: Sequence[Tally]) -> Score:
    ends = [tally.end for tally in tallies if tally.end]
    corrected = Counter(end.was_corrected for end in ends if end.state == "merged")
    merged = corrected.total()
    delivered = sum(tally.is_delivered for tally in tallies)
    blocked = _by_cause(tally.blocked_for for tally in tallies)
    escalated = _by_cause(tally.escalated_for for tally in tallies)
    usage = sum((tally.usage for tally in tallies), Usage())
    waits = [tally.seconds_to_merge for tally in tallies if tally.seconds_to_merge is not None]
    return Score(
        name,
        tickets=len(tallies),
        delivered=delivered,
        merged=merged,
        merged_untouched=corrected[False],
        merged_unknown=corrected[None],
        closed=len(ends) - merged,
        blocked=sum(blocked.values()),
        blocked_by_cause=blocked,
        escalated=sum(escalated.values()),
        escalated_by_cause=escalated,
        rounds=sum(tally.rounds for tally in tallies),
        follow_ups=sum(tally.follow_ups for tally in tallies),
        delivered_share=_ratio(delivered, len(tallies)),
        merged_share=_ratio(merged, delivered),
        untouched_share=_ratio(corrected[False], merged - corrected[None]),
        tokens=usage.tokens,
        cost_usd=_ratio(usage.cost_usd, 1),
        usd_per_merge=_ratio(usage.cost_usd, merged),
        is_estimate=usage.is_estimate,
        unreported_runs=sum(tally.unreported_runs for tally in tallies),
        median_seconds_to_merge=median(waits) if waits else None,
    )


def _by_cause(causes: Iterable[str]) -> dict[str, int]:
    return dict(Counter(filter(None, causes)).most_common())


def _ratio(amount: float | None, whole: int) -> float | None:
    return round(amount / whole, 6) if whole and amount is not None else None
