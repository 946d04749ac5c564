"""The marker: a hidden line by which the loop recognises its own posts.

It is the first line of a comment, or the line that ends the loop's text in a body.
"""

import re

# `<!-- loop-factory:v1 blocked run=3 -->`. The groups are the key and the facts.
_MARKER = re.compile(r"<!-- loop-factory:v1 (\S+)((?: \S+=\S*)*) -->")


def marked(body: str, key: str, **facts: str) -> str:
    """Returns the body with a marker before it.

    `key` names the post, and `facts` are what must survive the loss of `.loop/`. Neither may
    hold white space.
    """
    words = [key, *(f"{name}={value}" for name, value in facts.items())]
    return f"<!-- loop-factory:v1 {' '.join(words)} -->\n{body}"


def read_marker(body: str) -> tuple[str, dict[str, str]] | None:
    """Returns the key and the facts of a marker at the very start, where no quoted text can be."""
    match = _MARKER.match(body)
    return (match[1], _facts(match)) if match else None


def split_at_marker(body: str, key: str) -> tuple[str, dict[str, str], str] | None:
    """Returns the text before the first marker with `key`, its facts, and the text after it."""
    for match in _MARKER.finditer(body):
        if match[1] == key:
            return body[: match.start()], _facts(match), body[match.end() :]
    return None


def split_last_marker(body: str) -> tuple[str, tuple[str, dict[str, str]] | None]:
    """Returns the body without the marker on its last line, and that marker's key and facts."""
    text, _, last_line = body.rstrip().rpartition("\n")
    marker = read_marker(last_line)
    return (text.rstrip(), marker) if marker else (body, None)


def _facts(match: re.Match[str]) -> dict[str, str]:
    return dict(fact.split("=", 1) for fact in match[2].split())
