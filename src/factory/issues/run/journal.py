"""`issue-N/run.json`, which holds every run of one issue. A step is finished once it is there."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Protocol

from factory.config.paths import Paths
from factory.issues.run.decide import Action, decide, is_at_last_step
from factory.issues.run.model import Record, Run
from factory.issues.run.results import Interruption, Step
from factory.issues.run.step import definition
from factory.model.usage import Usage
from factory.state.stored import load_stored, read_stored, write_stored

_JOURNAL_FILE = "run.json"
# An empty file marks an unfinished run, so that start-up need not read thousands of journals.
_UNFINISHED_FILE = "unfinished"
_WITHOUT_AN_AGENT = (Interruption.EDITS_LOST, Interruption.NOT_NEEDED)


@dataclass(frozen=True)
class _JournalFile:
    runs: list[Run]


class JournalReplica(Protocol):
    """A second copy of the journal, as a fleet keeps. It gets each change before the file does.

    Each method raises Stopped if the change may not be made.
    """

    def begin(self, run: Run) -> None: ...

    def amend(self, run: Run) -> None: ...

    def add(self, run: Run, record: Record) -> None: ...


class Journal:
    """Only the job that works the issue may open one. Others use `read_runs`."""

    def __init__(
        self,
        paths: Paths,
        number: int,
        warn: Callable[[str], None],
        replica: JournalReplica | None = None,
    ) -> None:
        self.number = number
        self.folder = paths.issue_folder(number)
        self._replica = replica
        stored = load_stored(self.folder / _JOURNAL_FILE, _JournalFile, warn)
        self.runs = stored.runs if stored else []

    @property
    def run(self) -> Run:
        """The latest run."""
        return self.runs[-1]

    @property
    def unfinished(self) -> Run | None:
        return unfinished_run(self.runs)

    @property
    def finished(self) -> list[Run]:
        return [run for run in self.runs if not isinstance(decide(run), Action)]

    @property
    def usage(self) -> Usage:
        return sum((run.usage for run in self.runs), Usage())

    def begin(self, run: Run) -> None:
        if self._replica:
            self._replica.begin(run)
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / _UNFINISHED_FILE).touch()
        self._save([*self.runs, run])

    def amend(self, run: Run) -> None:
        """Replaces what the latest run was given, such as its comments. Its records stay."""
        if self._replica:
            self._replica.amend(run)
        self._save([*self.runs[:-1], replace(run, records=self.run.records)])

    def add(self, record: Record) -> None:
        if self._replica:
            self._replica.add(self.run, record)
        self._save([*self.runs[:-1], replace(self.run, records=(*self.run.records, record))])
        if not self.unfinished:
            self.close()
        elif is_agent_run(record):
            self._write_usage()

    def replace_all(self, runs: list[Run]) -> None:
        """Makes it a copy of another machine's journal."""
        self._save(runs)
        (self.folder / _UNFINISHED_FILE).unlink(missing_ok=True)

    def close(self) -> None:
        """Does what is left after the last record. It is safe to repeat."""
        self._write_usage()
        (self.folder / _UNFINISHED_FILE).unlink(missing_ok=True)

    def _save(self, runs: list[Run]) -> None:
        write_stored(self.folder / _JOURNAL_FILE, _JournalFile(runs), durable=True)
        self.runs = runs

    def _write_usage(self) -> None:
        """Writes `usage.json`, which is for people and scripts. The loop never reads it."""
        agent_runs = []
        for position, run in enumerate(self.runs, 1):
            for record in filter(is_agent_run, run.records):
                which = {"run": position, "step": record.step, "round": record.round}
                who = {"agent": record.agent or None, "model": record.model or None}
                agent_runs.append({**which, "at": record.at, **who, **_amounts(record.usage)})
        usage = {**_amounts(self.usage), "runs": agent_runs}
        write_stored(self.folder / "usage.json", usage, dict[str, Any])


def read_runs(paths: Paths, number: int) -> list[Run]:
    """An issue's runs. It changes nothing, and gives none for a damaged journal."""
    stored = read_stored(paths.issue_folder(number) / _JOURNAL_FILE, _JournalFile)
    return stored.runs if stored else []


def unfinished_run(runs: Sequence[Run]) -> Run | None:
    return runs[-1] if runs and isinstance(decide(runs[-1]), Action) else None


def is_agent_run(record: Record) -> bool:
    no_agent_ran = record.is_reused or record.result in _WITHOUT_AN_AGENT
    return definition(record.step).uses_agent and not no_agent_ran


def unfinished_runs(paths: Paths, warn: Callable[[str], None]) -> dict[int, Run]:
    """The runs that an earlier loop left, by issue."""
    marks = paths.state.glob(f"issue-*/{_UNFINISHED_FILE}")
    runs = {}
    for number in sorted(int(mark.parent.name.removeprefix("issue-")) for mark in marks):
        journal = Journal(paths, number, warn)
        if journal.unfinished is None:
            journal.close()
        else:
            runs[number] = journal.unfinished
    return runs


def needs_no_admission(run: Run) -> bool:
    """True at the last step, and at a follow-up's push: if that landed, its trigger is gone."""
    action = decide(run)
    is_at_push = isinstance(action, Action) and action.step is Step.PUSH
    return is_at_last_step(run) or (is_at_push and run.pull is not None)


def _amounts(usage: Usage) -> dict[str, float | None]:
    return {"tokens": usage.tokens, **asdict(usage)}
