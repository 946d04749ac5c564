"""`loop report`"""

import atexit
import gc
import json
from pathlib import Path
from typing import Annotated

from typer import Option

from factory.cli.options import EveryProject, Json, Project, refuse_all_with_project
from factory.config.paths import find_paths
from factory.model.clock import now, parse_duration
from factory.model.errors import UsageError
from factory.text.plain import one_line


def report(
    since: Annotated[
        str, Option("--since", metavar="12h", help="How far back to look: 90m, 12h, 7d.")
    ] = "12h",
    html: Annotated[
        Path | None, Option("--html", metavar="FILE", help="Write it there, as one web page.")
    ] = None,
    as_json: Json = False,
    every: EveryProject = False,
    project: Project = None,
) -> None:
    """The morning page: what needs you, pull requests, blocks and spend. It needs no network."""
    # The process is short, and walking all that it imports for garbage would add a fifth to it.
    gc.disable()
    atexit.register(gc.freeze)
    from factory.ui import report_pages as pages
    from factory.ui.report import Report
    from factory.ui.report_json import every_report_data, report_data

    refuse_all_with_project(every, project)
    paths = find_paths(project)
    start = now() - parse_duration(since, "--since")
    reports = [Report(each, start) for each in [paths, *(paths.projects() if every else [])]]
    first = reports[0]

    if html:
        _write(html, pages.every_report_html(reports) if every else pages.report_html(first))
    if as_json:
        print(json.dumps(every_report_data(reports) if every else report_data(first)))
    elif html:
        headline = pages.headline_of_all(reports) if every else first.headline
        print(one_line(f"{headline}: {html.resolve().as_uri()}"))
    else:
        print(pages.every_report_text(reports) if every else pages.report_text(first), end="")


def _write(file: Path, page: str) -> None:
    try:
        file.write_text(page, encoding="utf-8")
    except OSError as error:
        problem = f"--html {file} cannot be written ({error.strerror})"
        raise UsageError(f"{problem}: name a file in a folder that exists") from None
