"""The scoreboard as text: `loop stats`, and the report's headline."""

from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta

from factory.config.paths import Paths
from factory.issues.outcomes.scoreboard import Score, Scoreboard, read_scoreboard
from factory.model.clock import now
from factory.text.plain import count, one_line
from factory.ui.formatting import format_duration

_UNKNOWN = "\N{EN DASH}"
_HEADLINE_DAYS = 30
_HEADLINE_TICKETS = 100  # so that the report stays quick


def scoreboard_headline(paths: Paths) -> str:
    """One sentence of plain text on the last 30 days. Empty if they had no ticket."""
    board = read_scoreboard(paths, now() - timedelta(days=_HEADLINE_DAYS), _HEADLINE_TICKETS)
    total = board.total
    if not total.tickets:
        return ""
    parts = [count(total.tickets, "ticket"), f"{total.delivered} delivered"]
    parts.append(f"{total.merged} merged")
    if total.untouched_share is not None:
        parts[-1] += f" ({total.merged_untouched} untouched)"
    parts.append(f"{total.blocked} blocked")
    if total.usd_per_merge is not None:
        bound = "at least " if total.unreported_runs else ""
        note = " (an estimate)" if total.is_estimate else ""
        parts.append(f"{bound}{_amount(total.usd_per_merge)} per merge{note}")
    period = "Most recently" if board.is_cut else f"Last {_HEADLINE_DAYS} days"
    return f"{period}: {', '.join(parts)}."


def stats_lines(board: Scoreboard, period: str) -> list[str]:
    total = board.total
    if not total.tickets:
        return [f"No ticket was worked in the last {period}."]

    lines = [f"The last {period}."]
    for heading, scores in (("builder", [*board.builders, total]), ("type", board.types)):
        lines += ["", *_table(heading, scores), *_causes(scores)]

    lines += ["", "untouched: merged with no commit or change request from a person."]
    if total.merged_unknown:
        lines.append(f"That is not known of {count(total.merged_unknown, 'merge')}.")
    if total.is_estimate:
        lines.append("~ marks an estimate: tokens were priced from a table.")
    if total.unreported_runs:
        runs = count(total.unreported_runs, "agent run")
        lines.append(f"{runs} reported no cost; + marks a sum that lacks some.")
    return lines


_COLUMNS: dict[str, Callable[[Score], str]] = {
    "tickets": lambda row: str(row.tickets),
    "delivered": lambda row: _share(row.delivered, row.tickets),
    "merged": lambda row: _share(row.merged, row.delivered),
    "untouched": lambda row: _share(row.merged_untouched, row.merged - row.merged_unknown),
    "closed": lambda row: str(row.closed),
    "blocked": lambda row: str(row.blocked),
    "rounds": lambda row: str(row.rounds),
    "cost": lambda row: _dollars(row, row.cost_usd),
    "per merge": lambda row: _dollars(row, row.usd_per_merge),
    "label to merge": lambda row: _wait(row.median_seconds_to_merge),
}


def _table(heading: str, scores: Sequence[Score]) -> list[str]:
    rows = [[heading, *_COLUMNS]]
    for score in scores:
        rows.append([one_line(score.name), *(cell(score) for cell in _COLUMNS.values())])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _causes(scores: Sequence[Score]) -> list[str]:
    lines = []
    for score in scores:
        kinds = {"blocked": score.blocked_by_cause, "escalated": score.escalated_by_cause}
        parts = [f"{kind} for {_counts(causes)}" for kind, causes in kinds.items() if causes]
        if parts:
            lines.append("  " + one_line(f"{score.name}: {'; '.join(parts)}"))
    return lines


def _counts(causes: Mapping[str, int]) -> str:
    return ", ".join(f"{cause} ({number})" for cause, number in causes.items())


def _share(part: int, whole: int) -> str:
    return f"{part}/{whole} {part / whole:.0%}" if whole else _UNKNOWN


def _dollars(row: Score, usd: float | None) -> str:
    if usd is None:
        return _UNKNOWN
    estimate = "~" if row.is_estimate else ""
    bound = "+" if row.unreported_runs else ""
    return f"{estimate}{_amount(usd)}{bound}"


def _amount(usd: float) -> str:
    """What was paid for never shows as $0.00."""
    return "<$0.01" if 0 < usd < 0.005 else f"${usd:,.2f}"


def _wait(seconds: float | None) -> str:
    if seconds is None:
        return _UNKNOWN
    days = seconds / 86_400
    return f"{days:.1f}d" if days >= 2 else format_duration(seconds)
