"""Codex as an agent: its sign-in, its event stream and its command line."""

import json
import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, time, timedelta
from itertools import pairwise
from pathlib import Path

from factory.agents.budget import check_price
from factory.agents.codex_model import chosen_model, default_model
from factory.agents.codex_sandbox import SANDBOX_ERROR, SANDBOX_FIX, own_sandbox_error
from factory.agents.flags import check_flags, refused_command_line
from factory.agents.grants import (
    HOOK_SECONDS,
    granted_servers,
    guarded_child,
    hook_command,
    policy_for,
)
from factory.agents.guard_mark import GuardMark
from factory.agents.hosts import codex_hosts
from factory.agents.program import KnownAgent
from factory.agents.protocol import Outage, Request, Result
from factory.agents.refusals import access_returns_at, account_refusal
from factory.agents.sign_in import SignIn
from factory.agents.stream import EventStream, Json, as_count, as_object, as_objects, as_text
from factory.guard.policy import Policy
from factory.model.checks import Check
from factory.model.clock import now
from factory.model.hosts import Host
from factory.model.usage import Usage
from factory.text.plain import one_line

# The sign-in


class CodexSignIn(SignIn):
    """codex also loads one file per profile, and takes a lock beside its token."""

    def settings_paths(self) -> list[Path]:
        return [*super().settings_paths(), *self.folder.glob("*.config.toml")]

    def hosts(self, words: Sequence[str]) -> list[Host]:
        return codex_hosts(self.folder, words, has_stored_token=self.is_stored())

    def prepare_home(self, home: Path) -> dict[str, str]:
        if self.is_stored():
            (home / "auth.lock").symlink_to(self.folder / "auth.lock")
        return super().prepare_home(home)


_SIGN_IN = CodexSignIn(
    default_folder=".codex",
    folder_variable="CODEX_HOME",
    token_file="auth.json",
    passed_variables=(
        "CODEX_API_KEY",
        "CODEX_ACCESS_TOKEN",
        "CODEX_CA_CERTIFICATE",
        "OPENAI_*",
        "AZURE_OPENAI_*",
    ),
    settings=(
        "config.toml",
        "hooks.json",
        ".env",
        "AGENTS.md",
        "AGENTS.override.md",
        "agents/",
        "hooks/",
        "plugins/",
        "prompts/",
        "rules/",
        "skills/",
    ),
    forbidden_files=(".config.json",),
)

# The event stream

# codex reports a failed turn in a sentence, with no error code. These regexes recognise outages.
_OUTAGE_SIGNS = {
    "usage limit": r"rate limit|quota exceeded|status:? (402|429)",
    "sign-in failed": (
        r"status:? 40[13]|(access|refresh) token|sign in again|missing environment variable"
    ),
    "server error": (
        r"high demand|at capacity|connection failed|stream disconnected|timed out|status:? 5\d\d"
    ),
}
_GUARDED_ITEMS = ("command_execution", "file_change", "mcp_tool_call")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_RESET_TIME = re.compile(
    r"try again at "
    r"(?:(?P<month>\w{3})\w* (?P<day>\d\d?)\w*, (?P<year>\d{4}),? )?"
    r"(?P<hour>\d\d?):(?P<minute>\d\d)\s?(?P<half>am|pm)"
)


class CodexStream(EventStream):
    """Reads `codex exec --json`."""

    _sandbox_error = ""
    _has_started_a_command = False

    def read(self, event: Json) -> None:
        item = as_object(event.get("item"))
        if as_text(item.get("type")) in _GUARDED_ITEMS:
            self.ran_a_tool = True
        match event.get("type"), item.get("type"):
            case "item.completed", "agent_message":
                self.add_message(as_text(item.get("text")))
            case "item.started", "command_execution":
                self.log_call("shell", as_text(item.get("command")))
            case "item.completed", "command_execution":
                self._read_command_end(item)
            case "item.started", "mcp_tool_call":
                self.log_call(as_text(item.get("server")), as_text(item.get("tool")))
            case "item.completed", "web_search":
                self.log_call("search", as_text(item.get("query")))
            case "item.completed", "file_change":
                paths = [as_text(change.get("path")) for change in as_objects(item.get("changes"))]
                self.log_call("edit", " ".join(paths))
            case "error", _:
                self.log(one_line(as_text(event.get("message"))))
            case "turn.completed", _:
                self.finish(_usage(as_object(event.get("usage"))))
                if self._sandbox_error and not self._has_started_a_command:
                    self.outage = Outage(_no_sandbox(self._sandbox_error), self.usage)
            case "turn.failed", _:
                error = as_object(event.get("error"))
                self._fail(as_text(error.get("message")) or "an error")

    def _read_command_end(self, item: Json) -> None:
        error = SANDBOX_ERROR.match(as_text(item.get("aggregated_output")))
        if error and item.get("exit_code") and error[1] not in as_text(item.get("command")):
            self._sandbox_error = one_line(error[0], 120)
        else:
            self._has_started_a_command = True

    def _fail(self, message: str) -> None:
        self.ended = True
        self.error = message
        if cause := account_refusal(message) or _outage_cause(message):
            resets_at = reset_time(message, now()) or access_returns_at(message)
            self.outage = Outage(f"{cause}: {one_line(message, 300)}", self.usage, resets_at)


def _no_sandbox(error: str) -> str:
    return f"its own sandbox cannot start ({error}); loop doctor prints the fix"


def _outage_cause(message: str) -> str | None:
    for cause, signs in _OUTAGE_SIGNS.items():
        if re.search(signs, message.lower()):
            return cause
    return None


def reset_time(message: str, current_time: datetime) -> datetime | None:
    """Reads `Try again at 6:04 PM` and `… at Jan 2nd, 2027 6:04 PM`, both in local time.

    Returns None if the message names no time in the future.
    """
    found = _RESET_TIME.search(message.lower())
    if not found:
        return None

    hour = int(found["hour"]) % 12
    if found["half"] == "pm":
        hour += 12
    day = current_time.astimezone().date()  # codex leaves the date out only if it is today's
    try:
        if found["month"]:
            month = _MONTHS.index(found["month"]) + 1
            day = day.replace(int(found["year"]), month, int(found["day"]))
        stated = datetime.combine(day, time(hour, int(found["minute"]))).astimezone()
        # codex cuts off the seconds, so only the end of that minute is safe.
        reset = stated + timedelta(minutes=1)
    except (ValueError, OverflowError):
        return None
    return reset if reset > current_time else None


def _usage(counts: Json) -> Usage:
    cache_write = as_count(counts.get("cache_write_input_tokens"))
    cache_read = as_count(counts.get("cached_input_tokens"))
    input_tokens = as_count(counts.get("input_tokens"))
    if input_tokens is not None:  # codex includes the cached tokens, and `Usage` does not
        input_tokens = max(0, input_tokens - (cache_write or 0) - (cache_read or 0))
    return Usage(input_tokens, as_count(counts.get("output_tokens")), cache_write, cache_read)


# The command line

_HEADLESS = "exec --json --ephemeral --skip-git-repo-check --ignore-rules --enable hooks"
_FEATURES_OFF = ("plugins", "unbounded_connection_retries", "shell_snapshot")
_FIXED_SETTINGS = (
    'approval_policy="never"',
    "allow_login_shell=false",
    "analytics.enabled=false",
    "project_doc_max_bytes=0",
    "skills.include_instructions=false",
    "sandbox_workspace_write.exclude_slash_tmp=true",
    "sandbox_workspace_write.network_access=true",
)
_SIGN_IN_KEYS = ("CODEX_API_KEY", "CODEX_ACCESS_TOKEN")
# Variables that codex may need, but that the commands it runs must not see.
_KEY_VARIABLES = (*_SIGN_IN_KEYS, "OPENAI_API_KEY", "AZURE_OPENAI_API_KEY")
_OTHER_PROVIDER = re.compile(
    r"""^[^#\n]*model_provider\s*=(?!\s*["']?openai\b)"""  # a setting that is not commented out
    r"|^(--oss|--profile|-p)\b",  # an argument
    re.MULTILINE,
)
_DROPS_THE_GUARD = re.compile(r"--disable[ =]hooks|features\.hooks|hooks\.PreToolUse")
_WHY_NO_HOOK = (
    "Look for allow_managed_hooks_only in codex's requirements.toml, "
    "and ask its administrator to allow hooks"
)
_UNKNOWN_FEATURE = re.compile(r"Unknown feature flag: \S+")
_INSTALL = "npm install -g @openai/codex"


class CodexAgent(KnownAgent):
    """Runs `codex exec`."""

    name = "codex"
    stream = CodexStream
    sign_in = _SIGN_IN
    protected_paths = ("/AGENTS.md", "/AGENTS.override.md", "/.codex/")
    reports_dollars = False
    _default_model = ""

    @classmethod
    def chosen_model(cls, args: Sequence[str]) -> str:
        return chosen_model(args, _SIGN_IN.folder)

    def _model(self) -> str:
        model = self.spec.model or self.chosen_model(self.spec.args)
        if model or "--oss" in self.spec.args:  # a local model is not the catalog's
            return model
        self._default_model = self._default_model or default_model(self.program)
        return self._default_model

    @property
    def readers_run_commands(self) -> bool:
        return self.program.sandboxed and not self._flag_that_drops_the_guard()

    def run(self, request: Request) -> Result:
        guarded = not self._flag_that_drops_the_guard()
        policy = policy_for(
            self.spec, request, self.config, sandboxed=self.program.sandboxed, guarded=guarded
        )
        model = self._model()
        # This is tried first, because a run in a broken sandbox is paid for all the same.
        if error := self._own_sandbox_error(policy):
            return Outage(f"{self.name}: {_no_sandbox(error)}", model=model)

        with self.program.private_folder() as marks:
            mark = GuardMark(marks, _WHY_NO_HOOK)
            command = [*self._command(policy, mark.path), "-"]
            child = guarded_child(self.program, command, request, policy, mark.path)
            if not guarded:
                return self.program.run(child, request, model=model)
            return self.program.run(child, request, mark.fault, model=model)

    def _flag_that_drops_the_guard(self) -> str | None:
        flag = _DROPS_THE_GUARD.search(" ".join(self.spec.args))
        return flag[0] if flag else None

    def _own_sandbox_error(self, policy: Policy) -> str | None:
        return own_sandbox_error(self.program, self._sandbox_mode(policy), self.spec.args)

    def _command(self, policy: Policy, mark: Path) -> list[str]:
        command = ["codex", *_HEADLESS.split(), "-s", self._sandbox_mode(policy)]
        for feature in _FEATURES_OFF:
            command += ["--disable", feature]
        for setting in self._settings(policy, mark):
            command += ["-c", setting]
        # This lets the guard's hook run. The checkout is untrusted, so its hooks are never read.
        command.append("--dangerously-bypass-hook-trust")
        if self.spec.model:
            command += ["--model", self.spec.model]
        return command + self.spec.args

    def _sandbox_mode(self, policy: Policy) -> str:
        if self.program.sandboxed:  # codex's own sandbox cannot start inside the loop's
            return "danger-full-access"
        return "workspace-write" if policy.edits else "read-only"

    def _settings(self, policy: Policy, mark: Path) -> list[str]:
        settings = list(_FIXED_SETTINGS)
        for server in granted_servers(policy):
            settings.append(f'mcp_servers.{server}.default_tools_approval_mode="approve"')

        hidden = [name for name in _KEY_VARIABLES if name not in self.config.settings.pass_env]
        settings.append(f"shell_environment_policy.exclude={json.dumps(hidden)}")

        checkouts = {policy.worktree, str(Path(policy.worktree).resolve())}
        untrusted = ",".join(f'{_quote(path)}={{trust_level="untrusted"}}' for path in checkouts)
        settings.append(f"projects={{{untrusted}}}")

        line = _quote(hook_command(policy, mark))
        hook = f'{{type="command",timeout={HOOK_SECONDS},command={line}}}'
        settings.append(f'hooks.PreToolUse=[{{matcher="*",hooks=[{hook}]}}]')
        return settings

    def checks(self, *, builds: bool) -> list[Check]:
        if not shutil.which("codex"):
            return [Check("FAIL", self.name, "is not installed", f"run {_INSTALL}")]

        # The paths are only words on a command line that starts no run.
        policy = Policy(str(self.config.home), edits=builds)
        command = self._command(policy, Path(os.devnull))
        problem = check_flags(self.program, command, _INSTALL) or self._check_features(command)
        if problem and problem.level == "FAIL":
            return [problem]

        checks = [self._check_sign_in(), *filter(None, [problem])]
        if error := self._own_sandbox_error(policy):
            message = f"can run no command: it needs its own sandbox, which fails ({error})"
            checks.append(Check("FAIL", self.name, message, SANDBOX_FIX))
        if flag := self._flag_that_drops_the_guard():
            message = "builds without the guard" if builds else "runs without the guard"
            checks.append(Check("WARN", self.name, message, f'take {flag} out of "args"'))
        if warning := check_price(self.config.settings, self.name, self._model, 'set its "model"'):
            checks.append(warning)
        return checks

    def _check_features(self, command: list[str]) -> Check | None:
        """codex looks up the names of features only after it has parsed its command line."""
        query = ["codex", "features", "list"]
        for flag, feature in pairwise(command):
            if flag in ("--enable", "--disable"):
                query += [flag, feature]
        unknown = _UNKNOWN_FEATURE.search(self.program.query(query, sandboxed=True).output)
        return refused_command_line(self.name, unknown[0], _INSTALL) if unknown else None

    def _check_sign_in(self) -> Check:
        if self._uses_other_provider():
            message = "uses the provider or profile that you set, whose account pays; not tried"
            return Check("OK", self.name, message)
        for key in _SIGN_IN_KEYS:
            if os.environ.get(key):
                message = f"signed in; the account of {key} pays, not any subscription"
                return Check("OK", self.name, message)

        command = ["codex", "login", "status"]
        status = self.program.query(command, sandboxed=True)
        if status.code == 0 and "ChatGPT" in status.output:
            return Check("OK", self.name, "signed in; your ChatGPT plan pays")
        if status.code == 0:
            return Check("OK", self.name, "signed in; the account of its stored API key pays")

        fix = "run codex login, or set CODEX_API_KEY"
        if "Not logged in" in status.output and not os.environ.get("OPENAI_API_KEY"):
            works_outside = False
            if self.program.sandboxed:
                works_outside = self.program.query(command, sandboxed=False).code == 0
            return self.program.signed_out_check(fix, works_outside_sandbox=works_outside)

        message = f"could not tell whether it is signed in ({one_line(status.output[-200:])})"
        return Check("WARN", self.name, message, fix)

    def _uses_other_provider(self) -> bool:
        lines = list(self.spec.args)
        with suppress(OSError):
            lines.append((_SIGN_IN.folder / "config.toml").read_text(errors="replace"))
        return bool(_OTHER_PROVIDER.search("\n".join(lines)))


def _quote(text: str) -> str:
    """Returns the text as a TOML string."""
    return json.dumps(text, ensure_ascii=False)
