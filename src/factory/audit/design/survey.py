"""Finds every loop under a root: queues, schedules, LOOP.md and unattended Actions workflows."""

import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from factory.audit.design.checklist import Design, Fact, judged, passing
from factory.audit.design.configured import queue_design, schedule_design
from factory.audit.design.described import described_design
from factory.config.files import read_text
from factory.config.load import Config, load_config
from factory.config.paths import Paths
from factory.gates.sensitive import exposed_folders
from factory.model.errors import UsageError
from factory.schedules.store import open_schedules

# A sign that a workflow runs a coding agent: `claude-code-action`, `codex exec`.
_AGENT_STEP = re.compile(r"claude-code-action|codex-action|\bclaude -p\b|\bcodex exec\b")


def survey(start: Paths, warn: Callable[[str], None]) -> Iterator[Design]:
    """Yields each loop's design. One that cannot be read is passed to `warn`, and skipped."""
    projects = [start]
    if not start.project:
        projects += start.projects()

    for paths in projects:
        config = None
        try:
            config = load_config(paths)
            entries, problems = open_schedules(paths, config.settings.crons_file).read()
            yield queue_design(config)
            for entry in entries:
                if entry.live and entry.kind != "once":
                    yield schedule_design(config, entry)
        except UsageError as error:
            if paths == start:
                raise
            problems = [str(error)]

        for path in _loop_files(paths.clone):
            try:
                design = described_design(path) if path.suffix == ".md" else _workflow_design(path)
            except (UsageError, yaml.YAMLError, AttributeError, TypeError) as error:
                problems.append(f"{path} cannot be read, and is not scored: {error}")
                continue
            if design and config:
                design = against_the_repo(design, config)
            if design:
                yield replace(design, name=str(path.relative_to(paths.root)))

        for problem in problems:
            warn(problem)


def against_the_repo(design: Design, config: Config) -> Design:
    """Fails a description's denied paths if they leave out a sensitive folder of the repo."""
    verdict, stated = design.facts.get("denied_paths", ("MISSING", ""))
    if verdict != "PASS":
        return design
    unnamed = [
        f"{folder}/"
        for folder in exposed_folders(config)
        if not re.search(rf"(?i)(?<!\w){re.escape(folder.rpartition('/')[2])}(?!\w)", stated)
    ]
    if not unnamed:
        return design
    fact: Fact = "FAIL", f"neither it nor deny_paths names {', '.join(unnamed)}"
    return replace(design, facts=design.facts | {"denied_paths": fact})


def _loop_files(clone: Path) -> list[Path]:
    return [*clone.glob("[Ll][Oo][Oo][Pp].md"), *sorted(clone.glob(".github/workflows/*.y*ml"))]


def _workflow_design(path: Path) -> Design | None:
    """Returns an Actions workflow's design, or None if it has neither a schedule nor an agent."""
    text = read_text(path)
    workflow: dict[Any, Any] = yaml.safe_load(text) or {}
    triggers = workflow.get("on", workflow.get(True)) or ()  # YAML reads a bare `on` as true
    if "schedule" not in triggers and not _AGENT_STEP.search(text):
        return None

    name = workflow.get("name")
    jobs = list(workflow.get("jobs", {}).values())
    permissions = [job.get("permissions", workflow.get("permissions")) for job in jobs]
    declared = bool(jobs) and None not in permissions
    have_timeouts = jobs and all("timeout-minutes" in job for job in jobs)

    facts = passing(
        scope="the repository that holds it",
        kill_switch="Actions can disable a workflow",
        run_log="Actions logs each run",
    )
    facts["goal"] = judged(name, f"its name: {name}", "it has no name", "MISSING")
    facts["run_budget"] = judged(
        have_timeouts, "every job has timeout-minutes", "a job has no timeout-minutes"
    )
    facts["permissions"] = judged(
        declared, "every job's permissions are declared", "the repo's default applies", "MISSING"
    )
    if "write-all" in permissions:
        facts["permissions"] = "FAIL", "permissions is write-all"
    if "schedule" not in triggers:
        facts |= passing(cadence_reason="events start it", when_idle="events start it")

    # A secret may give access to any other system.
    may_write = any(map(_allows_writing, permissions)) or "secrets." in text
    command = f"gh workflow view {shlex.quote(path.name)}"
    return Design(path.name, facts, command, report_only=declared and not may_write)


def _allows_writing(permissions: object) -> bool:
    if isinstance(permissions, dict):
        return "write" in permissions.values()
    return permissions == "write-all"
