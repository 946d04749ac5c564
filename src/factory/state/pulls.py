"""`issue-N/following.json`: the issue's open pull request, as the loop last saw it.

The file is there from the opening of the pull request until its end is logged.
"""

from dataclasses import dataclass
from pathlib import Path

from factory.config.paths import Paths
from factory.state.files import issue_files
from factory.state.stored import read_stored, write_stored

_FILE = "following.json"


@dataclass(frozen=True)
class PullState:
    pull: int  # its number; until a poll has seen it, nothing else is known
    url: str = ""
    title: str = ""
    head: str = ""
    base: str = ""
    draft: bool | None = None
    checks_known: bool = False
    failing_checks: tuple[str, ...] = ()
    running_checks: tuple[str, ...] = ()
    conflicts: bool = False  # with its base
    taken: str = ""  # why a person has it, as a clause
    has_feedback: bool = False  # which the loop has not answered
    changes_requested_by: tuple[str, ...] = ()  # the maintainers whose last verdict that is
    gets_follow_ups: bool = True
    reran_checks_of: str = ""  # the head whose failed jobs the loop has run again


def read_pull_state(issue_folder: Path) -> PullState | None:
    return read_stored(issue_folder / _FILE, PullState)


def write_pull_state(issue_folder: Path, state: PullState) -> None:
    write_stored(issue_folder / _FILE, state)


def delete_pull_state(issue_folder: Path) -> None:
    (issue_folder / _FILE).unlink(missing_ok=True)


def read_pull_states(paths: Paths) -> dict[int, PullState]:
    """By issue."""
    states = {}
    for number, _ in issue_files(paths, _FILE):
        if state := read_pull_state(paths.issue_folder(number)):
            states[number] = state
    return states


def last_change(issue_folder: Path) -> float:
    """The Unix time when the loop last saw the pull request change, or 0."""
    try:
        return (issue_folder / _FILE).stat().st_mtime
    except OSError:
        return 0
