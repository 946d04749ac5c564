"""Opens the pull request. For a follow-up, it updates the pull request and replies on it."""

from dataclasses import replace
from functools import partial

from factory.issues.pulls.description import pull_text
from factory.issues.pulls.replies import reply
from factory.issues.pulls.stack import closed_with_its_target, fresh_pull
from factory.issues.pulls.watch import start_watching
from factory.issues.run.context import StepContext
from factory.issues.run.model import DRAFT_CAUSE, Record
from factory.issues.run.results import DeliverResult, PushResult
from factory.issues.run.step import StepDefinition
from factory.model.errors import PermanentError
from factory.text.plain import one_line

_MOST_PATHS = 500


def deliver(context: StepContext) -> Record:
    """The record's text is the pull request's address, and its paths are the changed files."""
    if context.run.pull:
        return _deliver_follow_up(context, context.run.pull)

    if context.run.cause == "schedule":
        return _deliver_tick(context)

    record = _publish(context)
    try:
        label = context.settings.ready_label
        context.worker.with_retries(partial(context.tracker.ensure_no_label, context.number, label))
    except PermanentError as error:
        context.log("WARN", f"the ready label could not be taken off: {error}")
    return record


def _deliver_tick(context: StepContext) -> Record:
    if not context.run.latest(PushResult.OK):
        return context.record(DeliverResult.ANSWERED)
    text = pull_text(context)
    if not context.tracker.is_hosted:
        context.save("pull-request.md", f"# {text.title}\n\n{text.body}")
        return context.record(DeliverResult.OK, f"the branch {context.branch}")
    pull = context.tracker.ensure_pull(context.number, text)
    for warning in pull.warnings:
        context.log("WARN", warning)
    return context.record(DeliverResult.OK, pull.url)


def _deliver_follow_up(context: StepContext, number: int) -> Record:
    run = context.run
    pull = fresh_pull(context.tracker, context.number, number)
    has_pushed = run.latest(PushResult.OK) is not None
    is_wanted = pull.state == "open" or closed_with_its_target(context.services, run, pull)
    if has_pushed and is_wanted:
        # A person may have chosen the title.
        record = _publish(context, keep_title=pull.title, may_open=pull.state != "open")
    else:
        record = context.record(DeliverResult.ANSWERED, pull.url)

    reply(context, pull, has_pushed=has_pushed)
    return record


def _publish(context: StepContext, keep_title: str = "", *, may_open: bool = True) -> Record:
    text = pull_text(context)
    pull = context.tracker.ensure_pull(
        context.number, replace(text, title=keep_title or text.title, may_open=may_open)
    )
    for warning in pull.warnings:
        context.log("WARN", warning)
    start_watching(context.folder, pull.number, context.run.candidate)
    return context.record(
        DeliverResult.OK,
        pull.url,
        commit=context.run.candidate,
        paths=tuple(map(one_line, context.change.paths[:_MOST_PATHS])),
        cause=DRAFT_CAUSE if text.draft else "",
    )


STEP = StepDefinition(deliver, "opening the pull request")
