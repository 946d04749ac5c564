"""What the loop asks of an agent, and the three possible results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Literal, Protocol

from factory.model.checks import Check
from factory.model.usage import Usage

AgentStep = Literal["refine", "plan", "build", "review", "pr-review", "schedule", "learn"]


@dataclass(frozen=True)
class Request:
    """One run of an agent."""

    step: AgentStep
    prompt: str
    cwd: Path
    log: Callable[[str], None]  # takes readable lines, as things happen
    halted: Callable[[], bool] = lambda: False
    issue: int | None = None
    round: int = 1
    worker: int = 1
    notes: Path | None = None  # a folder of files that the prompt points at
    denied: Sequence[str] = ()  # gitignore-style patterns that a builder may not write
    allow: Sequence[str] = ()  # commands or tools granted in addition to the agent's own `allow`
    edits: bool = False  # lets the step "schedule" edit as a builder does
    max_usd: float | None = None  # what is left of the issue's budget

    @property
    def may_edit(self) -> bool:
        return self.step == "build" or (self.step == "schedule" and self.edits)


@dataclass(frozen=True)
class Answer:
    """The agent finished, and `text` is its last message."""

    text: str
    usage: Usage = field(default_factory=Usage)
    model: str = ""  # the one that ran, if that is known


@dataclass(frozen=True)
class Failed:
    """The agent ran, but gave no answer."""

    reason: str
    usage: Usage = field(default_factory=Usage)
    timed_out: bool = False
    reached_cap: bool = False  # it stopped at a limit that the user gave the agent itself
    over_budget: bool = False  # it was stopped because it had spent `Request.max_usd`
    model: str = ""


@dataclass(frozen=True)
class Outage:
    """A failure that is not the ticket's fault, such as a usage limit or a missing program."""

    reason: str
    usage: Usage = field(default_factory=Usage)
    resets_at: datetime | None = None
    model: str = ""


Result = Answer | Failed | Outage


class Agent(Protocol):
    """A coding agent, as the rest of the loop sees it."""

    name: str
    label: str  # what the user calls it: `AgentSpec.label`
    outage_key: str  # equal for agents with the same settings, whatever their names

    @property
    def readers_run_commands(self) -> bool:
        """True if its `plan` and `review` runs may read git's history and run the tests."""

    def run(self, request: Request) -> Result:
        """Runs one new process. A halted run is Failed, with the usage that it had reported."""

    def checks(self, *, builds: bool) -> list[Check]:
        """Reports whether it is installed and signed in, who pays, and whether budgets count it.

        Start-up and `doctor` call this. It spends nothing.
        """
