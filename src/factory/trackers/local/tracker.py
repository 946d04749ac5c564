"""The tracker that needs no GitHub.

What it would have posted is written to each issue's folder under `.loop/`.
"""

import re
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from factory.config.load import Config
from factory.model.checks import Check
from factory.model.comments import Comment
from factory.model.errors import PermanentError, UsageError
from factory.model.issues import (
    HANDS_OFF_LABEL,
    PAUSE_LABEL,
    Approval,
    Dependency,
    Issue,
    NewPart,
    Pull,
    PullText,
    Ref,
    Remote,
    agent_names,
    branch_for,
)
from factory.model.open_work import OpenIssue, OpenWork
from factory.model.screenshots import Screenshot
from factory.state.files import (
    make_state_folder,
    write_whole,
)
from factory.state.stored import (
    append_stored,
    read_stored,
    read_stored_lines,
    refuse_later_release,
    write_stored,
)
from factory.text.markdown import code
from factory.text.markers import marked
from factory.text.plain import count, printable
from factory.tickets.comments import read_comment
from factory.trackers.local.folder import TicketFile, TicketFolder
from factory.trackers.local.merges import BranchWork, MergeDetector
from factory.trackers.protocol import NoPullRequests, Queue, ThreadPost


@dataclass(frozen=True)
class _TicketState:
    """What the loop has done to one ticket: its `tracker.json`."""

    digest: str = ""  # of the text that the labels were put on
    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    releases: int = 0  # how often `unblock` has put it back in the queue
    delivered: bool = False
    work: BranchWork | None = None


@dataclass(frozen=True)
class _StoredComment:
    """One line of `comments.jsonl`. A later line with the same key replaces it."""

    key: str
    body: str


_STATE = "tracker.json"
_COMMENTS = "comments.jsonl"


class LocalTracker(NoPullRequests):
    """Reads tickets from `tickets/`, and delivers each as a branch in the clone."""

    kind = "local"
    name = ""
    is_public = False
    is_hosted = False
    login: str | None = None

    def __init__(self, config: Config) -> None:
        self.remote = Remote(str(config.paths.clone))
        self.warnings: tuple[str, ...] = ()  # about the files that the last poll could not read
        self._paths = config.paths
        self._settings = config.settings
        self._folder = TicketFolder(config.paths.clone / "tickets")
        self._merges = MergeDetector(config.paths.clone, config.settings.base)
        self._issues: dict[int, Issue] = {}
        self._lock = threading.RLock()

    def connect(self) -> None:
        if not self._folder.path.is_dir():
            raise UsageError(
                f"the local tracker reads {self._folder.path}, which is missing: "
                "add tickets/1-<name>.md"
            )

    def checks(self, *, review_only: bool = False) -> list[Check]:
        if review_only:
            problem = "the local tracker has no pull requests"
            return [Check("FAIL", "tracker", problem, 'set "tracker" to "github"')]
        if not self._folder.path.is_dir():
            problem = f"{self._folder.path} is missing"
            return [Check("FAIL", "tickets", problem, "add tickets/1-<name>.md")]

        self.refresh()
        summary = f"{count(len(self._issues), 'ticket')}, {len(self.queue().issues)} queued"
        checks = [Check("OK", "tickets", summary)]
        if not self._merges.has_base():
            problem = f"the clone has no branch {self._settings.base}"
            checks.append(Check("FAIL", "base", problem, 'set "base"'))
        return checks + [Check("WARN", "tickets", warning) for warning in self.warnings]

    def push_checks(self) -> list[Check]:
        return []

    def default_branch(self) -> str | None:
        return None

    def all_labels(self) -> list[str]:
        return []

    def missing_labels(self, wanted: Sequence[str]) -> list[str]:
        return []

    def create_label(self, name: str, description: str = "") -> None:
        """Does nothing, as a ticket file may have any label."""

    def thread(self, number: int) -> list[ThreadPost]:
        issue = self.read(number)
        return [ThreadPost("", issue.body)] if issue else []

    def refresh(self) -> None:
        with self._lock:
            self._merges.read_branches()
            issues = {}
            warnings = [
                f"tickets/{path.name} is not read: "
                "start its name with a number from 1, as in 7-add-a-flag.md"
                for path in self._folder.unnumbered()
            ]
            for number, paths in self._folder.files().items():
                try:
                    issues[number] = self._issue(self._file(number, paths))
                except UsageError as error:
                    warnings.append(str(error))
            self._issues = issues
            self.warnings = tuple(warnings)

    def queue(self) -> Queue:
        with self._lock:
            issues = [issue for _, issue in sorted(self._issues.items()) if issue.open]
        paused_by = next((issue.number for issue in issues if issue.has(PAUSE_LABEL)), None)
        ready = tuple(issue for issue in issues if issue.has(self._settings.ready_label))
        return Queue(ready, paused_by, self.warnings)

    def dependency(self, ref: Ref) -> Dependency:
        if ref.repo:
            return Dependency("missing")
        try:
            issue = self._issues.get(ref.number) or self.read(ref.number)
        except UsageError:
            return Dependency("open")  # a mistake in that file should not block this ticket
        if issue is None:
            return Dependency("missing")
        return Dependency("open", issue) if issue.open else Dependency("met")

    def read(self, number: int) -> Issue | None:
        approval = self.approval(number)
        return approval.issue if approval else None

    def approval(self, number: int) -> Approval | None:
        with self._lock:
            self._issues.pop(number, None)
            paths = self._folder.files().get(number)
            if not paths:
                return None

            self._merges.read_branches()
            file = self._file(number, paths)
            issue = self._issue(file)
            self._issues[number] = issue

            state = self._state(number, file.digest)
            trigger = f"{state.digest}-{state.releases}"
            return Approval(
                issue,
                trigger,
                unchanged=True,
                comments=self._comments(number),
                agent_labels=agent_names(sorted(issue.labels)),
            )

    def backlog(self, limit: int) -> list[Issue]:
        with self._lock:
            issues = [
                issue for _, issue in sorted(self._issues.items(), reverse=True) if issue.open
            ]
        return [issue for issue in issues if not issue.has(self._settings.ready_label)][:limit]

    def open_work(self, *, trusted_only: bool) -> OpenWork:
        """Whoever can write a ticket's file counts as a maintainer."""
        with self._lock:
            self.refresh()
            issues = [issue for _, issue in sorted(self._issues.items()) if issue.open]
        return OpenWork(
            [
                OpenIssue(issue.number, sorted(issue.labels), title=issue.title, body=issue.body)
                for issue in issues
            ]
        )

    def linked_issue(self, number: int, ticket: Approval) -> Issue | None:
        try:
            return self.read(number)
        except UsageError:
            return None  # the poll complains of that file

    def screenshots(self, number: int, texts: Sequence[str], folder: Path) -> list[Screenshot]:
        return []

    def unblock(self, number: int) -> None:
        """Counts as putting the ready label on again."""
        with self._lock:
            state = self._current_state(number)
            self._save(
                number, _TicketState(state.digest, releases=state.releases + 1, work=state.work)
            )

    def ensure_assigned(self, number: int) -> frozenset[str]:
        return frozenset()

    def ensure_unassigned(self, number: int) -> None:
        """Nobody is ever assigned."""

    def ensure_label(self, number: int, label: str) -> None:
        self._label(number, on={label.lower()}, off=set())

    def ensure_no_label(self, number: int, label: str) -> None:
        self._label(number, on=set(), off={label.lower()})

    def ensure_comment(self, number: int, key: str, body: str, **facts: str) -> int:
        text = printable(body)
        safe_key = re.sub(r"[^A-Za-z0-9_-]", "-", key)
        write_whole(self._own_file(number, f"comment-{safe_key}.md"), text + "\n")

        stored = _StoredComment(key, marked(text, key, **facts))
        if stored.body not in self._bodies(number):
            # Appended, since `loop retry` writes beside a running loop.
            append_stored(self._own_file(number, _COMMENTS), stored)
        return next(comment.id for comment in self._comments(number) if comment.key == key)

    def ensure_part(self, part: NewPart) -> int:
        raise PermanentError(
            "the loop writes no ticket files: save each proposed part in tickets/ yourself"
        )

    def ensure_pull(self, number: int, text: PullText) -> Pull:
        with self._lock:
            self._merges.read_branches()
            work = self._merges.work_on(text.head)
            if not work:
                raise PermanentError(
                    f"the clone has no branch {text.head} with work for {text.base}"
                )

            path = self._own_file(number, "pull-request.md")
            action = "Draft: merge" if text.draft else "Merge"
            summary = f"{action} {code(text.head)} into {code(text.base)}."
            write_whole(path, printable(f"# {text.title}\n\n{summary}\n\n{text.body}\n"))
            self._save(number, replace(self._current_state(number), delivered=True, work=work))
        return Pull(number, path.absolute().as_uri())

    def unblock_instructions(self, number: int) -> str:
        command = f"loop retry {number}{self._paths.project_flag}"
        return f"save a change to the ticket's file, or run `{command}`"

    def _file(self, number: int, paths: list[Path]) -> TicketFile:
        file = self._folder.load(number, paths)
        if isinstance(file, str):
            raise UsageError(file)
        return file

    def _issue(self, file: TicketFile) -> Issue:
        """Returns the file's ticket with the loop's labels, and closed if its work is merged."""
        issue = file.issue
        state = self._state(issue.number, file.digest)
        is_done = (
            not issue.open
            or self._merges.is_merged(state.work)
            or self._merges.is_merged(self._merges.work_on(branch_for(issue.number)))
        )
        return replace(
            issue,
            labels=issue.labels.union(state.added).difference(state.removed),
            open=not is_done,
            updated_at=f"{file.digest}-{state.releases}",
            comment_count=len(self._bodies(issue.number)),
        )

    def _bodies(self, number: int) -> list[str]:
        """Returns the latest text of each of the loop's comments, in order of first posting."""
        stored = read_stored_lines(self._paths.issue_folder(number) / _COMMENTS, _StoredComment)
        latest = {comment.key: comment.body for comment in stored}
        return list(latest.values())

    def _comments(self, number: int) -> tuple[Comment, ...]:
        bodies = enumerate(self._bodies(number), 1)
        return tuple(read_comment(id, "maintainer", "loop", body) for id, body in bodies)

    def _state(self, number: int, digest: str | None) -> _TicketState:
        """Reads `tracker.json`. Editing an undelivered ticket undoes the loop's label changes."""
        path = self._paths.issue_folder(number) / _STATE
        with suppress(OSError, ValueError):  # a missing or damaged file counts as an empty one
            refuse_later_release(path, path.read_bytes())
        state = read_stored(path, _TicketState) or _TicketState()

        if digest is None or digest == state.digest or state.delivered:
            return state
        kept = tuple(label for label in state.added if label == HANDS_OFF_LABEL)
        return replace(state, digest=digest, added=kept, removed=())

    def _current_state(self, number: int) -> _TicketState:
        paths = self._folder.files().get(number)
        file = self._folder.load(number, paths) if paths else None
        return self._state(number, file.digest if isinstance(file, TicketFile) else None)

    def _label(self, number: int, on: set[str], off: set[str]) -> None:
        with self._lock:
            state = self._current_state(number)
            added = sorted(on.union(state.added) - off)
            removed = sorted(off.union(state.removed) - on)
            self._save(number, replace(state, added=tuple(added), removed=tuple(removed)))

    def _save(self, number: int, state: _TicketState) -> None:
        write_stored(self._own_file(number, _STATE), state, durable=True)
        with suppress(UsageError):  # the next poll complains of it
            self.read(number)

    def _own_file(self, number: int, name: str) -> Path:
        make_state_folder(self._paths)
        return self._paths.issue_folder(number) / name
