"""What start-up checks on a fleet's coordinator, which is where a fleet learns."""

from factory.agents.protocol import Agent
from factory.model.checks import Check


def why_it_cannot_learn(learner: Agent) -> list[Check]:
    """Warnings only, as the coordinator can do all else without an agent."""
    return [
        Check(
            "WARN",
            "learn",
            f"no new lesson is drawn until the coordinator can run {learner.label} ({check})",
            'set that agent up on this machine and start again, or set "learn" to false',
        )
        for check in learner.checks(builds=False)
        if check.level == "FAIL"
    ]
