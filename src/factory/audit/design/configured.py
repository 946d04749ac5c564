"""Builds a `Design` for each loop that this repo really runs: its queue, and its schedules."""

import re
import shlex
from dataclasses import replace

from factory.agents import protected_paths
from factory.audit.design.checklist import Design, Fact, judged, passing
from factory.config.agents import AgentSpec
from factory.config.load import Config
from factory.config.settings import Settings
from factory.gates.denied import denied, denied_patterns
from factory.gates.sensitive import deny_setting, exposed_folders
from factory.schedules.obstacles import obstacles
from factory.schedules.schedule import Schedule, without_canary
from factory.state.events import read_whole_history
from factory.trackers import is_hosted

_SENSITIVE_PATHS = (".github/workflows/ci.yml", "loop.json", ".loop-steering/building.md", ".env")
# A word in a grant that suggests reading: `gh pr list`, `mcp__db__get_row`, `WebFetch`.
_READS = re.compile(
    r"(?:\b|_)(?:list|view|status|checks|log|diff|show|get|search|read|outdated|Web\w+)(?:\b|_)"
)
# A word in a grant that suggests writing: `gh issue close`, `mcp__db__delete_row`.
_WRITES = re.compile(
    r"(?:\b|_)(?:create|edit|update|delete|set|write|push|merge|close|comment)(?:\b|_)"
)

# A grant of a whole tool or server: `Bash(*)`, `Edit`, `mcp__db__*`.
_BROAD_GRANT = re.compile(r"Bash(\(\*?\))?|\*|\w+|mcp__\w+__\*")


def queue_design(config: Config) -> Design:
    """Returns the design of the loop that turns issues into pull requests."""
    settings = config.settings
    paths = config.paths
    facts = _shared_facts(settings, settings.agent) | passing(
        goal=f"it turns issues labelled {settings.ready_label} into pull requests",
        non_goals="it never merges, approves or force-pushes",
        scope=f"branches off {settings.base} in {paths.clone.name}",
        cadence_reason=f"a poll every {settings.poll_seconds:g} s costs no tokens",
        when_idle="no agent starts on an empty queue",
        checker="each review is a fresh, read-only agent run",
        done_by="only passing tests and the reviewer's verdict deliver a change",
        state="issue-N/run.json is a versioned journal",
        state_read="a start goes on from the journal's last finished step",
        pruning="a delivered or closed issue's worktree is removed",
        attempt_cap=f"max_rounds is {settings.max_rounds}",
        escalation=(
            f"a used-up cap, a denied path or a missing verdict sets {settings.blocked_label}"
        ),
        identity="every post says that the loop wrote it",
        write_gate="only reviewed work is pushed, and a person merges",
    )
    facts |= {
        "report_only_first": judged(
            _reported_first(config),
            "a schedule reported before any pull request",
            "the history shows no such phase",
            "MISSING",
        ),
        "off_hours": judged(
            settings.hours,
            f"hours is {settings.hours}",
            "hours is not set: it works round the clock",
        ),
        "tests": judged(
            settings.test_command,
            f"the loop runs {settings.test_command}",
            "no test_command",
            "MISSING",
        ),
        "denied_paths": _denied_paths_fact(config),
        "run_budget": _budget_fact("max_issue", settings, settings.agent),
        "permissions": _queue_permissions(settings),
    }

    command = "loop run --dry-run" if settings.test_command else "loop init"
    return Design(
        f"the queue of {paths.clone.name}",
        facts,
        first_command=command + paths.project_flag,
        connectors=is_hosted(settings.tracker),
    )


def _denied_paths_fact(config: Config) -> Fact:
    deny_paths = config.settings.deny_paths
    patterns = denied_patterns(protected_paths(), deny_paths)
    own = [pattern for pattern in deny_paths if not pattern.startswith("!")]
    guarded = [*denied(_SENSITIVE_PATHS, {}, patterns), *own]
    if not guarded:
        return "FAIL", "deny_paths lifts the defaults"
    if exposed := exposed_folders(config):
        return "FAIL", f"it may change sensitive folders: set {deny_setting(config, exposed)}"
    return "PASS", f"it may not change {', '.join(guarded)}"


def _reported_first(config: Config) -> bool:
    """True if a repeating schedule ran before the loop opened any pull request."""
    for event in read_whole_history(config.paths):
        if event.get("kind") != "once" and event.get("event") in ("tick", "PR"):
            return bool(event["event"] == "tick")
    return False


def _queue_permissions(settings: Settings) -> Fact:
    if settings.sandbox_agents:
        return "MISSING", "the token's rights cannot be seen from here"
    return "FAIL", "sandbox_agents is false, so agents have all of the user's rights"


def schedule_design(config: Config, entry: Schedule) -> Design:
    """Returns the design of one schedule."""
    design = _reading_design(config, entry)
    if entry.edit:
        design = _editing_design(config, entry, design)
    return replace(design, warnings=schedule_warnings(config, entry))


def schedule_warnings(config: Config, entry: Schedule) -> list[str]:
    return [f"{entry.id}: {obstacle}" for obstacle in obstacles(config, entry)]


def _editing_design(config: Config, entry: Schedule, reading: Design) -> Design:
    """Its changes go the way of a ticket's, so the facts about that way are the queue's."""
    queue = queue_design(config)
    of_the_schedule = ("goal", "off_hours", "when_idle", "state", "state_read", "pruning")
    facts = queue.facts | {key: reading.facts[key] for key in of_the_schedule}
    del facts["cadence_reason"]
    if writing_grants := [grant for grant in entry.allow if _may_write(grant)]:
        unchecked = _writing_schedule_facts(writing_grants)
        facts["write_gate"] = unchecked["write_gate"]
        if unchecked["permissions"][0] == "FAIL":
            facts["permissions"] = unchecked["permissions"]
    return replace(reading, facts=facts, report_only=False, connectors=queue.connectors)


def _reading_design(config: Config, entry: Schedule) -> Design:
    settings = config.settings
    grants = [*settings.planner.allow, *entry.allow]
    writing_grants = [grant for grant in grants if _may_write(grant)]
    limits_hours = entry.cron and entry.cron.split()[-4] != "*"  # the field for the hour

    facts = _shared_facts(settings, settings.planner) | passing(
        goal=f"its prompt: {without_canary(entry.prompt)}",
        non_goals="a tick changes no file that is kept",
        scope=f"a throwaway checkout of {config.paths.clone.name}",
        state="spec.json is versioned",
        state_read="spec.json is read before each tick",
        pruning="the last 100 ticks are kept",
        escalation="an answer other than NOTHING, or a failure, is sent on",
        run_budget=f"agent_timeout is {settings.agent_timeout:g} s",
    )
    facts |= {
        "off_hours": judged(
            limits_hours,
            f"it fires at {entry.cron}",
            "it fires round the clock",
        ),
        "when_idle": ("FAIL", "every tick starts an agent"),
        "permissions": judged(
            not writing_grants, f"its grants read: {', '.join(grants)}", "", "MISSING"
        ),
    }
    if writing_grants:
        facts |= _writing_schedule_facts(writing_grants)

    command = f"loop schedule show {shlex.quote(entry.id)}{config.paths.project_flag}"
    return Design(
        f"the schedule {entry.id}",
        facts,
        command,
        report_only=not writing_grants,
        connectors=bool(grants),
    )


def _may_write(grant: str) -> bool:
    return bool(_WRITES.search(grant)) or not _READS.search(grant)


def _writing_schedule_facts(grants: list[str]) -> dict[str, Fact]:
    """Returns the facts about a schedule whose agent has these grants to write."""
    unchecked: Fact = "FAIL", f"one agent run may use {', '.join(grants)}, with nothing to check it"
    facts = dict.fromkeys(["checker", "done_by", "without_checker", "write_gate"], unchecked)
    facts["attempt_cap"] = "FAIL", "every tick may try the same thing again"

    broad = [grant for grant in grants if _BROAD_GRANT.fullmatch(grant)]
    if broad:
        facts["permissions"] = "FAIL", f"{broad[0]} is a broad grant"
    else:
        facts["permissions"] = "MISSING", "its grants may write"
    return facts


def _shared_facts(settings: Settings, agent: AgentSpec) -> dict[str, Fact]:
    """Returns the facts that hold for the queue and for every schedule."""
    return passing(
        outcomes="history.jsonl has every outcome with its time",
        overrides="history.jsonl has every pause, resume and stop",
        kill_switch="`loop stop` and `loop pause`",
        run_log="loop.log and agent.log",
    ) | {
        "notification": judged(settings.notify, "notify is set", "notify is empty"),
        "daily_cap": _budget_fact("max_daily", settings, agent),
    }


def _budget_fact(prefix: str, settings: Settings, agent: AgentSpec) -> Fact:
    keys = [f"{prefix}_usd", f"{prefix}_tokens"]
    limits = [f"{key} is {getattr(settings, key):.12g}" for key in keys if getattr(settings, key)]
    if limits and agent.command and agent.format == "text":
        return "FAIL", f'{limits[0]}, but the agent reports no tokens: set its "format"'
    return judged(limits, " and ".join(limits), f"neither {' nor '.join(keys)} is set")
