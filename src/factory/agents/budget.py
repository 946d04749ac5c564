"""Holds one run to the dollars that are left, and warns where that cannot be done."""

import time
from collections.abc import Callable

from factory.agents.prices import has_price
from factory.agents.stream import Stream
from factory.config.settings import Settings
from factory.model.checks import Check

GRACE_SECONDS = 2.0  # for the edits of the message that spent the budget, which are paid for


class Budget:
    """Compares what a stream has reported with `Request.max_usd`."""

    def __init__(self, max_usd: float | None, stream: Stream) -> None:
        self._max_usd = max_usd
        self._stream = stream
        self._deadline: float | None = None
        self._turn = 0  # the one that spent it
        self.stopped_the_run = False

    @property
    def is_spent(self) -> bool:
        cost = self._stream.usage.cost_usd
        return self._max_usd is not None and cost is not None and cost >= self._max_usd

    def must_stop(self) -> bool:
        """True once the budget is spent, and the agent goes on or its grace is over."""
        if self._stream.ended or not self.is_spent:
            return False
        if self._deadline is None:
            self._deadline = time.monotonic() + GRACE_SECONDS
            self._turn = self._stream.turns
        goes_on = self._stream.turns > self._turn or self._stream.tools_are_done
        self.stopped_the_run = goes_on or time.monotonic() >= self._deadline
        return self.stopped_the_run


def caps_that_cannot_hold(settings: Settings) -> str:
    """Returns the end of a warning that names the dollar caps, or "" if none is set."""
    caps = {"max_issue_usd": settings.max_issue_usd, "max_daily_usd": settings.max_daily_usd}
    names = " and ".join(name for name, dollars in caps.items() if dollars)
    return f"{names} cannot hold" if names else ""


def check_price(
    settings: Settings, subject: str, find_model: Callable[[], str], how_to_name_it: str
) -> Check | None:
    """Warns if a dollar cap is set, and an agent that reports only tokens cannot be priced."""
    consequence = caps_that_cannot_hold(settings)
    if not consequence:
        return None
    model = find_model()
    if has_price(model):
        return None

    cause = "its model is unknown"
    fix = how_to_name_it
    if model:
        cause = f"the price table lacks {model!r}"
        fix = "upgrade the genai-prices package, or choose another model"
    message = f"reports only tokens and {cause}, so {consequence}"
    return Check("WARN", subject, message, f"{fix}; or set max_issue_tokens and max_daily_tokens")
