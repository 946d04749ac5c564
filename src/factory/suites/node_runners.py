"""Proposals for Node's own runner, Vitest and Jest."""

import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from factory.config.files import read_json_object
from factory.suites.proposal import Proposal

# For each way to run the test script: how arguments are passed to it, and how a tool is run.
_MANAGERS = {
    "npm test": ("npm test --", "npx --no-install"),
    "npm run test": ("npm run test --", "npx --no-install"),
    "pnpm test": ("pnpm test", "pnpm exec"),
    "yarn test": ("yarn test", "yarn run"),
    "bun run test": ("bun run test", "bun run"),
}
_WORD = re.compile(r"""(?:[^\s"';&|<>]|"[^"]*"|'[^']*')+|[;&|<>]+""")
_ASSIGNMENT = re.compile(r"\w+=")
_TAKES_VALUE = re.compile(
    r"-[rCcwt]|--(import|require|(experimental-)?loader|conditions|env-file|test-concurrency"
    r"|test-timeout|test-name-pattern|config|project|root|rootDir|dir|env|environment|mode|pool"
    r"|exclude|reporters?|maxWorkers|testTimeout)"
)


@dataclass(frozen=True)
class _Runner:
    call: re.Pattern[str]  # finds it in a shell line
    variables: str = ""  # what goes in front of the command
    options: str = ""  # what goes after it
    files: str = "{files}"


# Options would have to precede the script's own paths, so they go in a variable.
_NODE = _Runner(
    re.compile(r"(?<![\w=-])(?<!--import )(?<!--loader )(node|tsx)(?= (?:[^;&|]* )?--test(?: |$))"),
    variables=(
        'NODE_OPTIONS="$NODE_OPTIONS ${LOOP_TEST_REPORT:+--test-reporter=spec'
        " --test-reporter-destination=stdout --test-reporter=junit"
        ' --test-reporter-destination=$LOOP_TEST_REPORT}"'
    ),
)
_VITEST = _Runner(
    re.compile(r"(?<![\w.-])vitest( run)?(?= |$)"),
    options=(
        "${LOOP_TEST_REPORT:+--reporter=default --reporter=junit"
        ' --outputFile.junit="$LOOP_TEST_REPORT"}'
    ),
)
_JEST = _Runner(
    re.compile(r"(?<![\w.-])jest(\.js)?(?= |$)"),
    variables=(
        'JEST_JUNIT_OUTPUT_FILE="$LOOP_TEST_REPORT" JEST_JUNIT_ADD_FILE_ATTRIBUTE=true'
        " JEST_JUNIT_REPORT_TEST_SUITE_ERRORS=true"
    ),
    options="${LOOP_TEST_REPORT:+--reporters=default --reporters=jest-junit}",
    files="--runTestsByPath {files}",
)


def propose_for_node(clone: Path, command: str) -> Proposal | None:
    """None unless the command or its script starts one of these runners once, or hides one."""
    package = read_json_object(clone / "package.json") if (clone / "package.json").exists() else {}
    script = package.get("scripts", {}).get("test", "") if command in _MANAGERS else command
    calls = [
        (each, call) for each in (_NODE, _VITEST, _JEST) for call in each.call.finditer(script)
    ]
    if not calls and command in _MANAGERS:
        return _for_a_hidden_runner(package, command)
    if len(calls) != 1:
        return None
    [(runner, call)] = calls
    with_arguments, tool = _MANAGERS.get(command, (command, ""))

    missing = _what_is_missing(runner, package, script, call.end(), is_script=bool(tool))
    variables, options = ("", "") if missing else (runner.variables, runner.options)
    test = _line(variables, with_arguments if options else command, options)

    only = _without_paths(script, call, with_arguments, tool)
    files = only and _line(variables, only, options, runner.files)
    return Proposal(test, files, missing=missing)


def _for_a_hidden_runner(package: dict[str, Any], command: str) -> Proposal | None:
    """For a script such as `run-s lint unit`, which may not pass options on to the runner."""
    _, tool = _MANAGERS[command]
    for name, call in (("vitest", "vitest run"), ("jest", "jest")):
        if name in package.get("devDependencies", {}):
            missing = f"make test_command start {name} itself, as in `{tool} {call}`"
            return Proposal(command, missing=missing)
    return None


def _what_is_missing(
    runner: _Runner, package: dict[str, Any], script: str, end: int, *, is_script: bool
) -> str:
    packages = {**package.get("dependencies", {}), **package.get("devDependencies", {})}
    if runner is _JEST and "jest-junit" not in packages:
        return "add jest-junit to devDependencies"
    if runner is _NODE and re.search(r"--test-reporter|NODE_OPTIONS=", script):
        return (
            "give node --test-reporter=junit --test-reporter-destination=$LOOP_TEST_REPORT, "
            "with a destination for each other reporter"
        )
    is_out_of_reach = runner.options and _has_operator(script[end:])
    if is_out_of_reach or (runner.variables and not is_script and _has_operator(script)):
        return f"run the runner as: {_line(runner.variables, '<runner>', runner.options)}"
    return ""


def _without_paths(script: str, call: re.Match[str], with_arguments: str, tool: str) -> str | None:
    """A command that runs just the files which are put after it. None if there is none."""
    if _has_operator(script[call.end() :]):
        return None
    words = _WORD.findall(script[call.end() :])
    options = [
        word
        for previous, word in pairwise(["", *words])
        if word.startswith("-") or _TAKES_VALUE.fullmatch(previous)
    ]
    if "cd" in _WORD.findall(script):  # the files are named from the top folder
        return None
    if options == words:
        return with_arguments
    if _has_operator(script):
        return None

    start = _WORD.findall(script[: call.end()])
    program = next(index for index, word in enumerate(start) if not _ASSIGNMENT.match(word))
    if start[program] != "node":
        start.insert(program, tool)
    return _line(*start, *options)


def _has_operator(line: str) -> bool:
    return any(word[0] in ";&|<>" for word in _WORD.findall(line))


def _line(*parts: str) -> str:
    return " ".join(filter(None, parts))
