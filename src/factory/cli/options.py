"""The flags and arguments that several commands share."""

import re
from typing import Annotated

from typer import Argument, Option

from factory.model.errors import UsageError

Project = Annotated[
    str | None, Option("--project", metavar="projects/NAME", help="Work that clone, not the root.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
EveryProject = Annotated[bool, Option("--all", help="The root, and every clone under projects/.")]
For = Annotated[
    str | None, Option("--for", metavar="8h", help="Take nothing new after so long: 90m, 8h, 2d.")
]
Hours = Annotated[
    str | None,
    Option("--hours", metavar="WINDOW", help='Start work only then: "Mon-Fri 09:00-17:00".'),
]
DryRun = Annotated[bool, Option("--dry-run", help="Say what would be taken, and do nothing.")]


def refuse_all_with_project(every: bool, project: str | None) -> None:
    if every and project:
        raise UsageError("--all covers every project: leave out --all or --project")


def parse_issue_number(given: str) -> int:
    """Returns the number in `12` or `#12`. Raises UsageError for anything else."""
    match = re.fullmatch(r"#?([1-9][0-9]{0,9})", given.strip())
    if not match:
        raise UsageError(f"{given!r} is no issue number: give one such as 12")
    return int(match[1])


Number = Annotated[
    int, Argument(metavar="N", parser=parse_issue_number, help="The issue's number.")
]
