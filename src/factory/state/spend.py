"""Counts the tokens and dollars that all loops under one root have spent in the last 24 hours."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from factory.config.paths import Paths
from factory.model.clock import now
from factory.state.stored import append_stored, read_stored_lines

if TYPE_CHECKING:  # the settings are slow to import, and `loop status` reads the spend
    from factory.config.settings import Settings

_DAY = timedelta(days=1)
_KEPT = timedelta(days=3)


@dataclass(frozen=True, order=True)
class _Spent:
    """One agent run. Each day's file has a line for each."""

    at: float  # seconds since the epoch
    tokens: int
    usd: float = 0


@dataclass(frozen=True)
class UsedUpBudget:
    name: str  # the setting, with its value
    until: datetime
    note: str = ""


class Spend:
    def __init__(self, paths: Paths) -> None:
        self._folder = paths.root / ".loop" / "spend"
        self._sizes_when_read: list[tuple[Path, int]] = []
        self._lines: list[_Spent] = []

    def add(self, tokens: int, usd: float = 0) -> None:
        if not (tokens or usd):
            return
        at = now()
        self._folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self._folder / "lock"):
            append_stored(self._file_for(at), _Spent(at.timestamp(), tokens, usd))
            for file in self._folder.glob("*.jsonl"):
                if file < self._file_for(at - _KEPT):
                    file.unlink()

    def last_24_hours(self) -> int:
        return sum(spent.tokens for spent in self._recent())

    def usd_in_last_24_hours(self) -> float:
        return sum(spent.usd for spent in self._recent())

    def used_up_budget(self, settings: "Settings") -> UsedUpBudget | None:
        """A daily budget that allows no further agent run."""
        tokens = settings.max_daily_tokens
        if tokens and (until := self.over_budget_until(tokens)):
            return UsedUpBudget(f"max_daily_tokens {tokens}", until, " (cache reads count)")
        usd = settings.max_daily_usd
        if usd and (until := self.over_budget_until(usd, in_usd=True)):
            return UsedUpBudget(f"max_daily_usd {usd:g}", until)
        return None

    def over_budget_until(self, budget: float, *, in_usd: bool = False) -> datetime | None:
        """When the last 24 hours will be under `budget` again. None if they are now."""
        total = 0.0
        for spent in reversed(self._recent()):
            total += spent.usd if in_usd else spent.tokens
            if round(total, 6) >= budget:
                return datetime.fromtimestamp(spent.at, UTC) + _DAY
        return None

    def _recent(self) -> list[_Spent]:
        """Oldest first. The pool asks ten times a second, so only a changed file is read again."""
        since = now() - _DAY
        files = [file for file in map(self._file_for, (since, since + _DAY)) if file.exists()]
        sizes = [(file, file.stat().st_size) for file in files]
        if sizes != self._sizes_when_read:
            self._lines = sorted(line for file in files for line in read_stored_lines(file, _Spent))
            self._sizes_when_read = sizes
        return [spent for spent in self._lines if spent.at > since.timestamp()]

    def _file_for(self, at: datetime) -> Path:
        return self._folder / f"{at.astimezone(UTC):%Y-%m-%d}.jsonl"
