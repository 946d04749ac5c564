"""What one run of an agent CLI may do, and the hook that enforces it."""

import json
import re
import shlex
import sys
from dataclasses import replace
from itertools import dropwhile
from pathlib import Path

from pathspec import GitIgnoreSpec

import factory
from factory.agents.program import Program, agent_classes
from factory.agents.protocol import Request
from factory.config.agents import AgentSpec
from factory.config.load import Config
from factory.guard.policy import Policy
from factory.guard.shell import ASSIGNMENT, split
from factory.process.child import Child

_PACKAGE = Path(factory.__file__).parent
# The command that runs one of the loop's own scripts, and what the sandbox must show for that.
PYTHON = (str(Path(sys.executable).resolve()), "-I", "-S")
PYTHON_FILES = (_PACKAGE, Path(sys.base_prefix))
HOOK_SECONDS = 60  # longer than the guard's own time limit

# An `allow` entry in claude's syntax. Any other entry is the start of a command.
_TOOL_RULE = re.compile(
    r"mcp__\S+"  # a tool of an MCP server
    r"|[A-Z]\w*\(.*\)"  # a tool with a pattern, such as Bash(npm run *)
    r"|Bash|Read|Web(Fetch|Search)",
    re.DOTALL,
)
_TEST_RUNNER = re.compile(r"test|spec|jest|mocha|[nt]ox$|phpunit")
# The steps that read the loop's own work on an approved issue, and so may run its tests.
_INVESTIGATING_STEPS = ("plan", "review")


def policy_for(
    spec: AgentSpec, request: Request, config: Config, *, sandboxed: bool, guarded: bool = True
) -> Policy:
    """Returns what the guard allows in this run.

    `sandboxed` is True inside the loop's sandbox. `guarded` is False if `args` drop the guard.
    """
    settings = config.settings
    builds = request.step == "build"
    investigates = sandboxed and guarded and request.step in _INVESTIGATING_STEPS
    runs_tests = builds or investigates

    # A refiner may read text that nobody has approved, so it is granted nothing.
    entries = [] if request.step == "refine" else [*spec.allow, *request.allow]
    commands = []
    tools = []
    for entry in entries:
        if pattern := _command_pattern(entry):
            commands.append(pattern)
        else:
            tools.append(entry)
    if runs_tests:
        for line in filter(None, [settings.test_command, settings.test_files_command]):
            commands += _test_command_patterns(line)

    has_private_tmp = sandboxed and sys.platform == "linux"
    return Policy(
        worktree=str(request.cwd),
        scratch=["/tmp"] if has_private_tmp else [],
        denied=_denied_regexes(request),
        secrets=_secret_files(config),
        edits=builds,
        installs=builds and settings.allow_lockfile_changes,
        any_command=builds and sandboxed,
        commands=list(dict.fromkeys(commands)),
        tools=tools,
        test_command=(settings.test_command or "") if runs_tests else "",
        investigates=investigates,
    )


def guarded_child(
    program: Program, command: list[str], request: Request, policy: Policy, mark: Path
) -> Child:
    """Returns a child in which the hook can run, and create the file `mark`.

    If the agent may neither edit nor run granted commands, its checkout is read-only.
    """
    readable = list(PYTHON_FILES)
    if not policy.edits and not policy.commands:
        readable.append(request.cwd)
    elif policy.investigates:
        # The loop undoes a reader's changes to the files, but not those to git's config or refs.
        readable.append(request.cwd / ".git")
    return replace(program.child(command, request.cwd), readable=readable, writable=[mark.parent])


def granted_servers(policy: Policy) -> list[str]:
    """Returns the name of each MCP server that has a granted tool."""
    return [rule.split("__")[1] for rule in policy.tools if rule.startswith("mcp__")]


def hook_command(policy: Policy, mark: Path) -> str:
    """Returns the shell line that creates the file `mark` and runs the guard on one tool call.

    The CLIs let a call run unless its hook exits 2 with a message. So the line turns every other
    failure into that.
    """
    script = _PACKAGE / "guard" / "__main__.py"
    guard = shlex.join([*PYTHON, str(script), json.dumps(policy._asdict())])
    message = "The loop's guard failed, so the call is refused."
    refuse = f'{{ [ $? = 2 ] || echo "{message}" >&2; exit 2; }}'
    return f"true >> {shlex.quote(str(mark))}; {guard} || {refuse}"


def _denied_regexes(request: Request) -> list[tuple[str, bool]]:
    patterns = GitIgnoreSpec.from_lines(request.denied).patterns
    return [(pattern.regex.pattern, bool(pattern.include)) for pattern in patterns if pattern.regex]


def _secret_files(config: Config) -> list[str]:
    """Returns the user's `.env` files, and each known CLI's folder and token file."""
    paths = [folder.resolve() / ".env" for folder in (config.paths.root, config.paths.clone)]
    for agent in agent_classes():
        if agent.sign_in:
            folder = agent.sign_in.folder.resolve()
            paths += [folder, folder / agent.sign_in.token_file]
    return [str(path) for path in paths]


def _command_pattern(entry: str) -> str | None:
    """Returns an `allow` entry as a command pattern, or None if it is about another tool."""
    if not _TOOL_RULE.fullmatch(entry):
        return entry if entry.endswith("*") else f"{entry} *"

    tool, _, rest = entry.partition("(")
    if tool != "Bash":
        return None
    pattern = rest.removesuffix(")") or "*"
    return re.sub(r":\*$", " *", pattern)  # Bash(npm:*) means the same as Bash(npm *)


def _test_command_patterns(line: str) -> list[str]:
    """Returns a pattern for each command in the shell line."""
    patterns = []
    for command in split(line.replace("{files}", "*"), {}):
        words = [word for word in command.words if word not in ("(", ")")]
        if words:
            patterns.append(" ".join(_allow_any_runner_arguments(words)))
        # Variables that ask for the loop's report are of no use to an agent.
        is_for_report = "LOOP_TEST_REPORT" in line
        if is_for_report and (plain := list(dropwhile(ASSIGNMENT.fullmatch, words))):
            patterns.append(" ".join(_allow_any_runner_arguments(plain)))
    return patterns


def _allow_any_runner_arguments(words: list[str]) -> list[str]:
    """Replaces everything after the word that names a test runner with `*`."""
    for index, word in enumerate(words):
        if "=" not in word and _TEST_RUNNER.search(word):
            return [*words[: index + 1], "*"]
    return words
