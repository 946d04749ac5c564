"""Merges the settings files of a project, and explains any mistake in them."""

import difflib
import hashlib
import json
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from factory.config.agents import AgentSpec
from factory.config.files import read_json_object
from factory.config.paths import Paths
from factory.config.settings import PROJECT_KEYS, Settings
from factory.config.values import lower_keys
from factory.model.errors import UsageError

_KEYS = [field.alias or name for name, field in Settings.model_fields.items()]
# Earlier releases handed the root's value of these to each project.
_INHERITED_PROJECT_KEYS = {"test_files_command"}
# What each type error expected, in JSON's terms. pydantic's own messages use Python's.
_EXPECTED = {
    "int_type": "a whole number, with no quotes or point",
    "float_type": "a number, with no quotes or unit",
    "bool_type": "true or false, with no quotes",
    "string_type": "text in double quotes",
    "list_type": 'a list, such as ["a", "b"]',
    "dict_type": 'an object, such as {"key": "value"}',
}


@dataclass(frozen=True)
class Config:
    """The paths and the settings of one project."""

    paths: Paths
    settings: Settings
    subfolder: str = ""  # of `home`, for a command that works beside the loop

    @cached_property
    def home(self) -> Path:
        """The loop's own folder for this project, with its git store, checkouts and caches."""
        worktree_dir = Path(self.settings.worktree_dir or "~/.loop-factory").expanduser()
        parent = (self.paths.root / worktree_dir).resolve()
        digest = hashlib.sha256(os.fsencode(self.paths.state)).hexdigest()[:10]
        return parent / f"{self.paths.clone.name}-{digest}" / self.subfolder


def load_config(paths: Paths, *, needs_tests: bool = False) -> Config:
    """Reads the settings. With `needs_tests`, a missing `test_command` is a UsageError too."""
    own_file = paths.clone / "loop.json"
    config = Config(paths, _validate(_merged_values(paths), str(own_file)))

    if needs_tests and not config.settings.test_command:
        if own_file.exists():
            problem = "has no test_command"
        else:
            problem = "is missing, and with it test_command"
        example = '{"test_command": "<the command that runs the tests>"}'
        raise UsageError(f"{own_file} {problem}: write {example} there")

    if config.home.is_relative_to(paths.root):
        raise UsageError(
            f"worktree_dir puts {config.home} inside the clone: "
            f"set it to a folder outside {paths.root}"
        )
    return config


def _merged_values(paths: Paths) -> dict[str, Any]:
    """Returns the values of every file that applies. In each `|`, the right side wins."""
    root_values = _read(paths.root / "loop.json") | _read(paths.root / "loop.local.json")
    if not paths.project:
        return root_values

    inherited = {
        key: value
        for key, value in root_values.items()
        if key not in PROJECT_KEYS or key in _INHERITED_PROJECT_KEYS
    }
    project_entry = root_values.get("projects", {}).get(paths.project, {})
    return inherited | lower_keys(project_entry) | _read_project_file(paths.clone / "loop.json")


def _read_project_file(path: Path) -> dict[str, Any]:
    values = _read(path)
    if machine_keys := sorted(values.keys() - PROJECT_KEYS):
        raise UsageError(
            f"{path} sets {', '.join(machine_keys)}, which a project may not: "
            "move it to the factory's loop.json, "
            f'under "projects": {{"{path.parent.name}": {{…}}}}'
        )
    return values


def _read(path: Path) -> dict[str, Any]:
    """Returns one file's values. They are validated alone, so that an error names their file."""
    values = lower_keys(read_json_object(path)) if path.exists() else {}
    for name, entry in _validate(values, str(path)).projects.items():
        _validate(lower_keys(entry), f"{path}, projects.{name}")
    return values


def _validate(values: dict[str, Any], where: str) -> Settings:
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise UsageError(f"{where}: {_explain(error.errors()[0])}") from None


def _explain(error: ErrorDetails) -> str:
    """Rewrites one of pydantic's errors for a person who edits JSON."""
    kind = error["type"]
    names = [part for part in error["loc"] if isinstance(part, str)]
    key = ".".join(names[:2])
    given = json.dumps(error["input"], ensure_ascii=False, default=str)[:80]

    if kind == "extra_forbidden":
        return f"unknown key {key!r}: {_advice_for_unknown_key(names)}"
    if kind == "value_error":
        message = str(error["ctx"]["error"])
        return f"{key}: {message}" if key else message
    if kind == "string_pattern_mismatch" and key == "pass_env":
        return f"{key}: {given} is no variable's name: list whole names, with no value or wildcard"
    if kind == "string_pattern_mismatch":
        return f"{key}: it holds a NUL character: remove it"
    if kind == "string_too_short" or error["input"] is None:
        return f"{key}: {given} is no value: give one, or leave it out"

    if kind == "float_type" and key.endswith(("_seconds", "_timeout")):
        return f"{key}: it should be a number of seconds, with no quotes or unit, not {given}"
    expected = _EXPECTED.get(kind) or error["msg"].removeprefix("Input should be ")
    return f"{key}: it should be {expected}, not {given}"


def _advice_for_unknown_key(names: list[str]) -> str:
    is_nested = len(names) > 1  # only an agent's settings have keys of their own
    known = list(AgentSpec.model_fields) if is_nested else _KEYS
    similar = difflib.get_close_matches(names[-1], known, n=1)
    return f"did you mean {similar[0]!r}?" if similar else "remove it"
