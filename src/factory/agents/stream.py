"""Reads an agent's stdout, line by line as it comes."""

import json
import math
from collections.abc import Callable
from typing import Any

from factory.agents.protocol import Outage
from factory.model.usage import Usage
from factory.text.plain import one_line

Json = dict[str, Any]
LONGEST_ANSWER = 1_000_000


class Stream:
    """The base class of the stream readers. It holds what a run has reported so far."""

    def __init__(self, log: Callable[[str], None]) -> None:
        self.log = log
        self.last_message = ""
        self.error = ""
        self.usage = Usage()
        self.model = ""
        self.turns = 0  # the messages of the model so far, where the stream tells
        self.tools_are_done = False  # each call of the latest message has its result
        self.outage: Outage | None = None
        self.ended = False  # the final event has come
        self.ran_a_tool = False  # one that the guard has to judge first
        self.reached_cap = False  # it stopped at a limit that the user gave the agent itself

    def feed(self, line: str) -> None:
        """Reads one line of stdout."""
        raise NotImplementedError

    def answer(self, code: int | None) -> str | None:
        """Returns the agent's answer, or None if the run gave none. `code` is its exit status."""
        return self.last_message if self.ended and not self.error else None


class TextStream(Stream):
    """All of stdout is the answer, provided that the exit status is 0."""

    def __init__(self, log: Callable[[str], None]) -> None:
        super().__init__(log)
        self._kept = bytearray()

    def feed(self, line: str) -> None:
        self.log(line)
        self._kept += line.encode(errors="replace") + b"\n"
        del self._kept[:-LONGEST_ANSWER]  # keeps the end, where a verdict would be

    def answer(self, code: int | None) -> str | None:
        return self._kept.decode(errors="replace").strip() if code == 0 else None


class EventStream(Stream):
    """Reads one JSON object per line.

    Any field may have the wrong type, so subclasses read fields with the `as_*` functions below.
    """

    def feed(self, line: str) -> None:
        try:
            event = json.loads(line.removeprefix("\ufeff"))
        except (ValueError, RecursionError):
            event = None
        if isinstance(event, dict):
            self.read(event)
        elif line.strip():
            self.log(one_line(line))

    def read(self, event: Json) -> None:
        raise NotImplementedError

    def finish(self, usage: Usage) -> None:
        """Records the final event, which overrides any earlier error."""
        self.ended = True
        self.usage = usage
        self.error = ""
        self.outage = None
        self.reached_cap = False

    def add_message(self, message: str) -> None:
        self.last_message = message
        self.log(message)

    def log_call(self, tool: str, detail: str) -> None:
        self.log(one_line(f"> {tool} {detail}", 300))


def as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def as_objects(value: object) -> list[Json]:
    return [as_object(item) for item in value] if isinstance(value, list) else []


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""


def as_amount(value: Any) -> float | None:
    """Returns the value if it is a plausible cost or count, and None otherwise."""
    return value if type(value) in (int, float) and 0 <= value < 1e15 else None


def as_count(value: object) -> int | None:
    amount = as_amount(value)
    return None if amount is None else math.floor(amount)
