"""The ladder of builders: where a run begins on it, and how it climbs. It does no I/O."""

from collections.abc import Sequence
from dataclasses import replace

from factory.config.settings import Settings
from factory.issues.run.model import Record, Run
from factory.issues.run.results import PlanResult, PrepareResult, Step
from factory.model.issues import AGENT_LABEL_PREFIX, Approval
from factory.model.usage import Usage
from factory.text.plain import digest


def chosen_builder(approval: Approval) -> str:
    """The name in the newest `loop:agent:` label that a maintainer put on, or an empty string."""
    return approval.agent_labels[-1] if approval.agent_labels else ""


def with_builder(run: Run, name: str, settings: Settings) -> Run:
    """A builder that is on the ladder goes on from its own rung."""
    names = [spec.name.lower() for spec in settings.escalate_to]
    rung = names.index(name) + 1 if name and name in names else 0
    return replace(run, rules=replace(run.rules, chosen_builder=name, rung=rung))


def objection_to_builder(name: str, settings: Settings) -> str:
    """Empty if a label may choose that builder."""
    known = [each for each, spec in settings.agents.items() if not spec.is_bare_model]
    if not name or name in map(str.lower, known):
        return ""
    advice = (
        f"The known ones are: {', '.join(known)}" if known else "`agents` in loop.json has none"
    )
    return f"The label {AGENT_LABEL_PREFIX}{name} names no builder. {advice}"


def attempts_before(runs: Sequence[Run], run: Run) -> list[Record]:
    """The escalations that led to `run`, oldest first. Each names the builder that failed."""
    escalations: list[Record] = []
    for earlier in reversed(runs[: runs.index(run) + 1]):
        escalation = earlier.latest(Step.ESCALATE)
        if escalation is None:
            break
        if not escalation.is_reused:
            escalations.insert(0, escalation)
    return escalations


def name_of_attempt(issue: int, position: int) -> str:
    """Of the ref that keeps the work of the issue's run at that position, counted from 1."""
    return f"issue-{issue}-attempt-{position}"


def next_attempt(run: Run, escalation: Record) -> Run:
    """The new run keeps the start point and the plan, which were no builder's work."""
    kept = [run.latest(PrepareResult.OK), run.latest(PlanResult.OK)]
    free = [replace(record, usage=Usage(), seconds=0, is_reused=True) for record in kept if record]
    return replace(
        run,
        id=digest(run.id)[:12],
        rules=replace(run.rules, rung=run.rules.rung + 1),
        spent_before=run.spent,
        records=(*free, escalation),
    )
