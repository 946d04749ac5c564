"""Shows what a worker is busy with, where no step says it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from factory.engine.worker import Worker

_OUTER = ContextVar("activity", default="")


@contextmanager
def busy_with(worker: Worker, activity: str, *, is_logged: bool = True) -> Iterator[None]:
    """Within another activity, it is shown as a part of that one."""
    outer = _OUTER.get()
    text = f"{outer}: {activity}" if outer else activity
    token = _OUTER.set(text)
    _show(worker, text)
    if is_logged:
        worker.events.emit("BUSY", f"worker {worker.number}: {text}")
    try:
        yield
    finally:
        _OUTER.reset(token)
        _show(worker, outer)


def _show(worker: Worker, activity: str) -> None:
    # With the issue's number, the event also reaches a fleet's coordinator.
    worker.events.emit(None, "", worker.issue, details={"job": worker.job, "activity": activity})
