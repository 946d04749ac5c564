"""`loop stats`"""

import json
from dataclasses import asdict
from typing import Annotated

from typer import Option

from factory.cli.options import Json, Project
from factory.config.paths import find_paths
from factory.model.clock import iso, now, parse_duration
from factory.state.files import VERSION


def stats(
    since: Annotated[
        str, Option("--since", metavar="30d", help="How far back to look: 12h, 30d.")
    ] = "30d",
    as_json: Json = False,
    project: Project = None,
) -> None:
    """Outcomes and cost, by builder and by ticket type. It needs no network."""
    from factory.issues.outcomes.scoreboard import read_scoreboard
    from factory.ui.stats import stats_lines

    start = now() - parse_duration(since, "--since")
    board = read_scoreboard(find_paths(project), start)
    if as_json:
        print(json.dumps({"version": VERSION, "since": iso(start), **asdict(board)}))
    else:
        print("\n".join(stats_lines(board, since.strip())))
