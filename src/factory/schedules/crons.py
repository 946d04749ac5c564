"""Reads and rewrites the `crons` array of the crons file, which people also edit by hand.

The file may be the project's own, so everything else in it is kept as it is.
"""

import difflib
import json
import re
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, get_args

from factory.config.crons import mentions_crons
from factory.config.files import LARGEST_FILE, read_bytes, read_json_object
from factory.model.clock import now
from factory.model.errors import UsageError
from factory.schedules.schedule import Schedule, Sees
from factory.schedules.times import next_match, parse_interval, parse_iso
from factory.state.files import write_whole
from factory.text.masking import mask
from factory.text.plain import without_controls

CronItem = dict[str, Any]  # one object of the `crons` array

_TEXT_KEYS = ("name", "type", "prompt", "interval", "cron", "fire_at")
_KNOWN_KEYS = (*_TEXT_KEYS, "allow")
_SWITCHES = ("github", "edit")
_SWITCH_WORDS = ("true", "false", "yes", "no", "on", "off", "1", "0")
_ON_OFF_KEYS = {"enabled", "disabled", "paused", "status"}
_LONGEST_NAME = 80
_FITS_A_BRANCH = re.compile(r"(?!.*\.\.)[\w.-]+(?<!\.)(?<!\.lock)")
_COMMENT = re.compile(rb"(?m)(^|\s)/[/*]")  # the start of a // or /* comment


def read_crons(path: Path) -> tuple[list[Schedule], list[str]]:
    """Returns the valid schedules, and an error message for each invalid one.

    Raises UsageError if the file as a whole cannot be read.
    """
    if not (mentions_crons(path) or _is_broken(path)):
        return [], []

    modified_at = min(datetime.fromtimestamp(path.stat().st_mtime, UTC), now())
    schedules: dict[str, Schedule] = {}
    problems = []
    for number, item in enumerate(_items(path, read_json_object(path)), 1):
        try:
            schedule = parse_cron(item, modified_at)
            first_with_name = schedules.setdefault(schedule.id.casefold(), schedule)
            if first_with_name != schedule:
                raise UsageError(f"the name {schedule.id!r} is used twice: rename one")
        except UsageError as error:
            problems.append(f"{path}, cron {number}: {error}")
    return list(schedules.values()), problems


def parse_cron(item: object, created_at: datetime) -> Schedule:
    """Parses one item of the array. Raises UsageError if it is invalid."""
    if not isinstance(item, dict):
        raise UsageError('it is no object: write {"name": …, "interval": "1h", "prompt": …}')
    values = {normal_key(key): value for key, value in item.items() if value is not None}
    for key, value in values.items():
        _check_field(key, value)

    texts = {key: values.get(key, "").strip() or None for key in _TEXT_KEYS}
    name = _checked_name(texts["name"])
    prompt = _checked_prompt(texts["prompt"], name)
    kind = (texts["type"] or "recurring").lower()
    schedule = Schedule(
        name,
        "cron",
        prompt,
        created_at,
        allow=values.get("allow", []),
        github=values.get("github") is True,
        edit=values.get("edit") is True,
        sees=values.get("sees"),
    )
    if schedule.edit and not _FITS_A_BRANCH.fullmatch(name):
        raise UsageError(
            f"{name!r} edits files, so its name becomes part of a branch's: "
            "use letters, digits and dashes, as in tidy-docs"
        )

    match kind, texts["interval"], texts["cron"], texts["fire_at"]:
        case "once", None, None, str(moment):
            return replace(schedule, kind="once", fire_at=parse_iso(moment, "fire_at"))
        case "recurring", str(interval), None, None:
            parse_interval(interval)
            return replace(schedule, interval=interval)
        case "recurring", None, str(expression), None:
            if not next_match(expression, created_at, UTC):
                raise UsageError(f"{expression!r} never comes round: correct its day or month")
            return replace(schedule, cron=expression)
    raise UsageError(
        f'{name!r} needs "type": "recurring" with "interval" or "cron", '
        'or "type": "once" with "fire_at"'
    )


def rewrite_crons(path: Path, change: Callable[[list[Any]], list[Any]]) -> None:
    """Replaces the array with what `change` makes of it. The file keeps its permissions."""
    path = path.resolve()  # so that a symbolic link stays a link
    document = read_json_object(path) if path.exists() else {}
    document[_crons_key(document)] = change(_items(path, document))

    text = json.dumps(document, indent=2, ensure_ascii=False) + "\n"
    if len(text.encode(errors="replace")) > LARGEST_FILE:
        raise UsageError(
            f"{path} would be over 1 MB: shorten the prompt, or set crons_file to a file of its own"
        )

    mode = path.stat().st_mode if path.exists() else None
    write_whole(path, text, durable=True)
    if mode:
        path.chmod(mode)


def is_named(item: object, name: str) -> bool:
    """True if `item`, which need not be valid, has that name."""
    if not isinstance(item, dict):
        return False
    names = [str(value).strip() for key, value in item.items() if normal_key(key) == "name"]
    return name in names


def normal_key(key: str) -> str:
    """Keys are typed by hand, so their case and the spaces around them are ignored."""
    return key.strip().lower()


def _check_field(key: str, value: object) -> None:
    """Accepts a key of the user's own, such as a comment, unless it seems meant for the loop."""
    if key in _TEXT_KEYS and not isinstance(value, str):
        raise UsageError(f'"{key}" must be text in double quotes, not {value!r:.40}')
    if key == "allow" and not _is_list_of_texts(value):
        raise UsageError('"allow" must be a list of commands or tools, such as ["gh run list"]')
    if key in _SWITCHES and not isinstance(value, bool) and str(value).lower() in _SWITCH_WORDS:
        raise UsageError(f'"{key}" must be true or false, with no quotes')
    if key == "sees" and value not in get_args(Sees):
        raise UsageError(f'"sees" must be "files" or "commit", not {value!r:.40}')
    if key in _ON_OFF_KEYS:
        raise UsageError(f'"{key}" has no effect: remove it, and use `loop schedule pause`')

    # A note such as "edited": "by Kim" is not meant for the switch "edit".
    known = (*_KNOWN_KEYS, *_SWITCHES) if isinstance(value, bool) else _KNOWN_KEYS
    similar = difflib.get_close_matches(key, known, n=1, cutoff=0.8)
    if similar and key not in known:
        raise UsageError(f"unknown key {key!r}: did you mean {similar[0]!r}?")


def _is_list_of_texts(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(text, str) and text.strip() for text in value)


def _checked_name(name: str | None) -> str:
    if name and len(name) <= _LONGEST_NAME and not name.startswith("-"):
        on_one_line = " ".join(without_controls(name).split())
        if name == on_one_line:
            return name
    raise UsageError(
        f'it needs a "name" of 1 to {_LONGEST_NAME} characters on one line, such as check-errors'
    )


def _checked_prompt(prompt: str | None, name: str) -> str:
    if not prompt:
        raise UsageError(f'{name!r} has no "prompt": say what the agent should do')
    if mask(prompt) != prompt:
        raise UsageError(
            f"the prompt of {name!r} holds a secret: take it out, and name its variable in pass_env"
        )
    return prompt


def _is_broken(path: Path) -> bool:
    """True if the file is invalid JSON, and so may have lost its crons.

    A file with comments does not count: it is the project's own, and never had crons.
    """
    try:
        content = read_bytes(path)
        json.loads(content)
    except (ValueError, RecursionError):
        return bool(content.strip()) and not _COMMENT.search(content)
    except UsageError:
        pass
    return False


def _crons_key(document: dict[str, Any]) -> str:
    """Returns the key `crons` as the document spells it."""
    return next((key for key in document if normal_key(key) == "crons"), "crons")


def _items(path: Path, document: dict[str, Any]) -> list[Any]:
    items = document.get(_crons_key(document))
    if not isinstance(items, list | None):
        raise UsageError(f'{path}: "crons" must be an array: write "crons": [{{…}}]')
    return items or []
