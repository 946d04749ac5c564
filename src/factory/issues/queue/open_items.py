"""Keeps up to date the files from which the report says what needs a person."""

from collections.abc import Collection
from contextlib import suppress
from threading import Lock

from factory.issues.services import Services
from factory.model.issues import HANDS_OFF_LABEL, Issue, Ref
from factory.state.blocks import read_blocks, write_blocks
from factory.state.events import Event
from factory.state.pulls import delete_pull_state, read_pull_states
from factory.state.red_base import delete_red_base, read_red_base
from factory.state.status import read_status
from factory.workspace.git import GitError


class OpenItems:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._tracker = services.tracker
        self._paths = services.config.paths
        self._settings = services.config.settings
        self._lock = Lock()
        self._stored = read_blocks(self._paths)
        rows = read_status(self._paths)["issues"]
        self._blocks = {row["number"]: "" for row in rows if row["state"] == "blocked"}
        self._blocks |= self._stored or {}
        self._links: dict[int, str] = {}
        services.events.listeners.append(self._note_block)

    def update(self, running: Collection[int]) -> None:
        """Call it after each poll. The poll may be behind on the `running` issues."""
        queue = self._tracker.queue()
        self._links = {issue.number: issue.url for issue in queue.issues}
        labelled = queue.blocked if self._tracker.is_hosted else self._local_blocks()
        blocks = {issue.number: issue.url for issue in labelled if not issue.has(HANDS_OFF_LABEL)}
        with suppress(OSError):  # a full disk pauses the loop by itself
            with self._lock:
                unseen = {n: link for n, link in self._blocks.items() if n in running}
                self._blocks = unseen | blocks
                self._write()
            if not self._tracker.is_hosted:
                self._end_merged_branches()

    def forget_red_base_if_it_moved(self) -> None:
        """Call it when no issue is about to test the new commit, or waits for that."""
        red = read_red_base(self._paths)
        with suppress(OSError, GitError):  # the next poll meets that fault too
            if red and red.commit != self._services.store.tip(self._settings.base):
                delete_red_base(self._paths)

    def _note_block(self, event: Event) -> None:
        """The loop may stop before its next poll."""
        if event.name == "BLOCKED" and event.number is not None:
            with self._lock:
                self._blocks[event.number] = self._links.get(event.number, "")
                self._write()

    def _write(self) -> None:
        if self._blocks != self._stored:
            write_blocks(self._paths, self._blocks)
            self._stored = dict(self._blocks)

    def _local_blocks(self) -> list[Issue]:
        """The local tracker lists no blocked tickets, but reads one without a request."""
        issues = [self._tracker.dependency(Ref(number)).issue for number in list(self._blocks)]
        issues += self._tracker.queue().issues
        return [issue for issue in issues if issue and issue.has(self._settings.blocked_label)]

    def _end_merged_branches(self) -> None:
        """On the local tracker, a delivered branch counts as merged once its ticket is done."""
        for number in read_pull_states(self._paths):
            state = self._tracker.dependency(Ref(number)).state
            if state != "open":
                self._services.events.record("merged" if state == "met" else "closed", {}, number)
                delete_pull_state(self._paths.issue_folder(number))
