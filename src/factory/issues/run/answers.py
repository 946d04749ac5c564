"""Reads what agents answer. Only the last line of an agent's final message decides anything."""

import re
from dataclasses import dataclass

from factory.issues.run.results import RefineResult, ReviewResult
from factory.text.structure import blocks

_WITHOUT_EMPHASIS = str.maketrans("", "", "*_`")
# A reviewer's line about one criterion, such as `2. **NOT MET**: no test covers it`.
_JUDGEMENT = re.compile(
    r"^[\s*_-]{0,8}(?P<number>\d{1,3})[.):]"
    r"[\s*_]{0,8}(?P<judgement>not met|met|unsure)\b"
    r"[\s*_:.,—-]{0,8}(?P<grounds>.*)$",
    re.IGNORECASE | re.MULTILINE,
)
_NUMBERED = re.compile(r"^ {0,3}(\d{1,3})[.)] +(\S.*)$", re.MULTILINE)


@dataclass(frozen=True)
class Section:
    """A heading of a Markdown text, and what follows it."""

    heading: str  # empty for what comes before the first heading
    text: str

    @property
    def key(self) -> str:
        """The heading's words in lower case, by which two headings are compared."""
        return " ".join(re.findall(r"\w+", self.heading.lower()))


@dataclass(frozen=True)
class ReviewReport:
    findings: str
    criteria: dict[int, tuple[str, str]]  # by number, from 1: the judgement and its grounds
    not_checked: str
    amended: dict[int, str]  # by number: a criterion's new wording

    @property
    def has_findings(self) -> bool:
        """True if the findings say more than "None"."""
        return self.findings.lower().strip(".") not in ("", "none")


def read_verdict(text: str) -> ReviewResult:
    match _last_line(text).translate(_WITHOUT_EMPHASIS).split():
        case ["VERDICT:", "PASS"]:
            return ReviewResult.PASS
        case ["VERDICT:", "FIX"]:
            return ReviewResult.FIX
    return ReviewResult.NO_VERDICT


def read_refiner_verdict(text: str) -> RefineResult:
    if read_question(text):
        return RefineResult.QUESTION
    if read_refiner_block(text):
        return RefineResult.BLOCKED
    match _last_line(text).translate(_WITHOUT_EMPHASIS).upper().rstrip(".").split():
        case ["REFINE:", "READY"]:
            return RefineResult.READY
        case ["REFINE:", "SPLIT"]:
            return RefineResult.SPLIT
    return RefineResult.UNUSABLE


def read_plan_block(text: str) -> str | None:
    """The reason in a last line `PLAN: BLOCKED ...`."""
    return _read_block("PLAN", text)


def read_refiner_block(text: str) -> str | None:
    """The reason in a last line `REFINE: BLOCKED ...`."""
    return _read_block("REFINE", text)


def read_question(text: str) -> str | None:
    """The sentence in a last line `QUESTION: ...`."""
    match = re.match(r"[*_`]*QUESTION[*_`]*:[*_ ]*(\S.*)", _last_line(text))
    return match[1].strip("*_ ") if match else None


def split_commit_subject(text: str) -> tuple[str, str]:
    """The answer without a last line `COMMIT: ...`, and the subject in that line."""
    match = re.match(r"[*_`]*COMMIT[*_`]*:[*_ ]*(\S.*)", _last_line(text))
    return (above_last_line(text), match[1].strip("*_` ")) if match else (text, "")


def above_last_line(text: str) -> str:
    return text.strip().rpartition("\n")[0].strip()


def read_review(text: str) -> ReviewReport:
    """Text under a heading that the prompt did not ask for counts as a finding, so none is lost."""
    if read_verdict(text) is not ReviewResult.NO_VERDICT:
        text = above_last_line(text)

    findings = []
    criteria: dict[int, tuple[str, str]] = {}
    not_checked = ""
    amended: dict[int, str] = {}
    for section in sections(text):
        judged = _JUDGEMENT.findall(section.text) if section.key.endswith("criteria") else []
        if section.key == "amended criteria":
            amended = {int(number): wording for number, wording in _NUMBERED.findall(section.text)}
        elif judged:
            for number, judgement, grounds in judged:
                criteria[int(number)] = (judgement.lower(), grounds)
        elif re.match(r"not checked|(taken )?on trust", section.key):
            not_checked = section.text
        elif section.key in ("", "findings"):
            findings.append(section.text)
        else:
            findings.append(f"**{section.heading}**\n\n{section.text}")
    return ReviewReport("\n\n".join(filter(None, findings)), criteria, not_checked, amended)


def sections(markdown: str) -> list[Section]:
    """Cuts a text at each heading that is not inside a list or a quote."""
    lines = markdown.split("\n")
    tokens = blocks(markdown)
    found = []
    heading = ""
    first_line = 0
    for index, token in enumerate(tokens):
        if token.type == "heading_open" and token.level == 0 and token.map:
            found.append(Section(heading, "\n".join(lines[first_line : token.map[0]]).strip()))
            heading = tokens[index + 1].content
            first_line = token.map[1]
    found.append(Section(heading, "\n".join(lines[first_line:]).strip()))
    return [section for section in found if section.heading or section.text]


def _read_block(step: str, text: str) -> str | None:
    match = re.match(rf"[*_`]*{step}:[*_` ]*BLOCKED\b[*_`: ]*(.*)", _last_line(text))
    if match is None:
        return None
    return match[1].strip("*_ ") or "it gave no reason"


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2].strip()
