"""The ended pull requests that wait for the learner, as a source of jobs."""

from collections.abc import Collection, Sequence
from functools import partial

from factory.agents.roles import Role
from factory.engine.jobs import FreeSlots, Job, Offer
from factory.engine.worker import Worker
from factory.issues.lessons.job import learn
from factory.issues.lessons.material import Material, waiting_material
from factory.issues.services import Services
from factory.model.errors import Stopped

_JOB_KEY = "learn"


class LearningSource:
    """List it before the queue, so that a long queue gains from the lessons."""

    roles: Sequence[Role] = ("planner",)

    def __init__(self, services: Services) -> None:
        self._services = services
        self._waiting: list[Material] = []
        self._broken: set[int] = set()  # pull requests that wait for the next start

    def poll(self) -> None:
        """The queue's own poll finds the pull requests that have ended."""

    def catch_up(self, running: Collection[str]) -> None:
        self._waiting = []
        if _JOB_KEY not in running:
            waiting = waiting_material(self._services.config.paths, self._services.events.warn)
            self._waiting = [each for each in waiting if each.pull not in self._broken]

    def offer(self, running: Collection[str], slots: FreeSlots) -> Offer:
        if not self._waiting:
            return Offer()
        if slots.workers <= 0:
            return Offer(more=True)
        return Offer([Job(_JOB_KEY, partial(self._learn, self._waiting[0]))])

    def _learn(self, material: Material, worker: Worker) -> None:
        try:
            learn(self._services, material, worker)
        except Stopped:
            return
        except Exception:
            self._broken.add(material.pull)
            raise
