"""Says which queued issues may start, and what the others wait for. It does no I/O."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from typing import Literal

from factory.issues.pulls.follow import FollowUp
from factory.issues.run.discussion import HandApproval
from factory.issues.run.model import Refinement
from factory.model.issues import FIX_BASE_LABEL, HANDS_OFF_LABEL, SPLIT_LABEL, Issue, Ref
from factory.tickets.paths import overlap
from factory.tickets.readiness import Readiness

Decision = Literal[
    "start",
    "queued",  # it could start, but no worker is free
    "waiting",  # for a dependency, a sub-issue or a person's pull request
    "held",  # its In paths overlap those of a running issue
    "asked",  # the loop's question has no answer yet
    "full",  # `max_open_prs` is reached
    "parked",  # for any other reason that will pass, such as a label or a failing base
    "assigned",  # to someone else
    "not-ready",  # its ticket breaks a rule of readiness
    "block",  # it can never start, so it is blocked without being worked
]


@dataclass(frozen=True)
class QueuedIssue:
    """An issue with the ready label, or a follow-up, with all that `admit` needs to know."""

    issue: Issue
    readiness: Readiness
    paths: tuple[str, ...] = ()  # the ticket's In paths
    depends_on: tuple[Ref, ...] = ()
    by_hand: bool = False  # it was named with `--issue`
    follow_up: FollowUp | None = None
    hand_approval: HandApproval | None = None
    unreadable: str = ""  # why its comments could not be read
    sub_issues: tuple[Ref, ...] = ()
    fixed_by: int | None = None  # a person's open pull request that closes it
    question: str = ""  # the loop's own, if it still has no answer
    needs_draft: bool = False  # a refiner must complete it first
    refinement: Refinement | None = None  # a refiner's answer that still stands
    outdated_refinements: tuple[str, ...] = ()  # the digests of those that no longer do
    drafted: tuple[str, ...] = ()  # the parts of the ticket that come from a draft

    @property
    def number(self) -> int:
        return self.issue.number

    @property
    def base_may_fail(self) -> bool:
        """True if it may start although the base's own tests fail."""
        return self.by_hand or self.issue.has(FIX_BASE_LABEL)


@dataclass(frozen=True)
class DependencyNode:
    """An issue or pull request that something waits for."""

    state: Literal["met", "open", "cancelled", "missing"]
    depends_on: tuple[Ref, ...] = ()


DependencyGraph = Mapping[Ref, DependencyNode]


@dataclass(frozen=True)
class Admission:
    """The decision about one queued issue."""

    entry: QueuedIssue
    kind: Decision
    note: str = ""  # the reason, for people
    waiting_on: tuple[str, ...] = ()
    held_path: str | None = None
    stacked_on: int | None = None  # the issue on whose open pull request it starts

    @property
    def number(self) -> int:
        return self.entry.number


@dataclass(frozen=True)
class PoolState:
    """What is running, and what else decides whether an issue can start now."""

    free_workers: int
    running: Mapping[int, Sequence[str]]  # each running issue's In paths
    blocked_label: str
    base_failure: str = ""  # set while the base's tests fail
    stackable: Collection[int] = ()  # the issues on whose open pull request another may start
    awaiting_agents: Mapping[int, str] = field(default_factory=dict)  # by issue: the outage
    taken: Collection[int] = ()  # the issues whose open pull request a person has
    max_open_prs: int = 0
    with_pull: Collection[int] = ()  # the issues whose pull request is open or being built


def admit(
    entries: Iterable[QueuedIssue], graph: DependencyGraph, pool: PoolState
) -> list[Admission]:
    """One decision for each entry. Earlier entries get the free workers first."""
    near_a_cycle = _in_or_above_a_cycle(graph)
    admissions = []
    for entry in entries:
        admission = (
            _if_unfit(entry, pool)
            or _if_waiting_on_pull_or_sub_issues(entry, graph)
            or _if_dependency_cannot_be_met(entry, graph, near_a_cycle)
            or _if_dependency_is_open(entry, graph, pool)
            or _start_if_possible(entry, pool)
        )
        if admission.kind == "start":
            running = {**pool.running, entry.number: entry.paths}
            pool = replace(
                pool,
                free_workers=pool.free_workers - 1,
                running=running,
                with_pull={*pool.with_pull, entry.number},
            )
        admissions.append(admission)
    return admissions


def by_priority(
    entries: Sequence[QueuedIssue], graph: DependencyGraph, labels: Sequence[str]
) -> list[QueuedIssue]:
    """Sorts issues with an earlier priority label first, then by number.

    What a priority issue waits for, however indirectly, gets that issue's rank.
    """
    by_ref = {Ref(entry.number): entry for entry in entries}
    urgent = [ref for label in labels for ref in sorted(by_ref) if by_ref[ref].issue.has(label)]
    ranks: dict[Ref, int] = {}
    for rank, first in enumerate(urgent):
        frontier = [first]
        for ref in frontier:
            if ref in ranks:
                continue
            ranks[ref] = rank
            if ref in by_ref:
                frontier.extend((*by_ref[ref].depends_on, *by_ref[ref].sub_issues))
            elif ref in graph:
                frontier.extend(graph[ref].depends_on)

    in_order = sorted(by_ref, key=lambda ref: (ranks.get(ref, len(urgent)), ref))
    return [by_ref[ref] for ref in in_order]


def _if_unfit(entry: QueuedIssue, pool: PoolState) -> Admission | None:
    readiness = entry.readiness
    if entry.follow_up and entry.follow_up.hand_over:
        return Admission(entry, "block", entry.follow_up.hand_over)
    if entry.issue.has(pool.blocked_label):
        note = f"it has the {pool.blocked_label} label: take that off to let it run"
        return Admission(entry, "parked", note)
    has_taken_pull = entry.number in pool.taken and not (entry.follow_up or entry.by_hand)
    if entry.issue.has(HANDS_OFF_LABEL) or has_taken_pull:
        note = f"a person has taken it over: `loop retry {entry.number}` gives it back"
        return Admission(entry, "parked", note)
    if entry.issue.has(SPLIT_LABEL):
        note = f"it was split, and only its parts are built: see its {SPLIT_LABEL} label"
        return Admission(entry, "parked", note)
    if readiness.other_assignees:
        note = f"assigned to someone else: {', '.join(readiness.other_assignees)}"
        return Admission(entry, "assigned", note)
    if entry.unreadable:
        note = f"its comments cannot be read, and will be tried again: {entry.unreadable}"
        return Admission(entry, "parked", note)
    if entry.question:
        return Admission(entry, "asked", f"waits for an answer: {entry.question}")
    if not readiness.ready:
        problems = "; ".join(problem.rstrip(".") for problem in readiness.problems)
        return Admission(entry, "not-ready", f"not ready: {problems}")
    return None


def _if_waiting_on_pull_or_sub_issues(
    entry: QueuedIssue, graph: DependencyGraph
) -> Admission | None:
    if entry.fixed_by:
        pull = f"#{entry.fixed_by}"
        note = f"waits on pull request {pull}, which is open and says that it fixes this"
        return Admission(entry, "waiting", note, waiting_on=(pull,))

    own = Ref(entry.number)
    open_parts = [ref for ref in entry.sub_issues if ref != own and graph[ref].state == "open"]
    # A sub-issue that depends on its parent comes after it. Waiting for it would never end.
    awaited = tuple(str(ref) for ref in open_parts if own not in _needed_by([ref], graph))
    if awaited:
        note = f"waits on its sub-issues {', '.join(awaited)}"
        return Admission(entry, "waiting", note, waiting_on=awaited)
    return None


def _if_dependency_cannot_be_met(
    entry: QueuedIssue, graph: DependencyGraph, near_a_cycle: set[Ref]
) -> Admission | None:
    for ref in entry.depends_on:
        if graph[ref].state == "missing":
            return Admission(entry, "block", f"it depends on {ref}, which does not exist")
        if graph[ref].state == "cancelled":
            note = f"it depends on {ref}, which was cancelled (closed without being done)"
            return Admission(entry, "block", note)

    own = Ref(entry.number)
    if own in near_a_cycle and (cycle := _cycle_through(own, graph)):
        note = f"its dependencies form a cycle: {' → '.join(map(str, cycle))}"
        return Admission(entry, "block", note)
    return None


def _if_dependency_is_open(
    entry: QueuedIssue, graph: DependencyGraph, pool: PoolState
) -> Admission | None:
    unmet = [ref for ref in entry.depends_on if graph[ref].state != "met"]
    if not unmet:
        return None
    if parent := _top_of_stack(unmet, graph, pool):
        return replace(_start_if_possible(entry, pool), stacked_on=parent)
    names = tuple(map(str, unmet))
    return Admission(entry, "waiting", f"waits on {', '.join(names)}", waiting_on=names)


def _start_if_possible(entry: QueuedIssue, pool: PoolState) -> Admission:
    if pool.base_failure and not entry.base_may_fail:
        return Admission(entry, "parked", pool.base_failure)
    if outage := pool.awaiting_agents.get(entry.number):
        return Admission(entry, "parked", f"waits for its agent: {outage}")
    adds_a_pull = entry.number not in pool.with_pull and not (entry.follow_up or entry.by_hand)
    if adds_a_pull and 0 < pool.max_open_prs <= len(pool.with_pull):
        note = f"max_open_prs {pool.max_open_prs} is reached: merge or close a pull request"
        return Admission(entry, "full", note)
    for number, paths in pool.running.items():
        if path := overlap(entry.paths, paths):
            note = f"{path} overlaps #{number}, which is running"
            return Admission(entry, "held", note, held_path=path)
    return Admission(entry, "start" if pool.free_workers > 0 else "queued")


def _top_of_stack(unmet: Sequence[Ref], graph: DependencyGraph, pool: PoolState) -> int | None:
    """The dependency to stack on: the one that depends on all the others, if there is one."""
    if any(ref.repo or ref.number not in pool.stackable for ref in unmet):
        return None
    if len(unmet) == 1:
        return unmet[0].number
    tops = set(unmet) - _needed_by(unmet, graph)
    return tops.pop().number if len(tops) == 1 else None


def _needed_by(refs: Sequence[Ref], graph: DependencyGraph) -> set[Ref]:
    """All that `refs` depend on, however indirectly."""
    found: set[Ref] = set()
    frontier = list(refs)
    for ref in frontier:
        new = set(graph[ref].depends_on) - found
        found |= new
        frontier.extend(new)
    return found


def _in_or_above_a_cycle(graph: DependencyGraph) -> set[Ref]:
    """The issues that are in a cycle, or depend on one. Only these need the slower search."""
    sorter = TopologicalSorter({ref: node.depends_on for ref, node in graph.items()})
    with suppress(CycleError):
        sorter.prepare()
    left = set(graph)
    while ready := sorter.get_ready():
        left.difference_update(ready)
        sorter.done(*ready)
    return left


def _cycle_through(own: Ref, graph: DependencyGraph) -> list[Ref]:
    """The shortest chain of dependencies from `own` back to itself. Empty if there is none."""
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
