"""Notes what people did to a pull request that has ended, for `loop stats` and for the learner."""

from collections.abc import Sequence

from factory.issues.lessons.material import queue_for_learning
from factory.issues.lessons.wording import is_only_praise
from factory.issues.pulls.corrections import Correction, corrections
from factory.issues.run.journal import read_runs
from factory.issues.run.model import Run
from factory.issues.run.results import DeliverResult
from factory.issues.services import Services
from factory.model.clock import iso, now
from factory.model.errors import PermanentError
from factory.model.pulls import OwnPull, PullComment
from factory.state.pull_ends import PullEnd, read_pull_ends, save_pull_end
from factory.tickets.comments import LOOP_COMMAND
from factory.workspace.git import GitError


def note_end(services: Services, pull: OwnPull) -> None:
    """It is safe to repeat, as after the TemporaryError that it may raise."""
    assert pull.state != "open"
    settings = services.config.settings
    runs = read_runs(services.config.paths, pull.issue)
    commits = _peoples_commits(services, pull, runs)

    is_feedback_known = settings.max_followups > 0  # else no poll reads it
    comments = None
    if settings.learn or not is_feedback_known:
        comments = _maintainers_comments(services, pull)
    if settings.learn:
        queue_for_learning(services, pull, comments or [], commits or [])

    changes_requested = None
    if is_feedback_known:
        changes_requested = _drew_a_request(pull, runs)
    elif comments is not None:
        changes_requested = any(map(_may_be_a_request, comments))
    end = PullEnd(
        pull.number,
        pull.state,
        pull.closed_at or iso(now()),
        pull.head,
        person_committed=None if commits is None else bool(commits),
        changes_requested=changes_requested,
    )
    save_pull_end(services.config.paths.issue_folder(pull.issue), end)


def _peoples_commits(
    services: Services, pull: OwnPull, runs: Sequence[Run]
) -> list[Correction] | None:
    """None if they cannot be found out."""
    store = services.store
    base = services.config.settings.base
    if not store.has(pull.head):
        try:
            services.origin.fetch_pull(pull.number, base)  # its branch may be deleted
        except PermanentError as error:
            services.events.warn(f"its pull request's commits cannot be read: {error}", pull.issue)
    if not runs or not store.has(pull.head):
        return None

    ends = read_pull_ends(services.config.paths.issue_folder(pull.issue))
    earlier_heads = [end.head for end in ends if end.pull != pull.number and end.head]
    try:
        return corrections(store, pull.head, runs, store.tip(base) or base, earlier_heads)
    except GitError as error:  # a figure on the scoreboard is not worth a failed poll
        services.events.warn(f"its pull request's commits cannot be read: {error}", pull.issue)
        return None


def _maintainers_comments(services: Services, pull: OwnPull) -> list[PullComment] | None:
    """None if they cannot be read."""
    try:
        conversation = services.tracker.pull_conversation(pull.number)
    except PermanentError as error:
        services.events.warn(f"its pull request's comments cannot be read: {error}", pull.issue)
        return None
    by_maintainers = [comment for comment in conversation if comment.role == "maintainer"]
    return [comment for comment in by_maintainers if not is_only_praise(comment.text)]


def _drew_a_request(pull: OwnPull, runs: Sequence[Run]) -> bool:
    if any(not feedback.is_bot for feedback in pull.feedback):
        return True
    follow_ups = [run for run in runs if run.cause == "comment" and run.pull == pull.number]
    return not all(map(_was_only_a_question, follow_ups))


def _was_only_a_question(run: Run) -> bool:
    are_commands = all(feedback.is_command for feedback in run.feedback if not feedback.is_bot)
    return are_commands and run.ends_in(DeliverResult.ANSWERED)


def _may_be_a_request(comment: PullComment) -> bool:
    """A conversation does not tell a review that asks for changes from any other with a text."""
    return not comment.id.startswith("comment-") or bool(LOOP_COMMAND.match(comment.text))
