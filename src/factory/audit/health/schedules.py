"""Findings A1 to B5, and C4: problems with active and paused schedules."""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta

from factory.audit.health.finding import Finding
from factory.audit.health.history import HistoryEntry, time_of
from factory.config.load import Config
from factory.config.paths import Paths
from factory.model.clock import now
from factory.schedules.obstacles import reason_ticks_fail
from factory.schedules.schedule import Schedule, without_canary
from factory.schedules.store import ScheduleStore
from factory.workspace.git import Git

_LONGEST_PROMPT = 800
_LONGEST_PAUSE = timedelta(days=5)
_STARTING_EVENTS = ("created", "resumed", "discovered")
# The events after which a schedule should not be active, and the command that records each.
_COMMAND_FOR_HALT = {"paused": "pause", "stopped": "stop"}


def schedule_findings(
    config: Config, store: ScheduleStore, events: dict[str, list[HistoryEntry]]
) -> Iterator[Finding]:
    """Yields the findings about schedules. `events` has the history of each, by its id."""
    paths = store.paths
    entries, _ = store.read()
    live = {entry.id: entry for entry in entries if entry.live}

    paused = []
    for name, entry in live.items():
        yield from _prompt_findings(paths, entry)
        if entry.status == "active":
            yield from _active_findings(paths, entry, events.get(name, []))
            if reason := reason_ticks_fail(config, entry):
                yield Finding(
                    "A5", name, f"its ticks fail: {reason}", _command(paths, "pause", name)
                )
        else:
            yield from _paused_findings(paths, entry, events.get(name, []))
            paused.append(entry)
    yield from _duplicate_findings(paths, paused)

    for name, own_events in events.items():
        if _prompt_is_cut_off(own_events):
            fix = _command(paths, "edit", name, "--prompt '<the whole prompt>'")
            yield Finding("C4", name, "it was discovered with a prompt that is cut off", fix)


def _prompt_findings(paths: Paths, entry: Schedule) -> Iterator[Finding]:
    section = "A" if entry.status == "active" else "B"
    if entry.kind != "once" and not entry.has_canary:
        fix = _command(paths, "edit", entry.id, "--canary")
        yield Finding(f"{section}2", entry.id, "its prompt has no canary", fix)

    if len(entry.prompt) > _LONGEST_PROMPT:
        message = f"its prompt has {len(entry.prompt)} characters, over {_LONGEST_PROMPT}"
        fix = _command(paths, "edit", entry.id, "--prompt '<a short one that points at a file>'")
        yield Finding(f"{section}3", entry.id, message, fix)


def _active_findings(
    paths: Paths, entry: Schedule, events: list[HistoryEntry]
) -> Iterator[Finding]:
    names = [event["event"] for event in events]
    if not any(name in _STARTING_EVENTS for name in names):
        fix = _command(paths, "track", entry.id)
        yield Finding("A1", entry.id, "the history does not know it", fix)

    changes = [name for name in names if name in (*_STARTING_EVENTS, *_COMMAND_FOR_HALT)]
    if changes and changes[-1] in _COMMAND_FOR_HALT:
        message = f"the history says {changes[-1]}, yet it is live: that is a bug"
        fix = _command(paths, _COMMAND_FOR_HALT[changes[-1]], entry.id)
        yield Finding("A4", entry.id, message, fix)


def _paused_findings(
    paths: Paths, entry: Schedule, events: list[HistoryEntry]
) -> Iterator[Finding]:
    paused_for = _time_paused(entry, events)
    if paused_for > _LONGEST_PAUSE:
        message = f"it has been paused for {paused_for.days} days"
        yield Finding("B1", entry.id, message, _command(paths, "stop", entry.id))

    for work in entry.in_flight:
        if not _is_branch_or_path(paths, work):
            message = f"its in-flight work, {work}, no longer exists"
            yield Finding("B4", entry.id, message, _command(paths, "pause", entry.id), "info")


def _time_paused(entry: Schedule, events: list[HistoryEntry]) -> timedelta:
    """Counts from the stored time of the pause, or from the last pause event if that is earlier."""
    starts = [entry.paused_at]
    pauses = [event for event in events if event["event"] == "paused"]
    if pauses:
        starts.append(time_of(pauses[-1]))

    known = [start for start in starts if start]
    return now() - min(known) if known else timedelta(0)


def _is_branch_or_path(paths: Paths, name: str) -> bool:
    refs = Git(paths.clone).maybe("for-each-ref", f"refs/heads/{name}", f"refs/remotes/*/{name}")
    return bool(refs) or (paths.clone / name).exists()


def _duplicate_findings(paths: Paths, paused: list[Schedule]) -> Iterator[Finding]:
    names_by_prompt = defaultdict(list)
    for entry in paused:
        prompt = " ".join(without_canary(entry.prompt).split())
        names_by_prompt[prompt].append(entry.id)

    for first, *others in names_by_prompt.values():
        for name in others:
            message = f"its prompt is the same as that of {first}"
            yield Finding("B5", name, message, _command(paths, "stop", name))


def _prompt_is_cut_off(events: list[HistoryEntry]) -> bool:
    """True if a schedule was discovered with a truncated prompt, and not edited or ended since."""
    for event in reversed(events):
        if event["event"] in ("stopped", "completed"):
            return False
        if "prompt" in event:
            prompt = without_canary(str(event["prompt"]))
            return event["event"] == "discovered" and prompt.endswith(("…", "...", "[truncated]"))
    return False


def _command(paths: Paths, verb: str, name: str, flags: str = "") -> str:
    return f"loop schedule {verb} {shlex.quote(name)} {flags}".strip() + paths.project_flag
