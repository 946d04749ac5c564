"""The report as data, for `loop report --json`."""

from dataclasses import asdict
from typing import Any

from factory.model.clock import iso
from factory.model.usage import Usage
from factory.state.files import VERSION
from factory.ui.issue_summary import IssueSummary
from factory.ui.merges import OpenPull
from factory.ui.needs_you import ActionItem
from factory.ui.report import Report, needs_of_all

_Data = dict[str, Any]


def every_report_data(reports: list[Report]) -> _Data:
    needs = [{"project": each.paths.project, **_item(item)} for each, item in needs_of_all(reports)]
    return {"version": VERSION, "needs_you": needs, "projects": list(map(report_data, reports))}


def report_data(report: Report) -> _Data:
    blocked = [issue for issues in report.blocks.values() for issue in issues]
    spending = report.spending
    return {
        "version": VERSION,
        "project": report.paths.project,
        "since": iso(report.since),
        "made_at": iso(report.made_at),
        "running": report.status["running"],
        "headline": report.headline,
        "needs_you": list(map(_item, report.action_items)),
        "pull_requests": list(map(_pull, report.plan.pulls)),
        "tested_order": report.plan.tested_order,
        "blocked": [
            _issue(issue) | {"cause": issue.cause, "test_output": issue.test_output}
            for issue in blocked
        ],
        "flaky_tests": [{"name": name, "on": on} for name, on in report.flaky_tests.items()],
        "other_issues": list(map(_issue, report.other_issues)),
        "queue": report.queue,
        "reviews": [
            {"number": row.get("number"), "machine": row.get("machine"), **row["pr_review"]}
            for row in report.reviews
        ],
        "schedules": [
            {
                "id": schedule.id,
                "counts": schedule.counts,
                "ticks": [
                    {"at": iso(tick["at"]), "result": tick["result"], "answer": tick["answer"]}
                    for tick in schedule.shown_ticks
                ],
            }
            for schedule in report.schedules
        ],
        "refused_hosts": list(map(asdict, report.refused_hosts)),
        "new_lessons": [{"id": each.id, "text": each.text} for each in report.new_lessons],
        "scoreboard": report.scoreboard,
        "spend": {
            **_usage(spending.total),
            "runs": spending.runs,
            "unreported_runs": spending.unreported_runs,
            "by_kind": {kind: _usage(usage) for kind, usage in spending.by_kind.items()},
            "by_machine": {name: _usage(usage) for name, usage in spending.by_machine.items()},
        },
        "older_issues": report.older_count,
    }


def _item(item: ActionItem) -> _Data:
    """The text holds all that the page says of it, but for the link."""
    text = f"{item.text}\n{item.output}" if item.output else item.text
    return {**asdict(item), "text": text}


def _pull(pull: OpenPull) -> _Data:
    issue = pull.issue
    state = issue.pull
    return _issue(issue) | {
        "link": issue.link,
        "ready": pull.is_ready,
        "obstacles": [obstacle._asdict() for obstacle in pull.obstacles],
        "draft": issue.is_draft,
        "checks_known": bool(state and state.checks_known),
        "failing_checks": state.failing_checks if state else (),
        "running_checks": state.running_checks if state else (),
        "after": pull.after,
        "files": issue.changed_files,
        "shared_files": pull.shared_files,
    }


def _issue(issue: IssueSummary) -> _Data:
    review = issue.review
    return {
        "number": issue.number,
        "title": issue.title,
        "state": issue.shown_state,
        "note": issue.note,
        "rounds": issue.rounds,
        "seconds": round(issue.seconds, 2),
        "machines": issue.machines,
        "evidence": [{"text": each.summary, "good": each.is_good} for each in issue.evidence],
        "findings": review.findings if review else None,
        "criteria": [criterion._asdict() for criterion in issue.criteria],
        "not_checked": review.not_checked if review else None,
        **_usage(issue.usage),
    }


def _usage(usage: Usage) -> _Data:
    return {"tokens": usage.tokens, "cost_usd": usage.cost_usd}
