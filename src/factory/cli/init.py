"""`loop init`"""

import sys
from typing import Annotated

from typer import Option, confirm

from factory.cli.options import Project
from factory.config.paths import find_paths
from factory.text.plain import one_line


def init(
    yes: Annotated[bool, Option("--yes", "-y", help="Agree to all that it proposes.")] = False,
    project: Project = None,
) -> None:
    """Set a repo up: loop.json, the issue template, steering, skills and labels.
    It never overwrites.
    """
    from factory.config.load import load_config
    from factory.onboarding.set_up import set_up

    def agrees(question: str) -> bool:
        if yes:
            return True
        return sys.stdin.isatty() and confirm(one_line(question))

    config = load_config(find_paths(project))
    for line in set_up(config, agrees=agrees):
        print(one_line(line))
