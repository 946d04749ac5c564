"""`loop schedule`

Each command imports what it needs when it runs, so that other commands start quickly.
"""

from typing import Annotated, Literal

from typer import Argument, Context, Option, Typer

from factory.cli.options import For, Json, Project
from factory.config.paths import find_paths

schedule = Typer(help="Run prompts on a schedule.", rich_markup_mode=None)

Id = Annotated[str, Argument(metavar="ID", help="A loop's id or a cron's name.")]
Prompt = Annotated[str, Argument(help="What the agent should do, or a skill: /name args.")]
Allow = Annotated[
    list[str] | None, Option("--allow", metavar="GRANT", help="A command or MCP tool. Repeatable.")
]
GitHub = Annotated[bool, Option("--github", help="Tell it the open issues and pull requests.")]
Edits = Annotated[bool, Option("--edit", help="Let it change files, for one pull request.")]
NoCanary = Annotated[bool, Option("--no-canary", help="Store the prompt without the canary.")]


@schedule.callback(invoke_without_command=True)
def _help(context: Context) -> None:
    if context.invoked_subcommand is None:
        print(context.get_help())


@schedule.command()
def every(
    interval: Annotated[str, Argument(help="30s, 5m, 1h or 1d.")],
    prompt: Prompt,
    end: Annotated[
        str | None, Option("--end", metavar="ISO", help="End then, if that is sooner.")
    ] = None,
    allow: Allow = None,
    github: GitHub = False,
    edits: Edits = False,
    no_canary: NoCanary = False,
    project: Project = None,
) -> None:
    """Register a loop that ends after 3 days at most."""
    from factory.app.schedule_commands import Powers, ScheduleCommands

    powers = Powers(allow, github, edits)
    ScheduleCommands(project).every(interval, prompt, end, powers, canary=not no_canary)


@schedule.command()
def add(
    name: str,
    interval: Annotated[str, Argument(help='1h, or a cron expression such as "0 9 * * 1-5".')],
    prompt: Prompt,
    allow: Allow = None,
    github: GitHub = False,
    edits: Edits = False,
    no_canary: NoCanary = False,
    project: Project = None,
) -> None:
    """Write a durable cron, which never expires, to config.json."""
    from factory.app.schedule_commands import Powers, ScheduleCommands

    powers = Powers(allow, github, edits)
    ScheduleCommands(project).add(name, interval, prompt, powers, canary=not no_canary)


@schedule.command()
def at(
    time: Annotated[str, Argument(help='An ISO time, 15:00, 3pm, "tomorrow 9am" or 20m.')],
    prompt: Prompt,
    name: Annotated[
        str | None, Option("--name", help="Its name; by default one is made up.")
    ] = None,
    allow: Allow = None,
    github: GitHub = False,
    edits: Edits = False,
    project: Project = None,
) -> None:
    """Write a one-shot to config.json."""
    from factory.app.schedule_commands import Powers, ScheduleCommands

    powers = Powers(allow, github, edits)
    ScheduleCommands(project).at(time, prompt, name, powers)


@schedule.command("list")
def list_(as_json: Json = False, project: Project = None) -> None:
    """List every schedule, with its latest answer."""
    from factory.app.schedule_commands import ScheduleCommands

    ScheduleCommands(project).list_all(as_json)


@schedule.command()
def show(name: Id, as_json: Json = False, project: Project = None) -> None:
    """Print a schedule's prompt and ticks."""
    from factory.app.schedule_commands import ScheduleCommands

    ScheduleCommands(project).show(name, as_json)


@schedule.command()
def pause(
    name: Id,
    in_flight: Annotated[
        list[str] | None,
        Option("--in-flight", metavar="WORK", help="A branch or path to come back to. Repeatable."),
    ] = None,
    project: Project = None,
) -> None:
    """Pause a schedule. A loop's cap does not move."""
    from factory.app.schedule_commands import ScheduleCommands

    ScheduleCommands(project).pause(name, in_flight or [])


@schedule.command()
def resume(name: Id, project: Project = None) -> None:
    """Resume a schedule. If it is overdue, it fires once."""
    from factory.app.schedule_commands import ScheduleCommands

    ScheduleCommands(project).resume(name)


@schedule.command()
def edit(
    name: Id,
    prompt: Annotated[str | None, Option("--prompt")] = None,
    interval: Annotated[
        str | None, Option("--interval", help="For a cron, also a cron expression.")
    ] = None,
    time: Annotated[str | None, Option("--at", help="A one-shot's new time.")] = None,
    allow: Annotated[
        list[str] | None, Option("--allow", help='Replaces the grants; "" removes them.')
    ] = None,
    github: Annotated[
        bool | None, Option("--github/--no-github", help="Tell it what is open on GitHub, or not.")
    ] = None,
    edits: Annotated[
        bool | None, Option("--edit/--no-edit", help="Let it change files, or only read.")
    ] = None,
    sees: Annotated[
        Literal["files", "commit"] | None,
        Option("--sees", help="The clone's files as they are, or only committed work."),
    ] = None,
    canary: Annotated[
        bool | None, Option("--canary/--no-canary", help="Append the canary, or take it off.")
    ] = None,
    project: Project = None,
) -> None:
    """Change a schedule. Its id, its ticks and a loop's cap stay."""
    from factory.app.schedule_commands import Powers, ScheduleCommands

    powers = Powers(allow, github, edits, sees)
    ScheduleCommands(project).edit(name, prompt, interval, time, powers, canary)


@schedule.command()
def track(name: Id, project: Project = None) -> None:
    """Adopt a schedule that the history does not know, such as one written by hand."""
    from factory.app.schedule_commands import ScheduleCommands

    ScheduleCommands(project).track(name)


@schedule.command()
def stop(name: Id, project: Project = None) -> None:
    """End a schedule for good. Its ticks are kept; a cron leaves config.json."""
    from factory.app.schedule_commands import ScheduleCommands

    ScheduleCommands(project).stop(name)


@schedule.command()
def run(length: For = None, project: Project = None) -> None:
    """Fire ticks as they come due, until `loop stop`."""
    from factory.app.schedule_ticks import keep_firing

    keep_firing(project, length)


@schedule.command()
def tick(project: Project = None) -> None:
    """Fire what is due, and exit."""
    from factory.app.schedule_ticks import fire_due

    fire_due(project)


@schedule.command()
def install(
    kind: Annotated[Literal["systemd", "launchd", "cron"] | None, Argument()] = None,
    project: Project = None,
) -> None:
    """Print a system timer that calls `schedule tick` every minute."""
    from factory.schedules.timers import default_timer, timer_definition

    print(timer_definition(kind or default_timer(), find_paths(project)))


@schedule.command("archive-history")
def archive_history(project: Project = None) -> None:
    """Move history.jsonl to a dated .jsonl.gz."""
    from factory.state import events

    paths = find_paths(project)
    if (paths.state / "history.jsonl").exists():
        print(f"Archived to {events.archive_history(paths)}.")
    else:
        print("There is no history to archive.")
