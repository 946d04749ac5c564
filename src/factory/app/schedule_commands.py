"""The `schedule` commands that register, change and print schedules."""

import json
import re
import secrets
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import timedelta

from factory.config.load import load_config
from factory.config.paths import find_paths
from factory.gates.secrets import find_secrets
from factory.model.clock import iso, now
from factory.model.errors import UsageError
from factory.schedules.crons import CronItem
from factory.schedules.editor import ScheduleEditor
from factory.schedules.schedule import Schedule, Sees, next_fire, with_canary, without_canary
from factory.schedules.store import open_schedules
from factory.schedules.times import local_zone, parse_iso, parse_when
from factory.schedules.views import schedule_lines, schedule_row
from factory.state.lock import scheduler
from factory.text.masking import mask
from factory.text.plain import count, one_line, printable, without_controls

_LABELLED_SECRET = re.compile(
    r"(?i)"
    # The label: `password=`, `token is `, `Bearer ` and the like.
    r"(?:(?:password|passwd|secret|token|api[ _-]?key)['\"]? ?(?:[:=]|is ) ?|bearer )['\"]?"
    r"(?=[\w+.-]{0,200}[0-9])"  # the value has a digit,
    r"(?=[\w+.-]{0,200}[a-z])"  # and a letter,
    r"[\w+.-]{8}"  # and at least eight characters
)


@dataclass(frozen=True)
class Powers:
    """What a tick may see and do, as the flags give it. None is a flag that was not given."""

    allow: list[str] | None = None
    github: bool | None = None
    edit: bool | None = None
    sees: Sees | None = None


class ScheduleCommands:
    """Each public method carries out one subcommand, and prints the result."""

    def __init__(self, project: str | None) -> None:
        self._config = load_config(find_paths(project))
        self._store = open_schedules(self._config.paths, self._config.settings.crons_file)
        self._editor = ScheduleEditor(self._store)

    def every(
        self, interval: str, prompt: str, end: str | None, powers: Powers, *, canary: bool
    ) -> None:
        ends_at = None if end is None else parse_iso(end, "--end")
        prompt = _prompt_to_store(prompt, canary)
        fields = _new_fields(powers)
        self._refuse_unworkable({"prompt": prompt, **fields})
        loop = self._editor.add_loop(interval, prompt, ends_at, fields)
        self._announce("Loop registered", loop)

    def add(self, name: str, interval: str, prompt: str, powers: Powers, *, canary: bool) -> None:
        item: CronItem = {
            "name": name,
            "type": "recurring",
            **_interval_or_cron(interval),
            "prompt": _prompt_to_store(prompt, canary),
            **_new_fields(powers),
        }
        self._refuse_unworkable(item)
        self._announce("Cron registered", self._editor.add_cron(item))

    def at(self, time: str, prompt: str, name: str | None, powers: Powers) -> None:
        item: CronItem = {
            "name": name or f"once-{secrets.token_hex(3)}",
            "type": "once",
            "fire_at": _future_time(time),
            "prompt": _checked_text(prompt),
            **_new_fields(powers),
        }
        self._refuse_unworkable(item)
        self._announce("One-shot registered", self._editor.add_cron(item))

    def edit(
        self,
        name: str,
        prompt: str | None,
        interval: str | None,
        time: str | None,
        powers: Powers,
        canary: bool | None,
    ) -> None:
        schedule = self._store.find(name)
        changes = _given_fields(powers)
        if interval is not None:
            changes |= _interval_or_cron(interval)
        if prompt is not None or canary is not None:
            text = schedule.prompt if prompt is None else prompt
            wants_canary = schedule.has_canary if canary is None else canary
            changes["prompt"] = _prompt_to_store(without_canary(text), wants_canary)
        if time is not None:
            changes["fire_at"] = _future_time(time)
        if not changes:
            raise UsageError(
                "nothing to change: give --prompt, --interval, --at, --allow, --sees, "
                "or --github, --edit or --canary with or without no-"
            )
        # An old prompt is not judged again, so that a broken schedule can still be changed.
        self._refuse_unworkable({"prompt": prompt and changes["prompt"], "edit": powers.edit})

        edited = self._editor.edit(name, changes)
        print("\n".join(schedule_lines(schedule_row(edited))))
        self._warn_of_obstacles(edited)

    def pause(self, name: str, in_flight: list[str]) -> None:
        print(f"Paused {self._editor.pause(name, in_flight).id}.")

    def resume(self, name: str) -> None:
        self._announce("Resumed", self._editor.resume(name))

    def track(self, name: str) -> None:
        print(f"Tracking {self._editor.track(name).id}.")

    def stop(self, name: str) -> None:
        schedule = self._store.find(name)
        if not schedule.live:
            ticks = count(schedule.fired, "tick")
            print(f"{schedule.id} is already {schedule.status}: {ticks} fired.")
            return

        schedule = self._editor.end(name, "cancelled", "stopped")
        sentences = [f"Stopped {schedule.id}: {count(schedule.fired, 'tick')} fired."]
        if schedule.kind != "loop":
            sentences.append(f"It is out of {self._store.crons_file.name}.")
        sentences.append(f"Final state: {self._store.folder(schedule)}")
        print(" ".join(sentences))

    def list_all(self, as_json: bool) -> None:
        self._store.refuse_bad_crons()
        schedules, problems = self._store.read()
        rows = [schedule_row(schedule) for schedule in schedules]

        if as_json:
            print(json.dumps(rows))
        elif rows:
            print("\n".join(line for row in rows for line in schedule_lines(row)))
        else:
            print("No schedules.")
        for problem in problems:
            _warn(problem)

    def show(self, name: str, as_json: bool) -> None:
        schedule = self._store.find(name)
        row = schedule_row(schedule)
        if as_json:
            print(json.dumps(row | {"ticks": [asdict(tick) for tick in schedule.ticks]}))
            return

        grants = ["changing files, for a pull request"] if schedule.edit else []
        allowed = ", ".join([*grants, *schedule.allow]) or "reading only"
        powers = f"Allowed: {allowed}\nSees: {_what_it_sees(schedule)}"
        paragraphs = [schedule_lines(row)[0], powers, schedule.prompt]
        paragraphs += [f"{tick.at} {tick.result}: {tick.answer}" for tick in schedule.ticks]
        print(printable("\n\n".join(paragraphs)))

    def _refuse_unworkable(self, fields: CronItem) -> None:
        # These are slow to import, and the commands that only print do not need them.
        from factory.schedules.obstacles import refuse_unless_it_can_edit
        from factory.schedules.skills import find_call

        if fields["prompt"]:
            find_call(self._config, fields["prompt"])
        if fields.get("edit"):
            refuse_unless_it_can_edit(self._config)

    def _warn_of_obstacles(self, schedule: Schedule) -> None:
        from factory.schedules.obstacles import obstacles

        for obstacle in obstacles(self._config, schedule):
            _warn(obstacle)

    def _notify_warnings(self, schedule: Schedule) -> Iterator[str]:
        from factory.ui.notify import find_targets

        try:
            targets, checks = find_targets(self._config)
            problems = [check.message for check in checks if check.level != "OK"]
        except UsageError as error:
            targets = {}
            problems = [str(error)]
        if targets:
            yield from (f"notify: {problem}" for problem in problems)
            return

        cause = "; ".join(problems) or "notify is empty in loop.json"
        what = "this reminder has" if schedule.kind == "once" else "its answers have"
        yield (
            f"{what} nowhere to go but `loop status` and `loop report` ({cause}): "
            "put an Apprise URL in notify, such as ntfys://ntfy.sh/<topic>"
        )

    def _announce(self, heading: str, schedule: Schedule) -> None:
        """Prints when the schedule fires next, and warns if it may not fire or be noticed."""
        next_tick = max(next_fire(schedule, local_zone()) or now(), now())
        cap = f" Cap: {iso(schedule.ends_at)}." if schedule.ends_at else ""
        print(f"{heading}. ID: {schedule.id}. Next fire: {iso(next_tick)}.{cap}")

        if schedule.ends_at and next_tick >= schedule.ends_at:
            _warn(
                "the cap comes before the next tick, so none will fire: "
                "`loop schedule add` has no cap"
            )
        self._warn_of_obstacles(schedule)
        for warning in self._notify_warnings(schedule):
            _warn(warning)
        if not scheduler(self._config.paths):
            flag = self._config.paths.project_flag
            _warn(
                f"nothing is running to fire it: start `loop schedule run{flag}` "
                f"(`loop start schedule{flag}` does so in tmux), "
                f"or see `loop schedule install{flag}`"
            )


def _given_fields(powers: Powers) -> CronItem:
    """Returns the flags that were given, in the keys of the crons file."""
    fields = {key: value for key, value in asdict(powers).items() if value not in (None, [])}
    if "allow" in fields:
        fields["allow"] = _checked_grants(fields["allow"])
    return fields


def _new_fields(powers: Powers) -> CronItem:
    """`sees` is always stated, which tells the schedule from one that release b723b7d stored."""
    given = {key: value for key, value in _given_fields(powers).items() if value}
    return given | {"sees": powers.sees or "files"}


def _what_it_sees(schedule: Schedule) -> str:
    if schedule.edit:
        files = "the remote's base branch, or its own open pull request"
    elif schedule.sees == "files":
        files = "the clone's files as they are"
    else:
        files = "only committed work"
    return f"{files}, and the open issues and pull requests" if schedule.github else files


def _prompt_to_store(text: str, canary: bool) -> str:
    prompt = _checked_text(text)
    return with_canary(prompt) if canary else prompt


def _checked_grants(allow: list[str]) -> list[str]:
    return [_checked_text(grant) for grant in allow if grant.strip()]


def _checked_text(text: str) -> str:
    """Cleans up a prompt or a grant. Raises UsageError if it is empty or holds a secret."""
    text = without_controls(text).strip()
    if not text:
        raise UsageError("the prompt is empty: say what the agent should do")

    numbered = list(enumerate(text.splitlines(), 1))
    if mask(text) != text or _LABELLED_SECRET.search(text) or find_secrets({"prompt": numbered}):
        raise UsageError(
            "the prompt holds a secret, and prompts are stored as plain text: "
            "put it in a variable, name that in pass_env, and refer to it by name"
        )
    return text


def _interval_or_cron(text: str) -> CronItem:
    """Returns the field for the crons file. More than two words are taken as a cron expression."""
    key = "cron" if len(text.split()) > 2 else "interval"
    return {key: text.strip()}


def _future_time(text: str) -> str:
    """Returns the time in ISO format. Raises UsageError if it has passed."""
    moment = parse_when(text, now())
    if moment < now() - timedelta(minutes=1):
        raise UsageError(f"the time {iso(moment)} has passed: give a later one")
    return iso(moment)


def _warn(text: str) -> None:
    print(f"WARN {one_line(text)}", file=sys.stderr)
