"""The content of `loop report`, which its text, its web page and its JSON share.

A new section is an attribute here, a block in `report.md` and in `project.html`, and a key in
`report_json.py`.
"""

import re
from collections import defaultdict
from datetime import datetime
from functools import cached_property

from factory.config.paths import Paths
from factory.model.clock import now
from factory.state.red_base import read_red_base
from factory.state.refused_hosts import refused_hosts_in
from factory.state.rehearsal import read_rehearsal
from factory.text.plain import count, one_line
from factory.ui import needs_you
from factory.ui.history import Spending, latest_reviews, read_history, schedule_activity
from factory.ui.issue_summary import IssueSummary
from factory.ui.known_issues import KnownIssues
from factory.ui.lessons import new_lessons
from factory.ui.merges import MergePlan
from factory.ui.needs_you import ActionItem
from factory.ui.stats import scoreboard_headline
from factory.ui.status_text import queued_rows

_HEADLINE_LABELS = {
    "merged": "merged",
    "closed": "closed unmerged",
    "blocked": "blocked",
    "asked": "asking",
    "split": "split",
    "working": "being worked",
}
_STATES_WITH_A_SECTION = ("pr", "blocked", "asked")
_EVENTS = ("USAGE", "REVIEW", "WARN", "refused", "tick", "missed")
_MOST_QUEUE_ROWS = 20
# `https://github.com/team/app/pull/12`
_REPO_OF_LINK = re.compile(r"(https?://.+)/(?:issues|pull)/\d+")


class Report:
    """What the loop has done since a given time, and what it needs from the user at any age."""

    def __init__(self, paths: Paths, since: datetime) -> None:
        self.paths = paths
        self.since = since
        self.made_at = now()

        self._known = KnownIssues(paths, since)
        self.status = self._known.status
        rehearsal = read_rehearsal(paths)
        self.issues = self._known.recent_or_open()
        rehearsed = map(self._known.summary, rehearsal.heads if rehearsal else ())
        ended = [issue for issue in rehearsed if issue.state == "merged"]
        self.plan = MergePlan([*self.issues, *ended], rehearsal)
        self.older_count = self._known.journal_count - sum(1 for each in self.issues if each.runs)

        with_a_section = {each.number for each in self._in_state(*_STATES_WITH_A_SECTION)}
        with_a_section |= {each.number for each in self._in_state("skipped") if each.queue_row}
        queue = queued_rows(self.status)
        self.queue = [row for row in queue if row["number"] not in with_a_section]
        self.shown_queue = self.queue[:_MOST_QUEUE_ROWS]
        self.more_in_queue = len(self.queue) - len(self.shown_queue)
        listed = with_a_section | {row["number"] for row in self.queue}
        self.other_issues = [issue for issue in self.issues if issue.number not in listed]

        self._history = read_history(paths, _EVENTS, since)
        self.spending = Spending(self._history)
        self.reviews = latest_reviews(self._history)
        self.schedules = schedule_activity(self._history)
        self.refused_hosts = refused_hosts_in(self._history)
        self.new_lessons = new_lessons(paths, since)
        self.scoreboard = scoreboard_headline(paths)

    @property
    def name(self) -> str:
        return self.paths.clone.name

    @property
    def headline(self) -> str:
        parts = []
        if self.plan.pulls:
            parts.append(f"{count(len(self.plan.pulls), 'pull request')} to read")
        for state, label in _HEADLINE_LABELS.items():
            if issues := self._in_state(state):
                parts.append(f"{len(issues)} {label}")
        return ", ".join(parts) or "No issue was finished"

    @cached_property
    def blocks(self) -> dict[str, list[IssueSummary]]:
        """The blocked issues by cause, with the commonest cause first."""
        by_cause = defaultdict(list)
        for issue in self._in_state("blocked"):
            by_cause[issue.cause].append(issue)
        return dict(sorted(by_cause.items(), key=lambda item: -len(item[1])))

    @cached_property
    def flaky_tests(self) -> dict[str, list[str]]:
        """Each test that failed and then passed on one commit, with where it did."""
        places: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for entry in self._history:
            for name in entry.get("flaky", ()):
                places[one_line(name)]["the base"] = None
        for issue in self.issues:
            for name in issue.flaky_tests:
                places[one_line(name)][f"#{issue.number}"] = None
        return {name: list(where) for name, where in places.items()}

    @cached_property
    def action_items(self) -> list[ActionItem]:
        """The most urgent comes first, and no issue has two."""
        paths = self.paths
        items = list(needs_you.loop_items(paths, self.status))
        if red_base := read_red_base(paths):
            items.append(needs_you.base_item(paths, red_base))

        blocked = [issue for issues in self.blocks.values() for issue in issues]
        others = [issue for issue in self.issues if issue.shown_state not in ("blocked", "pr")]
        for issue in [*blocked, *others]:
            if item := needs_you.issue_item(paths, issue, self.issue_link(issue)):
                items.append(item)
        for number, link in self._known.unexplained_blocks().items():
            link = link or self.issue_link(self._known.summary(number))
            items.append(needs_you.unexplained_block_item(paths, number, link))
        items += [needs_you.pull_item(paths, pull, self.status) for pull in self.plan.pulls]
        items += [needs_you.schedule_item(paths, each) for each in self.schedules if each.problem]
        items += [needs_you.edit_item(each) for each in self.schedules if each.last_change]

        with_an_item = {item.number for item in items if item.number}
        accounted_for = with_an_item | {row["number"] for row in self.status["queue"]}
        accounted_for |= {issue.number for issue in self._in_state("working", "merged")}
        waiting = needs_you.waiting_items(self.status, accounted_for)
        items += [item for item in waiting if item.number not in with_an_item]
        return sorted(items, key=needs_you.by_urgency)

    def issue_link(self, issue: IssueSummary) -> str:
        """Its address or, if the loop never saw one, that of what the loop has on it."""
        if link := issue.queue_row.get("url") or (self._known.blocks or {}).get(issue.number):
            return link
        if self._repo_link:
            return f"{self._repo_link}/issues/{issue.number}"
        if issue.runs:
            return self.paths.issue_folder(issue.number).as_uri()
        return (self.paths.state / "loop.log").as_uri()

    @cached_property
    def _repo_link(self) -> str:
        links = [row.get("url", "") for row in self.status["queue"]]
        links += [row["pr"] or "" for row in self.status["issues"]]
        links += [issue.link for issue in self.issues]
        links += (self._known.blocks or {}).values()
        return next((match[1] for match in map(_REPO_OF_LINK.fullmatch, links) if match), "")

    def _in_state(self, *states: str) -> list[IssueSummary]:
        return [issue for issue in self.issues if issue.shown_state in states]


def needs_of_all(reports: list[Report]) -> list[tuple[Report, ActionItem]]:
    """What every project needs, the most urgent first."""
    items = [(report, item) for report in reports for item in report.action_items]
    return sorted(items, key=lambda pair: needs_you.by_urgency(pair[1]))
