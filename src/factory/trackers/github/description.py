"""Rewrites the loop's part of a pull request's description, and keeps what people wrote.

The marker ends the loop's part, so that a warning can be its first line. The marker's fact `lines`
holds a short hash of each of the loop's lines. Any other line is a person's.
"""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import groupby

from factory.text.markers import marked, split_at_marker
from factory.trackers.github.first_descriptions import lines_of_first_release
from factory.trackers.github.posts import LONGEST_BODY, fit_to_limit

KEY = "pull"
_HASH_LENGTH = 5
_MOVED = "*Moved here from the loop's part, which it rewrites:*"
_BOX = re.compile(r"(?<=[-*+.)] )\[[ xX]\]")


@dataclass(frozen=True)
class _Additions:
    """What people have added to a description."""

    above: str = ""
    below: str = ""
    ticked: set[str] = field(default_factory=set)  # the hashes of the loop's lines with a tick


def facts_of(body: str) -> dict[str, str]:
    """Returns the facts in the description's marker, or none if it has no marker."""
    parts = split_at_marker(body, KEY)
    return parts[1] if parts else {}


def with_facts(body: str, facts: dict[str, str]) -> str:
    """Replaces the marker's facts. A description without a marker stays as it is."""
    parts = split_at_marker(body, KEY)
    return parts[0] + _marker(facts) + parts[2] if parts else body


def rewritten(body: str, text: str, facts: dict[str, str], keep: str = "") -> str:
    """Returns `body` with `text` as the loop's part. If that is cut short, `keep` stays in it."""
    added = _additions(body, text)
    taken = len(_joined(added.above, "x", _marker(facts | {"lines": ""}), added.below))
    text = _fitted(text, taken, keep)
    if not text and body:
        return body  # people's text has left no room
    lines = text.split("\n")
    marker = _marker(facts | {"lines": "".join(_hashes(lines))})
    ticked = [_BOX.sub("[x]", line, 1) if _hash(line) in added.ticked else line for line in lines]
    return _joined(added.above, "\n".join(ticked), marker, added.below)


def _fitted(text: str, taken: int, keep: str) -> str:
    """Cuts `text` so that there is room for the hashes of its lines too."""
    fitted = fit_to_limit(text, taken, keep)
    room = LONGEST_BODY - taken
    for count, line in enumerate(fitted.split("\n"), 1):
        room -= len(line) + 1 + _HASH_LENGTH * bool(line.strip())
        if room < -1:
            # Two more are for the notice of the cut, and for a line that the cut splits.
            return fit_to_limit(text, taken + _HASH_LENGTH * (count + 2), keep)
    return fitted


def _additions(body: str, text: str) -> _Additions:
    before, facts, after = split_at_marker(body, KEY) or (body, {}, "")
    lines = before.split("\n")
    if "lines" in facts:
        ours = _matching(lines, re.findall("." * _HASH_LENGTH, facts["lines"]))
    elif facts:
        ours = lines_of_first_release(lines, facts.get("issue", ""))
    else:
        # Without a marker, only an exact copy of the new text is known to be the loop's.
        ours = _exact_copy(lines, _hashes(text.split("\n")))
    if not ours:
        return _Additions(before, after)

    first = min(ours)
    last = max(ours)
    inside = []
    for is_ours, group in groupby(range(first, last), ours.__contains__):
        if not is_ours:
            inside.append("\n".join(lines[index] for index in group))
    moved = _joined(*inside)
    below = _joined("\n".join(lines[last + 1 :]), after, moved and _MOVED, moved)
    ticked = {_hash(lines[index]) for index in ours if _is_ticked(lines[index])}
    return _Additions("\n".join(lines[:first]), below, ticked)


def _matching(lines: Sequence[str], hashes: list[str]) -> set[int]:
    """Returns the positions of the lines that have those hashes, in that order."""
    if exact := _exact_copy(lines, hashes):
        return exact
    positions = _with_text(lines)
    blocks = SequenceMatcher(None, _hashes(lines), hashes, autojunk=False).get_matching_blocks()
    return {index for start, _, size in blocks for index in positions[start : start + size]}


def _exact_copy(lines: Sequence[str], hashes: list[str]) -> set[int]:
    found = " ".join(_hashes(lines)).rfind(" ".join(hashes))
    if found < 0:
        return set()
    start = found // (_HASH_LENGTH + 1)
    return set(_with_text(lines)[start : start + len(hashes)])


def _with_text(lines: Sequence[str]) -> list[int]:
    return [index for index, line in enumerate(lines) if line.strip()]


def _hashes(lines: Sequence[str]) -> list[str]:
    return [_hash(line) for line in lines if line.strip()]


def _hash(line: str) -> str:
    """A browser's line ends do not change it, nor does a tick in the line's box."""
    plain = _BOX.sub("[ ]", line.strip(), 1)
    return hashlib.sha256(plain.encode(errors="replace")).hexdigest()[:_HASH_LENGTH]


def _is_ticked(line: str) -> bool:
    box = _BOX.search(line)
    return box is not None and box[0] != "[ ]"


def _marker(facts: dict[str, str]) -> str:
    return marked("", KEY, **facts).strip()


def _joined(*paragraphs: str) -> str:
    return "\n\n".join(each.lstrip("\r\n").rstrip() for each in paragraphs if each.strip())
