"""Logs each host that the closed network refuses."""

from factory.process.network.policy import Refusal
from factory.state.events import Details, Events


def log_refusal(events: Events, refusal: Refusal, issue: int | None) -> None:
    """Logs it once for each issue, and once for all other jobs, until the loop ends."""
    if events.is_new(f"refused {refusal.entry} for {issue}", "yes"):
        details: Details = {"refused_host": str(refusal.host), "allow_entry": refusal.entry}
        events.emit("WARN", str(refusal), issue, details=details)
