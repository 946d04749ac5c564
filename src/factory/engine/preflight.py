"""The checks of the machine that both start-up and `doctor` make."""

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from factory.agents.protocol import Agent
from factory.agents.roles import Agents, make_fallback
from factory.config.load import Config
from factory.engine.briefing import own_steering, steering
from factory.model.checks import Check
from factory.model.errors import UsageError
from factory.model.hosts import parse_host
from factory.process.launcher import Launcher
from factory.workspace.git import installed_version

_OLDEST_GIT = (2, 38)  # the first with `merge-tree --write-tree`
_FIRST_UNPRIVILEGED_PORT = 1024


def machine_checks(
    config: Config, launcher: Launcher, builder: Agent | None, readers: Sequence[Agent]
) -> list[Check]:
    """Checks git, the steering files, the sandbox, its network and each agent that will run."""
    checks = [_check_git(), _check_steering(config.paths.root), *_sandbox_checks(config, launcher)]
    if launcher.closes_network:
        checks += [_check_network(config, launcher), *_loopback_warnings(config)]
    if builder:
        checks += builder.checks(builds=True)
    for reader in dict.fromkeys(readers):
        if reader is not builder:
            checks += reader.checks(builds=False)
    if (builder or readers) and (fallback := make_fallback(config, launcher)):
        spec = config.settings.fallback_agent
        checks += fallback.checks(builds=bool(builder and spec and not spec.is_bare_model))
    return list(dict.fromkeys(checks))


def queue_checks(config: Config, launcher: Launcher, agents: Agents) -> list[Check]:
    """As `machine_checks`, for every agent that may work an issue."""
    checks = machine_checks(config, launcher, agents.builder, [agents.planner, agents.reviewer])
    for builder in dict.fromkeys([*agents.ladder, *agents.named.values()]):
        if builder is not agents.builder:
            found = builder.checks(builds=True)
            # Only a label can choose the others, so the queue can do without them.
            checks += found if builder in agents.ladder else map(_at_most_a_warning, found)
    return list(dict.fromkeys(checks))


def _at_most_a_warning(check: Check) -> Check:
    return replace(check, level="WARN") if check.level == "FAIL" else check


def _check_git() -> Check:
    version = installed_version()
    major_and_minor = tuple(int(number) for number in re.findall(r"\d+", version)[:2])
    if major_and_minor >= _OLDEST_GIT:
        return Check("OK", "git", version)
    problem = f"{version} is too old" if version else "it is not on PATH"
    return Check("FAIL", "git", problem, "install git 2.38 or later")


def _check_steering(root: Path) -> Check:
    try:
        steering(root)
    except UsageError as error:
        return Check("FAIL", "steering", str(error))
    source = "the repo's own" if own_steering(root) else "the packaged files"
    return Check("OK", "steering", source)


def _sandbox_checks(config: Config, launcher: Launcher) -> list[Check]:
    settings = config.settings
    if not (settings.sandbox_agents or settings.sandbox_commands):
        return [Check("OK", "sandbox", "turned off by sandbox_agents and sandbox_commands")]

    trial = launcher.sandbox_trial()
    if not trial.problem:
        return list(trial.failed_checks) or [Check("OK", "sandbox", "it works")]
    if settings.require_sandbox:
        return [Check("FAIL", "sandbox", f"require_sandbox is set, but {trial.problem}", trial.fix)]
    if launcher.closes_network:  # nothing will run without one, and the network's check says so
        return []
    message = f"agents and commands run without one, as {trial.problem}"
    return [Check("WARN", "sandbox", message, trial.fix)]


def _check_network(config: Config, launcher: Launcher) -> Check:
    refusal = "network_allow cannot be enforced"
    for key in ("sandbox_agents", "sandbox_commands"):
        if not getattr(config.settings, key):
            fix = f"set {key} to true, or remove network_allow"
            return Check("FAIL", "network", f"{refusal}, as {key} is false", fix)

    trial = launcher.sandbox_trial()
    if trial.problem:
        fix = f"{trial.fix}; or remove network_allow"
        return Check("FAIL", "network", f"{refusal}, as {trial.problem}", fix)
    return launcher.network_trial()


def _loopback_warnings(config: Config) -> Iterator[Check]:
    """Names the entries that do less than they seem to, as programs ask no proxy for localhost."""
    for host in map(parse_host, config.settings.network_allow or ()):
        if not host.is_loopback:
            continue
        message = f"{host} is open only to programs that ask the proxy for it, and most do not"
        if host.port is None:
            yield Check("WARN", "network_allow", message, "list each port, as in localhost:5432")
        elif host.port < _FIRST_UNPRIVILEGED_PORT and sys.platform == "linux":
            yield Check("WARN", "network_allow", message, "move the server to a port above 1023")
