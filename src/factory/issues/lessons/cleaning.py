"""Keeps hidden text and secrets out of what the learner reads, and out of what it answers."""

import re

from factory.gates.secrets import find_secrets
from factory.text.hidden import visible, without_invisible
from factory.text.masking import mask
from factory.text.plain import one_line

LONGEST_LESSON = 300  # characters
_MOST_IN_AN_ANSWER = 100
_MASK = "***"
# `LESSON: text`, also in bold or as a list item.
_LESSON_LINE = re.compile(
    r"(?m)^[ \t]*(?:[-*+] +|\d+[.)] +)?[*_]{0,2}LESSON[*_]{0,2}:(?:\*\*|__)?(.*)$"
)
_NO_LESSON = re.compile(r"(?i)\W*(none|nothing|no lessons?|n/a|one sentence)?\W*")
_COMMENT = re.compile(r"(?s)<!--.*?(-->|\Z)")
_PRIVATE_KEY = re.compile(r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY.*?(-----END [A-Z ]+-----|\Z)")
# `password=hunter22`. No gate could block on this, but a lesson can do without such a line.
_ASSIGNED_SECRET = re.compile(
    r"(?i)(password|passwd|secret|token|api[_ -]?key)[\"'`]?( ?[=:]| is) ?[\"'`]?"
    r"(?=[\w+/-]{0,80}\d)[\w+/-]{8}"
)


def read_lessons(answer: str) -> list[str]:
    """The usable lessons. One that is too long is left out, as half of it could mislead."""
    lessons = []
    for line in _LESSON_LINE.findall(visible(answer))[:_MOST_IN_AN_ANSWER]:
        # In a code block or a span a comment shows, but not wherever the lesson goes next.
        text = one_line(without_comments(visible(line.strip())), LONGEST_LESSON + 1)
        is_usable = len(text) <= LONGEST_LESSON and not _NO_LESSON.fullmatch(text)
        if is_usable and _MASK not in text and not _holds_a_secret(text):
            lessons.append(text)
    return lessons


def without_comments(text: str) -> str:
    """Removes HTML comments from text that is not Markdown, such as a patch."""
    return _COMMENT.sub("", without_invisible(text))


def without_secrets(text: str) -> str:
    """Masks each secret or, where only its shape is known, its whole line."""
    lines = _PRIVATE_KEY.sub(_MASK, mask(without_invisible(text))).split("\n")
    return "\n".join(_MASK if _holds_a_secret(line) else line for line in lines)


def _holds_a_secret(line: str) -> bool:
    without_pragma = re.sub(r"(?i)pragma:", "", line)  # which would make the gate look away
    return bool(_ASSIGNED_SECRET.search(line) or find_secrets({"": [(1, without_pragma)]}))
