"""Keeps each agent's outages apart, and says who can do a step meanwhile. It does no I/O."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta

from factory.agents.program import outage_key
from factory.agents.protocol import Agent
from factory.agents.roles import Role
from factory.config.settings import Settings
from factory.engine.outages import Outages, Pause


class Availability:
    """An agent is *stuck* while it is in an outage, and the fallback cannot stand in for it."""

    def __init__(self, settings: Settings, fallback: Agent | None) -> None:
        self.outages: dict[str, Outages] = defaultdict(Outages)  # by `Agent.outage_key`
        self._fallback = fallback
        spec = settings.fallback_agent
        self._fallback_builds = spec is not None and not spec.is_bare_model
        self._keys: dict[Role, str] = {
            "planner": outage_key(settings.planner),
            "builder": outage_key(settings.agent),
            "reviewer": outage_key(settings.reviewer),
        }
        self._builders: set[str] = set()  # the keys of the agents that were asked to edit

    def claim(self, job: str, agent: Agent, now: datetime, *, edits: bool) -> Agent | None:
        """The agent itself or else the fallback, whichever is in no outage or due for a probe."""
        if edits:
            self._builders.add(agent.outage_key)
        choices = [agent]
        if self._fallback and (self._fallback_builds or not edits):
            choices.append(self._fallback)
        for choice in choices:
            outages = self.outages[choice.outage_key]
            if not outages.pause(now) or outages.claim_probe(job, now):
                return choice
        return None

    def pause(self, now: datetime, role: Role | None = None) -> Pause | None:
        """The pause of that role's agent, or else of any that is stuck and has had work."""
        keys = [self._keys[role]] if role else [*self._keys.values(), *sorted(self._builders)]
        return next(filter(None, (self.why_stuck(key, now) for key in keys)), None)

    def holds_new_jobs(self, roles: Iterable[Role], now: datetime) -> bool:
        return any(self.must_wait(self._keys[role], now) for role in roles)

    def why_stuck(self, key: str, now: datetime) -> Pause | None:
        pauses = [self.outages[each].pause(now) for each in self._with_fallback(key)]
        if not all(pauses):
            return None
        reasons = [pause.reason for pause in pauses if pause]
        ends = [pause.until for pause in pauses if pause and pause.until]
        return Pause("; and its fallback, ".join(reasons), min(ends, default=None))

    def must_wait(self, key: str, now: datetime) -> bool:
        """True if the agent is stuck, and it is not yet time for a probe."""
        keys = self._with_fallback(key)
        is_probe_due = any(self.outages[each].is_probe_due(now) for each in keys)
        return bool(self.why_stuck(key, now)) and not is_probe_due

    def lasting_crashes(self, now: datetime, patience: timedelta) -> Pause | None:
        """The pause of a stuck agent that has done nothing but crash for that long."""
        for key, outages in list(self.outages.items()):
            is_only_fallback = self._is_fallback(key) and key not in self._keys.values()
            crashes = outages.lasting_crashes(now, patience)
            if crashes and not is_only_fallback and self.why_stuck(key, now):
                return crashes
        return None

    def _is_fallback(self, key: str) -> bool:
        return self._fallback is not None and self._fallback.outage_key == key

    def _with_fallback(self, key: str) -> list[str]:
        can_stand_in = self._fallback_builds or key not in self._builders
        if self._fallback and can_stand_in and not self._is_fallback(key):
            return [key, self._fallback.outage_key]
        return [key]
