"""`loop takeover`"""

from factory.cli.options import Number, Project
from factory.config.paths import find_paths


def takeover(number: Number, project: Project = None) -> int:
    """Put an issue's latest work on a local branch, and make the loop leave it alone.
    `loop retry` gives it back.
    """
    from factory.config.load import load_config
    from factory.issues.queue.takeover import take_over_issue

    for line in take_over_issue(load_config(find_paths(project)), number):
        print(line)
    return 0
