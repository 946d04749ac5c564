"""Says which follow-up one of the loop's pull requests needs, if any. It does no I/O."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from factory.issues.run.model import Run, RunCause
from factory.issues.run.results import DeliverResult, Step
from factory.model.issues import branch_for
from factory.model.pulls import Feedback, OwnPull
from factory.text.plain import count


@dataclass(frozen=True)
class FollowUp:
    """A reason for a new run on a pull request."""

    pull: OwnPull
    cause: RunCause
    trigger: str  # names the event, so that it gets only one run
    parent: OwnPull | None = None  # the pull request that this one is stacked on
    may_build: bool = True
    hand_over: str = ""  # if set, why it goes to a person without being worked


@dataclass(frozen=True)
class PullContext:
    """The settings, and what is known of the branches around a pull request."""

    base: str
    max_followups: int
    parent: OwnPull | None = None
    conflicts_with: str | None = None  # the tip of its target, if the two do not merge cleanly
    fails_with: str | None = None  # a newer tip of the base, with which its tests fail
    # GitHub closed it, because its parent's branch was deleted.
    was_closed_with_parent: bool = False


@dataclass(frozen=True)
class PullHistory:
    """What `follow` needs to know of the issue's journal."""

    triggers: tuple[str, ...] = ()  # of the finished runs
    unasked_builds: int = 0  # follow-ups with a builder, since a person last asked for something
    outdated_comments: tuple[str, ...] = ()  # their keys; they predate the last relabelling
    parent_issue: int | None = None  # if it was stacked when it was last delivered
    parent_pull: int | None = None
    begun_untaken: tuple[str, ...] = ()  # the ids of feedback whose run a takeover may have ended
    given_back: str = ""  # as `history_of` was told


def follow(pull: OwnPull, history: PullHistory, context: PullContext) -> FollowUp | None:
    """The most urgent follow-up.

    A `max_followups` above 0 limits only those that no person asked for.
    """
    if pull.taken:  # what was being worked at that moment is now the person's
        later = [item for item in pull.feedback if item.id not in history.begun_untaken]
        pull = replace(pull, feedback=tuple(later))
    done = {*history.triggers, *_triggers_answered(pull)} - {""}
    wanted = [] if pull.taken else [_restack(pull, history, context)]
    if pull.state == "open" and context.max_followups:
        wanted.append(_answer(pull, context))
        if not pull.taken and not _is_handed_over(pull, history, context):
            unasked = (_conflict, _broken, _failed_ci, _bot_comments)
            wanted += [find(pull, history, context) for find in unasked]
    return next((each for each in wanted if each and each.trigger not in done), None)


def feedback_to_work(pull: OwnPull) -> list[Feedback]:
    """Once a person has taken it, reviews are meant for them, and only `/loop` is for the loop."""
    return [feedback for feedback in pull.feedback if feedback.is_command or not pull.taken]


def given_back_after(pull: OwnPull) -> str:
    """The id of the last run before `loop retry` gave the pull request back, if it did."""
    return next((facts["after"] for _, facts in reversed(pull.posts) if "after" in facts), "")


def history_of(runs: Sequence[Run], finished: Sequence[Run], given_back: str = "") -> PullHistory:
    """`given_back` is from `given_back_after`. Builds and hand-overs up to it no longer count."""
    ids = [run.id for run in runs]
    forgiven = ids[: ids.index(given_back) + 1] if given_back in ids else []
    standing = [run for run in finished if run.id not in forgiven or not run.latest(Step.HALT)]
    unasked = takewhile(
        lambda run: run.cause not in ("ticket", "comment") and run.id not in forgiven,
        reversed(finished),
    )
    latest_follow_ups = list(takewhile(lambda run: run.cause != "ticket", reversed(runs)))
    earlier_runs = runs[: len(runs) - len(latest_follow_ups)]

    delivered = next((run for run in reversed(finished) if run.latest(DeliverResult.OK)), None)
    stacked = delivered if delivered and _targets_its_parent(delivered) else None
    return PullHistory(
        triggers=tuple(run.trigger for run in standing),
        unasked_builds=sum(run.latest(Step.BUILD) is not None for run in unasked),
        outdated_comments=tuple(run.comment_key for run in earlier_runs),
        parent_issue=stacked.stacked_on if stacked else None,
        parent_pull=stacked.parent_pull if stacked else None,
        begun_untaken=tuple(id for run in runs if not run.was_taken for id in run.answers),
        given_back=given_back,
    )


def why_stranded(parent: OwnPull, base: str, was_closed_with_parent: bool = False) -> str:
    """What to tell people about a pull request whose parent ended without reaching the base."""
    builds_on = f"it builds on pull request {parent.number}"
    if parent.state == "merged":
        return f"{builds_on}, which was merged into {parent.base}, not {base}"
    if was_closed_with_parent:
        advice = (
            "Deleting its branch closed this one too. To go on, restore that branch and reopen both"
        )
    else:
        advice = (
            f"First reopen that one, or point this one at {base}, "
            "which brings that one's changes along"
        )
    return f"{builds_on}, which was closed unmerged. {advice}"


def _triggers_answered(pull: OwnPull) -> set[str]:
    """Those that were handed to a person come up again once the pull request is given back."""
    answered = set()
    handed_over: set[str] = set()
    for _, facts in pull.posts:
        if "after" in facts:
            handed_over.clear()
        elif "handed" in facts:
            handed_over.add(facts.get("for", ""))
        else:
            answered.add(facts.get("for", ""))
    return answered | handed_over


def _targets_its_parent(run: Run) -> bool:
    if run.stacked_on is None or run.parent_pull is None:
        return False
    return run.start.target == branch_for(run.stacked_on)


def _restack(pull: OwnPull, history: PullHistory, context: PullContext) -> FollowUp | None:
    """Needed once the parent has ended, or has been replaced by a new pull request."""
    parent = context.parent
    if parent is None or (pull.state != "open" and not context.was_closed_with_parent):
        return None
    is_replaced = pull.state == "open" and history.parent_pull not in (None, parent.number)
    if parent.state == "open" and not is_replaced:
        return None

    trigger = f"parent-{parent.number}-{parent.state}"
    if _ended_outside_the_base(parent, context.base):
        reason = why_stranded(parent, context.base, context.was_closed_with_parent)
        return FollowUp(pull, "restack", trigger, parent, hand_over=reason)
    is_within_limit = history.unasked_builds < context.max_followups
    may_build = is_within_limit and not _is_handed_over(pull, history, context)
    return FollowUp(pull, "restack", trigger, parent, may_build)


def _answer(pull: OwnPull, context: PullContext) -> FollowUp | None:
    requests = [feedback for feedback in feedback_to_work(pull) if not feedback.is_bot]
    if not requests:
        return None
    return FollowUp(pull, "comment", f"comment-{requests[-1].id}", context.parent)


def _bot_comments(pull: OwnPull, history: PullHistory, context: PullContext) -> FollowUp | None:
    if not pull.feedback or not all(feedback.is_bot for feedback in pull.feedback):
        return None
    reason = _why_over_limit("a review bot has commented", history, context)
    return FollowUp(pull, "bot", f"bot-{pull.feedback[-1].id}", context.parent, hand_over=reason)


def _conflict(pull: OwnPull, history: PullHistory, context: PullContext) -> FollowUp | None:
    if not context.conflicts_with:
        return None
    trigger = f"conflict-{pull.head[:12]}-{context.conflicts_with[:12]}"
    reason = _why_over_limit(f"it conflicts with {pull.base}", history, context)
    return FollowUp(pull, "conflict", trigger, context.parent, hand_over=reason)


def _broken(pull: OwnPull, history: PullHistory, context: PullContext) -> FollowUp | None:
    if not context.fails_with:
        return None
    trigger = f"rehearsal-{pull.head[:12]}-{context.fails_with[:12]}"
    reason = _why_over_limit(f"its tests fail with the present {pull.base}", history, context)
    return FollowUp(pull, "rehearsal", trigger, context.parent, hand_over=reason)


def _failed_ci(pull: OwnPull, history: PullHistory, context: PullContext) -> FollowUp | None:
    if not pull.failed_checks:
        return None
    reason = _why_over_limit("its CI fails", history, context)
    return FollowUp(pull, "ci", f"ci-{pull.head[:12]}", context.parent, hand_over=reason)


def _why_over_limit(problem: str, history: PullHistory, context: PullContext) -> str:
    """Empty while the loop may still start a follow-up by itself."""
    if history.unasked_builds < context.max_followups:
        return ""
    tries = count(history.unasked_builds, "follow-up")
    return f"{problem}, after {tries} (max_followups {context.max_followups})"


def _ended_outside_the_base(parent: OwnPull, base: str) -> bool:
    return parent.state == "closed" or (parent.state == "merged" and parent.base != base)


def _is_handed_over(pull: OwnPull, history: PullHistory, context: PullContext) -> bool:
    """True from the loop's comment that asks for a person, until a person asks for more."""
    if context.parent and _ended_outside_the_base(context.parent, context.base):
        return True
    current = [facts for key, facts in pull.posts if key not in history.outdated_comments]
    # A comment about a closed parent no longer counts once that parent is open again.
    replies = [
        facts for facts in current if "for" in facts and not facts["for"].endswith("-closed")
    ]
    return bool(replies) and "handed" in replies[-1]
