"""The report's first part: whatever holds the queue or awaits a person."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from factory.config.paths import Paths
from factory.model.clock import now
from factory.model.issues import branch_for
from factory.state.control import pause_reason
from factory.state.red_base import OUTPUT_FILE, RedBase
from factory.state.status import Status
from factory.text.plain import count, one_line, printable
from factory.ui.formatting import format_time, join_present, parse_time
from factory.ui.history import ScheduleActivity
from factory.ui.issue_summary import IssueSummary
from factory.ui.merges import ObstacleKind, OpenPull

# The most urgent comes first. The words are public, in `report --json`.
KINDS = (
    "base",
    "paused",
    "died",
    "question",
    "blocked",
    "ci",
    "clash",
    "conflict",
    "hand-over",
    "taken",
    "draft",
    "follow-up",
    "stacked",
    "full",
    "schedule",
    "skipped",
    "waiting",
    "merge",
)

# For each obstacle, its title and what resolves it.
_ON_A_PULL: dict[ObstacleKind, tuple[str, str]] = {
    "ci": ("CI fails on {ref}", "Comment `/loop` on it with what to do, or run {takeover}."),
    "clash": ("{ref} is in a clash", "Comment `/loop` on the one to change, or run {takeover}."),
    "conflict": (
        "{ref} has a conflict",
        "Comment `/loop resolve it`, or run {takeover}.",
    ),
    "hand-over": (
        "Take over the work on {ref}",
        "Comment `/loop` on it with what to do, or run {takeover}.",
    ),
    "taken": ("A person has {ref}", "Finish it, or give it back with {retry}."),
    "draft": (
        "Judge the draft for {ref}",
        "Mark it ready for review, or comment `/loop` on it with what to change.",
    ),
    "follow-up": ("{ref} awaits a follow-up", "Leave it to {run}, or run {takeover}."),
    "stacked": ("{ref} waits for another pull request", "Settle that one first: see {show}."),
}
_OUTPUT_LINES = 15
_MOST_REFS = 10
_ENDS_BY_ITSELF = re.compile(r"limit|max_daily", re.IGNORECASE)


@dataclass(frozen=True)
class ActionItem:
    """Something that only the user can do."""

    kind: str  # one of KINDS
    title: str
    detail: str  # plain text, which may come from anyone
    action: str  # the command or comment that resolves it, in Markdown
    number: int | None = None  # of the issue
    link: str = ""
    output: str = ""

    @property
    def text(self) -> str:
        return join_present(" ", f"{self.title}.", self.detail, self.action)


def by_urgency(item: ActionItem) -> int:
    return KINDS.index(item.kind)


def base_item(paths: Paths, red: RedBase) -> ActionItem:
    file = paths.state / OUTPUT_FILE
    when = format_time(parse_time(red.at))
    detail = f"They failed at {red.commit[:7]}, at {when}. No ticket starts until they pass."
    action = (
        "Push a fix, or label an issue that mends them `loop:fix-base`. If they pass in your "
        f"clone, run `loop doctor --tests{paths.project_flag}`."
    )
    output = "\n".join(printable(red.output).strip().split("\n")[-_OUTPUT_LINES:])
    title = f"The tests fail on the base, {one_line(red.branch)}"
    return ActionItem("base", title, detail, action, link=file.as_uri(), output=output)


def loop_items(paths: Paths, status: Status) -> Iterator[ActionItem]:
    run = f"`loop run{paths.project_flag}`"
    log = (paths.state / "loop.log").as_uri()
    if pause := status["paused"]:
        yield ActionItem("paused", "The loop is paused", *_about_pause(paths, pause), link=log)

    ended_in = status["last_pause"]
    failure = status["failure"]
    if failure and (ended_in or failure.startswith("it gave up")):
        action = f"Remove the cause, then run {run}."
        yield ActionItem("paused", "The loop gave up", _ended(failure), action, link=log)
    elif failure:
        action = f"Remove the cause, then run {run}."
        yield ActionItem("died", "The loop failed", _ended(failure), action, link=log)
    elif ended_in and _may_still_hold(paths, ended_in):
        detail, _ = _about_pause(paths, ended_in)
        action = f"Once that is over, run {run}."
        yield ActionItem("paused", "The loop ended during a pause", detail, action, link=log)
    if status.get("died"):
        action = f"{run} goes on from the last finished step."
        yield ActionItem("died", "The loop died", "", action, link=log)

    if full := [row for row in status["queue"] if row.get("kind") == "full"]:
        title = f"max_open_prs holds {count(len(full), 'ticket')}"
        detail = f"Waiting: {_refs([row['number'] for row in full])}."
        action = "Finish or close one of the open pull requests, or raise `max_open_prs`."
        yield ActionItem("full", title, detail, action, link=full[0].get("url", ""))


def issue_item(paths: Paths, issue: IssueSummary, link: str) -> ActionItem | None:
    """For an issue without an open pull request."""
    number = issue.number
    commands = _commands(paths, number)
    detail = f"Why: {_ended(issue.note)}"
    if issue.shown_state == "asked":
        kind, title = "question", f"Answer the question on #{number}"
        detail = _ended(issue.note)
        action = "Comment on the issue, or run {answer}.".format_map(commands)
    elif issue.shown_state == "blocked":
        kind, title = "blocked", f"Unblock #{number} ({issue.cause})"
        then = "Then run {retry}."
        if issue.has_work:
            then = "Then run {retry}, or finish it yourself after {takeover}."
        action = f"{issue.advice} {then.format_map(commands)}".strip()
    elif issue.shown_state == "skipped" and issue.queue_row:
        kind, title = "skipped", f"#{number} was skipped"
        action = "Change the issue as that says; {check} checks it.".format_map(commands)
    elif issue.row.get("note", "").startswith("the loop could not work it") and issue.queue_row:
        kind, title = "skipped", f"#{number} could not be worked"
        detail = _ended(issue.row["note"])
        action = "Remove the cause, then start {run} again.".format_map(commands)
    else:
        return None
    return ActionItem(kind, title, detail, action, number, link)


def unexplained_block_item(paths: Paths, number: int, link: str) -> ActionItem:
    """For an issue that a person, or a loop on another machine, has blocked."""
    detail = "It has the blocked label, and this loop has no record of why."
    action = "Read its comments, then run {retry}.".format_map(_commands(paths, number))
    return ActionItem("blocked", f"Unblock #{number}", detail, action, number, link)


def waiting_items(status: Status, accounted_for: Collection[int]) -> Iterator[ActionItem]:
    """For each queued issue that waits for something on which the loop will not work."""
    known = {f"#{number}" for number in accounted_for}
    for row in status["queue"]:
        if others := [ref for ref in row.get("waiting_on", ()) if ref not in known]:
            number = row["number"]
            title = f"#{number} waits for {', '.join(others[:_MOST_REFS])}"
            action = "Finish that, or give the loop an issue by labelling it."
            detail = "That is not in the loop's queue."
            yield ActionItem("waiting", title, detail, action, number, row.get("url", ""))


def pull_item(paths: Paths, pull: OpenPull, status: Status) -> ActionItem:
    number = pull.issue.number
    ref = f"#{number}"
    sentences = [obstacle.text for obstacle in pull.obstacles]
    sentences += [pull.unfinished_checks, pull.standing_requests]
    if waiting := [row["number"] for row in status["queue"] if ref in row.get("waiting_on", ())]:
        sentences.append(f"Waiting for it: {_refs(waiting)}.")

    if pull.is_ready:
        kind, title = "merge", f"Merge the work on {ref}"
        sentences.insert(0, _ended(pull.issue.title))
        if pull.issue.was_delivered_as_draft:  # some repos cannot have drafts
            sentences.append(f"The loop meant it as a draft: {pull.issue.draft_reason}.")
        elif faults := pull.issue.faults:
            sentences.append(f"Its evidence is weak: {faults}.")
        after = f" after {_refs(pull.after)}" if pull.after else ""
        if pull.unfinished_checks:
            after += ", once its checks have passed"
        elif pull.standing_requests:
            after += ", once that reviewer agrees"
        action = f"Read the diff, then merge it{after}."
        if pull.issue.link.startswith("file:"):
            action = f"Read the diff, then run `git merge {branch_for(number)}`{after}."
    else:
        kind = pull.obstacles[0].kind
        words = {"ref": ref, **_commands(paths, number)}
        title, action = (text.format_map(words) for text in _ON_A_PULL[kind])
        if pull.issue.taken:
            action = _ON_A_PULL["taken"][1].format_map(words)
        elif kind != "stacked" and pull.issue.pull and not pull.issue.pull.gets_follow_ups:
            action = "The loop does not follow it up: finish it after {takeover}.".format_map(words)
    detail = one_line(join_present(" ", *sentences), 4000)
    return ActionItem(kind, title, detail, action, number, pull.issue.link)


def edit_item(schedule: ScheduleActivity) -> ActionItem:
    where = schedule.last_change
    title = f"The schedule {schedule.id} made a change"
    link = where if where.startswith("http") else ""
    return ActionItem(
        "schedule", title, f"See {where}.", "Read it, if it is still open.", link=link
    )


def schedule_item(paths: Paths, schedule: ScheduleActivity) -> ActionItem:
    title = one_line(f"The schedule {schedule.id} {schedule.problem}")
    detail = one_line(schedule.shown_ticks[-1]["answer"])
    action = f"See `loop schedule list{paths.project_flag}`."
    return ActionItem("schedule", title, detail, action, link=(paths.state / "loop.log").as_uri())


def _about_pause(paths: Paths, pause: dict[str, str | None]) -> tuple[str, str]:
    """Returns what it is, and what ends it."""
    reason = pause.get("reason") or ""
    if reason == pause_reason(paths):
        return "Someone ran `loop pause`.", f"Run `loop resume{paths.project_flag}`."
    if until := parse_time(pause.get("until")):
        return _ended(f"{reason}; until {format_time(until)}"), "It tries again by itself then."
    return _ended(reason), "Remove the cause, and it goes on by itself."


def _may_still_hold(paths: Paths, pause: dict[str, str | None]) -> bool:
    """A limit is over at its time. Any other outage's time was only that of the next try."""
    reason = pause.get("reason") or ""
    if reason == pause_reason(paths):
        return False  # the status says whether it still does
    until = parse_time(pause.get("until"))
    return until is None or until > now() or not _ENDS_BY_ITSELF.search(reason)


def _commands(paths: Paths, number: int) -> dict[str, str]:
    flag = paths.project_flag
    commands = {name: f"`loop {name} {number}{flag}`" for name in ("retry", "takeover", "show")}
    return commands | {
        "answer": f"`loop retry {number} --note TEXT{flag}`",
        "check": f"`loop check {number}{flag}`",
        "run": f"`loop run{flag}`",
    }


def _ended(text: str) -> str:
    """Ends the text with a full stop. It keeps its first letter, which may be part of a name."""
    text = one_line(text)
    return text if text.endswith((".", "?", "!", "…")) or not text else f"{text}."


def _refs(numbers: Sequence[int]) -> str:
    refs = ", ".join(f"#{number}" for number in numbers[:_MOST_REFS])
    left_out = len(numbers) - _MOST_REFS
    return f"{refs} and {left_out} more" if left_out > 0 else refs
