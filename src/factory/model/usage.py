"""What an agent run cost."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Usage:
    """Token counts and their cost. No token is counted in two fields.

    None means that the agent did not report the amount, which is not the same as zero.
    """

    input: int | None = None
    output: int | None = None
    cache_write: int | None = None
    cache_read: int | None = None
    cost_usd: float | None = None
    is_estimate: bool = False  # the loop priced some of the tokens itself

    @property
    def tokens(self) -> int | None:
        total: int | None = _total(self.input, self.output, self.cache_write, self.cache_read)
        return total

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            _total(self.input, other.input),
            _total(self.output, other.output),
            _total(self.cache_write, other.cache_write),
            _total(self.cache_read, other.cache_read),
            _total(self.cost_usd, other.cost_usd),
            bool(self.is_estimate or other.is_estimate),
        )

    def __str__(self) -> str:
        tokens = "tokens unreported" if self.tokens is None else f"{self.tokens:,} tokens"
        if self.cost_usd is None:
            return tokens
        note = " (an estimate)" if self.is_estimate else ""
        return f"{tokens}, about ${self.cost_usd:.2f}{note}"


def _total(*amounts: float | None) -> Any:
    """Returns the sum of the reported amounts, or None if none was reported."""
    reported = [amount for amount in amounts if amount is not None]
    return sum(reported) if reported else None
