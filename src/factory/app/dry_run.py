"""`loop run --dry-run`: lists what would start, and why the rest would wait. It writes nothing."""

from factory.app.run_queue import open_issue
from factory.config.load import Config
from factory.engine.run_control import TimeWindow, reasons_not_to_start
from factory.issues.queue.admit import Admission, Decision, PoolState, admit, by_priority
from factory.issues.queue.intake import Intake, stackable
from factory.issues.queue.scope import Scope
from factory.issues.queue.skipping import objection_to
from factory.model.issues import Issue
from factory.trackers import open_tracker
from factory.trackers.protocol import Tracker

_PREFIX_FOR: dict[Decision, str] = {
    "start": "TAKE",
    "queued": "NEXT",
    "waiting": "WAITING",
    "parked": "WAITING",
    "asked": "WAITING",
    "full": "WAITING",
    "held": "HELD",
    "assigned": "SKIP",
    "not-ready": "SKIP",
    "block": "BLOCK",
}


def dry_run_lines(config: Config, window: TimeWindow, scope: Scope) -> list[str]:
    """Returns any warnings and reasons not to start, then one line for each issue."""
    tracker = open_tracker(config)
    tracker.connect()
    tracker.refresh()
    queue = tracker.queue()
    issues = [open_issue(tracker, scope.issue)] if scope.issue else list(queue.issues)

    lines = [f"WARN {warning}" for warning in queue.warnings]
    lines += reasons_not_to_start(config.paths, window, queue.pause_reason)
    lines += map(_line, _admissions(config, tracker, issues, scope))
    if not issues:
        lines.append(f"IDLE no open issue has the label {config.settings.ready_label}")
    return lines


def _admissions(
    config: Config, tracker: Tracker, issues: list[Issue], scope: Scope
) -> list[Admission]:
    """Returns the decision on each issue, in the order in which the loop would consider them."""
    settings = config.settings
    by_hand = scope.issue is not None
    intake = Intake(config, tracker)
    entries = intake.entries(issues, by_hand=by_hand)
    graph = intake.graph(entries)
    entries = by_priority(entries, graph, settings.priority_labels)
    workers = 1 if scope.once else settings.max_workers
    pool = PoolState(
        workers,
        {},
        settings.blocked_label,
        stackable=stackable(tracker, settings),
        max_open_prs=settings.max_open_prs,
        with_pull=[issue for issue, pull in tracker.own_pulls().items() if pull.state == "open"],
    )

    # A claim checks who approved an issue. If that check fails, the next issue gets the worker.
    decided = {}
    for admission in admit(entries, graph, pool):
        if admission.kind not in ("start", "queued"):
            continue
        approval = tracker.approval(admission.number)
        if approval and (objection := objection_to(approval, by_hand=by_hand)):
            decided[admission.number] = Admission(admission.entry, "not-ready", objection)

    approved = [entry for entry in entries if entry.number not in decided]
    decided |= {admission.number: admission for admission in admit(approved, graph, pool)}
    return [decided[entry.number] for entry in entries]


def _line(admission: Admission) -> str:
    entry = admission.entry
    line = f"{_PREFIX_FOR[admission.kind]} #{entry.number} {entry.issue.title}"
    if admission.note:
        return f"{line}: {admission.note}"
    if entry.needs_draft:
        return f"{line}: a refiner drafts what it lacks first"
    return line
