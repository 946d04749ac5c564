"""`issue-N/ended.json`: how each of the issue's pull requests ended."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from factory.state.stored import read_stored, write_stored

_FILE = "ended.json"


@dataclass(frozen=True)
class PullEnd:
    """None stands for what the loop could not find out."""

    pull: int | None  # its number
    state: Literal["merged", "closed"]
    at: str = ""
    head: str = ""
    person_committed: bool | None = None
    changes_requested: bool | None = None

    @property
    def was_corrected(self) -> bool | None:
        signs = (self.person_committed, self.changes_requested)
        if any(signs):
            return True
        return None if None in signs else False


@dataclass(frozen=True)
class _EndsFile:
    pulls: list[PullEnd]


def read_pull_ends(issue_folder: Path) -> list[PullEnd]:
    stored = read_stored(issue_folder / _FILE, _EndsFile)
    return stored.pulls if stored else []


def save_pull_end(issue_folder: Path, end: PullEnd) -> None:
    """A pull request that was reopened keeps only its last end."""
    others = [each for each in read_pull_ends(issue_folder) if each.pull != end.pull]
    write_stored(issue_folder / _FILE, _EndsFile([*others, end]))
