"""Runs one tick: an agent that reads a throwaway checkout, or a change for a pull request."""

import json
import shutil
import time
from dataclasses import asdict
from pathlib import Path

from factory.agents import make_agent
from factory.agents.protocol import Answer, Outage, Request
from factory.engine.agent_runs import AgentRun, log_to, run_agent
from factory.engine.session import Session
from factory.engine.worker import WAKE_SECONDS, Worker
from factory.model.errors import PermanentError, TemporaryError, UsageError
from factory.model.open_work import OpenWork
from factory.model.retry import Backoff
from factory.schedules.checkout import tick_checkout
from factory.schedules.obstacles import refuse_unless_it_can_edit
from factory.schedules.protocol import EditRequest, TickServices
from factory.schedules.schedule import Schedule, Tick, without_canary
from factory.schedules.skills import SkillCall, expanded_prompt, skill_call
from factory.text.plain import excerpt, one_line, printable
from factory.text.templates import render
from factory.workspace.git import GitError

_LONGEST_ANSWER = 4000
_LONGEST_TITLE = 72
_GITHUB_FILE = "github.json"
_SKILL_FOLDER = "skill"
_GITHUB_TRIES = 4
GITHUB_SECONDS = Backoff(first=1, longest=4)


def run_tick(
    session: Session,
    services: TickServices,
    worker: Worker,
    schedule: Schedule,
    folder: Path,
    at: str,
) -> Tick | None:
    """Returns None if an outage or `stop --now` cut the tick off. It is then still due."""
    try:
        if schedule.edit:
            refuse_unless_it_can_edit(session.config)
        call = skill_call(session.config, schedule)
        files = {}
        if schedule.github:
            work = _read_open_work(services, worker, trusted_only=schedule.edit)
            files[_GITHUB_FILE] = _as_json(work)

        if schedule.edit:
            return _edit(services, worker, schedule, call, files, at)
        return _tick_of(_read(session, worker, schedule, call, files, folder, at), at)
    except (GitError, OSError, UsageError, TemporaryError, PermanentError) as error:
        return Tick(at, "failed", _shortened(f"the tick could not start: {error}"))


def _read_open_work(services: TickServices, worker: Worker, *, trusted_only: bool) -> OpenWork:
    """Gives up soon: unlike a ticket, a tick comes round again, and must not hold up others."""
    tries = 0
    while True:
        tries += 1
        try:
            tracker = services.tracker()
            tracker.connect()
            return tracker.open_work(trusted_only=trusted_only)
        except TemporaryError as error:
            if tries == _GITHUB_TRIES or error.retry_at:
                raise

        end = time.monotonic() + GITHUB_SECONDS.delay(tries)
        while time.monotonic() < end:
            worker.raise_if_stopped()
            time.sleep(WAKE_SECONDS)


def _as_json(work: OpenWork) -> str:
    def shown(fields: list[tuple[str, object]]) -> dict[str, object]:
        texts = {key: printable(value) for key, value in fields if isinstance(value, str)}
        return {key: value for key, value in fields if value is not None} | texts

    return json.dumps(asdict(work, dict_factory=shown), indent=1, ensure_ascii=False) + "\n"


def _read(
    session: Session,
    worker: Worker,
    schedule: Schedule,
    call: SkillCall | None,
    files: dict[str, str],
    folder: Path,
    at: str,
) -> AgentRun:
    config = session.config
    with tick_checkout(session, folder.name, schedule.sees or "commit") as checkout:
        notes = checkout.notes
        for name, text in files.items():
            (notes / name).write_bytes(text.encode(errors="replace"))
        for name, source in (call.files if call else {}).items():
            target = notes / _SKILL_FOLDER / name
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, target)

        prompt = render(
            "factory.schedules",
            "tick",
            now=at,
            last=schedule.last_tick.at if schedule.last_tick else None,
            sees_files=schedule.sees == "files",
            left_out=checkout.left_out,
            github_file=notes / _GITHUB_FILE if schedule.github else None,
            allow=schedule.allow,
            prompt=expanded_prompt(schedule, call, str(notes / _SKILL_FOLDER)),
        )
        request = Request(
            "schedule",
            prompt,
            checkout.path,
            log_to(folder / "agent.log"),
            notes=notes if any(notes.iterdir()) else None,
            allow=schedule.allow,
        )
        agent = make_agent(config.settings.planner, config, session.launcher)
        return run_agent(worker, agent, request)


def _edit(
    services: TickServices,
    worker: Worker,
    schedule: Schedule,
    call: SkillCall | None,
    files: dict[str, str],
    at: str,
) -> Tick | None:
    skill_files = call.texts() if call else {}
    first_line = without_canary(schedule.prompt).partition("\n")[0]
    request = EditRequest(
        schedule.id,
        one_line(first_line, _LONGEST_TITLE) or schedule.id,
        expanded_prompt(schedule, call, _SKILL_FOLDER),
        files | {f"{_SKILL_FOLDER}/{name}": text for name, text in skill_files.items()},
        schedule.allow,
    )
    outcome = services.edit_pipeline().edit(worker, request)
    if outcome.result == "stopped":
        return None
    return Tick(at, outcome.result, _shortened(outcome.text), outcome.usage.tokens)


def _tick_of(run: AgentRun, at: str) -> Tick | None:
    """Returns None if the run was cut off."""
    result = run.result
    tokens = result.usage.tokens
    if isinstance(result, Outage):
        if run.only_this_job:  # if it stayed due, it would delay the other schedules for ever
            return Tick(at, "failed", printable(result.reason), tokens)
        return None
    if run.halted:
        return None
    if not isinstance(result, Answer):
        return Tick(at, "failed", _shortened(result.reason), tokens)

    answer = _shortened(result.text)
    is_empty = answer.strip("*_`. ").upper() in ("NOTHING", "")
    return Tick(at, "nothing" if is_empty else "answer", answer, tokens)


def _shortened(text: str) -> str:
    return excerpt(printable(text).strip(), _LONGEST_ANSWER)
