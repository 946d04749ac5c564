"""A ticket, once read."""

from dataclasses import dataclass
from typing import Literal

from factory.model.issues import Ref

Risk = Literal["low", "medium", "high"]


@dataclass(frozen=True, slots=True)
class Ticket:
    """`title`, `body` and `criteria` hold only what a reader could see, and so may reach a prompt."""

    title: str
    body: str
    criteria: tuple[str, ...] = ()
    risk: Risk | None = None
    depends_on: tuple[Ref, ...] = ()
    paths: tuple[str, ...] = ()
    unmarked_paths: bool = False  # In seems to name files, but none in backticks
    needs_approval: bool = False
    hidden: tuple[str, ...] = ()  # what was removed, such as "2 HTML comments"
