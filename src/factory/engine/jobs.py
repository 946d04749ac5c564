"""What the pool and the sources of its jobs know of each other."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from factory.agents.roles import Role
from factory.engine.worker import Worker


@dataclass(frozen=True)
class Job:
    key: str  # its name in the log; no two running jobs share one
    run: Callable[[Worker], None]
    is_maintenance: bool = False  # it needs no agent, and so does not count toward `max_workers`
    cancelled: Callable[[], str] = lambda: ""  # why it should stop at its next step, if it should
    issue: int | None = None  # the issue that it works on


@dataclass(frozen=True)
class FreeSlots:
    """How many more jobs of each kind may start."""

    workers: int
    maintenance: int
    is_closing: bool = False  # the loop ends by itself now, and waits for a job that sums up


@dataclass(frozen=True)
class Offer:
    jobs: list[Job] = field(default_factory=list)  # the pool starts all of these
    more: bool = False  # further jobs would start, if there were slots for them
    idle_note: str = ""  # why no job can start
    announce: Callable[[], None] = lambda: None  # logs what the source has decided
    is_held: bool = False  # further jobs wait for the end of an agent's outage


class Source(Protocol):
    """Something that has jobs for the pool. Only the pool's own thread calls it."""

    @property
    def roles(self) -> Sequence[Role]:
        """The agents that its jobs need. While one of them is stuck, it gets no slot."""

    def poll(self) -> None:
        """Asks the outside world what has changed. It may raise TemporaryError."""

    def catch_up(self, running: Collection[str]) -> None:
        """Reads what `offer` needs, after a poll or the end of a job. It may raise likewise.

        `running` holds the keys of the jobs that have not ended.
        """

    def offer(self, running: Collection[str], slots: FreeSlots) -> Offer:
        """Chooses the jobs to start. It does no I/O."""
