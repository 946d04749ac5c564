"""Finds the crons file, in which durable schedules are defined."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from factory.config.files import read_bytes, read_json_object
from factory.config.paths import Paths
from factory.model.errors import UsageError

_CRONS_KEY = re.compile(rb"(?i)\bcrons\W{0,8}:")  # however the key is quoted or spaced
_GLOB_CHARACTER = re.compile(r"([\[\]*?\\])")


def crons_path(paths: Paths, setting: str) -> Path:
    """Returns the path of the crons file, given the `crons_file` setting.

    A project's file is in its state folder. In its clone, it would let that repository grant
    itself commands.
    """
    if paths.project:
        return paths.state / Path(setting).name
    return paths.root / setting


def crons_setting(paths: Paths) -> str:
    """Reads the `crons_file` setting alone, so that `status` need not validate all the others."""
    values: dict[str, Any] = {}
    with suppress(UsageError, AttributeError):
        for path in (paths.root / "loop.json", paths.root / "loop.local.json"):
            if path.exists():
                values |= _with_lower_case_keys(read_json_object(path))
        of_project = values.get("projects", {}).get(paths.project, {})
        values |= _with_lower_case_keys(of_project)
    return str(values.get("crons_file", "config.json")).strip()


def mentions_crons(path: Path) -> bool:
    """True if the file has a `crons` key. If not, it is the project's own, in any format."""
    try:
        content = read_bytes(path)
    except UsageError:
        return False
    return _CRONS_KEY.search(content.replace(b"\0", b"")) is not None  # UTF-16 has zero bytes


def crons_denied(paths: Paths, setting: str) -> list[str]:
    """Returns a pattern that forbids agents to change the crons file, or none if they may."""
    path = crons_path(paths, setting)
    if not mentions_crons(path):
        return []

    path = path.resolve()
    clone = paths.clone.resolve()
    if not path.is_relative_to(clone) or not _may_hold_crons(path):
        return []

    return [exact_pattern(path.relative_to(clone).as_posix())]


def exact_pattern(path: str) -> str:
    """Returns the gitignore-style pattern for just this path, from the top of the repo."""
    return "/" + _GLOB_CHARACTER.sub(r"\\\1", path)


def _may_hold_crons(path: Path) -> bool:
    """True if the file has at least one cron, or cannot be parsed."""
    try:
        document = read_json_object(path)
    except UsageError:
        return True
    return any(value for key, value in document.items() if key.strip().lower() == "crons")


def _with_lower_case_keys(values: dict[str, Any]) -> dict[str, Any]:
    return {key.lower(): value for key, value in values.items()}
