"""Puts a blocked, asking or taken issue back in the queue, for `/loop` and for `loop retry`."""

import secrets
import time

from factory.config.load import Config
from factory.config.paths import Paths
from factory.config.settings import Settings
from factory.issues.queue.new_run import resumable_run
from factory.issues.queue.takeover import open_pull_of
from factory.issues.run.decide import is_at_last_step
from factory.issues.run.discussion import LONGEST_COMMENT, awaits_answer, pending_command, retry_key
from factory.issues.run.journal import read_runs, unfinished_run
from factory.issues.run.results import Step
from factory.issues.services import Services
from factory.issues.texts import render_post
from factory.model.comments import RETRY_KEY
from factory.model.errors import UsageError
from factory.model.issues import HANDS_OFF_LABEL, Approval, branch_for
from factory.model.pulls import OwnPull
from factory.state.events import Events
from factory.state.lock import live_holder
from factory.text.hidden import visible
from factory.trackers import open_tracker
from factory.trackers.protocol import Tracker
from factory.workspace.git import Git

_NO_ANSWER = (
    "No answer is coming. Choose what a user of this code would expect, and say what you chose."
)
_SECONDS_FOR_A_BLOCK = 30


def obey_command(services: Services, number: int) -> None:
    """Does what a maintainer's `/loop` comment on a blocked issue asks, if there is one."""
    settings = services.config.settings
    events = services.events
    approval = services.tracker.approval(number)
    if approval is None or not approval.issue.has(settings.blocked_label):
        return
    command = pending_command(approval)
    if command is None:
        return

    key = retry_key(command)
    if _put_back(approval, services.tracker, settings, key, asked_by=command.author):
        events.emit("RETRY", f"back in the queue, as {command.author} asked", number)
    elif events.is_new(f"retry {number}", key):
        events.emit("WARN", f"it stays blocked: {_needs_label(settings)}", number, notify=True)


def retry_issue(config: Config, number: int, note: str) -> tuple[bool, str]:
    """Returns whether the issue is back in the queue, and what to tell the user."""
    paths = config.paths
    settings = config.settings
    if len(note) > LONGEST_COMMENT:
        raise UsageError(f"--note is over {LONGEST_COMMENT:,} characters: shorten it")
    _wait_until_block_is_written(paths, number)

    tracker = open_tracker(config)
    tracker.connect()
    approval = tracker.approval(number)
    if approval is None:
        raise UsageError(f"there is no issue #{number}: check the number")
    if not approval.issue.open:
        raise UsageError(f"#{number} is closed: reopen it first")
    branch = branch_for(number)
    if not tracker.is_hosted and Git(paths.clone).maybe("branch", "--show-current") == branch:
        raise UsageError(f"the loop cannot add to {branch} while it is checked out: switch away")

    runs = read_runs(paths, number)
    is_asking = awaits_answer(approval, resumable_run(runs, approval.issue))
    if not visible(note).strip():
        note = _NO_ANSWER if is_asking else ""
    key = f"{RETRY_KEY}-{secrets.token_hex(6)}"

    pull = open_pull_of(tracker, number)
    was_handed_over = bool(runs) and bool(runs[-1].pull and runs[-1].latest(Step.HALT))
    gives_pull_back = pull is not None and bool(pull.taken or was_handed_over)
    if pull and gives_pull_back:
        _give_pull_back(tracker, pull, key, runs[-1].id if runs else "none")

    labels = (settings.blocked_label, HANDS_OFF_LABEL)
    if not is_asking and not any(map(approval.issue.has, labels)):
        if not gives_pull_back:
            show = f"`loop show {number}{paths.project_flag}`"
            raise UsageError(f"#{number} is neither blocked nor asking nor taken: see {show}")
        if note:
            body = render_post("retry", note=note, asked_by="", approved=True, settings=settings)
            tracker.ensure_comment(number, key, body)
        Events(paths).record("RETRY", {"by": "command"}, number)
        return True, (
            f"The loop follows the pull request of #{number} again, on top of what was pushed. "
            "To ask for a change, comment `/loop` on it."
        )

    if not _put_back(approval, tracker, settings, key, note=note):
        return False, f"#{number} is not back in the queue: {_needs_label(settings)}."
    Events(paths).record("RETRY", {"by": "command"}, number)
    loop = "The running loop" if live_holder(paths) else f"The next `loop run{paths.project_flag}`"
    return True, f"#{number} is back in the queue. {loop} takes it."


def _give_pull_back(tracker: Tracker, pull: OwnPull, key: str, last_run: str) -> None:
    """The comment also ends a hand-over, which lasts until the loop's next reply."""
    tracker.hand_back(pull.number)
    facts = {"for": key, "after": last_run}
    tracker.ensure_comment(pull.number, key, render_post("given-back"), **facts)


def _put_back(
    approval: Approval,
    tracker: Tracker,
    settings: Settings,
    key: str,
    *,
    note: str = "",
    asked_by: str = "",
) -> bool:
    """Returns False if the text is no longer what a maintainer approved. It is safe to repeat."""
    issue = approval.issue
    is_blocked = issue.has(settings.blocked_label)
    has_ready_label = issue.has(settings.ready_label)
    # A bot's note is trusted only on an issue where that bot has put a label on.
    must_show_it_is_ours = bool(note) and tracker.login is None and is_blocked
    puts_label_on = approval.unchanged and (must_show_it_is_ours or not has_ready_label)

    facts = {"block": approval.blocked.id} if approval.blocked else {}
    if puts_label_on:
        facts["after"] = approval.trigger  # the new label is worth what this one was, and no more
    if all(comment.key != key for comment in approval.comments):
        body = render_post(
            "retry", note=note, asked_by=asked_by, approved=approval.unchanged, settings=settings
        )
        tracker.ensure_comment(issue.number, key, body, **facts)
    if not approval.unchanged:
        return False

    if is_blocked or (issue.has(HANDS_OFF_LABEL) and not has_ready_label):
        tracker.unblock(issue.number)
    if puts_label_on and has_ready_label:
        tracker.ensure_no_label(issue.number, settings.ready_label)
    if puts_label_on:
        tracker.ensure_label(issue.number, settings.ready_label)
    if issue.has(HANDS_OFF_LABEL):
        tracker.ensure_no_label(issue.number, HANDS_OFF_LABEL)
    if is_blocked:  # last, so that a retry which a crash cut short is found again
        tracker.ensure_no_label(issue.number, settings.blocked_label)
    return True


def _needs_label(settings: Settings) -> str:
    return (
        "someone without write permission wrote or edited its text, and nobody has approved that "
        f"since. Read it, then put {settings.ready_label} on by hand"
    )


def _wait_until_block_is_written(paths: Paths, number: int) -> None:
    """A running loop takes the ready label off last, which would undo a retry that came sooner."""
    deadline = time.monotonic() + _SECONDS_FOR_A_BLOCK
    while live_holder(paths):
        run = unfinished_run(read_runs(paths, number))
        if run is None or not is_at_last_step(run):
            return
        if time.monotonic() > deadline:
            raise UsageError(
                f"the loop is still updating #{number} on GitHub: try again in a minute"
            )
        time.sleep(0.1)
