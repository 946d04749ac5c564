"""`loop design`: finds the designs that the user asked to have scored."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from factory.audit.design.checklist import Design
from factory.audit.design.configured import queue_design, schedule_warnings
from factory.audit.design.described import described_design, worded_design
from factory.audit.design.patterns import pattern_design
from factory.audit.design.survey import against_the_repo, survey
from factory.config.load import Config, load_config
from factory.config.paths import find_paths
from factory.model.errors import UsageError
from factory.schedules.store import open_schedules


def designs_to_score(
    project: str | None,
    words: str | None,
    pattern: str | None,
    file: Path | None,
    *,
    audit: bool,
    warn: Callable[[str], None],
) -> list[Design]:
    """Returns the designs that the arguments name or, without any, that of this repo's queue."""
    if words is not None:
        if not words.strip():
            raise UsageError("the description is empty: say what the loop does, and how often")
        if os.path.isfile(words):  # noqa: PTH113 (Path raises for a long text)
            file = Path(words)
        elif re.fullmatch(r"[!-~]+", words.strip()):  # one word describes nothing
            pattern = words
        else:
            design = _in_this_repo(worded_design(words), project)
            flag = find_paths(project).project_flag if project else ""
            return [replace(design, first_command=design.first_command + flag)]
    if file:
        return [_in_this_repo(described_design(file), project)]

    paths = find_paths(project)
    if audit:
        return list(survey(paths, warn))

    config = load_config(paths)
    if pattern is not None:
        return [pattern_design(config, pattern)]
    return [replace(queue_design(config), warnings=_warnings_about_schedules(config))]


def _in_this_repo(design: Design, project: str | None) -> Design:
    """A description can also be scored outside a clone."""
    try:
        config = load_config(find_paths(project))
    except UsageError:
        return design
    return against_the_repo(design, config)


def _warnings_about_schedules(config: Config) -> list[str]:
    schedules = open_schedules(config.paths, config.settings.crons_file).schedules()
    live = [schedule for schedule in schedules if schedule.live]
    return [warning for schedule in live for warning in schedule_warnings(config, schedule)]
