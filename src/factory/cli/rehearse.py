"""`loop rehearse`"""

from typing import Annotated

from typer import Option

from factory.cli.options import Json, Project


def rehearse(
    again: Annotated[
        bool, Option("--again", help="Test once more what failed before, in case of a flake.")
    ] = False,
    as_json: Json = False,
    project: Project = None,
) -> int:
    """Test the loop's open pull requests merged together.
    Nothing is pushed or merged. Exits 1 on a clash.
    """
    from factory.app.rehearse import rehearse_now

    return rehearse_now(project, again=again, as_json=as_json)
