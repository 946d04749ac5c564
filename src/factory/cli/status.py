"""`loop status`"""

import json

from factory.cli.options import EveryProject, Json, Project, refuse_all_with_project
from factory.config.paths import Paths, find_paths
from factory.state.files import VERSION
from factory.text.plain import one_line


def status(
    as_json: Json = False,
    every: EveryProject = False,
    project: Project = None,
) -> None:
    """Say what the loop is doing and what it did. It changes nothing, and needs no network."""
    from factory.app.status import project_status
    from factory.ui.status_text import status_lines

    refuse_all_with_project(every, project)
    paths = find_paths(project)
    if every:
        _print_every_project(paths, as_json)
    elif as_json:
        print(json.dumps(project_status(paths)))
    else:
        print("\n".join(status_lines(project_status(paths))))


def _print_every_project(root: Paths, as_json: bool) -> None:
    from factory.app.status import every_project_status
    from factory.ui.status_text import status_lines

    statuses = every_project_status(root)
    if as_json:
        projects = [{"project": paths.project, **found} for paths, found in statuses.items()]
        print(json.dumps({"version": VERSION, "projects": projects}))
        return

    for paths, found in statuses.items():
        name = f"projects/{paths.project}" if paths.project else paths.root.name
        print(one_line(name))
        for line in status_lines(found):
            print(f"  {line}")
