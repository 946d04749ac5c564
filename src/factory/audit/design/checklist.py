"""The checklist of what a sound loop has, and the facts that are known about one loop."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Verdict = Literal["PASS", "FAIL", "MISSING", "N/A"]
Fact = tuple[Verdict, str]  # a verdict, and the evidence for it


@dataclass(frozen=True)
class Design:
    """What is known about one loop."""

    name: str
    facts: dict[str, Fact]  # by the checklist's keys; what is absent is MISSING
    first_command: str
    report_only: bool = False
    connectors: bool = True  # False only where it is known to have none
    warnings: Sequence[str] = ()  # what would keep it from working at all; they cost no points


# Each section's points are shared equally by its items: key, title and fix.
SECTIONS: dict[tuple[str, int], list[tuple[str, str, str]]] = {
    ("Purpose and scope", 20): [
        ("goal", "one goal", "state the one thing that it is for"),
        ("non_goals", "non-goals", "state what it must never do"),
        ("scope", "target scope", "name the repos, branches or paths that it watches"),
        (
            "report_only_first",
            "report-only first",
            "have it only report at first: `loop schedule every 1d '<prompt>'`",
        ),
    ],
    ("Scheduling", 15): [
        (
            "cadence_reason",
            "justified cadence",
            "tie the cadence to how fast the watched thing changes",
        ),
        (
            "off_hours",
            "off-hours behaviour",
            "set hours in loop.json, or give a schedule a cron expression",
        ),
        (
            "when_idle",
            "no pointless runs",
            "check cheaply that there is something to watch before an agent starts",
        ),
    ],
    ("Maker and checker", 25): [
        (
            "checker",
            "separate agents",
            "have a fresh agent run verify the work, as `loop run` does",
        ),
        (
            "done_by",
            "the maker cannot mark its work done",
            "let only the checker or a person call it done",
        ),
        (
            "tests",
            "tests run independently",
            "run the tests outside the agent: set test_command in loop.json",
        ),
        (
            "without_checker",
            "with no checker, report-only or escalate",
            "only report, or hand each change to a person",
        ),
    ],
    ("State", 25): [
        ("state", "a schema", "keep its state in a file with named fields"),
        ("state_read", "read at start", "read the state before each run"),
        ("outcomes", "outcomes and times written", "write each outcome with its time"),
        ("pruning", "resolved items pruned", "drop items once they are resolved"),
        ("overrides", "human overrides recorded", "record when a person pauses or overrules it"),
    ],
    ("Escalation", 20): [
        ("attempt_cap", "attempt cap", "give up on an item after a set number of attempts"),
        ("escalation", "explicit triggers", "list what hands an item to a person"),
        (
            "denied_paths",
            "denied paths",
            "deny CI, its own settings, and folders such as auth: see deny_paths in loop.json",
        ),
        (
            "notification",
            "a notification channel",
            "name where it calls for help: set notify in loop.json",
        ),
    ],
    ("Cost and safety", 20): [
        ("run_budget", "per-run budget", "limit each run: set max_issue_usd in loop.json"),
        ("daily_cap", "daily cap", "limit each day: set max_daily_usd in loop.json"),
        ("kill_switch", "kill switch", "provide one step that stops it, such as `loop stop`"),
        ("run_log", "run log", "log every run"),
    ],
    ("Connectors", 15): [
        (
            "permissions",
            "least permissions",
            "give it a token for this repo alone, and no grant that it does not need",
        ),
        (
            "identity",
            "clear bot identity",
            "post as a bot account, or mark every post as the loop's",
        ),
        (
            "write_gate",
            "writes behind a checker or a person",
            "let a checker or a person approve each write",
        ),
    ],
}
UNSCORED = ("triage_output", "state_owner")  # these earn no points, but can show an anti-pattern
KEYS = (*(key for items in SECTIONS.values() for key, _, _ in items), *UNSCORED)


def judged(holds: object, if_so: str, if_not: str, otherwise: Verdict = "FAIL") -> Fact:
    """Returns PASS with `if_so` if `holds` is true, and else `otherwise` with `if_not`."""
    return ("PASS", if_so) if holds else (otherwise, if_not)


def passing(**evidence: str) -> dict[str, Fact]:
    """Returns a PASS for each checklist key, with the given evidence."""
    return {key: ("PASS", text) for key, text in evidence.items()}
