"""`loop run`: puts the sources of jobs together, and runs them."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial

from factory.agents.roles import make_agents
from factory.app.review_pulls import review_source
from factory.app.schedule_source import schedule_source
from factory.app.session import open_services, open_session_with_ui
from factory.audit.tested_code import tested_code_checks
from factory.config.extras import require_extra
from factory.config.load import Config
from factory.engine.jobs import Source
from factory.engine.preflight import machine_checks, queue_checks
from factory.engine.run_control import RunControl, TimeWindow
from factory.issues.lessons.checks import why_it_cannot_learn
from factory.issues.lessons.source import LearningSource
from factory.issues.pulls.rehearsal_source import RehearsalSource
from factory.issues.queue.scope import Scope
from factory.issues.queue.source import IssueSource
from factory.issues.services import Services
from factory.model.checks import Check
from factory.model.errors import TemporaryError, UsageError
from factory.model.issues import Issue
from factory.process.launcher import Launcher
from factory.state.lock import refuse_if_held
from factory.trackers import open_tracker
from factory.trackers.protocol import Tracker

_OpenSources = Callable[[Services, RunControl, Scope], AbstractContextManager[list[Source]]]


def work_queue(
    config: Config, window: TimeWindow, scope: Scope, *, drain: bool, review: bool, fleet: bool
) -> int:
    """Runs the loop until it is stopped or has finished. Returns the exit status."""
    if review and scope.is_single:
        raise UsageError(
            "--review does not go with --once or --issue: use --drain, or `loop review --once`"
        )
    refuse_if_held(config.paths)

    tracker = open_tracker(config)
    open_sources = _fleet_sources(tracker) if fleet else _local_sources
    with suppress(TemporaryError):  # the pool keeps trying
        tracker.connect()
        if scope.issue:
            open_issue(tracker, scope.issue)

    launcher = Launcher(config)
    agents = make_agents(config, launcher)
    if fleet:  # the workers check their own agents
        readers = [agents.reviewer] if review else []
        checks = machine_checks(config, launcher, None, readers)
    else:
        checks = queue_checks(config, launcher, agents)
        checks += tested_code_checks(config, launcher)

    checks += tracker.push_checks()
    learns = config.settings.learn and not scope.is_single
    if learns and fleet and (warnings := why_it_cannot_learn(agents.planner)):
        checks += warnings
        learns = False
    rehearses = config.settings.rehearse and not scope.is_single
    if rehearses and fleet and (warnings := _why_it_cannot_rehearse(config, launcher)):
        checks += warnings
        rehearses = False

    drain = drain or scope.is_single
    command = "run --once" if scope.is_single else "run"
    with open_session_with_ui(config, launcher, command, window, checks) as session:
        services = open_services(session, tracker, agents, drain=drain)
        if scope.issue:
            tracker.unblock(scope.issue)

        schedules = None
        if not scope.is_single:
            schedules = schedule_source(session, services, drain=drain)

        with open_sources(services, session.control, scope) as sources:
            if learns:
                sources.insert(0, LearningSource(services))
            if review:
                reviews = review_source(
                    session, tracker, services.store, services.origin, drain=drain
                )
                sources.insert(0, reviews)  # first, or a long queue would starve the reviews
            if rehearses:
                sources.append(RehearsalSource(services))
            activity = f"working {tracker.name or config.paths.clone.name}"
            session.work(sources, activity, drain=drain, schedules=schedules)
    return scope.exit_status


def open_issue(tracker: Tracker, number: int) -> Issue:
    """Reads the issue that `--issue` names, and refuses one that is missing or closed."""
    issue = tracker.read(number)
    if issue is None:
        raise UsageError(f"--issue {number}: there is no such issue: check the number")
    if not issue.open:
        raise UsageError(f"--issue {number}: it is closed: reopen it")
    return issue


def _why_it_cannot_rehearse(config: Config, launcher: Launcher) -> list[Check]:
    """Warnings only, as a fleet's coordinator runs the tests for nothing else."""
    return [
        Check("WARN", "rehearse", f"no merge order is tested: {check.message}", check.fix)
        for check in tested_code_checks(config, launcher)
        if check.level == "FAIL"
    ]


def _local_sources(
    services: Services, control: RunControl, scope: Scope
) -> AbstractContextManager[list[Source]]:
    return nullcontext([IssueSource(services, control, scope)])


def _fleet_sources(tracker: Tracker) -> _OpenSources:
    require_extra("fleet", "temporalio")  # the import below needs it
    from factory.app.fleet import connect, coordinate

    return partial(coordinate, connect(tracker))
