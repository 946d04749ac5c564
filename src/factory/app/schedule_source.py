"""Puts the schedules together with what their ticks need."""

from functools import cache

from factory.app.editing_ticks import EditingTicks
from factory.engine.session import Session
from factory.issues.services import Services
from factory.schedules.protocol import EditPipeline, TickServices
from factory.schedules.source import ScheduleSource
from factory.schedules.store import open_schedules
from factory.trackers import open_tracker
from factory.trackers.protocol import Tracker


def schedule_source(session: Session, services: Services | None, *, drain: bool) -> ScheduleSource:
    """`services` are those of `loop run`. `schedule run` and `schedule tick` have none."""
    config = session.config

    @cache
    def tracker() -> Tracker:
        return services.tracker if services else open_tracker(config)

    def edit_pipeline() -> EditPipeline:
        return EditingTicks(session, tracker())

    store = open_schedules(config.paths, config.settings.crons_file)
    return ScheduleSource(session, store, TickServices(tracker, edit_pipeline), drain=drain)
