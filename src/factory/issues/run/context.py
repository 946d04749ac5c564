"""What a step is given. A step changes none of it: all that it has to say is in its record."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from factory.agents.protocol import Agent
from factory.agents.roles import Agents
from factory.config.settings import Settings
from factory.engine.agent_runs import AgentRun
from factory.engine.worker import Worker
from factory.issues.run.decide import Action
from factory.issues.run.model import Finding, Record, Run, StartPoint
from factory.issues.run.refinements import completed
from factory.issues.run.results import Result
from factory.issues.run.workspace import IssueWorkspace
from factory.issues.services import Services
from factory.model.usage import Usage
from factory.state.events import EventName
from factory.state.files import write_whole
from factory.state.rows import IssueRow
from factory.tickets.draft import CompletedTicket
from factory.trackers.protocol import Tracker
from factory.workspace.changes import Change
from factory.workspace.origin import Origin
from factory.workspace.store import Store


class PaidWork:
    """Keeps a step's agent run, so that a later fault, such as a full disk, does not repeat it."""

    def __init__(self) -> None:
        self.run: AgentRun | None = None

    def once(self, run_agent: Callable[[], AgentRun]) -> AgentRun:
        if self.run is None:
            self.run = run_agent()
        return self.run


@dataclass(frozen=True)
class StepContext:
    services: Services
    worker: Worker
    number: int  # the issue's; 0 for a schedule's tick
    runs: Sequence[Run]  # all of the issue's, with the present one last
    action: Action
    base_tip: str  # as it was when the issue was claimed
    paid_work: PaidWork = field(default_factory=PaidWork)  # shared by all tries of the step

    @property
    def run(self) -> Run:
        return self.runs[-1]

    @property
    def round(self) -> int:
        return self.action.round

    @property
    def settings(self) -> Settings:
        return self.services.config.settings

    @property
    def tracker(self) -> Tracker:
        return self.services.tracker

    @property
    def store(self) -> Store:
        return self.services.store

    @property
    def origin(self) -> Origin:
        return self.services.origin

    @property
    def agents(self) -> Agents:
        return self.services.agents

    @property
    def builder(self) -> Agent:
        return self.agents.builder_for(self.run.rules.rung, self.run.rules.chosen_builder)

    @property
    def branch(self) -> str:
        return self.services.branch_for(self.number)

    @property
    def folder(self) -> Path:
        """The issue's folder under `.loop/`."""
        return self.services.config.paths.issue_folder(self.number)

    @property
    def is_stacked(self) -> bool:
        """True if the pull request goes to another issue's branch, and not to the base."""
        return self.run.start.target != self.settings.base

    @cached_property
    def workspace(self) -> IssueWorkspace:
        return IssueWorkspace(self.services, self.worker, self.number, self.round)

    @cached_property
    def completed(self) -> CompletedTicket:
        """The ticket, with whatever a refiner drafted for it."""
        return completed(self.run, self.number, self.run.draft, self.tracker.name)

    @cached_property
    def change(self) -> Change:
        """The whole pull request, with any commits that were on the branch before this run."""
        return self.store.change(self.run.start.base, self.run.candidate)

    def record(
        self,
        result: Result,
        text: str = "",
        *,
        commit: str | None = None,
        paths: tuple[str, ...] = (),
        usage: Usage | None = None,
        start: StartPoint | None = None,
        cause: str = "",
        findings: Sequence[Finding] = (),
    ) -> Record:
        """Makes the record of this step."""
        return Record(
            self.action.step,
            self.round,
            result,
            text,
            commit,
            paths,
            usage or Usage(),
            start,
            cause,
            findings=tuple(findings),
        )

    def log(self, name: EventName, text: str, changes: IssueRow | None = None) -> None:
        """Logs a line about the issue. `changes` go into its row of the status."""
        self.services.events.emit(name, text, self.number, issue=changes)

    def save(self, name: str, text: str) -> None:
        """Writes a file in the issue's folder, for people to read."""
        write_whole(self.folder / name, text + "\n")
