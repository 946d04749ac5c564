"""The fields of `status.json`. An event names only the fields that it changes."""

from typing import Literal

from pydantic import StrictInt
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

IssueState = Literal["working", "pr", "blocked", "asked", "split", "skipped", "stopped"]


class IssueRow(TypedDict, total=False):
    """An issue that the loop has worked on."""

    number: StrictInt
    title: str | None
    state: IssueState | None
    step: str | None
    round: int | None
    tests: str | None  # the result of the last test run
    review: str | None  # the last reviewer's verdict
    pr: str | None  # the address of its pull request
    tokens: int | None
    cost_usd: float | None
    note: str
    worker: int | None
    machine: str | None  # the name of a fleet worker
    since: str | None  # when a worker claimed it


class QueueRow(TypedDict, total=False):
    """An issue that has the ready label and has not started."""

    number: StrictInt
    title: str
    waiting_on: list[str]
    held_path: str | None
    note: str
    kind: str  # a `Decision` of `admit`, or "declined"; the first release wrote none
    url: str


class WorkerRow(TypedDict, total=False):
    """A worker of the pool that has a job."""

    worker: int
    job: str
    issue: int | None
    since: str
    activity: str  # what it is busy with, where no step says it


class ReviewRow(TypedDict, total=False):
    """Someone else's pull request that the loop has reviewed."""

    number: StrictInt
    sha: str
    title: str
    result: str
    note: str
    tokens: int | None
    cost_usd: float | None


class PauseFields(TypedDict, total=False):
    reason: str
    until: str | None


class FleetFields(TypedDict, total=False):
    queue: str
    workers: list[str]


class LoopFields(TypedDict, total=False):
    """The state of the loop as a whole."""

    running: bool
    pid: int | None
    started: str | None
    tmux: str | None  # the name of the session that it runs in
    paused: PauseFields | None
    until: str | None  # the end that `--for` sets
    hours: str | None
    fleet: FleetFields | None
    queue: list[QueueRow]
    workers: list[WorkerRow]


class StatusFile(LoopFields, total=False):
    issues: list[IssueRow]
    reviews: list[ReviewRow]
    last_pause: PauseFields | None  # the pause during which the loop ended
    failure: str | None  # the error with which it ended
