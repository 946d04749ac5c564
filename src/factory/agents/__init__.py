"""The coding agents behind one protocol: each kind in `AGENT_KINDS`, and any command."""

from factory.agents.command import CommandAgent
from factory.agents.program import agent_class, agent_classes
from factory.agents.protocol import Agent
from factory.config.agents import AgentSpec
from factory.config.load import Config
from factory.process.launcher import Launcher


def make_agent(spec: AgentSpec, config: Config, launcher: Launcher) -> Agent:
    if spec.kind:
        return agent_class(spec.kind)(spec, config, launcher)
    return CommandAgent(spec, config, launcher)


def protected_paths() -> list[str]:
    """Returns gitignore-style patterns for the files in a repo that any known CLI obeys."""
    paths = [path for agent in agent_classes() for path in agent.protected_paths]
    return list(dict.fromkeys(paths))
