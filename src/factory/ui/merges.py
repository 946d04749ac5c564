"""Says which open pull requests may be merged, in which order, and what holds the others."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal, NamedTuple

from factory.issues.pulls.clashes import dependencies_first
from factory.state.rehearsal import Clash, Rehearsal
from factory.text.plain import count
from factory.ui.issue_summary import IssueSummary

ObstacleKind = Literal[
    "ci", "clash", "conflict", "hand-over", "taken", "draft", "follow-up", "stacked"
]

_MOST_SHARED_FILES = 3
_MOST_NAMES = 5


class Obstacle(NamedTuple):
    """A reason not to merge a pull request."""

    kind: ObstacleKind
    text: str  # a sentence


@dataclass(frozen=True)
class OpenPull:
    """An open pull request, at its position in the report."""

    issue: IssueSummary
    obstacles: list[Obstacle]  # the gravest first
    after: list[int]  # the issues whose open pull requests it depends on
    # The first few of its files that an earlier pull request changes too, each with the last
    # issue to do so.
    shared_files: dict[str, int]

    @property
    def is_ready(self) -> bool:
        return not self.obstacles

    @property
    def unfinished_checks(self) -> str:
        """A sentence, unless all of its checks are known to have ended."""
        pull = self.issue.pull
        if pull and pull.running_checks:
            return f"These checks have not finished: {', '.join(pull.running_checks)}."
        is_hosted = self.issue.link.startswith("http")
        if is_hosted and not (pull and pull.checks_known):
            return "The loop has not read all of its checks."
        return ""

    @property
    def standing_requests(self) -> str:
        """A sentence, if a reviewer who asked for changes has not approved since."""
        pull = self.issue.pull
        if not (pull and pull.changes_requested_by):
            return ""
        return f"A request for changes still stands, by {', '.join(pull.changes_requested_by)}."


class MergePlan:
    """Those that are ready come first.

    Within that, the rehearsal's order comes first. In the rest, each comes after those that it
    depends on, and small ones come before large ones.
    """

    def __init__(self, issues: Sequence[IssueSummary], rehearsal: Rehearsal | None) -> None:
        self._rehearsal = rehearsal or Rehearsal("", {})
        self._by_number = {issue.number: issue for issue in issues}
        self._open = {issue.number: issue for issue in issues if issue.state == "pr"}
        is_current = all(map(self._is_as_rehearsed, self._rehearsal.order))
        has_base_moved = any(map(self._is_merged, self._rehearsal.heads))
        self._tested = self._rehearsal.order if is_current and not has_base_moved else ()

        self.pulls = self._in_order()
        self.ready = [pull for pull in self.pulls if pull.is_ready]
        self.held = [pull for pull in self.pulls if not pull.is_ready]

    @property
    def tested_order(self) -> list[int]:
        """The first of the ready ones, as far as the rehearsal merged them in just that order."""
        pairs = zip((pull.issue.number for pull in self.ready), self._tested, strict=False)
        return [number for number, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]

    @property
    def heading(self) -> str:
        tested = self.tested_order
        if not tested:
            return "Pull requests, in a merge order that was not tested"
        which = "a merge order that was tested"
        if len(tested) < len(self.ready):
            which += f" as far as #{tested[-1]}"
        if others := len(self._tested) - len(tested):  # only their end state was tested
            which += f", together with {count(others, 'other')}"
        return f"Pull requests, in {which} (on {self._rehearsal.base[:7]})"

    def _in_order(self) -> list[OpenPull]:
        needs = {number: self._needs(issue) for number, issue in self._open.items()}
        by_size = sorted(self._open, key=lambda n: (len(self._open[n].changed_files), n))
        obstacles: dict[int, list[Obstacle]] = {}
        for number in dependencies_first([*self._tested, *by_size], needs):
            issue = self._open[number]
            obstacles[number] = [*self._obstacles(issue), *self._held_parents(issue, obstacles)]

        last_to_change: dict[str, int] = {}
        pulls = []
        for number in sorted(obstacles, key=lambda number: bool(obstacles[number])):
            issue = self._open[number]
            after = list(dict.fromkeys([*needs[number], *filter(None, [issue.stacked_on])]))
            shared = [path for path in issue.changed_files if path in last_to_change]
            shared_files = {path: last_to_change[path] for path in shared[:_MOST_SHARED_FILES]}
            pulls.append(OpenPull(issue, obstacles[number], after, shared_files))
            last_to_change |= dict.fromkeys(issue.changed_files, number)
        return pulls

    def _needs(self, issue: IssueSummary) -> list[int]:
        numbers = [ref.removeprefix("#") for ref in issue.depends_on]
        return [int(n) for n in numbers if n.isdecimal() and int(n) in self._open]

    def _held_parents(
        self, issue: IssueSummary, obstacles: Mapping[int, list[Obstacle]]
    ) -> Iterator[Obstacle]:
        held = [number for number in self._needs(issue) if obstacles.get(number)]
        if issue.stacked_on and issue.stacked_on not in self._open:
            held.append(issue.stacked_on)  # it still targets that branch, and not the base
        if held:
            refs = ", ".join(f"#{number}" for number in held)
            yield Obstacle("stacked", f"It builds on {refs}, and has to wait for that.")

    def _obstacles(self, issue: IssueSummary) -> Iterator[Obstacle]:
        pull = issue.pull
        if pull and pull.failing_checks:
            yield Obstacle("ci", f"Its CI fails: {', '.join(pull.failing_checks)}.")
        for clash in self._rehearsal.clashes_of(issue.number):
            if self._still_holds(clash):
                names = f": {', '.join(clash.names[:_MOST_NAMES])}" if clash.names else ""
                is_with_base = clash.kind == "conflict" and len(clash.issues) == 1
                kind: ObstacleKind = "conflict" if is_with_base else "clash"
                text = f"In the rehearsal, {clash.description}{names}."
                if not all(self._is_as_rehearsed(n) or self._is_merged(n) for n in clash.issues):
                    text += " There is a new commit since: `loop rehearse` tests that."
                yield Obstacle(kind, text)
        if pull and pull.conflicts:
            yield Obstacle("conflict", f"It conflicts with {pull.base or 'its base'}.")
        if issue.taken:
            yield Obstacle("taken", f"The loop leaves it alone: {issue.taken}.")
        elif issue.halt:
            yield Obstacle("hand-over", _sentence(issue.note))
        if issue.is_draft:
            yield Obstacle("draft", f"It is a draft: {issue.draft_reason}.")
        if not issue.taken and not issue.halt and issue.awaited_follow_up:
            yield Obstacle("follow-up", _sentence(issue.awaited_follow_up))

    def _still_holds(self, clash: Clash) -> bool:
        """A member that was merged has taken its side of the clash into the base.

        A new commit need not have mended it: only the next rehearsal can tell.
        """
        return all(number in self._open or self._is_merged(number) for number in clash.issues)

    def _is_as_rehearsed(self, number: int) -> bool:
        issue = self._open.get(number)
        return issue is not None and issue.head == self._rehearsal.heads.get(number)

    def _is_merged(self, number: int) -> bool:
        return number in self._by_number and self._by_number[number].state == "merged"


def _sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:].rstrip('.')}."
