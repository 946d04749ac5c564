"""The text of `loop status`, and the parts of it that other views share."""

from factory.config.paths import Paths
from factory.schedules.views import schedule_lines
from factory.state.lock import live_holder
from factory.state.rows import IssueRow, QueueRow, ReviewRow, WorkerRow
from factory.state.status import Status
from factory.text.plain import one_line
from factory.ui.formatting import format_dollars, join_present, on_machine


def status_lines(status: Status) -> list[str]:
    """`status` must also have the fields about schedules."""
    lines = [_headline(status)]
    if fleet := fleet_line(status):
        lines.append(fleet)
    if paused := status["paused"]:
        until = f"; until {paused['until']}" if paused["until"] else ""
        lines.append(f"Paused: {paused['reason']}{until}")
    if dollars := status.get("cost_usd_24h"):
        lines.append(f"Spent in 24 h: {format_dollars(dollars)}")

    lines += [f"worker {row['worker']}: {worker_activity(row)}" for row in other_work(status)]
    issues = sorted(unqueued_rows(status), key=lambda row: row["number"])
    lines += [_issue_line(row, activity_on(status, row["number"])) for row in issues]
    stopped = {row["number"]: row for row in status["issues"] if row["state"] == "stopped"}
    lines += [_queue_line(row, stopped.get(row["number"])) for row in queued_rows(status)]
    lines += [review_line(row) for row in status["reviews"]]
    for row in status["schedules"]:
        lines += [f"schedule {line}" for line in schedule_lines(row)]
    lines += [f"WARN {warning}" for warning in status["schedule_warnings"]]
    return [one_line(line) for line in lines]


def queued_rows(status: Status) -> list[QueueRow]:
    """Returns the queue, without the issues that are listed as skipped, working or asking."""
    rows = {row["number"]: row for row in status["issues"]}
    queue = status["queue"]
    return [row for row in queue if is_listed_in_queue(row, rows.get(row["number"], IssueRow()))]


def unqueued_rows(status: Status) -> list[IssueRow]:
    """Returns the issues' rows, without those of the issues that are back in the queue."""
    queued = {row["number"] for row in queued_rows(status)}
    return [row for row in status["issues"] if row["number"] not in queued]


def is_listed_in_queue(queue_row: QueueRow, row: IssueRow) -> bool:
    """An issue may have both rows. The views show only the one that says what is next for it."""
    if row.get("state") == "skipped":
        return queue_row.get("kind") not in (None, "not-ready", "assigned", "declined")
    if row.get("state") == "stopped":
        return queue_row.get("kind") != "declined"
    return row.get("state") not in ("working", "asked")


def other_work(status: Status) -> list[WorkerRow]:
    """Returns the busy workers that have no claimed issue."""
    claimed = {row["number"] for row in status["issues"] if row["state"] == "working"}
    return [row for row in status["workers"] if row["issue"] not in claimed]


def worker_activity(row: WorkerRow) -> str:
    return row.get("activity") or ("Starting" if row["issue"] else f"Working on {row['job']}")


def activity_on(status: Status, number: int) -> str:
    """What the issue's worker is busy with within a step, such as the set-up."""
    return next(
        (row.get("activity", "") for row in status["workers"] if row["issue"] == number), ""
    )


def current_step(row: IssueRow) -> str:
    """Describes an issue in progress. It has no step while it waits, as for a fleet worker."""
    if row["step"]:
        return f"{row['step']}, round {row['round']}"
    return row["note"] or "starting"


def review_line(row: ReviewRow) -> str:
    machine = on_machine(row.get("machine"))
    line = f"pull request #{row['number']} reviewed{machine}: {row.get('result')}"
    return join_present(": ", line, row.get("note"))


def fleet_line(status: Status) -> str:
    """Names the connected fleet workers. It is empty unless `run --fleet` is running."""
    if not status["running"] or not status["fleet"]:
        return ""
    workers = ", ".join(status["fleet"]["workers"]) or "no `loop fleet worker` is connected"
    return f"fleet: {workers}"


def is_on_another_machine(paths: Paths, machine: str | None) -> bool:
    """True if work in progress on `machine` writes its `agent.log` on another machine than this.

    In a fleet worker's own status, `machine` is the name of that worker.
    """
    if not machine:
        return False
    holder = live_holder(paths)
    return holder is None or holder.command != "fleet worker"


def _headline(status: Status) -> str:
    if status["running"]:
        until = f", until {status['until']}" if status["until"] else ""
        return f"Running as pid {status['pid']} since {status['started']}{until}"

    headline = "Not running"
    if status.get("died"):
        headline += f": the loop (pid {status['pid']}) died; `loop run` goes on"
    if status["scheduler"]:
        headline += f"; pid {status['scheduler']} fires the schedules"
    return headline


def _issue_line(row: IssueRow, activity: str) -> str:
    if row["state"] == "working":
        detail = join_present(": ", current_step(row), activity)
    elif row["state"] == "pr":
        detail = join_present(": ", row["pr"], row["note"])
    else:
        detail = row["note"]

    machine = on_machine(row["machine"])
    return _with_spend(f"#{row['number']} {row['state']}{machine}: {row['title']}: {detail}", row)


def _queue_line(row: QueueRow, stopped: IssueRow | None) -> str:
    """A stopped run goes on when its turn comes, so what it has spent still counts."""
    line = join_present(": ", f"#{row['number']} queued: {row['title']}", row["note"])
    return _with_spend(line, stopped) if stopped else line


def _with_spend(line: str, row: IssueRow) -> str:
    tokens = "" if row["tokens"] is None else f"{row['tokens']:,} tokens"
    spent = join_present(", ", tokens, format_dollars(row["cost_usd"]))
    return f"{line} ({spent})" if spent else line
