"""`loop lessons`"""

import json
from typing import Annotated

from typer import Argument, Context, Typer

from factory.cli.options import Json, Project
from factory.cli.output import warn
from factory.config.paths import find_paths
from factory.state.files import VERSION
from factory.text.plain import one_line

lessons = Typer(rich_markup_mode=None)


@lessons.callback(invoke_without_command=True)
def _list(context: Context, as_json: Json = False, project: Project = None) -> None:
    """List what the loop has learned from maintainers, or forget a lesson."""
    from factory.config.load import load_config
    from factory.ui.lessons import lesson_lines, lesson_rows

    if context.invoked_subcommand:
        context.obj = project
        return
    config = load_config(find_paths(project))
    if as_json:
        print(json.dumps({"version": VERSION, "lessons": lesson_rows(config)}))
    else:
        print("\n".join(lesson_lines(config)))


@lessons.command()
def drop(
    context: Context,
    id: Annotated[str, Argument(metavar="ID", help="As `loop lessons` lists it.")],
    project: Project = None,
) -> None:
    """Forget a lesson for good: it is not learned again."""
    from factory.issues.lessons.book import drop_lesson

    lesson = drop_lesson(find_paths(project or context.obj), id, warn)
    print(one_line(f"Dropped lesson {lesson.id}: {lesson.text}"))
