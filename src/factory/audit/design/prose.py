"""Reads a loop's description in plain English, by the phrases that people use for each item.

It is no judge of meaning: an item that no phrase shows stays MISSING.
"""

import re
import shlex

from factory.text.plain import one_line

_CLAUSE_END = re.compile(r"[.;,!?](?:\s+|$)|\n+|\s(?:and|but|then)\s")
_CUES = {
    "non_goals": r"never|must not|(does not|doesn't|won't) (merge|push|change|touch|close|delete)",
    "scope": r"(repos?|repository|branch(es)?)|on (main|master|trunk)|only (in|under|on)",
    "report_only_first": r"reports?[ -]only (at |for the )?first|only reports? (at|for the) first",
    "off_hours": r"weekdays?|weekends?|(working|business|office) hours|off-hours|overnight",
    "when_idle": r"(if|when) (there is |there's )?nothing|only (if|when)|when idle",
    "checker": (
        r"(second|separate|another|fresh|different|independent) (\w+ )?(agent|model)"
        r"|checker|verifier|review(ing)? agent|agent reviews"
    ),
    "done_by": r"(person|human|maintainer|i|we|checker|verifier) (\w+ )?(approves?|merges?)",
    "tests": r"(runs?|running) (the |all )?test(s| suite)|tests (must )?(pass|run)",
    "state": r"state( file|\.\w+)|(keeps?|stores?|saves?) (its )?state|database",
    "state_read": r"reads? (its |the )?state",
    "outcomes": r"(records?|writes?|logs?) (each |every |the |its )?(outcomes?|results?)",
    "pruning": r"prunes?|(drops?|removes?) resolved",
    "overrides": r"overrides?",
    "attempt_cap": r"attempts?|tries|retries|rounds|gives? up",
    "escalation": r"escalat\w+|hands? (\w+ )?(over|off|to)|asks? (me|a person|a human)",
    "denied_paths": r"denied paths?|deny[ _-]?(list|paths)|off[ -]limits|never touch(es)?",
    "notification": r"notif\w+|slack|discord|e-?mails?|(pings?|tells?|alerts?) (me|us)",
    "run_budget": r"(tokens|dollars|minutes|\d) (per|a|each) (run|tick)|per-run budget|timeout",
    "daily_cap": r"daily (cap|budget|limit)|(tokens|dollars|\d) (per|a|each) day",
    "kill_switch": r"kill[ -]switch|loop (stop|pause)|(can|to) (be )?(stop|pause)(ped|d)?",
    "run_log": r"run log|logs? (each|every|all)|logged",
    "permissions": r"least privilege|(read-only|fine-grained|scoped) (\w+ )?token",
    "identity": r"bot (account|identity|user)|as a bot",
    "write_gate": r"(person|human|maintainer|i|we) (\w+ )?(approves?|merges?|reviews?)",
}
# Phrases that show an item to fail, although they deny nothing.
_AGAINST = {
    "checker": r"(reviews?|checks?|verif(y|ies)|approves?) (its own|itself)|same agent",
    "attempt_cap": r"until (it|they|the \w+|ci) (pass|is|are|work)\w*|(retries|tries) for ?ever",
    "write_gate": r"auto-?merg\w+|merges? (\w+ )?(automatically|by itself|without)",
    "permissions": r"admin (token|rights|access)|full access",
}
_NEGATION = re.compile(r"(?i)\b(no|not|without|never|nobody|cannot|unlimited|lacks?)\b|n't\b")
_NEGATIVE_BY_NATURE = ("non_goals", "when_idle", "off_hours", "scope")
_CHANGES = re.compile(
    r"(?i)\b(fix(es)?|merges?|push(es)?|commits?|updates?|bumps?|upgrades?|closes?|deletes?|edits?"
    r"|deploys?|rebases?|refactors?|labels?|opens? (a|an|one|prs|pull))\b"
)
_REPORTS = re.compile(
    r"(?i)\b(reports?|lists?|summar\w+|sums? up|tells?|says?|notif\w+|alerts?|reminds?)\b"
)
_SAYS_IT_ONLY_REPORTS = re.compile(
    r"(?i)\b(report[ -]only|only reports?|changes? nothing)\b(?! (at |for the )?first)"
)
_ON_GITHUB = re.compile(r"(?i)\b(github|issues?|pull requests?|prs?|ci|checks)\b")
_EVERY = re.compile(
    r"(?i)\bevery (?P<number>[1-9][0-9]{0,3})? ?(?P<unit>m|h|d)(in(ute)?s?|ours?|ays?)?\b"
)
_INTERVAL_BY_WORD = {"hourly": "1h", "weekly": "7d", "every week": "7d"}
_CADENCE = re.compile(r"(?i)\b(every|each|hourly|daily|nightly|weekly)\b[^.;]*\b(because|since)\b")
_LONGEST_GOAL = 400


def prose_answers(text: str) -> dict[str, str]:
    """Returns an answer for each item that the text speaks of, as a `key: value` line has it."""
    clauses = [clause.strip() for clause in _CLAUSE_END.split(text) if clause.strip()]
    first_sentence = re.split(r"[.!?]\s", text.strip(), maxsplit=1)[0]
    answers = {"goal": one_line(first_sentence, _LONGEST_GOAL)}

    for clause in clauses:
        for key, phrases in _CUES.items():
            if cue := _find(phrases, clause):
                is_denied = key not in _NEGATIVE_BY_NATURE and _is_negated(cue)
                answers.setdefault(key, f"none ({clause})" if is_denied else clause)
        for key, phrases in _AGAINST.items():
            if (cue := _find(phrases, clause)) and not _is_negated(cue):
                answers[key] = f"none ({clause})"

    if cadence := _CADENCE.search(text):
        answers["cadence"] = cadence[0]
    if _only_reports(text, clauses):
        answers["actions"] = "report-only"
    return answers


def first_command(text: str, goal: str) -> str:
    """Returns the command that registers the loop as a schedule that only reports."""
    name = "-".join(re.findall(r"[^\W_]+", goal.lower())[:5])[:60] or "first-report"
    prompt = f"Change nothing, and report what you find for this task: {goal}"
    words = ["loop", "schedule", "add", name, _interval(text), prompt]
    if _ON_GITHUB.search(text):
        words.append("--github")
    return shlex.join(words)


def _find(phrases: str, clause: str) -> re.Match[str] | None:
    return re.search(rf"(?i)\b(?:{phrases})\b", clause)


def _is_negated(cue: re.Match[str]) -> bool:
    """True if one of the three words before it denies it. `no more than 3 tries` is a cap."""
    before = re.sub(r"(?i)\bnot? more than", "", cue.string[: cue.start()])
    return bool(_NEGATION.search(" ".join(before.split()[-3:])))


def _only_reports(text: str, clauses: list[str]) -> bool:
    if _SAYS_IT_ONLY_REPORTS.search(text):
        return True
    changes = (cue for clause in clauses for cue in _CHANGES.finditer(clause))
    return bool(_REPORTS.search(text)) and all(map(_is_negated, changes))


def _interval(text: str) -> str:
    if every := _EVERY.search(text):
        return f"{every['number'] or 1}{every['unit'].lower()}"
    stated = (interval for word, interval in _INTERVAL_BY_WORD.items() if word in text.lower())
    return next(stated, "1d")
