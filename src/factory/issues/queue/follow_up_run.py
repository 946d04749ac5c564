"""Makes a follow-up's run: the approved ticket, the conversation so far, and what is to be done."""

from collections.abc import Sequence
from dataclasses import replace

from factory.issues.pulls.follow import FollowUp, feedback_to_work
from factory.issues.pulls.stack import fresh_pull
from factory.issues.queue.new_run import new_run
from factory.issues.run.discussion import with_later_comments
from factory.issues.run.ladder import chosen_builder, with_builder
from factory.issues.run.model import Run
from factory.issues.services import Services
from factory.issues.texts import render_prompt
from factory.model.issues import Approval, Issue
from factory.model.pulls import Feedback, PullComment
from factory.text.plain import excerpt, one_line, printable, tail
from factory.trackers.protocol import Tracker

_MOST_CHECK_LOGS = 5
_MOST_FEEDBACK = 100  # comments in one brief
_MOST_OF_A_THREAD = 10
_MOST_AMENDMENTS = 20
# In characters.
_LONGEST_FEEDBACK = 60_000  # of all that a brief holds
_LONGEST_CONVERSATION = 40_000  # besides the amendments
_LONGEST_COMMENT = 6000
_LONGEST_QUOTE = 1500  # a diff hunk, a comment in a thread, or an old amendment
_COMMENT_OVERHEAD = 60  # its author and its tags in a prompt


def follow_up_run(
    services: Services, follow_up: FollowUp, earlier: Sequence[Run], approval: Approval | None
) -> Run | None:
    """None if the comments that it would answer have been deleted or answered meanwhile."""
    settings = services.config.settings
    tracker = services.tracker
    pull = follow_up.pull
    parent = follow_up.parent

    feedback = []
    if follow_up.cause in ("comment", "bot"):
        seen = {item.id for item in pull.feedback}
        present = feedback_to_work(fresh_pull(tracker, pull.issue, pull.number))
        feedback = [item for item in present if item.id in seen]
        if not any(item.is_bot == (follow_up.cause == "bot") for item in feedback):
            return None

    run = _with_approved_ticket(services, follow_up, earlier, approval)
    if earlier:  # the builder who delivered it goes on with it
        last = earlier[-1].rules
        run = replace(
            run, rules=replace(run.rules, chosen_builder=last.chosen_builder, rung=last.rung)
        )
    if approval and chosen_builder(approval) not in ("", run.rules.chosen_builder):
        run = with_builder(run, chosen_builder(approval), settings)
    if approval:
        run = with_later_comments(run, approval, only_answers=not settings.issue_comments)
    run = replace(
        run,
        cause=follow_up.cause,
        rules=replace(run.rules, may_build=follow_up.may_build),
        stacked_on=parent.issue if parent else None,
        parent_pull=parent.number if parent else None,
        pull=pull.number,
        answers=tuple(item.id for item in feedback),
        feedback=tuple(replace(item, text="", context="", thread=()) for item in feedback),
        occasion=one_line(_occasion(follow_up, feedback), 300),
    )
    if follow_up.hand_over:
        return run
    return with_conversation(replace(run, brief=_brief(tracker, follow_up, feedback)), tracker)


def with_conversation(run: Run, tracker: Tracker, pull: int | None = None) -> Run:
    """Adds the newest comments that fit. Those that have led to a change stay however old."""
    number = pull or run.pull
    comments = tracker.pull_conversation(number) if number else ()
    # Of the loop's own comments, only its answers and hand-overs are part of the conversation.
    comments = tuple(
        said for said in comments if said.text and (said.role != "loop" or "answers" in said.facts)
    )

    led_to_a_change = set(run.answers)
    for comment in comments:
        if comment.facts.get("changed"):
            led_to_a_change.update(comment.facts.get("answers", "").split(","))
    by_maintainers = [comment.id for comment in comments if comment.role == "maintainer"]
    amendments = [id for id in by_maintainers if id in led_to_a_change][-_MOST_AMENDMENTS:]

    kept: list[PullComment] = []
    room = _LONGEST_CONVERSATION
    for comment in reversed(comments):
        text = excerpt(printable(comment.text), _LONGEST_COMMENT)
        room -= len(text) + _COMMENT_OVERHEAD
        if room >= 0:
            kept.append(replace(comment, text=text, facts={}))
        elif comment.id in amendments:
            kept.append(replace(comment, text=excerpt(text, _LONGEST_QUOTE), facts={}))
    return replace(
        run,
        conversation=tuple(reversed(kept)),
        conversation_left_out=len(comments) - len(kept),
        amendments=tuple(amendments),
    )


def _with_approved_ticket(
    services: Services, follow_up: FollowUp, earlier: Sequence[Run], approval: Approval | None
) -> Run:
    """Takes the ticket from the journal.

    Without a journal, it uses the issue's text only if that is unchanged since its approval, so
    that no outsider's edit slips in.
    """
    settings = services.config.settings
    number = follow_up.pull.issue
    if not earlier:
        issue = Issue(number, follow_up.pull.title, "")
        if approval and approval.unchanged:
            issue = approval.issue
        return new_run(issue, follow_up.trigger, settings)

    last = earlier[-1]
    issue = Issue(number, last.title, last.body, frozenset(last.labels), type_name=last.type_name)
    return replace(
        new_run(issue, follow_up.trigger, settings),
        depends_on=last.depends_on,
        comments=last.comments,
        linked=last.linked,
        refinement=last.refinement,
    )


def _occasion(follow_up: FollowUp, feedback: Sequence[Feedback]) -> str:
    pull = follow_up.pull
    if follow_up.cause == "ci":
        return ", ".join(check.name for check in pull.failed_checks)
    requests = [item for item in feedback if item.text]
    requests.sort(key=lambda item: item.is_bot)
    return requests[0].text if requests else ""


def _brief(tracker: Tracker, follow_up: FollowUp, feedback: Sequence[Feedback]) -> str:
    checks = follow_up.pull.failed_checks[:_MOST_CHECK_LOGS] if follow_up.cause == "ci" else ()
    logs = [(check.name, tracker.check_log(check)) for check in checks]
    shown = _newest_feedback(feedback)
    left_out = len(feedback) - len(shown)
    return render_prompt(
        "brief", cause=follow_up.cause, feedback=shown, left_out=left_out, logs=logs
    )


def _newest_feedback(feedback: Sequence[Feedback]) -> list[Feedback]:
    """As many of the last comments as fit in a brief, each cut to size, oldest first."""
    kept: list[Feedback] = []
    room = _LONGEST_FEEDBACK
    for item in map(_shortened, reversed(feedback[-_MOST_FEEDBACK:])):
        room -= len(item.text) + len(item.context) + sum(len(said.text) for said in item.thread)
        if room < 0:
            break
        kept.insert(0, item)
    return kept


def _shortened(item: Feedback) -> Feedback:
    thread = [*item.thread[:1], *item.thread[1:][-_MOST_OF_A_THREAD:]]
    return replace(
        item,
        text=excerpt(item.text, _LONGEST_COMMENT),
        context=tail(item.context, _LONGEST_QUOTE),
        thread=tuple(replace(said, text=excerpt(said.text, _LONGEST_QUOTE)) for said in thread),
    )
