"""Formats times, token counts and machine names for people to read."""

from datetime import datetime

from factory.model.clock import now


def parse_time(stored: object) -> datetime | None:
    """Returns a stored time in the local zone, or None if it is missing or damaged."""
    try:
        return datetime.fromisoformat(str(stored)).astimezone()
    except (ValueError, OverflowError):
        return None


def format_time(at: datetime | None) -> str:
    """Returns the time of day, with the date unless that is today."""
    if at is None:
        return "an unknown time"
    if at.date() == now().date():
        return f"{at:%H:%M}"
    return f"{at:%a} {at.day} {at:%b %H:%M}"


def format_duration(seconds: float) -> str:
    minutes, rest = divmod(max(round(seconds), 0), 60)
    if minutes >= 60:
        return f"{minutes // 60}h {minutes % 60:02}m"
    if minutes:
        return f"{minutes}m {rest:02}s"
    return f"{rest}s"


def format_dollars(usd: float | None) -> str:
    """Empty for an amount that nobody reported."""
    return "" if usd is None else f"${usd:,.2f}"


def format_tokens(tokens: float) -> str:
    if tokens >= 999_950:  # which would round to 1000.0k
        return f"{tokens / 1e6:.1f}M"
    if tokens >= 1000:
        return f"{tokens / 1e3:.1f}k"
    return f"{tokens:.0f}"


def on_machine(machine: object) -> str:
    """Returns " on <machine>", or nothing for work outside a fleet, which names no machine."""
    return f" on {machine}" if machine else ""


def join_present(separator: str, *parts: str | None) -> str:
    """Joins the parts that are not empty."""
    return separator.join(part for part in parts if part)
