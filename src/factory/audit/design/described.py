"""Builds a `Design` from a person's description of a loop.

The description is JSON, or `key: value` lines and headings in Markdown or YAML. On the command line
it may also be plain words.
"""

import re
import shlex
from pathlib import Path

from factory.audit.design.checklist import KEYS, SECTIONS, Design, Fact, Verdict
from factory.audit.design.prose import first_command, prose_answers
from factory.config.files import read_json_object, read_text

_LABELLED_LINE = re.compile(
    r"[\s>*+-]*(?P<label>[A-Za-z][\w -]{1,50})\**:\**(?P<value>.*)"  # `- **Kill switch:** none`
    r"|#+ +(?P<heading>[\w -]+):?\s*"  # `## Kill switch`
)
_BEFORE_A_LABEL = re.compile(r"[;.,] +(?=[A-Za-z][\w -]{1,50}:\s)")  # `daily; kill switch: none`
_WORD_SEPARATORS = re.compile(r"[\s_-]+")

# An answer that says that there is none: `none.`, `unlimited`, `no daily cap`.
_NO = re.compile(
    r"(no|none|nobody|nothing|never|false|off|0|unlimited)\s*($|[.,;:(])"
    r"|none yet|no (\w+ )?(cap|limit|switch)\b"
)
# An answer that is left open: nothing at all, `?`, `<fill in>`, `tbd`.
_UNKNOWN = re.compile(r"|\?+|<.*>|(tbd|todo|unknown|n/a|not sure|not yet)\b.*")
# For some keys, how else a failing answer starts: `checker: the same agent`.
_FAILING_ANSWERS = {
    "checker": r"(the )?(same|self|itself)\b",
    "done_by": r"(the )?(same|self|itself|maker|builder)\b",
    "permissions": r"(all|everything|admin|full|write-all)\b",
    "triage_output": r"(free|prose|unstructured)",
    "report_only_first": r"no\b",
    "kill_switch": r"(no|none|there is no)\b",
    "attempt_cap": r"(none|until|there is no)\b",
}
# The actions of a loop that changes nothing: `report-only`, `only reports`, `none`.
_ONLY_REPORTS = re.compile(r"(reports?|read)([ -]only)?\.?|only reports?\.?|none")
# `because` in `hourly, because CI runs hourly`.
_GIVES_REASON = re.compile(r"\b(because|since|as|so that)\b")


def _snake_case(label: str) -> str:
    return _WORD_SEPARATORS.sub("_", label.strip().lower())


# The key that each label stands for. A label may be an item's title, its key, or a synonym.
_KEY_BY_LABEL = {
    **{_snake_case(title): key for items in SECTIONS.values() for key, title, _ in items},
    **{key: key for key in (*KEYS, "actions", "systems", "cadence")},
    "purpose": "goal",
    "systems_touched": "systems",
    "budget": "run_budget",
    "notify": "notification",
}


def described_design(path: Path) -> Design:
    """Returns the design that the file describes."""
    text = read_text(path)
    answers = _json_answers(path) if text.lstrip().startswith("{") else _text_answers(text)
    return _design(path.name, answers, f"loop design --file {shlex.quote(str(path))} --checklist")


def worded_design(text: str) -> Design:
    """Returns the design that a few sentences describe. `key: value` counts in them too."""
    stated = _text_answers(_BEFORE_A_LABEL.sub("\n", text))
    answers = prose_answers(text) | stated
    return _design("the description", answers, first_command(text, answers["goal"]))


def _design(name: str, answers: dict[str, str], command: str) -> Design:
    if _GIVES_REASON.search(answers.get("cadence", "")):
        answers.setdefault("cadence_reason", answers["cadence"])

    return Design(
        name,
        {key: _fact(key, answer) for key, answer in answers.items() if key in KEYS},
        command,
        report_only=bool(_ONLY_REPORTS.fullmatch(answers.get("actions", "").lower())),
        connectors=not _NO.match(answers.get("systems", "").lower()),
    )


def _key(label: str) -> str | None:
    return _KEY_BY_LABEL.get(_snake_case(label))


def _json_answers(path: Path) -> dict[str, str]:
    answers = {}
    for label, value in read_json_object(path).items():
        if key := _key(label):
            answers[key] = _as_text(value)
    return answers


def _text_answers(text: str) -> dict[str, str]:
    """Returns the answer for each known label. One may go on over several lines."""
    answers: dict[str, list[str]] = {}
    lines: list[str] = []  # of the answer being read
    for line in text.splitlines():
        labelled = _LABELLED_LINE.fullmatch(line)
        if labelled and (key := _key(labelled["label"] or labelled["heading"])):
            lines = [labelled["value"] or ""]
            answers[key] = lines
            continue

        is_new_topic = not line.strip() or (labelled and not line.startswith(" "))
        if line.startswith(("#", "---")) or (is_new_topic and any(lines)):
            lines = []  # what follows belongs to no answer
        else:
            lines.append(line.strip(" \t*-"))
    return {key: _joined(lines) for key, lines in answers.items()}


def _joined(lines: list[str]) -> str:
    words = " ".join(lines).split()
    return " ".join(words).strip("\"'")


def _as_text(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(str, value)) or "none"
    return "" if value is None else str(value).strip()


def _fact(key: str, answer: str) -> Fact:
    words = answer.lower()
    if _UNKNOWN.fullmatch(words):
        return "MISSING", f"{key} is left open"
    says_none = _NO.match(words) or words == "[]"
    is_failing = key in _FAILING_ANSWERS and re.match(_FAILING_ANSWERS[key], words)
    verdict: Verdict = "FAIL" if says_none or is_failing else "PASS"
    return verdict, f"stated: {answer}"
