"""Which tickets may start, and what the others wait for. It does no I/O."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Literal

from factory.model.issues import FIX_BASE_LABEL, Issue, Ref
from factory.pipeline.follow import FollowUp
from factory.tickets.paths import overlap
from factory.tickets.readiness import Readiness


@dataclass(frozen=True, slots=True)
class Entry:
    issue: Issue
    readiness: Readiness
    paths: tuple[str, ...] = ()
    depends_on: tuple[Ref, ...] = ()
    by_hand: bool = False  # `--issue`
    follow_up: FollowUp | None = None

    @property
    def base_may_fail(self) -> bool:
        return self.by_hand or self.issue.has(FIX_BASE_LABEL)


@dataclass(frozen=True)
class Node:
    """A dependency, and its own."""

    state: str
    depends_on: tuple[Ref, ...] = ()


@dataclass(frozen=True, slots=True)
class Verdict:
    entry: Entry
    kind: Literal["start", "queued", "parked", "taken", "unready", "doomed", "waiting", "held"]
    note: str = ""
    waiting_on: tuple[str, ...] = ()
    held_path: str | None = None
    stacked_on: int | None = None

    @property
    def number(self) -> int:
        return self.entry.issue.number


@dataclass(frozen=True)
class Floor:
    """How things stand in the pool."""

    room: int
    running: Mapping[int, Sequence[str]]  # each issue's In paths
    blocked_label: str
    red_base: str = ""
    stackable: Collection[int] = ()  # issues on whose open pull request another may start


def admit(entries: Iterable[Entry], graph: Mapping[Ref, Node], floor: Floor) -> list[Verdict]:
    """One verdict for each entry, in their order, which is the order of preference."""
    tangled = _reaching_a_cycle(graph)
    verdicts = []
    for entry in entries:
        verdict = _fitness(entry, floor) or _dependencies(entry, graph, tangled) or _turn(entry, floor)
        unmet = [ref for ref in entry.depends_on if verdict.kind == "waiting" and graph[ref].state != "met"]
        if len(unmet) == 1 and not unmet[0].repo and unmet[0].number in floor.stackable:
            verdict = replace(_turn(entry, floor), stacked_on=unmet[0].number)
        if verdict.kind == "start":
            floor = replace(floor, room=floor.room - 1, running={**floor.running, entry.issue.number: entry.paths})
        verdicts.append(verdict)
    return verdicts


def _fitness(entry: Entry, floor: Floor) -> Verdict | None:
    if entry.follow_up and entry.follow_up.hand_over:
        return Verdict(entry, "doomed", entry.follow_up.hand_over)
    if entry.issue.has(floor.blocked_label):
        return Verdict(entry, "parked", f"it has the {floor.blocked_label} label: take that off to let it run")
    if entry.readiness.taken_by:
        return Verdict(entry, "taken", f"assigned to someone else: {', '.join(entry.readiness.taken_by)}")
    if not entry.readiness.ready:
        return Verdict(entry, "unready", "not ready: " + "; ".join(p.rstrip(".") for p in entry.readiness.problems))
    return None


def _dependencies(entry: Entry, graph: Mapping[Ref, Node], tangled: set[Ref]) -> Verdict | None:
    for ref in entry.depends_on:
        if graph[ref].state == "missing":
            return Verdict(entry, "doomed", f"it depends on {ref}, which does not exist")
        if graph[ref].state == "cancelled":
            return Verdict(entry, "doomed", f"it depends on {ref}, which was cancelled (closed without being done)")
    own = Ref(entry.issue.number)
    if own in tangled and (cycle := _cycle_through(own, graph)):
        return Verdict(entry, "doomed", f"its dependencies form a cycle: {' → '.join(map(str, cycle))}")
    unmet = tuple(str(ref) for ref in entry.depends_on if graph[ref].state != "met")
    return Verdict(entry, "waiting", f"waits on {', '.join(unmet)}", waiting_on=unmet) if unmet else None


def _turn(entry: Entry, floor: Floor) -> Verdict:
    if floor.red_base and not entry.base_may_fail:
        return Verdict(entry, "parked", floor.red_base)
    for number, paths in floor.running.items():
        if path := overlap(entry.paths, paths):
            return Verdict(entry, "held", f"{path} overlaps #{number}, which is running", held_path=path)
    return Verdict(entry, "start" if floor.room > 0 else "queued")


def _reaching_a_cycle(graph: Mapping[Ref, Node]) -> set[Ref]:
    sorter = TopologicalSorter({ref: node.depends_on for ref, node in graph.items()})
    with suppress(CycleError):
        sorter.prepare()
    left = set(graph)
    while ready := sorter.get_ready():
        left.difference_update(ready)
        sorter.done(*ready)
    return left


def _cycle_through(own: Ref, graph: Mapping[Ref, Node]) -> list[Ref]:
    came_from: dict[Ref, Ref] = {}
    frontier = [own]
    for ref in frontier:
        for needed in graph[ref].depends_on:
            if needed not in came_from:
                came_from[needed] = ref
                frontier.append(needed)
    if own not in came_from:
        return []
    cycle = [own, came_from[own]]
    while cycle[-1] != own:
        cycle.append(came_from[cycle[-1]])
    return cycle[::-1]
