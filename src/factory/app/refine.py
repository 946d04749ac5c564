"""Runs `loop refine` beside any running loop, and prints what it finds."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial

from factory.agents.roles import make_agents
from factory.app.backlog import BacklogRow, BacklogSurvey, chosen_issues, failed_row
from factory.app.beside import config_beside, open_beside
from factory.config.load import Config
from factory.engine.preflight import machine_checks
from factory.model.errors import Stopped
from factory.model.issues import Issue
from factory.process.launcher import Launcher
from factory.state.files import VERSION
from factory.text.plain import count, one_line
from factory.trackers import open_tracker
from factory.trackers.protocol import Tracker


def refine_backlog(project: str | None, numbers: list[int], limit: int, *, as_json: bool) -> int:
    """Refines the issues and prints the results. Returns 1 if any could not be refined, else 0."""
    config = config_beside(project, "refine")
    tracker = open_tracker(config)
    tracker.connect()
    tracker.refresh()
    issues = chosen_issues(tracker, numbers, limit)

    show = partial(print, file=sys.stderr if as_json else sys.stdout)
    with _open_survey(config, tracker) as survey:
        results = []
        for position, issue in enumerate(issues, 1):
            results.append(_refine_or_judge(issue, survey, f"[{position}/{len(issues)}]", show))

    ready = [row.number for row in results if row.state == "ready"]
    for line in _summary_lines(config, ready, len(issues), survey):
        show(line)
    if as_json:
        rows = [asdict(row) | {"ready": row.state == "ready"} for row in results]
        cost = {
            "agent_runs": survey.agent_runs,
            "tokens": survey.usage.tokens,
            "cost_usd": survey.usage.cost_usd,
        }
        print(json.dumps({"version": VERSION, "issues": rows, "ready": ready, **cost}))
    return 1 if any(row.state == "failed" for row in results) else 0


@contextmanager
def _open_survey(config: Config, tracker: Tracker) -> Iterator[BacklogSurvey]:
    # Issues are judged as with `assisted` readiness, whatever the setting is.
    config = replace(config, settings=config.settings.model_copy(update={"readiness": "assisted"}))
    launcher = Launcher(config)
    checks = machine_checks(config, launcher, None, [make_agents(config, launcher).planner])
    with open_beside(config, launcher, tracker, checks) as (services, worker):
        yield BacklogSurvey(services, worker)


def _refine_or_judge(
    issue: Issue, survey: BacklogSurvey, position: str, show: Callable[[str], None]
) -> BacklogRow:
    if survey.needs_refiner(issue):
        show(one_line(f"{position} refining #{issue.number} {issue.title}"))
        try:
            row = survey.refine(issue)
        except Stopped as stop:
            row = failed_row(issue, str(stop))
    else:
        row = survey.judge(issue)

    if row.note:
        note = row.note
    elif row.drafted:
        note = f"drafted: {', '.join(row.drafted)}"
    else:
        note = "as it is written"
    show(one_line(f"{position} {row.state.upper()} #{issue.number} {issue.title}: {note}"))
    return row


def _summary_lines(
    config: Config, ready: list[int], total: int, survey: BacklogSurvey
) -> Iterator[str]:
    label = config.settings.ready_label
    if not total:
        yield f"There is no open issue without the label {label}."
    elif ready:
        numbers = ", ".join(f"#{number}" for number in ready)
        flag = config.paths.project_flag
        yield f"The loop could take {len(ready)} of {total}: {numbers}."
        yield (
            f"`loop check N{flag}` shows a draft. "
            f"Read the issue, then `loop label N --add {label}{flag}`."
        )
    else:
        yield f"The loop could take none of {total}."

    if ready and config.settings.readiness != "assisted":
        yield '`run` and `check` use these drafts only with "readiness": "assisted" in loop.json.'

    if survey.agent_runs:
        yield f"Cost: {count(survey.agent_runs, 'agent run')}, {survey.usage}."
    else:
        yield "Cost: nothing, as no agent ran."
