"""What ticks need from the rest of the loop. `app/` supplies it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from factory.engine.worker import Worker
from factory.model.usage import Usage
from factory.trackers.protocol import Tracker


@dataclass(frozen=True)
class EditRequest:
    """One tick of a schedule that may change files."""

    schedule_id: str  # fit to be part of a branch's name
    title: str
    prompt: str  # the schedule's, with any skill expanded
    # The text of each file that the loop wrote for it, by a relative path that may have folders.
    files: Mapping[str, str] = field(default_factory=dict)
    allow: Sequence[str] = ()  # the schedule's grants


@dataclass(frozen=True)
class EditOutcome:
    """How such a tick ended. One that was "stopped" is not recorded, and is still due."""

    result: Literal["pr", "nothing", "failed", "stopped"]
    text: str = ""  # for the person: the pull request, or why there is none
    usage: Usage = field(default_factory=Usage)


class EditPipeline(Protocol):
    """Puts a prompt through the build, gates, tests and review of a ticket."""

    def edit(self, worker: Worker, request: EditRequest) -> EditOutcome:
        """Opens or adds to the schedule's one pull request.

        Ticks of different schedules may call it at once, also from other processes.
        """


@dataclass(frozen=True)
class TickServices:
    """Each is called only by a tick that needs it, since schedules also work without GitHub.

    A UsageError fails that tick.
    """

    tracker: Callable[[], Tracker]
    edit_pipeline: Callable[[], EditPipeline]
