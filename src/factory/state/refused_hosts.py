"""Reads back from the history the hosts that the closed network refused."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from factory.config.paths import Paths
from factory.state.events import read_whole_history


@dataclass(frozen=True)
class RefusedHost:
    """One host, however often it was refused."""

    host: str  # with its port
    entry: str  # what to add to `network_allow`
    issues: list[int] = field(default_factory=list)  # empty if only other jobs asked for it

    def __str__(self) -> str:
        return f'The sandbox refused {self.host}. To allow it, add "{self.entry}" to network_allow.'


def refused_hosts(
    paths: Paths, *, since: datetime | None = None, issue: int | None = None
) -> list[RefusedHost]:
    """Returns the hosts in the order of their first refusal, one for each entry to add."""
    return refused_hosts_in(
        (each for each in read_whole_history(paths, since) if _is_since(each.get("at"), since)),
        issue,
    )


def refused_hosts_in(
    history: Iterable[dict[str, Any]], issue: int | None = None
) -> list[RefusedHost]:
    found: dict[str, RefusedHost] = {}
    for event in history:
        host = event.get("refused_host")
        number = event.get("number")
        if not isinstance(host, str) or issue not in (None, number):
            continue

        entry = str(event.get("allow_entry") or host)
        refused = found.setdefault(entry, RefusedHost(host, entry))
        if isinstance(number, int) and number not in refused.issues:
            refused.issues.append(number)
    return list(found.values())


def _is_since(at: object, since: datetime | None) -> bool:
    if since is None:
        return True
    try:
        return datetime.fromisoformat(str(at)).timestamp() >= int(since.timestamp())
    except ValueError:
        return False
