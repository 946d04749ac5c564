"""`loop takeover`: gives an issue's latest work to the user, and makes the loop leave it alone."""

from collections.abc import Sequence
from dataclasses import dataclass

from factory.config.load import Config
from factory.issues.pulls.conventions import in_convention
from factory.issues.run.journal import read_runs
from factory.issues.run.model import Run
from factory.issues.run.results import Interruption, PushResult, Step
from factory.model.errors import UsageError
from factory.model.issues import HANDS_OFF_LABEL, Remote, branch_for
from factory.model.pulls import OwnPull
from factory.state.events import Events
from factory.state.status import read_status
from factory.trackers import open_tracker
from factory.trackers.protocol import Tracker
from factory.workspace.checkout import Checkout
from factory.workspace.git import Git, GitError
from factory.workspace.git_errors import fetch_error
from factory.workspace.origin import Origin
from factory.workspace.store import Store

_FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")


@dataclass(frozen=True)
class _Clone:
    """The user's clone. Nothing in it changes but the one branch, and its objects."""

    git: Git

    def contains(self, commit: str, ancestor: str) -> bool:
        return self.git.maybe("merge-base", "--is-ancestor", ancestor, commit) is not None

    def fetch_branch(self, remote: Remote, branch: str) -> str | None:
        git = self.git.using(remote.config)
        try:
            head = git("ls-remote", remote.url, f"refs/heads/{branch}").partition("\t")[0]
            if head:
                git(*_FETCH, remote.url, f"refs/heads/{branch}")
        except GitError as error:
            raise fetch_error(error) from None
        return head or None

    def move_forward(self, branch: str, commit: str) -> None:
        tip = self.git.maybe("rev-parse", "--quiet", "--verify", f"refs/heads/{branch}")
        if tip == commit:
            return
        if tip and not self.contains(commit, tip):
            raise UsageError(
                f"your branch {branch} has commits that the loop's work ({commit[:12]}) lacks, so "
                f"nothing was changed: push them, or rename it with `git branch -m {branch} NAME`"
            )
        try:
            self.git(*_FETCH, ".", f"{commit}:refs/heads/{branch}")  # it refuses one that is in use
        except GitError as error:
            raise UsageError(
                f"{branch} could not be moved, so nothing was changed: "
                f"if it is checked out, switch to another branch first ({error})"
            ) from None


def take_over_issue(config: Config, number: int) -> list[str]:
    """Returns what to tell the user."""
    paths = config.paths
    branch = branch_for(number)
    tracker = open_tracker(config)
    tracker.connect()
    issue = tracker.read(number)
    if issue is None:
        raise UsageError(f"there is no issue #{number}: check the number")

    rows = read_status(paths)["issues"]
    is_running = any(row["number"] == number and row["state"] == "working" for row in rows)
    clone = _Clone(Git(paths.clone))
    head = clone.fetch_branch(tracker.remote, branch)
    unpushed = _unpushed_work(config, tracker, clone, number, head, is_running)
    is_left_out = bool(unpushed and head and not clone.contains(unpushed, head))
    commit = unpushed if unpushed and not is_left_out else head
    if commit is None:
        show = f"`loop show {number}{paths.project_flag}`"
        raise UsageError(f"the loop has no work on #{number} here or on the remote: see {show}")
    clone.move_forward(branch, commit)

    pull = open_pull_of(tracker, number)
    if pull:
        tracker.ensure_label(pull.number, HANDS_OFF_LABEL)
    if pull is None or issue.has(config.settings.ready_label):
        tracker.ensure_label(number, HANDS_OFF_LABEL)
    Events(paths).record("TAKEOVER", {"by": "command"}, number)

    lines = [f"{branch} has the work on #{number}, at {commit[:12]}: `git switch {branch}`."]
    if is_left_out:
        lines.append(f"Someone has pushed since, so it lacks the loop's unpushed {unpushed}.")
    if is_running:
        lines.append("The step that is running now is its last, and its edits are not included.")
    retry = f"`loop retry {number}{paths.project_flag}`"
    return [*lines, f"The loop leaves it alone. Push, then {retry}, to give it back."]


def open_pull_of(tracker: Tracker, number: int) -> OwnPull | None:
    tracker.refresh()
    pull = tracker.own_pulls().get(number)
    return pull if pull and pull.state == "open" else None


def name_of_takeover(run: Run) -> str:
    """Of the ref that holds what a person took of this run."""
    return f"takeover-{run.id}"


def _unpushed_work(
    config: Config, tracker: Tracker, clone: _Clone, number: int, head: str | None, is_running: bool
) -> str | None:
    """Copies it into the clone, and returns its commit. `head` is the remote branch's."""
    runs = read_runs(config.paths, number)
    run = _with_unpushed_work(runs)
    store = Store(config, {}, lambda _: None)
    if run is None or not store.path.exists() or not store.has(run.snapshot):
        return None

    work = run.snapshot
    origin = Origin(store, tracker.remote, config.settings.base)
    worktree = Checkout(store, origin, "worktrees", f"issue-{number}")
    if worktree.set_up_at and run is runs[-1] and not is_running:
        worktree.restore_state()  # a reader's edits are not the builder's
        work = _on_top_of(store, work, worktree.snapshot())

    # Each round's commit replaces the last, so it may be no child of the one that a block pushed.
    halt = run.latest(Step.HALT)
    if head and halt and halt.commit == head and not store.contains(work, head):
        work = _on_top_of(store, head, store.tree(work))
    name = name_of_takeover(runs[-1])
    store.keep(name, work)
    clone.git(*_FETCH, str(store.path), f"refs/kept/{name}")
    return None if head and clone.contains(head, work) else work


def _with_unpushed_work(runs: Sequence[Run]) -> Run | None:
    for run in reversed([run for run in runs if run.has_started]):
        if run.latest(PushResult.OK, Interruption.NOT_NEEDED):
            return None
        # Where a builder on the ladder changed nothing, the attempt before it has the work.
        if not (run.latest(Step.ESCALATE) and run.snapshot == run.start.commit):
            return run
    return None


def _on_top_of(store: Store, parent: str, tree: str) -> str:
    """It has its parent's date, so that a second `takeover` makes the very same commit."""
    if tree == store.tree(parent):
        return parent
    date = store.git("log", "-1", "--format=%cI", parent)
    git = store.git.using(GIT_AUTHOR_DATE=date, GIT_COMMITTER_DATE=date)
    subject = in_convention(store, parent, "Work in progress", "chore")
    message = f"{subject}\n\nThe builder's last edits, which did not pass every check.\n"
    return git("commit-tree", tree, "-p", parent, stdin=store.signed_off(message))
