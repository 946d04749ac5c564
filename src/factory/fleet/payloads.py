"""What the messages carry: an issue's brief on the way out, and updates on the way back.

They are stored in histories too, so a field may only be added, with a default.
"""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter

from factory.issues.queue.admit import Admission
from factory.issues.queue.new_run import without_secrets
from factory.issues.run.journal import Journal
from factory.issues.run.model import Record, Run
from factory.issues.services import Services

# The coordinator's value of these holds on every worker. All other settings are the worker's own.
_SHARED_SETTINGS = {
    "max_rounds",
    "max_followups",
    "max_issue_tokens",
    "max_issue_usd",
    "proof",
    "mutants",
    "mutant_seconds",
    "blocked_label",
    "issue_comments",
    "priority_labels",
    "pr_labels",
    "pr_reviewers",
    "review_bots",
    "stack_dependencies",
}
_RECENT_RUNS = 2  # a step reads the texts of the present run, and of the one before it

StoredAdmission = Annotated[Admission | None, Field(alias="verdict")]


@dataclass(frozen=True)
class IssueBrief:
    """All that the coordinator tells a worker about an issue."""

    admission: StoredAdmission
    runs: list[Run]
    settings: dict[str, Any]
    login: str | None  # the issue is assigned to this user, whoever's token the worker has
    pull: int | None  # the pull request that the work follows up or builds on
    lessons: tuple[str, ...] = ()  # those that go into prompts

    @classmethod
    def of(cls, services: Services, admission: Admission | None, runs: list[Run]) -> "IssueBrief":
        pull = None
        if admission:
            entry = admission.entry
            if entry.follow_up:
                pull = entry.follow_up.pull
            elif admission.stacked_on:
                pull = services.tracker.own_pulls().get(admission.stacked_on)
            admission = replace(admission, entry=replace(entry, issue=without_secrets(entry.issue)))

        settings = services.config.settings.model_dump(include=_SHARED_SETTINGS)
        login = services.tracker.login
        number = pull.number if pull else None
        return cls(admission, _without_old_texts(runs), settings, login, number, services.lessons)

    def applied_to(self, services: Services) -> Services:
        """A worker's services, with the coordinator's shared settings, user and lessons."""
        shared = {key: value for key, value in self.settings.items() if key in _SHARED_SETTINGS}
        settings = services.config.settings.model_copy(update=shared)
        services.tracker.login = self.login
        config = replace(services.config, settings=settings)
        return replace(services, config=config, coordinators_lessons=self.lessons)


@dataclass(frozen=True)
class RunBegan:
    run: Run
    kind: Literal["began"] = "began"


@dataclass(frozen=True)
class RunAmended:
    run: Run  # without its records
    kind: Literal["amended"] = "amended"


@dataclass(frozen=True)
class StepFinished:
    run: str  # its id
    position: Annotated[int, Field(alias="place")]  # among the run's records
    record: Record
    kind: Literal["finished"] = "finished"


@dataclass(frozen=True)
class EventLogged:
    name: str  # empty for a change of the status alone; a later release may know more names
    text: str
    facts: dict[str, Any]  # the event's `flat_fields`
    kind: Literal["said"] = "said"


@dataclass(frozen=True)
class BaseFailed:
    commit: str
    output: str
    kind: Literal["red-base"] = "red-base"


Update = RunBegan | RunAmended | StepFinished | EventLogged | BaseFailed

BRIEF = TypeAdapter(IssueBrief)
UPDATES = TypeAdapter(list[Annotated[Update, Field(discriminator="kind")]])


def replay(update: Update, journal: Journal) -> None:
    """Applies an update to the journal, if it is about the journal. It is safe to do twice."""
    latest_id = journal.run.id if journal.runs else None
    if isinstance(update, RunBegan) and all(update.run.id != run.id for run in journal.runs):
        journal.begin(update.run)
    elif isinstance(update, RunAmended) and update.run.id == latest_id:
        journal.amend(update.run)
    elif isinstance(update, StepFinished) and update.run == latest_id:
        _replay_step(update, journal)


def _replay_step(update: StepFinished, journal: Journal) -> None:
    """If a single loop has gone on with the run meanwhile, the workflow's records win."""
    run = journal.run
    if update.position > len(run.records):
        return
    if update.position < len(run.records):
        present = run.records[update.position]
        if present.at == update.record.at and present.machine == update.record.machine:
            return
        shortened = replace(run, records=run.records[: update.position])
        journal.replace_all([*journal.runs[:-1], shortened])
    journal.add(update.record)


def _without_old_texts(runs: list[Run]) -> list[Run]:
    """Keeps a brief small: only the texts that a step may still read stay in it.

    Those are the last of each step and result, in each recent run and among the older ones.
    """
    seen: set[object] = set()
    newest_first = []
    for age, run in enumerate(reversed(runs)):
        records = []
        for record in reversed(run.records):
            kind = (record.step, record.result, min(age, _RECENT_RUNS))
            records.append(replace(record, text="") if kind in seen else record)
            seen.add(kind)
        run = replace(run, records=tuple(reversed(records)))
        if age >= _RECENT_RUNS:
            run = replace(run, body="", brief="", comments=(), linked=(), refinement=None)
        if age:
            run = replace(run, conversation=())
        newest_first.append(run)
    return newest_first[::-1]
