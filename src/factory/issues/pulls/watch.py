"""Watches the loop's pull requests. It gathers what `follow` needs, and logs how each one ends."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from factory.issues.pulls.ending import note_end
from factory.issues.pulls.follow import (
    FollowUp,
    PullContext,
    PullHistory,
    follow,
    given_back_after,
    history_of,
)
from factory.issues.run.journal import Journal
from factory.issues.services import Services
from factory.issues.texts import render_post
from factory.model.errors import PermanentError
from factory.model.issues import branch_for, issue_of_branch
from factory.model.pulls import OwnPull
from factory.state.pulls import (
    PullState,
    delete_pull_state,
    read_pull_state,
    read_pull_states,
    write_pull_state,
)
from factory.state.rehearsal import Rehearsal, read_rehearsal
from factory.text.plain import one_line
from factory.workspace.git import GitError
from factory.workspace.store import Store


def start_watching(issue_folder: Path, pull: int, head: str = "") -> None:
    """Call it after a delivery. What was known of an earlier head no longer holds."""
    state = read_pull_state(issue_folder)
    if state is None or state.pull != pull or head not in ("", state.head):
        write_pull_state(issue_folder, PullState(pull))


class PullWatch:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._tracker = services.tracker
        self._paths = services.config.paths
        self._settings = services.config.settings
        self._histories: dict[int, PullHistory] = {}  # by issue
        self._contexts: dict[int, PullContext] = {}  # by issue
        self._tips: dict[str, str] = {}  # by branch
        self._states = read_pull_states(self._paths)  # by issue, as last written
        self._heads_when_fetched: set[tuple[str, str]] = set()  # each with its state
        self._open_at_last_exit = [state.pull for state in self._states.values()]
        self._told: set[tuple[int, str]] = set()  # pull requests, each with a comment's key

    def update(self, *, is_full_poll: bool) -> None:
        """Call it after each poll. Only a slow poll finds that a person has pushed to the base."""
        self._read_those_that_ended_meanwhile()
        pulls = self._tracker.own_pulls()
        self._fetch_if_needed(pulls, is_full_poll)
        rehearsal = read_rehearsal(self._paths) if pulls else None
        self._contexts = {issue: self._context(pull, rehearsal) for issue, pull in pulls.items()}
        self._histories = {
            issue: self._histories[issue] for issue in self._histories.keys() & pulls
        }
        self._hold_children_of_returning(pulls)
        self._log_and_forget_ended(pulls)
        for pull in pulls.values():
            self._say_once_if_left_alone(pull)
        self._rerun_failed_checks()

    def due_follow_ups(self) -> list[FollowUp]:
        """A failed job first gets its second try, which costs no agent run."""
        return [each for each in self._follow_ups() if not self._awaits_rerun(each)]

    def forget(self, issue: int) -> None:
        """Call it when a run ends. The issue then gets no follow-up before the next update."""
        self._histories.pop(issue, None)
        self._contexts.pop(issue, None)
        self._states.pop(issue, None)

    def _follow_ups(self) -> list[FollowUp]:
        pulls = [pull for _, pull in sorted(self._tracker.own_pulls().items())]
        return [follow_up for pull in pulls if (follow_up := self._follow_up_for(pull))]

    def _awaits_rerun(self, follow_up: FollowUp) -> bool:
        state = self._states.get(follow_up.pull.issue)
        was_tried = state is not None and state.reran_checks_of == follow_up.pull.head
        return follow_up.cause == "ci" and not was_tried

    def _rerun_failed_checks(self) -> None:
        for follow_up in filter(self._awaits_rerun, self._follow_ups()):
            pull = follow_up.pull
            if self._tracker.rerun_failed(pull.failed_checks):
                names = ", ".join(check.name for check in pull.failed_checks)
                self._services.events.emit(
                    "RERUN", f"its failed CI runs again: {names}", pull.issue
                )
            self._write_state(pull, reran_checks_of=pull.head)

    def _say_once_if_left_alone(self, pull: OwnPull) -> None:
        if pull.state != "open" or not self._settings.max_followups:
            return
        if self._was_retargeted_by_a_person(pull) and pull.feedback:
            key = "retargeted"
        elif pull.taken:
            key = "taken"
        else:
            return
        if (pull.number, key) in self._told or key in dict(pull.posts):
            return

        events = self._services.events
        body = render_post("left-alone", why=key, pull=pull, base=self._settings.base)
        try:
            self._tracker.ensure_answer(pull.number, key, body)
        except PermanentError as error:
            events.warn(f"the comment could not be posted: {error}", pull.issue)
        self._told.add((pull.number, key))
        reason = pull.taken or f"it targets {pull.base}"
        events.emit("TAKEOVER", f"its pull request is left to a person: {reason}", pull.issue)

    def _read_those_that_ended_meanwhile(self) -> None:
        """A pull request that ended while the loop was down is in no list of open ones."""
        while self._open_at_last_exit:
            number = self._open_at_last_exit[-1]
            if all(pull.number != number for pull in self._tracker.own_pulls().values()):
                self._tracker.follow_pull(number)
            self._open_at_last_exit.pop()

    def _fetch_if_needed(self, pulls: Mapping[int, OwnPull], is_full_poll: bool) -> None:
        settings = self._settings
        needs_tips = settings.max_followups or settings.stack_dependencies or settings.rehearse
        if not (pulls and needs_tips):
            return
        heads: set[tuple[str, str]] = {(pull.head, pull.state) for pull in pulls.values()}
        changed = heads - self._heads_when_fetched
        self._tips = self._services.store.tips()  # a job may have fetched

        known_commits = self._tips.values()
        is_behind = any(state != "open" or head not in known_commits for head, state in changed)
        if is_full_poll or is_behind:
            self._services.origin.fetch()
            self._tips = self._services.store.tips()
        self._heads_when_fetched = heads

    def _hold_children_of_returning(self, pulls: Mapping[int, OwnPull]) -> None:
        """If a closed pull request is about to be opened anew, its children wait for that."""
        closed = [self._follow_up_for(pull) for pull in pulls.values() if pull.state == "closed"]
        returning = {each.pull.issue for each in closed if each and not each.hand_over}
        for issue, pull in pulls.items():
            if self._parent_issue(pull) in returning:
                del self._contexts[issue]

    def _log_and_forget_ended(self, pulls: Mapping[int, OwnPull]) -> None:
        active = [
            pull for pull in pulls.values() if pull.state == "open" or self._follow_up_for(pull)
        ]
        active_issues = {pull.issue for pull in active}
        # An ended parent is kept while a child needs it, or it would be read again at every poll.
        parents = {self._parent_issue(pull) for pull in active}
        for issue, pull in pulls.items():
            if pull.state == "open":
                self._write_state(pull)
            elif issue not in active_issues:
                self._log_end(pull)
                if issue not in parents:
                    self._tracker.forget_pull(issue)

    def _follow_up_for(self, pull: OwnPull) -> FollowUp | None:
        context = self._contexts.get(pull.issue)
        if context is None or self._was_retargeted_by_a_person(pull):
            return None
        return follow(pull, self._history(pull), context)

    def _was_retargeted_by_a_person(self, pull: OwnPull) -> bool:
        return pull.base != self._settings.base and not issue_of_branch(pull.base)

    def _history(self, pull: OwnPull) -> PullHistory:
        given_back = given_back_after(pull)
        known = self._histories.get(pull.issue)
        if known is None or known.given_back != given_back:
            journal = Journal(self._paths, pull.issue, self._services.events.warn)
            self._histories[pull.issue] = history_of(journal.runs, journal.finished, given_back)
        return self._histories[pull.issue]

    def _context(self, pull: OwnPull, rehearsal: Rehearsal | None) -> PullContext:
        parent = self._parent(pull)
        context = PullContext(self._settings.base, self._settings.max_followups, parent)
        target = self._tips.get(pull.base)
        head = self._tips.get(branch_for(pull.issue))

        if pull.state == "closed" and parent and head and not target:
            closed_by_a_person = parent.state == "merged" and pull.closed_at < parent.closed_at
            return replace(context, was_closed_with_parent=not closed_by_a_person)
        is_fetched = pull.state == "open" and head == pull.head
        if is_fetched and target and _conflict(self._services.store, pull.head, target):
            return replace(context, conflicts_with=target)
        is_rehearsed = is_fetched and rehearsal is not None and rehearsal.base == target
        if rehearsal and is_rehearsed and rehearsal.fails_alone(pull.issue, pull.head):
            has_base_moved = not self._services.store.contains(pull.head, rehearsal.base)
            return replace(context, fails_with=target if has_base_moved else None)
        return context

    def _parent_issue(self, pull: OwnPull) -> int | None:
        return self._history(pull).parent_issue or issue_of_branch(pull.base)

    def _parent(self, pull: OwnPull) -> OwnPull | None:
        issue = self._parent_issue(pull)
        if issue is None or pull.state == "merged":
            return None
        recorded_pull = self._history(pull).parent_pull
        if recorded_pull and issue not in self._tracker.own_pulls():
            self._tracker.follow_pull(recorded_pull)

        parent = self._tracker.own_pulls().get(issue)
        if parent and parent.state != "merged" and pull.base != branch_for(issue):
            return None  # a person has taken it off the stack
        return parent

    def _write_state(self, pull: OwnPull, reran_checks_of: str = "") -> None:
        folder = self._paths.issue_folder(pull.issue)
        earlier = self._states.get(pull.issue) or read_pull_state(folder)
        context = self._contexts.get(pull.issue)
        is_left_alone = not self._settings.max_followups or self._was_retargeted_by_a_person(pull)
        state = PullState(
            pull.number,
            pull.url,
            one_line(pull.title, 200),
            pull.head,
            pull.base,
            pull.draft,
            pull.checks_known,
            tuple(map(one_line, pull.failing_checks)),
            tuple(map(one_line, pull.running_checks)),
            conflicts=bool(context and context.conflicts_with),
            taken=one_line(pull.taken),
            has_feedback=any(not feedback.is_bot for feedback in pull.feedback),
            changes_requested_by=tuple(map(one_line, pull.changes_requested_by)),
            gets_follow_ups=not is_left_alone,
            reran_checks_of=reran_checks_of or (earlier.reran_checks_of if earlier else ""),
        )
        if state != earlier:
            write_pull_state(folder, state)
        self._states[pull.issue] = state

    def _log_end(self, pull: OwnPull) -> None:
        self._states.pop(pull.issue, None)  # a person may reopen it
        folder = self._paths.issue_folder(pull.issue)
        state = read_pull_state(folder)
        if pull.state != "open" and state and state.pull == pull.number:
            note_end(self._services, pull)
            events = self._services.events
            events.emit(pull.state, pull.url, pull.issue, details={"pull": pull.number})
            delete_pull_state(folder)


@lru_cache(maxsize=4096)
def _conflict(store: Store, head: str, target: str) -> bool:
    """True if the two commits do not merge cleanly. Every poll asks, so the answer is kept."""
    try:
        return bool(store.merge(head, target).conflicts)
    except GitError:  # they share no history
        return False
