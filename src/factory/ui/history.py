"""Reads the history of events, and sums up its spending, reviews and scheduled prompts."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

from factory.config.paths import Paths
from factory.model.usage import Usage
from factory.state.events import read_named_events
from factory.text.plain import count
from factory.ui.formatting import parse_time

HistoryEntry = dict[str, Any]

_MOST_ANSWERS = 5  # for each schedule, so that one that fires every minute hides no other


def read_history(
    paths: Paths, names: tuple[str, ...], since: datetime | None = None
) -> list[HistoryEntry]:
    """Returns the events with those names, archived or not, oldest first. `at` is a datetime."""
    entries = []
    for entry in read_named_events(paths, names, since):
        if entry.get("event") not in names:
            continue
        at = parse_time(entry.get("at"))
        if at and (since is None or at >= since):
            entries.append(entry | {"at": at})
    return entries


class Spending:
    """What the agent runs of a period cost. A run's kind is its step, or its type of job."""

    def __init__(self, history: Iterable[HistoryEntry]) -> None:
        self.total = Usage()
        self.runs = 0
        self.unreported_runs = 0  # those that reported no tokens
        self.by_kind: defaultdict[str, Usage] = defaultdict(Usage)
        self.by_machine: defaultdict[str, Usage] = defaultdict(Usage)
        self.tokens_by_job: defaultdict[str, Counter[str]] = defaultdict(Counter)  # then by kind
        for entry in history:
            if entry["event"] == "USAGE":
                self._add(entry)

    def _add(self, entry: HistoryEntry) -> None:
        amounts = entry.get("usage") or {}
        usage = Usage(**{f.name: amounts[f.name] for f in fields(Usage) if f.name in amounts})
        kind = str(entry.get("for", "other"))

        self.total += usage
        self.runs += 1
        self.by_kind[kind] += usage
        if usage.tokens is None:
            self.unreported_runs += 1
        if usage.tokens:
            job = str(entry.get("job", kind))
            self.tokens_by_job[job][kind] += usage.tokens
            if entry.get("machine"):
                self.by_machine[str(entry["machine"])] += usage


def latest_reviews(history: Iterable[HistoryEntry]) -> list[HistoryEntry]:
    """Returns the last review of each of other people's pull requests, with its row's fields."""
    by_number = {}
    for entry in history:
        if entry.get("pr_review"):
            by_number[entry.get("number")] = entry | entry["pr_review"]
    return list(by_number.values())


@dataclass(frozen=True)
class ScheduleActivity:
    """The ticks of one scheduled prompt in a period, missed ones included."""

    id: str
    ticks: list[HistoryEntry]

    @property
    def shown_ticks(self) -> list[HistoryEntry]:
        """The latest ticks whose answer was not NOTHING."""
        answered = [tick for tick in self.ticks if tick["result"] != "nothing"]
        return answered[-_MOST_ANSWERS:]

    @property
    def problem(self) -> str:
        """What went wrong with the last tick, to follow "The schedule". Empty if nothing did."""
        problems = {"failed": "fails", "missed": "was missed"}
        return problems.get(self.ticks[-1]["result"], "")

    @property
    def last_change(self) -> str:
        """Where its last tick with `--edit` put a change. Empty if none did."""
        answers = [tick["answer"] for tick in self.ticks if tick["result"] == "pr"]
        match = re.match(r"(the branch )?\S+", answers[-1]) if answers else None
        return match[0] if match else ""

    @property
    def counts(self) -> str:
        results = [tick["result"] for tick in self.ticks]
        fired = len(results) - results.count("missed")
        quiet = results.count("nothing")
        left_out = len(results) - quiet - len(self.shown_ticks)

        parts = [count(fired, "tick")]
        if quiet:
            parts.append(f"{quiet} with nothing to tell")
        if left_out:
            parts.append(f"{left_out} earlier left out")
        return ", ".join(parts)


def schedule_activity(history: Iterable[HistoryEntry]) -> list[ScheduleActivity]:
    ticks_by_id = defaultdict(list)
    for entry in history:
        if entry["event"] in ("tick", "missed"):
            defaults = {"result": entry["event"], "answer": "", "machine": None}
            ticks_by_id[str(entry.get("id"))].append(defaults | entry)
    return [ScheduleActivity(id, ticks) for id, ticks in ticks_by_id.items()]
