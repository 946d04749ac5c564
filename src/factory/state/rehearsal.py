"""`rehearsal.json`: what came of testing the loop's open pull requests merged together."""

from dataclasses import dataclass, field
from typing import Literal

from factory.config.paths import Paths
from factory.state.stored import read_stored, write_stored

_FILE = "rehearsal.json"


@dataclass(frozen=True)
class Clash:
    """A smallest set that goes wrong on the base. One issue alone clashes with the base itself."""

    issues: tuple[int, ...]
    kind: Literal["tests", "conflict"]
    names: tuple[str, ...] = ()  # of the failing tests, or of the files that conflict
    output: str = ""  # the end of the tests' output

    @property
    def description(self) -> str:
        refs = [f"#{issue}" for issue in self.issues]
        if len(refs) == 1 and self.kind == "tests":
            return f"{refs[0]} fails the tests on the present base"
        if len(refs) == 1:
            return f"{refs[0]} conflicts with the base"
        how = "fail the tests together" if self.kind == "tests" else "conflict with each other"
        return f"{', '.join(refs[:-1])} and {refs[-1]} {how}"


@dataclass(frozen=True)
class Rehearsal:
    base: str  # a commit
    heads: dict[int, str]  # the commit of each issue's open pull request
    order: tuple[int, ...] = ()  # the issues that pass together, in the order that was tested
    clashes: tuple[Clash, ...] = ()
    problem: str = ""  # why nothing could be found out
    at: str = ""
    told: dict[int, int] = field(default_factory=dict)  # by issue: a pull request with a comment

    def clashes_of(self, issue: int) -> list[Clash]:
        return [clash for clash in self.clashes if issue in clash.issues]

    def fails_alone(self, issue: int, head: str) -> bool:
        """True if that commit fails the tests once it is merged onto `base`."""
        clashes = self.clashes_of(issue) if self.heads.get(issue) == head else []
        return any(clash.kind == "tests" and len(clash.issues) == 1 for clash in clashes)


def read_rehearsal(paths: Paths) -> Rehearsal | None:
    return read_stored(paths.state / _FILE, Rehearsal)


def write_rehearsal(paths: Paths, rehearsal: Rehearsal) -> None:
    write_stored(paths.state / _FILE, rehearsal)
