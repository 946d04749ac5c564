"""The `loop` command. Each subcommand has a module that parses its arguments, calls and prints.

Every start imports all of these modules. So a command imports the code that does its work inside
its function: PyGithub, GitPython, rich and the like would take `loop status` past half a second.
"""

import errno
import importlib.metadata
import io
import os
import sys
import traceback
from typing import Annotated

import typer

from factory.model.errors import GaveUp, PermanentError, TemporaryError, UsageError
from factory.text.plain import one_line

# In the order of `--help`. The command `x` is the function or Typer group `x` in cli/x.py.
COMMANDS = [
    "demo",
    "init",
    "doctor",
    "check",
    "refine",
    "issue",
    "label",
    "retry",
    "takeover",
    "run",
    "review",
    "rehearse",
    "start",
    "stop",
    "pause",
    "resume",
    "status",
    "watch",
    "show",
    "report",
    "stats",
    "lessons",
    "schedule",
    "health",
    "design",
    "fleet",
    "completion",
]

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for _name in COMMANDS:
    _command = getattr(importlib.import_module(f"factory.cli.{_name}"), _name)
    if isinstance(_command, typer.Typer):
        app.add_typer(_command, name=_name)
    else:
        app.command(_name)(_command)


@app.callback(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
def _loop(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Turns labelled GitHub issues into tested, reviewed pull requests. It never merges."""
    if version:
        print(f"loop-factory {importlib.metadata.version('loop-factory')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def main() -> None:
    """Runs the command line. Any error becomes one line on stderr, and exit status 2."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace", line_buffering=True)

    try:
        sys.exit(app(prog_name="loop", standalone_mode=False))
    except (KeyboardInterrupt, typer.Abort):
        sys.exit(130)
    except Exception as error:
        if os.environ.get("LOOP_DEBUG"):
            traceback.print_exc()
        print(f"ERROR {one_line(_explain(error), 2000)}", file=sys.stderr)
        sys.exit(1 if isinstance(error, GaveUp) else 2)


def _explain(error: Exception) -> str:
    if isinstance(error, UsageError | PermanentError | GaveUp):
        return str(error)
    if isinstance(error, TemporaryError):
        return f"{error}: check the network, and try again"
    if isinstance(error, typer.TyperException):
        return f"{error.format_message().rstrip('.')}: see `loop --help`"
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"the disk is full ({error.strerror}): free some space"
    if isinstance(error, OSError) and error.filename:
        return f"cannot use {error.filename}: {error.strerror}"
    return (
        f"the loop failed with {error!r}: "
        "run it again with LOOP_DEBUG=1, and report what that prints"
    )
