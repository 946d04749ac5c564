"""Starts a rehearsal whenever the base or the open pull requests have changed."""

import math
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from time import monotonic

from factory.agents.roles import Role
from factory.engine.jobs import FreeSlots, Job, Offer
from factory.engine.worker import Worker
from factory.issues.pulls.open_pulls import OpenPull, open_pulls
from factory.issues.pulls.rehearsal import rehearse
from factory.issues.services import Services
from factory.model.errors import Stopped
from factory.state.rehearsal import read_rehearsal

_JOB_KEY = "rehearsal"
_SECONDS_AFTER_A_PROBLEM = 1800

_Inputs = tuple[str | None, dict[int, OpenPull]]  # the base's tip, and the pull requests


class RehearsalSource:
    """List it last, so that it gets only a worker that nothing else wants."""

    roles: Sequence[Role] = ()

    def __init__(self, services: Services) -> None:
        self._services = services
        self._present: _Inputs = (None, {})
        self._rehearsed: _Inputs | None = None
        self._retry_at = math.inf
        earlier = read_rehearsal(services.config.paths)
        self._has_result = earlier is not None and bool(earlier.heads)

    def poll(self) -> None:
        """The queue's own poll brings the pull requests and the base up to date."""
        if monotonic() >= self._retry_at:
            self._retry_at = math.inf
            self._rehearsed = None

    def catch_up(self, running: Collection[str]) -> None:
        services = self._services
        self._present = (services.store.tip(services.config.settings.base), open_pulls(services))

    def offer(self, running: Collection[str], slots: FreeSlots) -> Offer:
        _, pulls = self._present
        is_due = self._present != self._rehearsed and (bool(pulls) or self._has_result)
        may_start = (slots.workers > 0 or slots.is_closing) and _JOB_KEY not in running
        if not (is_due and may_start):
            return Offer()
        self._rehearsed = self._present
        self._has_result = bool(pulls)
        return Offer([Job(_JOB_KEY, self._rehearse)])

    def _rehearse(self, worker: Worker) -> None:
        with suppress(Stopped):
            if worker.with_retries(partial(rehearse, self._services, worker)).problem:
                self._retry_at = monotonic() + _SECONDS_AFTER_A_PROBLEM
            return
        self._rehearsed = None  # it was cut short, perhaps only while the store is made again
