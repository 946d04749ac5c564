"""Finds the loop's lines in a description by the first release, whose marker has no hashes."""

import re
from collections.abc import Sequence

_WARNING = re.compile(r"\*\*(?:Not proven:|Existing tests changed:|Check criteri|Merge #\d+ first)")
_FOOTER = "Written by loop-factory, not by a person"
_FENCE = re.compile(r"`{3,}|~{3,}")
_CRITERION = re.compile(r"\d+\. |   - Reviewer: \*\*|The ticket has \d+ more\.$")
# How each other line of that release's template begins, apart from the agents' quoted words.
_BEGINNINGS = (
    "**Drafted by an agent",
    "- **Tests pass:**",
    "- Proven: ",
    "- No proof was asked for: ",
    "- Not proven: ",
    "- The base's versions of ",
    "- Outside the ticket's In paths: ",
    "- The loop's open pull request ",
    "- The test settings changed:",
    "<details><summary>The end of the test output",
    "</details>",
    "The record of the review is lost.",
    "A fresh agent, which saw nothing",
    "A fresh agent passed ",
    "It listed no findings.",
    "The reviewer did not say what it took on trust.",
    "The reviewer gave no separate judgement of ",
    "---",
    _FOOTER,
)
_HEADINGS = ("What changed", "Files", "Acceptance criteria", "Evidence", "Review", "Not checked")


def lines_of_first_release(lines: Sequence[str], issue: str) -> set[int]:
    """Returns the positions of the lines that have the form of that release's template."""
    lines = [line.rstrip() for line in lines]
    footers = [index for index, line in enumerate(lines) if line.startswith(_FOOTER)]
    last = max(footers, default=len(lines) - 1)
    closing = f"Closes #{issue}"
    if closing not in lines:
        return set()
    openings = [at for at, line in enumerate(lines) if line == closing or _WARNING.match(line)]

    ours = set()
    fence = ""
    heading = ""
    after_person = False
    for index in range(openings[0], last + 1):
        line = lines[index]
        if not line and not fence:
            continue
        if fence:
            fence = "" if line == fence else fence
        elif opened := _FENCE.match(line):
            fence = opened[0]
            # The diffstat may follow a note. Any other code block after a note is part of it.
            after_person = after_person and not _is_diffstat(lines[index + 1 :])
        elif line.startswith("## "):
            heading = line.removeprefix("## ")
            after_person = heading not in _HEADINGS and not _heads_ours(lines[index + 1 :])
        elif not line.startswith(">"):  # a quotation belongs to whoever wrote the line before it
            is_criterion = heading == "Acceptance criteria" and _CRITERION.match(line)
            after_person = not (is_criterion or index in openings or line.startswith(_BEGINNINGS))
        if not after_person:
            ours.add(index)
    return ours


def _heads_ours(following: Sequence[str]) -> bool:
    """True for a heading from the repo's template, which a quotation or a heading follows."""
    return next(filter(None, following), "").startswith((">", "## "))


def _is_diffstat(following: Sequence[str]) -> bool:
    return bool(following) and re.search(r" \| +(?:\d+|Bin)", following[0]) is not None
