"""`loop health`: looks for problems in the schedules, history and state. It writes nothing."""

from collections.abc import Callable

from factory.audit.health.finding import Finding
from factory.audit.health.history import history_findings, schedule_events
from factory.audit.health.schedules import schedule_findings
from factory.audit.health.state import state_findings
from factory.audit.health.toolkit import skill_findings, upstream_findings
from factory.config.load import Config
from factory.schedules.store import open_schedules
from factory.text.plain import one_line

# A finding's code starts with the letter of its section.
_SECTIONS = {
    "A": "Active",
    "B": "Paused",
    "C": "History",
    "D": "Locks",
    "E": "Toolkit",
    "F": "Queue",
}


def health_findings(config: Config, warn: Callable[[str], None]) -> list[Finding]:
    """Returns every finding, sorted by code. `warn` is called if a check cannot be made."""
    paths = config.paths
    schedules = open_schedules(paths, config.settings.crons_file)
    findings = [
        *schedule_findings(config, schedules, schedule_events(paths)),
        *history_findings(paths),
        *state_findings(config, schedules),
        *upstream_findings(warn),
        *skill_findings(paths.root),
    ]
    return sorted(findings, key=lambda finding: finding.code)


def health_lines(findings: list[Finding]) -> list[str]:
    """Returns the findings as text: the totals, then each section."""
    levels = [finding.level for finding in findings]
    totals = f"{levels.count('warning')} warnings, {levels.count('info')} info"
    lines = [f"Loop health: {len(findings)} findings ({totals})"]

    for letter, title in _SECTIONS.items():
        in_section = [finding for finding in findings if finding.code.startswith(letter)]
        heading = f"{letter}. {title}"
        lines.append(heading if in_section else f"{heading}: no findings")
        for finding in in_section:
            summary = f"{finding.code} {finding.level} {finding.subject}: {finding.message}"
            lines.append(f"  {one_line(summary)}")
            lines.append(f"     fix: {one_line(finding.fix)}")
    return lines
