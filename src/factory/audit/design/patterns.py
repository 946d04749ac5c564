"""Builds a `Design` for a well-known kind of loop, as this repo's settings would run it."""

import difflib
import shlex
from dataclasses import dataclass, replace

from factory.audit.design.checklist import Design, passing
from factory.audit.design.configured import queue_design, schedule_design
from factory.config.load import Config
from factory.model.clock import now
from factory.model.errors import UsageError
from factory.schedules.schedule import Schedule


@dataclass(frozen=True)
class Pattern:
    """A well-known kind of loop, as a schedule."""

    prompt: str
    cron: str
    reason: str  # why it runs that often
    allow: tuple[str, ...] = ()
    github: bool = True  # it is told the open issues and pull requests
    acts: bool = False  # what it finds goes to the queue, which makes the changes


PATTERNS = {
    "pr-babysitter": Pattern(
        "List the open pull requests with failing checks or unanswered reviews, one a line: "
        "number, cause, next step.",
        "*/30 9-17 * * 1-5",
        "checks and reviews change within the hour",
        acts=True,
    ),
    "ci-sweep": Pattern(
        "List the failing checks on the base branch, one a line: check, cause, flaky or real.",
        "0 9-17 * * 1-5",
        "a red base holds everyone up",
        acts=True,
    ),
    "dep-sweep": Pattern(
        "List the dependencies that are out of date, one a line: name, version in use, "
        "latest version, risk.",
        "0 9 * * 1",
        "releases are seldom urgent",
        ("WebFetch",),
        github=False,
        acts=True,
    ),
    "issue-triage": Pattern(
        "List the open issues with no label, one a line: number, suggested label, what it lacks.",
        "0 9,14 * * 1-5",
        "a new issue should be read within half a day",
    ),
    "post-merge": Pattern(
        "List what the merges since the last run left behind, one a line: file, "
        "stale doc or dead code, commit.",
        "0 18 * * 1-5",
        "a day's merges are best read together",
        ("git log", "git show"),
        github=False,
    ),
    "daily-triage": Pattern(
        "List what needs a person today, one a line: priority, link, reason.",
        "0 8 * * 1-5",
        "it is read once, as the day starts",
    ),
}


def pattern_design(config: Config, given: str) -> Design:
    """Returns the design of the pattern with that name. Raises UsageError if there is none."""
    name = given.strip().lower()
    if name not in PATTERNS:
        close = difflib.get_close_matches(name, PATTERNS, 1)
        hint = f"did you mean {close[0]}? Else " if close else ""
        raise UsageError(
            f"the pattern {given!r} is unknown: {hint}choose from {', '.join(PATTERNS)}, "
            "or describe it in words"
        )
    pattern = PATTERNS[name]

    allow = list(pattern.allow)
    if config.settings.planner.kind == "codex":  # it has no WebFetch, but a web search of its own
        allow = [grant for grant in allow if grant != "WebFetch"]
    entry = Schedule(
        name, "cron", pattern.prompt, now(), cron=pattern.cron, allow=allow, github=pattern.github
    )
    schedule = schedule_design(config, entry)
    design = queue_design(config) if pattern.acts else schedule
    facts = design.facts | {key: schedule.facts[key] for key in ("goal", "off_hours", "when_idle")}
    facts |= passing(
        cadence_reason=f"{pattern.cron}, as {pattern.reason}",
        report_only_first="its first command only reports",
        triage_output="one line an item, with set fields",
    )

    words = ["loop", "schedule", "add", name, pattern.cron, pattern.prompt]
    if pattern.github:
        words.append("--github")
    for grant in allow:
        words += ["--allow", grant]
    command = shlex.join(words) + config.paths.project_flag
    return replace(
        design,
        name=f"the pattern {name}",
        facts=facts,
        first_command=command,
        warnings=schedule.warnings,
    )
