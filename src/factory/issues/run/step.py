"""What a file in `steps/` must define, and how the loop finds it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Literal

from factory.issues.run.context import StepContext
from factory.issues.run.model import Record, Run
from factory.issues.run.results import Interruption, Step


@dataclass(frozen=True)
class Evidence:
    """What a step found out about the change."""

    is_good: bool | None  # None if it is neither good nor bad
    summary: str = ""  # a few words for `show` and the report
    markdown: str = ""  # a line for the pull request's details
    verdict: str = ""  # a few words for its first line
    to_check: str = ""  # Markdown for its list of what a person should look at
    draft_reason: str = ""  # Markdown that opens it, and makes it a draft


@dataclass(frozen=True)
class StepDefinition:
    run: Callable[[StepContext], Record]  # it must be safe to run twice
    activity: str  # what `loop watch` shows while it runs
    chart_as: Literal["plan", "build", "test", "review", "other"] = "other"  # in the report
    uses_agent: bool = False
    reads_comments: bool = False  # the runner first adds new comments to the run
    is_irreversible: bool = False  # the runner first makes sure that people still want it
    text_file: str = (
        ""  # in the issue's folder; a fleet's coordinator saves the record's text there
    )
    # Returns None for a record that shows nothing, so that an earlier one counts.
    evidence: Callable[[Record, Run], Evidence | None] = lambda record, run: None


def definition(step: Step) -> StepDefinition:
    return _definitions()[step]


def evidence_in(runs: Sequence[Run]) -> list[Evidence]:
    """The latest evidence that each step has given in these runs, by the last run's rules."""
    found: dict[Step, Evidence] = {}
    for run in runs:
        for record in run.records:
            if isinstance(record.result, Interruption):
                continue
            if evidence := definition(record.step).evidence(record, runs[-1]):
                found[record.step] = evidence
    return [found[step] for step in Step if step in found]


@cache
def _definitions() -> dict[Step, StepDefinition]:
    """Each step's file has the step's name, and holds its definition as `STEP`."""
    return {step: import_module(f"factory.issues.steps.{step.name.lower()}").STEP for step in Step}
