"""`loop retry`"""

from typing import Annotated

from typer import Option

from factory.cli.options import Number, Project
from factory.config.paths import find_paths


def retry(
    number: Number,
    note: Annotated[
        str, Option("--note", metavar="TEXT", help="For the agents. It is posted on the issue.")
    ] = "",
    project: Project = None,
) -> int:
    """Give a blocked, asking or taken issue back to the loop.
    Exits 1 if it needs the ready label by hand.
    """
    from factory.config.load import load_config
    from factory.issues.queue.retry import retry_issue

    is_queued, message = retry_issue(load_config(find_paths(project)), number, note)
    print(message)
    return 0 if is_queued else 1
