"""What all issues share while the loop runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from factory.agents import protected_paths
from factory.agents.roles import Agents
from factory.config.crons import crons_denied
from factory.config.load import Config
from factory.gates.denied import denied_patterns
from factory.issues.lessons.book import lessons_for_prompts
from factory.issues.run.base_health import BaseHealth
from factory.issues.run.suite_results import SuiteResults
from factory.model.issues import branch_for
from factory.process.launcher import Launcher
from factory.state.events import Events
from factory.trackers.protocol import Tracker
from factory.workspace.checkout import Checkout
from factory.workspace.origin import Origin
from factory.workspace.store import Store


@dataclass(frozen=True)
class EditingTick:
    """What a scheduled prompt has in place of an issue."""

    schedule: str  # its id
    files: Mapping[str, str]  # that the loop wrote for it, by relative path
    allow: Sequence[str]
    ended_head: str | None = None  # of its last pull request, if that was merged or closed

    @property
    def branch(self) -> str:
        return f"loop/schedule-{self.schedule}"


@dataclass(frozen=True)
class Services:
    config: Config
    events: Events
    tracker: Tracker
    store: Store
    origin: Origin
    launcher: Launcher
    agents: Agents
    base_health: BaseHealth
    machine: str | None = None  # this machine's name, if it is a fleet worker
    coordinators_lessons: tuple[str, ...] | None = None  # set on a fleet worker
    tick: EditingTick | None = None  # set if these serve one tick, and no issue

    def branch_for(self, number: int) -> str:
        return self.tick.branch if self.tick else branch_for(number)

    @property
    def lessons(self) -> tuple[str, ...]:
        """Those that go into prompts."""
        if self.coordinators_lessons is not None:
            return self.coordinators_lessons
        return lessons_for_prompts(self.config)

    @property
    def denied_patterns(self) -> list[str]:
        """The paths that a builder may not change."""
        settings = self.config.settings
        crons_file = crons_denied(self.config.paths, settings.crons_file)
        return denied_patterns(protected_paths(), [*crons_file, *settings.deny_paths])

    @property
    def suite_results(self) -> SuiteResults:
        return SuiteResults(self.config, self.store)

    def worktree(self, number: int) -> Checkout:
        """Where the issue's agents work. It may not exist yet."""
        return Checkout(self.store, self.origin, "worktrees", f"issue-{number}")

    def test_checkout(self, number: int) -> Checkout:
        """Where the issue's tests run. No agent touches it."""
        return Checkout(self.store, self.origin, "trials", f"issue-{number}")
