"""The second half of a block: it tells people why the run ended, and how to go on."""

from collections.abc import Callable
from functools import partial

from filelock import FileLock

from factory.config.paths import Paths
from factory.issues.run.causes import BlockCause, advice_for
from factory.issues.run.context import StepContext
from factory.issues.run.ladder import attempts_before
from factory.issues.run.model import Record, Run
from factory.issues.run.refinements import cached_ticket
from factory.issues.run.results import BlockResult, Step
from factory.issues.run.step import StepDefinition
from factory.issues.texts import render_post
from factory.model.clock import now
from factory.model.errors import PermanentError
from factory.state.files import append_line
from factory.text.plain import one_line, tail

_Write = Callable[[], object]

_LONGEST_DETAIL = 4000
_DETAIL_HEADINGS = {
    Step.TEST: "The end of the test output",
    Step.REVIEW: "The last review",
    Step.COMMIT: "The output",
}


def block(context: StepContext) -> Record:
    """If GitHub refuses one write, the others are still made."""
    pull = context.run.pull
    writes = _writes_on_pull(context, pull) if pull else _writes_on_issue(context)
    for position, write in enumerate(writes):
        try:
            context.worker.with_retries(write, f"write {position} of a block")
        except PermanentError as error:
            context.log("WARN", f"the block could not be fully shown on GitHub: {error}")
    add_lesson(context.services.config.paths, context.number, context.run)
    return context.record(BlockResult.OK)


def add_lesson(paths: Paths, number: int, run: Run) -> None:
    """Adds the run's block to `lessons.md`, unless it is there already."""
    halt = run.latest(Step.HALT)
    if halt is None:
        return
    stamp = f"run {run.id}"
    entry = (
        f"## #{number} {one_line(cached_ticket(run.title, '').title, 200)}\n\n"
        f"- When: {now():%Y-%m-%d}, {stamp}\n"
        f"- Cause: {halt.cause}\n"
        f"- Reason: {one_line(halt.text)}\n"
    )
    lessons = paths.state / "lessons.md"
    with FileLock(lessons.with_suffix(".lock")):
        if not lessons.exists() or stamp.encode() not in lessons.read_bytes():
            append_line(lessons, entry)


def _writes_on_issue(context: StepContext) -> list[_Write]:
    tracker = context.tracker
    number = context.number
    return [
        partial(tracker.ensure_comment, number, context.run.comment_key, _comment(context)),
        partial(tracker.ensure_label, number, context.settings.blocked_label),
        partial(tracker.ensure_unassigned, number),
        partial(tracker.ensure_no_label, number, context.settings.ready_label),
    ]


def _writes_on_pull(context: StepContext, pull: int) -> list[_Write]:
    """A follow-up leaves the issue alone, and hands its pull request over to a person."""
    tracker = context.tracker
    run = context.run
    facts = {"for": run.trigger, "answers": ",".join(run.answers), "handed": "true"}
    writes: list[_Write] = [
        partial(tracker.ensure_comment, pull, run.comment_key, _comment(context), **facts)
    ]
    if run.cause == "restack" and run.has_started:
        writes.append(partial(tracker.ensure_pull_base, pull, run.start.target))
    return writes


def _comment(context: StepContext) -> str:
    run = context.run
    halt = run.records[-1]
    detail_name, detail = _detail(run, halt.cause)
    return render_post(
        "blocked",
        number=context.number,
        failed_builders=[record.agent for record in attempts_before(context.runs, run)],
        halt=halt,
        on_pull=run.pull is not None,
        detail=detail,
        detail_name=detail_name,
        branch=context.tracker.markdown_branch_link(context.branch) if halt.commit else "",
        advice=advice_for(run),
        unblock_instructions=context.tracker.unblock_instructions(context.number),
        rounds=run.round if run.latest(Step.BUILD) else 0,
        usage=run.spent,
    )


def _detail(run: Run, cause: str) -> tuple[str, str]:
    """A heading, and the text that best explains the block. Both are empty if there is none."""
    if cause == BlockCause.QUESTIONS:
        return "The whole question", run.questions[-1].text
    if cause == BlockCause.REFINER and (refinement := run.latest(Step.REFINE)):
        return "The refiner's answer", tail(refinement.text, _LONGEST_DETAIL)

    gave_up = cause in (BlockCause.ROUNDS, BlockCause.NO_CHANGE, BlockCause.BUDGET)
    sent_back_by = run.sent_back_by
    if gave_up and sent_back_by and sent_back_by.step in _DETAIL_HEADINGS:
        return _DETAIL_HEADINGS[sent_back_by.step], tail(sent_back_by.text, _LONGEST_DETAIL)
    return "", ""


STEP = StepDefinition(block, "saying why it is blocked")
