"""Turns a `Design` into its score, level, blockers and anti-patterns, and those into text."""

from dataclasses import dataclass
from fractions import Fraction

from factory.audit.design.checklist import SECTIONS, Design, Fact, Verdict
from factory.text.plain import one_line

LEVELS = {"L0": "not ready", "L1": "report-only", "L2": "supervised proposals", "L3": "unattended"}
_ADVICE = {
    "L0": "Do not schedule it yet.",
    "L1": "Let it report, and act on its reports yourself.",
    "L2": "Let it propose changes, and read each one.",
    "L3": "It may run unattended. Run `loop health` now and then.",
}
_BOUNDARIES = (60, 80, 95)  # the scores at which L1, L2 and L3 start
_ONLY_IF_IT_ACTS = {"checker", "done_by", "tests", "attempt_cap", "denied_paths", "write_gate"}
# A loop has a blocker if every one of these items fails or is missing.
_BLOCKERS = {
    "no kill switch": ["kill_switch"],
    "no attempt cap": ["attempt_cap"],
    "one agent run both builds and verifies": ["checker"],
    "no denied paths": ["denied_paths"],
    "no state": ["state", "state_read", "outcomes"],
}
# A loop has an anti-pattern if any of these items fails. A missing item is not enough.
_ANTI_PATTERNS = {
    "self-verification": ["checker", "done_by"],
    "no attempt cap": ["attempt_cap"],
    "unstructured triage output": ["triage_output"],
    "acting before a report-only phase": ["report_only_first"],
    "broad write scope": ["permissions", "denied_paths"],
    "no kill switch": ["kill_switch"],
    "shared state with no owner": ["state_owner"],
}


@dataclass(frozen=True)
class ScoredItem:
    """One item of the checklist, with one loop's verdict on it."""

    key: str
    section: str
    item: str
    status: Verdict
    points: float  # what it is worth
    evidence: str
    fix: str


@dataclass(frozen=True)
class Score:
    """The result for one loop. `loop design --json` prints these fields."""

    name: str
    score: int
    level: str
    blockers: list[str]
    anti_patterns: list[str]
    gaps: list[ScoredItem]
    recommendations: list[str]
    first_command: str
    items: list[ScoredItem]
    warnings: list[str]


def score(design: Design) -> Score:
    """Scores a design out of 100. Only the items that apply to it count."""
    items = []
    earned = Fraction()
    possible = Fraction()
    for (section, section_points), entries in SECTIONS.items():
        points = Fraction(section_points, len(entries))
        rounded = round(float(points), 2)
        for key, title, fix in entries:
            verdict, evidence = _fact(design, section, key)
            items.append(ScoredItem(key, section, title, verdict, rounded, evidence, fix))
            if verdict == "PASS":
                earned += points
            if verdict != "N/A":
                possible += points
    total = round(100 * earned / possible)

    gaps = [item for item in items if item.status in ("FAIL", "MISSING")]
    gap_keys = {gap.key for gap in gaps}
    blockers = [name for name, keys in _BLOCKERS.items() if gap_keys.issuperset(keys)]
    level = level_for(total, blocked=bool(blockers))

    return Score(
        name=design.name,
        score=total,
        level=level,
        blockers=blockers,
        anti_patterns=_anti_patterns(design, items),
        gaps=gaps,
        recommendations=_advice(level, blockers, gaps),
        first_command=design.first_command,
        items=items,
        warnings=list(design.warnings),
    )


def level_for(total: int, *, blocked: bool) -> str:
    """Returns a score's level. With a blocker, it must exceed a boundary, and L2 is the most."""
    if blocked:
        reached = [boundary for boundary in _BOUNDARIES[:2] if total > boundary]
    else:
        reached = [boundary for boundary in _BOUNDARIES if total >= boundary]
    return f"L{len(reached)}"


def score_lines(score: Score, *, checklist: bool) -> list[str]:
    """Returns the score as lines of text. With `checklist`, every item is listed too."""
    sections = {
        "Blockers": score.blockers,
        "Anti-patterns": score.anti_patterns,
        "Gaps": [
            f"{gap.status} {gap.item}: {one_line(gap.evidence, 600)}. Fix: {gap.fix}"
            for gap in score.gaps
        ],
        "Recommendations": score.recommendations,
    }
    if checklist:
        sections["Checklist"] = [
            f"{item.status} {item.section}, {item.item}: {one_line(item.evidence, 200)}"
            for item in score.items
        ]

    level = f"{score.level} ({LEVELS[score.level]})"
    lines = [one_line(f"Loop design: {score.score}/100, {level}: {score.name}")]
    for title, entries in sections.items():
        lines.append(f"{title}:" if entries else f"{title}: none")
        lines += [f"  {one_line(entry)}" for entry in entries]
    lines += [f"WARN {one_line(warning)}" for warning in score.warnings]
    lines.append(f"First command: {one_line(score.first_command)}")
    return lines


def _anti_patterns(design: Design, items: list[ScoredItem]) -> list[str]:
    verdicts = {key: verdict for key, (verdict, _) in design.facts.items()}
    verdicts |= {item.key: item.status for item in items}
    failed = {key for key, verdict in verdicts.items() if verdict == "FAIL"}
    return [name for name, keys in _ANTI_PATTERNS.items() if failed.intersection(keys)]


def _fact(design: Design, section: str, key: str) -> Fact:
    if section == "Connectors" and not design.connectors:
        return "N/A", "it has no connectors"
    if design.report_only and key in _ONLY_IF_IT_ACTS:
        return "N/A", "it only reports"
    if design.report_only and key in ("report_only_first", "without_checker"):
        return "PASS", "it only reports"
    if key == "without_checker" and _fact(design, section, "checker")[0] == "PASS":
        return "N/A", "it has a checker"
    return design.facts.get(key, ("MISSING", f"nothing shows it ({key})"))


def _advice(level: str, blockers: list[str], gaps: list[ScoredItem]) -> list[str]:
    advice = ["Clear the blockers first: each rules out L3."] if blockers else []
    advice.append(_ADVICE[level])
    if gaps:
        largest = max(gaps, key=lambda gap: (gap.status == "FAIL", gap.points))
        advice.append(f"Of the gaps, begin with this: {largest.fix}.")
    return advice
