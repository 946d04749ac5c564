"""Answers the feedback that a follow-up has worked: a comment on a line in its own thread."""

from collections.abc import Sequence

from factory.issues.run.answers import sections, split_commit_subject
from factory.issues.run.context import StepContext
from factory.issues.run.results import BuildResult
from factory.issues.texts import render_post
from factory.model.errors import PermanentError
from factory.model.pulls import Feedback, OwnPull


def reply(context: StepContext, pull: OwnPull, *, has_pushed: bool) -> None:
    """`pull` was just read, so it lacks what was deleted, or was answered by another loop."""
    run = context.run
    waiting = {feedback.id for feedback in pull.feedback}
    feedback = run.feedback or [Feedback(id, "", "") for id in run.answers]
    threads: dict[str, list[Feedback]] = {}  # by id; the empty one is the pull request's own
    for item in feedback:
        if item.id in waiting:
            threads.setdefault(item.thread_id, []).append(item)
    if not feedback and not has_pushed:
        threads[""] = []

    if has_pushed:
        _ask_for_another_review(context, pull, feedback)
    # The key names the trigger and not the run, so that two loops post one answer.
    key = f"answer-{run.trigger}"
    for position, (thread, items) in enumerate(sorted(threads.items(), reverse=True), 1):
        facts = {"answers": ",".join(item.id for item in items)}
        if has_pushed:
            facts["changed"] = "true"
        if position == len(threads):  # only now is the trigger dealt with
            facts["for"] = run.trigger

        commit = run.candidate if has_pushed else None
        answer = _answer_to(context, items if thread else [])
        body = render_post("reply", answer=answer, commit=commit, usage=run.usage)
        if thread:
            context.tracker.ensure_reply(pull.number, thread, key, body, **facts)
        else:
            context.tracker.ensure_answer(pull.number, key, body, **facts)


def _answer_to(context: StepContext, items: Sequence[Feedback]) -> str:
    """What the builder wrote under those comments' numbers, or else all that it wrote."""
    run = context.run
    build = run.latest(BuildResult.OK)
    whole, _ = split_commit_subject(build.text if build else "")
    headings = {f"feedback {run.answers.index(item.id) + 1}" for item in items}
    own = [section.text for section in sections(whole) if section.key in headings]
    return "\n\n".join(own) or whole


def _ask_for_another_review(
    context: StepContext, pull: OwnPull, feedback: Sequence[Feedback]
) -> None:
    reviewers = sorted({item.reviewer for item in feedback if item.reviewer and not item.is_bot})
    if not reviewers or pull.state != "open":
        return
    try:
        context.tracker.request_review(pull.number, reviewers)
    except PermanentError as error:
        context.log("WARN", f"another review could not be requested: {error}")
