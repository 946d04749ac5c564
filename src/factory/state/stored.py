"""Reads and writes the loop's own JSON files. pydantic checks each against a type.

The type may be a dataclass, a TypedDict or a pydantic model. Every file also holds the version of
its format.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, TypeAdapter

from factory.model.clock import now
from factory.model.errors import UsageError
from factory.state.files import VERSION, append_line, write_whole

T = TypeVar("T")

_TIME = re.compile(rb'"at": ?"([^"]+)"')
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class _Versioned(BaseModel):
    version: int


def to_json(value: object, shape: Any = None) -> str:
    """`shape` is needed where the value's own type does not tell, as for a TypedDict."""
    fields = _adapter(shape or type(value)).dump_python(value, mode="json", by_alias=True)
    return json.dumps({"version": VERSION, **fields})


def write_stored(path: Path, value: object, shape: Any = None, *, durable: bool = False) -> None:
    write_whole(path, to_json(value, shape) + "\n", durable=durable)


def append_stored(path: Path, value: object, shape: Any = None) -> None:
    """Adds one line to a `.jsonl` file."""
    append_line(path, to_json(value, shape))


def read_stored(path: Path, shape: type[T]) -> T | None:
    """None if the file is missing or damaged. It changes nothing, so any process may call it."""
    try:
        return _parse(path.read_bytes(), shape)
    except (OSError, ValueError):
        return None


def read_stored_lines(path: Path, shape: type[T]) -> Iterator[T]:
    """The lines of a `.jsonl` file, without the damaged ones."""
    with suppress(FileNotFoundError), path.open("rb") as lines:
        yield from parse_lines(lines, shape)


def parse_lines(lines: Iterable[bytes], shape: type[T]) -> Iterator[T]:
    for line in lines:
        with suppress(ValueError):
            yield _parse(line, shape)


def has_time_since(content: bytes, since: datetime) -> bool:
    """True if any `at` in this JSON is that late. It is far quicker than parsing it."""
    earliest = since.timestamp()
    for stored in set(_TIME.findall(content)):
        with suppress(ValueError, OverflowError):
            if datetime.fromisoformat(stored.decode()).timestamp() >= earliest:
                return True
    return False


def load_stored(path: Path, shape: type[T], warn: Callable[[str], None]) -> T | None:
    """Reads a file that the caller will write again. None if it is missing or damaged.

    A damaged file is renamed, so that nothing is lost. One from a later release is refused.
    """
    try:
        content = path.read_bytes()
        refuse_later_release(path, content)
        return _parse(content, shape)
    except FileNotFoundError:
        return None
    except ValueError:
        aside = path.with_name(f"{path.name}.damaged-{now():%Y%m%dT%H%M%S}")
        path.replace(aside)
        warn(f"{path} was damaged, and is set aside as {aside.name}")
        return None


def refuse_later_release(path: Path, content: bytes) -> None:
    """Raises ValueError if `content` states no version."""
    if _parse(content, _Versioned).version > VERSION:
        raise UsageError(f"{path} was written by a later release of loop-factory: upgrade this one")


def _parse(content: bytes, shape: type[T]) -> T:
    # pydantic's own JSON reader refuses a lone surrogate, which a file's name may hold.
    value: T = _adapter(shape).validate_python(json.loads(content))
    return value
