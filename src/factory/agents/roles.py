"""Which agent does which job on an issue."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from factory.agents import make_agent
from factory.agents.protocol import Agent
from factory.config.agents import AgentSpec
from factory.config.load import Config
from factory.process.launcher import Launcher

Role = Literal["planner", "builder", "reviewer"]
ALL_ROLES: tuple[Role, ...] = ("planner", "builder", "reviewer")


@dataclass(frozen=True)
class Agents:
    planner: Agent  # it also refines
    builder: Agent
    reviewer: Agent
    ladder: tuple[Agent, ...] = ()  # the builders of `escalate_to`
    named: Mapping[str, Agent] = field(default_factory=dict)  # those that can build, in lower case

    def builder_for(self, rung: int, name: str = "") -> Agent:
        """`rung` counts the escalations. Before the first, `name` may choose the builder."""
        if rung and self.ladder:
            return self.ladder[min(rung, len(self.ladder)) - 1]
        return self.named.get(name, self.builder)


def make_agents(config: Config, launcher: Launcher) -> Agents:
    """Roles with the same setting share one agent, so that it is checked only once."""
    settings = config.settings
    made: dict[str, Agent] = {}

    def agent(spec: AgentSpec) -> Agent:
        return made.setdefault(spec.model_dump_json(), make_agent(spec, config, launcher))

    named = {name: spec for name, spec in settings.agents.items() if not spec.is_bare_model}
    return Agents(
        agent(settings.planner),
        agent(settings.agent),
        agent(settings.reviewer),
        ladder=tuple(map(agent, settings.escalate_to)),
        named={name.lower(): agent(spec) for name, spec in named.items()},
    )


def make_fallback(config: Config, launcher: Launcher) -> Agent | None:
    spec = config.settings.fallback_agent
    return make_agent(spec, config, launcher) if spec else None
