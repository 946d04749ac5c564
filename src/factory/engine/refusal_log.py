"""Logs each host that the closed network refuses."""

from contextlib import suppress

from factory.process.network.policy import Refusal
from factory.state.events import Details, Events


def log_refusal(events: Events, refusal: Refusal, issue: int | None) -> None:
    """Logs it once until the loop ends. The history also gets each further issue, for `show`."""
    if not events.is_new(f"refused {refusal.entry} for {issue}", "yes"):
        return
    details: Details = {"refused_host": str(refusal.host), "allow_entry": refusal.entry}
    if events.is_new(f"refused {refusal.entry}", "yes"):
        events.emit("WARN", str(refusal), issue, details=details)
    else:
        with suppress(OSError):
            events.record("refused", details, issue)
