"""Works a scheduled prompt's `--edit` tick with the steps of an issue."""

from dataclasses import dataclass, replace
from functools import partial

from factory.agents.roles import make_agents
from factory.engine.session import Session
from factory.engine.worker import Worker
from factory.issues.queue.new_run import new_run
from factory.issues.run.answers import split_commit_subject
from factory.issues.run.base_health import BaseHealth
from factory.issues.run.journal import Journal
from factory.issues.run.model import Run
from factory.issues.run.results import BuildResult, DeliverResult, Interruption, Step
from factory.issues.run.runner import Ending, Runner
from factory.issues.services import EditingTick, Services
from factory.model.errors import PermanentError, Stopped, UsageError
from factory.model.issues import Issue
from factory.model.pulls import OwnPull
from factory.model.usage import Usage
from factory.schedules.protocol import EditOutcome, EditRequest
from factory.state.events import Details, EventName, Events
from factory.state.rows import IssueRow, LoopFields
from factory.text.plain import digest, one_line
from factory.trackers.protocol import Tracker
from factory.workspace.git import GitError
from factory.workspace.origin import Origin
from factory.workspace.store import Store

_NO_ISSUE = 0
_MOST_EARLIER_TICKS = 20  # whose accounts the description still holds
_LOGGED_BY_THE_SCHEDULE = ("PR", "BLOCKED", "SKIPPED", "WAITING")


@dataclass(frozen=True)
class EditingTicks:
    """Each schedule has a git store of its own, as its ticks may run beside any loop."""

    session: Session
    tracker: Tracker

    def edit(self, worker: Worker, request: EditRequest) -> EditOutcome:
        """The caller holds the schedule's lock."""
        if not self.session.config.settings.test_command:
            raise UsageError("a tick that changes files needs test_command in loop.json")
        try:
            return self._edit(worker, request)
        except Stopped:
            return EditOutcome("stopped")
        except (PermanentError, GitError) as error:
            return EditOutcome("failed", one_line(str(error)))

    def _edit(self, worker: Worker, request: EditRequest) -> EditOutcome:
        worker.with_retries(self.tracker.connect)
        services = self._services(request)
        base_tip = worker.with_retries(services.origin.fetch)
        last_pull = worker.with_retries(partial(_last_pull, services))
        pull = last_pull if last_pull and last_pull.state == "open" else None
        if last_pull and not pull and services.tick:
            services = replace(services, tick=replace(services.tick, ended_head=last_pull.head))
        if pull and (reason := _why_a_person_has_it(pull, services)):
            return EditOutcome("nothing", f"{pull.url} is left to a person: {reason}")

        journal = Journal(services.config.paths, _NO_ISSUE, services.events.warn)
        _begin_or_resume(services, journal, request, pull)
        earlier_steps = len(journal.run.records)
        runner = Runner(services, worker, journal, _PullListener(services, pull), base_tip)
        try:
            ending = runner.advance()
        except Stopped:
            if not services.base_health.why_queue_waits:
                raise
            return EditOutcome("failed", "setup_command fails on the base")
        finally:
            services.test_checkout(_NO_ISSUE).remove()
            services.store.close()
        usage = sum((record.usage for record in journal.run.records[earlier_steps:]), Usage())
        return replace(_outcome(ending, journal.run), usage=usage)

    def _services(self, request: EditRequest) -> Services:
        session = self.session
        name = request.schedule_id
        paths = replace(session.config.paths, schedule=name)
        config = replace(session.config, paths=paths, subfolder=f"edits/{name}")
        events = _TickEvents(session, name)

        store = Store(config, session.launcher.tag, events.warn)
        store.open()
        return Services(
            config,
            events,
            self.tracker,
            store,
            Origin(store, self.tracker.remote, config.settings.base),
            session.launcher,
            make_agents(session.config, session.launcher),
            BaseHealth(config, events, store, retries=False),
            tick=EditingTick(name, request.files, request.allow),
        )


def _last_pull(services: Services) -> OwnPull | None:
    return services.tracker.last_pull_from(services.branch_for(_NO_ISSUE))


def _why_a_person_has_it(pull: OwnPull, services: Services) -> str:
    is_retargeted = pull.base != services.config.settings.base
    return f"it targets {pull.base}" if is_retargeted else pull.taken


def _begin_or_resume(
    services: Services, journal: Journal, request: EditRequest, pull: OwnPull | None
) -> None:
    """A run that a crash or a stop cut off goes on, if it is for the same prompt."""
    adds_to = pull.number if pull else None
    trigger = digest(request.prompt)
    run = journal.unfinished
    if run and run.trigger == trigger and (not run.has_started or services.store.has(run.snapshot)):
        has_just_opened_it = run.adds_to is None and run.latest(Step.PUSH) is not None
        if run.adds_to == adds_to or has_just_opened_it:
            return

    # The journal keeps only the runs whose changes still wait for a merge.
    store = services.store
    head = store.tip(services.branch_for(_NO_ISSUE))
    base = store.tips()[services.config.settings.base]
    is_unmerged = head is not None and not store.contains(base, head)
    is_waiting = pull is not None if services.tracker.is_hosted else is_unmerged
    delivered = [run for run in journal.runs if is_waiting and run.latest(DeliverResult.OK)]
    journal.replace_all(delivered[-_MOST_EARLIER_TICKS:])

    issue = Issue(_NO_ISSUE, request.title, request.prompt, frozenset({"chore"}))
    run = new_run(issue, trigger, services.config.settings)
    journal.begin(replace(run, cause="schedule", adds_to=adds_to))


def _outcome(ending: Ending, run: Run) -> EditOutcome:
    last = run.records[-1]
    build = run.latest(BuildResult.OK)
    answer, _ = split_commit_subject(build.text if build else "")
    if last.result is DeliverResult.OK:
        return EditOutcome("pr", f"{last.text}\n\n{answer}".strip())
    if last.result is DeliverResult.ANSWERED:
        return EditOutcome("nothing", answer)
    if ending == "skipped":
        return EditOutcome("nothing", "another loop pushed to its branch first")
    if last.result in (Interruption.OUTAGE, Interruption.LONE_OUTAGE):
        return EditOutcome("stopped")
    if last.step is Step.BASE:
        return EditOutcome("failed", "the tests fail on the base; the next tick goes on from here")
    return EditOutcome("failed", last.text)


@dataclass(frozen=True)
class _PullListener:
    """Stops the tick before its push, if a person has ended or taken the pull request meanwhile."""

    services: Services
    pull_at_start: OwnPull | None

    def check_last_poll(self) -> None:
        """A tick has no issue whose comments could change."""

    def check_freshly(self) -> None:
        if self.pull_at_start is None:
            return
        pull = _last_pull(self.services)
        if pull is None or pull.state != "open" or _why_a_person_has_it(pull, self.services):
            raise Stopped("a person has ended or taken its pull request")


class _TickEvents(Events):
    """Passes a tick's lines on to the loop's log under its schedule's name, and keeps no row."""

    def __init__(self, session: Session, schedule: str) -> None:
        super().__init__(session.config.paths)
        self._loop_events = session.events
        self._schedule = schedule

    def emit(
        self,
        name: EventName | None,
        text: str,
        number: int | None = None,
        *,
        issue: IssueRow | None = None,
        loop: LoopFields | None = None,
        details: Details | None = None,
        notify: bool | None = None,
    ) -> None:
        if name and name not in _LOGGED_BY_THE_SCHEDULE:
            self._loop_events.emit(name, f"schedule {self._schedule}: {text}", details=details)
