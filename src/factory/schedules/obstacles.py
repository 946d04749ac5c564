"""Finds, before a tick is paid for, what would keep it from doing its work."""

import os
from collections.abc import Iterator
from pathlib import Path

from factory.agents.claude import ClaudeAgent
from factory.agents.executable import why_it_cannot_start
from factory.agents.grants import command_pattern
from factory.config.agents import AgentSpec
from factory.config.load import Config
from factory.guard import programs
from factory.model.errors import TemporaryError, UsageError
from factory.process.access import hidden_paths
from factory.process.child import Child
from factory.process.environment import environment
from factory.schedules.schedule import Schedule
from factory.schedules.skills import skill_call
from factory.trackers import is_hosted, open_tracker
from factory.workspace.git import Git

_GH_TOKENS = ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
_USE_THE_FILE = "use --github, which needs no `gh`"


def refuse_unless_it_can_edit(config: Config) -> None:
    """Raises UsageError if a tick's change could never become a pull request."""
    settings = config.settings
    clone = config.paths.clone
    if not settings.test_command:
        raise UsageError(
            "--edit needs test_command, since every change is tested: "
            f"set it in {clone / 'loop.json'}, or run `loop init{config.paths.project_flag}`"
        )
    if is_hosted(settings.tracker) and not Git(clone).maybe("config", "remote.origin.url"):
        raise UsageError(
            f"--edit opens a pull request, and {clone} has no origin: "
            'run git remote add origin <its GitHub URL>, or set "tracker": "local" in loop.json'
        )


def reason_ticks_fail(config: Config, schedule: Schedule) -> str | None:
    """Returns what registering would refuse. It may have come about since, or be hand-written."""
    try:
        skill_call(config, schedule)
        if schedule.edit:
            refuse_unless_it_can_edit(config)
    except UsageError as error:
        return str(error)
    return None


def obstacles(config: Config, schedule: Schedule) -> Iterator[str]:
    """Yields a warning for each. It makes no request, and starts no agent."""
    if reason := reason_ticks_fail(config, schedule):
        yield f"its ticks will fail: {reason}"
    elif schedule.github or schedule.edit:
        try:
            open_tracker(config)
        except (UsageError, TemporaryError) as error:
            yield f"its ticks will fail, as the loop cannot reach GitHub: {error}"

    agent = config.settings.agent if schedule.edit else config.settings.planner
    if agent.kind == "ollama" and schedule.github:
        yield "ollama has no tools, so it cannot read the file of --github: change reader_agent"
    for grant in dict.fromkeys([*schedule.allow, *agent.allow]):
        if problem := _grant_problem(config, agent, grant):
            yield f"the grant {grant!r} cannot work: {problem}"


def _grant_problem(config: Config, agent: AgentSpec, grant: str) -> str | None:
    if agent.kind == "ollama":
        return "ollama has no tools: change reader_agent"
    if pattern := command_pattern(grant):
        return _command_problem(config, agent, pattern)
    if grant.startswith("mcp__"):
        return _server_problem(config, agent, grant.split("__")[1])
    if agent.kind == "codex":
        return "it names a tool of claude, and the agent is codex: grant a command instead"
    return None


def _command_problem(config: Config, agent: AgentSpec, pattern: str) -> str | None:
    words = programs.normalized(pattern.split())
    if not words:
        return None
    if agent.kind and programs.why_forbidden(words) == programs.NO_PUSH:
        return "the guard lets no agent push: use --edit, and the loop opens a pull request"

    clone = config.paths.clone
    variables = environment(config, Child((), clone, 0, sandboxed=False), {})
    missing = why_it_cannot_start(pattern, variables["PATH"], clone)
    if words[0] != "gh":
        return missing and f"{missing}: install it, or correct the grant"

    problems = [missing] if missing else []
    if not _gh_is_signed_in(config, variables):
        problems.append("gh has no sign-in that an agent can see")
    if not problems:
        return None
    return (
        f"{', and '.join(problems)}: {_USE_THE_FILE}, or give gh a sign-in in a folder that "
        "GH_CONFIG_DIR names, opened by pass_env and sandbox_paths"
    )


def _gh_is_signed_in(config: Config, variables: dict[str, str]) -> bool:
    """`variables` are those that an agent gets."""
    if any(map(variables.get, _GH_TOKENS)):
        return True
    usual = Path(variables.get("XDG_CONFIG_HOME") or Path.home() / ".config", "gh")
    hosts = Path(os.path.realpath(Path(variables.get("GH_CONFIG_DIR") or usual, "hosts.yml")))
    hidden = hidden_paths(config) if config.settings.sandbox_agents else []
    return os.access(hosts, os.R_OK) and not any(map(hosts.is_relative_to, hidden))


def _server_problem(config: Config, agent: AgentSpec, server: str) -> str | None:
    """Only claude's servers are known here, and only while `args` adds none."""
    if agent.kind != "claude" or any(arg.startswith("--mcp-config") for arg in agent.args):
        return None
    if server in ClaudeAgent.user_servers(config.paths.clone):
        return None
    return f"claude has no MCP server {server} in its user or local scope: run claude mcp add"
