"""Claude Code as an agent: its sign-in, its event stream and its command line."""

import json
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from pathlib import Path

from factory.agents.claude_usage import NO_MODEL, MessageTally, final_usage
from factory.agents.flags import check_flags
from factory.agents.grants import (
    HOOK_SECONDS,
    granted_servers,
    guarded_child,
    hook_command,
    policy_for,
)
from factory.agents.guard_mark import GuardMark
from factory.agents.hosts import claude_hosts
from factory.agents.options import last_value, without_option
from factory.agents.prices import priced
from factory.agents.program import KnownAgent
from factory.agents.protocol import Failed, Outage, Request, Result
from factory.agents.refusals import access_returns_at, account_refusal
from factory.agents.sign_in import SignIn
from factory.agents.stream import (
    EventStream,
    Json,
    as_count,
    as_object,
    as_objects,
    as_text,
)
from factory.guard.policy import Policy
from factory.model.checks import Check
from factory.model.hosts import Host
from factory.model.usage import Usage
from factory.process.macos import keychain_folder
from factory.text.plain import one_line

# The sign-in

# Each variable that selects a cloud provider, and the further variables that it then needs.
_CLOUD_VARIABLES = {
    "CLAUDE_CODE_USE_BEDROCK": ["AWS_*"],
    "CLAUDE_CODE_USE_VERTEX": [
        "CLOUD_ML_REGION",
        "VERTEX_REGION_*",
        "GOOGLE_APPLICATION_CREDENTIALS",
        "GOOGLE_CLOUD_PROJECT",
    ],
}


class ClaudeSignIn(SignIn):
    """claude keeps its account in `.claude.json`, and on macOS its token in the keychain."""

    def variables(self) -> list[str]:
        names = super().variables()
        for switch, needed in _CLOUD_VARIABLES.items():
            if os.environ.get(switch):
                names += needed
        return names

    def is_stored(self) -> bool:
        may_be_in_keychain = sys.platform == "darwin" and self.folder.is_dir()
        return may_be_in_keychain or super().is_stored()

    def hosts(self, words: Sequence[str]) -> list[Host]:
        return claude_hosts(self.folder, has_stored_token=self.is_stored())

    def token_folders(self) -> list[Path]:
        return [self.folder, keychain_folder()]

    def prepare_home(self, home: Path) -> dict[str, str]:
        state = self.user_state()
        account = {key: state[key] for key in ("oauthAccount", "primaryApiKey") if key in state}
        (home / ".claude.json").write_text(json.dumps(account))
        # This makes claude read and refresh its token in the user's own folder.
        return {"CLAUDE_SECURESTORAGE_CONFIG_DIR": os.environ.get(self.folder_variable, "")}

    def user_state(self) -> Json:
        """Returns the file in which claude keeps the user's account and MCP servers."""
        folder = os.environ.get(self.folder_variable) or Path.home()
        return _read_claude_file(Path(folder, ".claude.json"))


_SIGN_IN = ClaudeSignIn(
    default_folder=".claude",
    folder_variable="CLAUDE_CONFIG_DIR",
    token_file=".credentials.json",
    passed_variables=(
        "ANTHROPIC_*",
        "CLAUDE_CODE_OAUTH_TOKEN",
        "CLAUDE_CODE_USE_*",
        "CLAUDE_CODE_SKIP_*_AUTH",
        "CLAUDE_CODE_CLIENT_*",
        "CLAUDE_CODE_MAX_RETRIES",
    ),
    settings=(
        "settings.json",
        "settings.local.json",
        "CLAUDE.md",
        "agents/",
        "commands/",
        "hooks/",
        "output-styles/",
        "plugins/",
        "rules/",
        "skills/",
    ),
    forbidden_files=(".config.json",),
)


def _read_claude_file(path: Path) -> Json:
    """A missing or broken file counts as empty, because claude would go without it too."""
    try:
        return as_object(json.loads(path.read_bytes()))
    except (OSError, ValueError):
        return {}


# The event stream

_OUTAGE_BY_ERROR = {
    "rate_limit": "usage limit",
    "billing_error": "usage limit",
    "authentication_failed": "sign-in failed",
    "oauth_org_not_allowed": "sign-in failed",
    "account_on_hold": "sign-in failed",
    "cloud_credential_error": "sign-in failed",
    "server_error": "server error",
    "overloaded": "server error",
}
_OUTAGE_BY_STATUS = {
    401: "sign-in failed",
    402: "usage limit",
    403: "sign-in failed",
    429: "usage limit",
}
_CAP_BY_SUBTYPE = {"error_max_budget_usd": "--max-budget-usd", "error_max_turns": "--max-turns"}
_LATEST_TIMESTAMP = 2**32


class ClaudeStream(EventStream):
    """Reads `claude --output-format stream-json`."""

    _api_error = ""
    _resets_at: datetime | None = None

    def __init__(self, log: Callable[[str], None]) -> None:
        super().__init__(log)
        self._tally = MessageTally()
        self._open_calls: set[str] = set()

    def read(self, event: Json) -> None:
        match event.get("type"):
            case "system" if event.get("subtype") == "init":
                self.model = as_text(event.get("model")) or self.model
            case "stream_event":
                self._read_part(_thread(event), as_object(event.get("event")))
            case "assistant":
                self._read_message(event)
            case "user":  # the results of tool calls
                for block in _content_blocks(event):
                    if block.get("type") == "tool_result":
                        self._read_tool_result(block, as_object(event.get("tool_use_result")))
            case "rate_limit_event":
                self._resets_at = _reset_time(as_object(event.get("rate_limit_info")))
            case "system" if event.get("subtype") == "api_retry":
                self.log(f"retrying after {as_text(event.get('error')) or 'an error'}")
            case "result":
                self._read_result(event)

    def _read_part(self, thread: str, part: Json) -> None:
        """Only these events have a message's whole count of output tokens."""
        if part.get("type") == "message_start":
            self._count_message(thread, as_object(part.get("message")))
        elif part.get("type") == "message_delta":
            self._tally.update_latest(thread, part.get("usage"))
            self._update_usage()

    def _count_message(self, thread: str, message: Json) -> None:
        model = as_text(message.get("model"))
        if not thread and model not in ("", NO_MODEL):
            self.model = model
        self._tally.add_message(thread, message, self.model)
        self.tools_are_done = False
        self._update_usage()

    def _update_usage(self) -> None:
        self.turns = len(self._tally)
        if not self.ended:
            self.usage = self._tally.usage

    def _read_message(self, event: Json) -> None:
        self._count_message(_thread(event), as_object(event.get("message")))
        self._api_error = as_text(event.get("error"))
        for block in _content_blocks(event):
            if block.get("type") == "text":
                self.add_message(as_text(block.get("text")))
            elif block.get("type") == "tool_use":
                self._open_calls.add(as_text(block.get("id")))
                arguments = as_object(block.get("input"))
                self.log_call(as_text(block.get("name")), _main_argument(arguments))

    def _read_tool_result(self, block: Json, report: Json) -> None:
        call = as_text(block.get("tool_use_id"))
        self._open_calls.discard(call)
        self.tools_are_done = not self._open_calls
        if "agentId" in report and "usage" in report:
            self._tally.add_subagents_end(call, report, self.model)
            self._update_usage()

        content = as_text(block.get("content"))
        if block.get("is_error"):
            self.log("  " + one_line(content, 300))
        # Any other error may be claude's own, for a malformed call that never reached the hook.
        if not block.get("is_error") or content.startswith("Exit code"):
            self.ran_a_tool = True

    def _read_result(self, event: Json) -> None:
        usage = priced(final_usage(event), self.model)
        self.finish(self.usage if usage == Usage() else usage)
        subtype = as_text(event.get("subtype"))
        if subtype in _CAP_BY_SUBTYPE:
            self.reached_cap = True
            self.error = f"reached its {_CAP_BY_SUBTYPE[subtype]}"
            return

        text = as_text(event.get("result"))
        if not event.get("is_error"):
            self.last_message = text or self.last_message
            return

        self.error = text or subtype or "an error"
        cause = self._outage_cause(as_count(event.get("api_error_status")) or 0)
        if cause:
            resets_at = None
            if cause == "usage limit":
                resets_at = access_returns_at(self.error) or self._resets_at
            self.outage = Outage(f"{cause}: {one_line(self.error, 300)}", self.usage, resets_at)

    def _outage_cause(self, http_status: int) -> str | None:
        if self._api_error in _OUTAGE_BY_ERROR:
            return _OUTAGE_BY_ERROR[self._api_error]
        if http_status >= 500:
            return "server error"
        return _OUTAGE_BY_STATUS.get(http_status) or account_refusal(self.error)


def _thread(event: Json) -> str:
    return as_text(event.get("parent_tool_use_id"))


def _content_blocks(event: Json) -> list[Json]:
    return as_objects(as_object(event.get("message")).get("content"))


def _main_argument(arguments: Json) -> str:
    for key in ("command", "file_path", "pattern"):
        if key in arguments:
            return as_text(arguments[key])
    return ""


def _reset_time(limit: Json) -> datetime | None:
    timestamp = as_count(limit.get("resetsAt"))
    if limit.get("status") == "rejected" and timestamp and timestamp < _LATEST_TIMESTAMP:
        return datetime.fromtimestamp(timestamp, UTC)
    return None


# The command line

_HEADLESS = ["-p", "--output-format", "stream-json", "--verbose", "--permission-mode", "dontAsk"]
_BUDGET_FLAG = "--max-budget-usd"
_LOAD_NOTHING = ["--setting-sources", "", "--strict-mcp-config", "--disable-slash-commands"]
_FEATURES_OFF = {
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
}
# Variables that claude needs, but that the commands it runs must not see.
_KEY_VARIABLES = """
    ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_FOUNDRY_API_KEY ANTHROPIC_CUSTOM_HEADERS
    CLAUDE_CODE_OAUTH_TOKEN
    AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_BEARER_TOKEN_BEDROCK
"""
_EDITING_TOOLS = ["Edit", "Write", "NotebookEdit"]
_KEPT_USER_SETTINGS = ("model", "apiKeyHelper", "awsAuthRefresh", "awsCredentialExport")
_FLAGS_THAT_DROP_THE_GUARD = ("--bare", "--safe-mode", "--settings")
_WHY_NO_HOOK = (
    "Look for allowManagedHooksOnly or disableAllHooks in claude's managed settings, "
    "and ask their administrator to allow hooks"
)
_INSTALL = "npm install -g @anthropic-ai/claude-code"
_LONGEST_TIMEOUT_MS = 2**31 - 1


class ClaudeAgent(KnownAgent):
    """Runs `claude -p`."""

    name = "claude"
    stream = ClaudeStream
    sign_in = _SIGN_IN
    protected_paths = ("/CLAUDE.md", "/CLAUDE.local.md", "/.claude/", "/.mcp.json")

    @property
    def readers_run_commands(self) -> bool:
        return self.program.sandboxed and not self._flag_that_drops_the_guard()

    def run(self, request: Request) -> Result:
        model = self.spec.model or self.chosen_model(self.spec.args)
        if request.max_usd is not None and request.max_usd <= 0:  # claude refuses such a cap
            reason = f"{self.name} was not started: nothing is left of max_issue_usd"
            return Failed(reason, Usage(cost_usd=0.0), over_budget=True, model=model)

        guarded = not self._flag_that_drops_the_guard()
        policy = policy_for(
            self.spec, request, self.config, sandboxed=self.program.sandboxed, guarded=guarded
        )
        with self.program.private_folder() as folder, self.program.private_folder() as marks:
            mark = GuardMark(marks, _WHY_NO_HOOK)
            (folder / "settings.json").write_text(json.dumps(_settings(policy, mark.path)))
            (folder / "mcp.json").write_text(json.dumps({"mcpServers": self._mcp_servers(policy)}))

            command = self._command(policy, folder, request.notes, request.max_usd)
            child = guarded_child(self.program, command, request, policy, mark.path)
            child = replace(
                child, variables=self._variables(folder), readable=[*child.readable, folder]
            )
            if self._needs_hook(policy):
                return self.program.run(child, request, mark.fault, model=model)
            return self.program.run(child, request, model=model)

    def _needs_hook(self, policy: Policy) -> bool:
        """A reader has no hook if it is granted nothing, and its `args` may drop the hook."""
        return policy.edits or (bool(_rules(policy)) and not self._flag_that_drops_the_guard())

    def _flag_that_drops_the_guard(self) -> str | None:
        given_flags = {argument.partition("=")[0] for argument in self.spec.args}
        return next((flag for flag in _FLAGS_THAT_DROP_THE_GUARD if flag in given_flags), None)

    def _command(
        self, policy: Policy, folder: Path, notes: Path | None, max_usd: float | None
    ) -> list[str]:
        """Returns the command line, which names settings.json and mcp.json in `folder`."""
        command = ["claude", *_HEADLESS, *_LOAD_NOTHING, "--no-session-persistence"]
        command.append("--include-partial-messages")
        command += ["--tools", ",".join(_tools(policy))]
        command += ["--settings", str(folder / "settings.json")]
        command += ["--mcp-config", str(folder / "mcp.json")]
        if notes:
            command += ["--add-dir", str(notes)]
        if self.spec.model:
            command += ["--model", self.spec.model]
        return command + self._args_with_budget(max_usd)

    def _args_with_budget(self, max_usd: float | None) -> list[str]:
        """claude stops itself, also on a model that the price table lacks. The lower cap holds."""
        args = self.spec.args
        if max_usd is None:
            return args
        with suppress(ValueError):
            if float(last_value(args, _BUDGET_FLAG)) < max_usd:
                return args
        return [_BUDGET_FLAG, str(max_usd), *without_option(args, _BUDGET_FLAG)]

    def _variables(self, folder: Path) -> dict[str, str]:
        """Returns claude's variables, and writes the script that one names into `folder`."""
        settings = self.config.settings
        hidden = [name for name in _KEY_VARIABLES.split() if name not in settings.pass_env]
        script = folder / "before-commands.sh"
        script.write_text("".join(f"unset {name}\n" for name in hidden))

        timeout_ms = min(round(settings.test_timeout * 1000), _LONGEST_TIMEOUT_MS)
        return {
            **_FEATURES_OFF,
            "CLAUDE_ENV_FILE": str(script),
            "BASH_DEFAULT_TIMEOUT_MS": str(timeout_ms),
            "BASH_MAX_TIMEOUT_MS": str(timeout_ms),
        }

    def _mcp_servers(self, policy: Policy) -> Json:
        """Returns those of the user's servers that are granted."""
        granted = granted_servers(policy)
        servers = self.user_servers(self.config.paths.clone)
        return {name: server for name, server in servers.items() if name in granted}

    @staticmethod
    def user_servers(clone: Path) -> Json:
        """Returns the MCP servers that the user set up, for all folders or for the clone."""
        state = _SIGN_IN.user_state()
        project = as_object(as_object(state.get("projects")).get(str(clone)))
        return as_object(state.get("mcpServers")) | as_object(project.get("mcpServers"))

    def checks(self, *, builds: bool) -> list[Check]:
        if not shutil.which("claude"):
            return [Check("FAIL", self.name, "is not installed", f"run {_INSTALL}")]
        if builds and (flag := self._flag_that_drops_the_guard()):
            message = f"{flag} would switch the guard off"
            return [Check("FAIL", self.name, message, 'take it out of "args"')]

        problem = self._check_flags()
        if problem and problem.level == "FAIL":
            return [problem]
        return [self._check_sign_in(), *filter(None, [problem])]

    def _check_flags(self) -> Check | None:
        with self.program.private_folder() as folder:
            (folder / "settings.json").write_text("{}")
            max_usd = self.config.settings.max_issue_usd or None
            command = self._command(Policy(str(folder)), folder, folder, max_usd)
            return check_flags(self.program, command, _INSTALL, _FEATURES_OFF, readable=[folder])

    def _check_sign_in(self) -> Check:
        status = self._auth_status(sandboxed=True)
        if status.get("loggedIn"):
            return Check("OK", self.name, f"signed in; {_who_pays(status)}")

        if status.get("loggedIn") is False:
            outside = self._auth_status(sandboxed=False) if self.program.sandboxed else {}
            return self.program.signed_out_check(
                "run claude auth login, or set ANTHROPIC_API_KEY",
                works_outside_sandbox=bool(outside.get("loggedIn")),
            )

        message = "could not tell whether it is signed in"
        return Check("WARN", self.name, message, "try claude auth status")

    def _auth_status(self, *, sandboxed: bool) -> Json:
        command = ["claude", "auth", "status"]
        output = self.program.query(command, _FEATURES_OFF, sandboxed=sandboxed).output
        try:  # warnings may surround the JSON object
            return as_object(json.loads(output[output.find("{") : output.rfind("}") + 1]))
        except ValueError:
            return {}


def _who_pays(status: Json) -> str:
    provider = as_text(status.get("apiProvider"))
    if provider not in ("", "firstParty"):
        return f"your {provider} account pays"
    if os.environ.get("ANTHROPIC_API_KEY"):
        return "the account of ANTHROPIC_API_KEY pays, not any subscription"

    payer = status.get("email") or status.get("apiKeySource") or status.get("authMethod")
    if plan := status.get("subscriptionType"):
        return f"the {plan} subscription of {payer} pays"
    return f"the account of {payer} pays"


def _tools(policy: Policy) -> list[str]:
    tools = ["Read", "Glob", "Grep"]
    tools += [rule.partition("(")[0] for rule in policy.tools if not rule.startswith("mcp__")]
    if policy.edits:
        tools += _EDITING_TOOLS
    if policy.edits or policy.commands or policy.investigates:
        tools.append("Bash")
    return list(dict.fromkeys(tools))


def _rules(policy: Policy) -> list[str]:
    """Returns the permission rules that claude allows."""
    rules = [*policy.tools, *(f"Bash({command})" for command in policy.commands)]
    if policy.edits and policy.any_command:
        rules += ["Bash", "Read", *_EDITING_TOOLS]
    elif policy.edits:
        rules.append("Edit(./**)")
    elif policy.investigates:
        rules.append("Bash")  # the guard picks the commands, as it does for codex
    return rules


def _settings(policy: Policy, mark: Path) -> Json:
    """Builds claude's settings.

    The hook and the permissions share one file, so if claude ignores that file, it grants nothing.
    """
    rules = _rules(policy)
    settings = _kept_user_settings()
    if rules:
        hook = {"type": "command", "command": hook_command(policy, mark), "timeout": HOOK_SECONDS}
        settings["hooks"] = {"PreToolUse": [{"matcher": "*", "hooks": [hook]}]}
    settings["permissions"] = {"allow": rules}
    return settings


def _kept_user_settings() -> Json:
    """Returns the user's settings for the model and the sign-in, and no others."""
    user = _read_claude_file(_SIGN_IN.folder / "settings.json")
    kept = {key: user[key] for key in _KEPT_USER_SETTINGS if as_text(user.get(key))}

    patterns = [*_SIGN_IN.variables(), "AWS_*", "CLOUD_ML_REGION"]
    kept["env"] = {}
    for name, value in as_object(user.get("env")).items():
        if any(fnmatchcase(name, pattern) for pattern in patterns):
            kept["env"][name] = str(value)
    return kept
