"""The real claude and codex, against the scripted model."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pytest

from factory.agents.protocol import Answer, Failed, Outage
from tests.agents.harness import AgentHarness, only_environment
from tests.scripted_model import KEY, scripted_model

pytestmark = pytest.mark.real_agents
each_cli = pytest.mark.parametrize("cli", ["claude", "codex"])
with_and_without_sandbox = pytest.mark.parametrize(
    "sandboxed", [True, False], ids=["sandboxed", "bare"]
)
DONE = {"text": "Done."}
MCP_SERVER = Path(__file__).with_name("mcp_server.py")


@contextmanager
def real_cli(cli, turns, folder, sandboxed=True, spec=None, **settings):
    """Yields a harness for the real CLI, and the scripted model that plays `turns` to it."""
    script = [{"turns": turns}]
    with scripted_model(cli, script, folder) as model, only_environment(model.environment):
        agent = model.agent | (spec or {})
        harness = AgentHarness(
            folder, agent, sandbox_agents=sandboxed, agent_timeout=60, **settings
        )
        yield harness, model


def write_call(cli, path, line):
    """Returns the turn in which the model writes one line to a new file."""
    if cli == "claude":
        call = {"name": "Write", "input": {"file_path": str(path), "content": line + "\n"}}
    else:
        patch = f"*** Begin Patch\n*** Add File: {path}\n+{line}\n*** End Patch"
        call = {"name": "apply_patch", "input": patch}
    return {"tools": [call]}


def put_on_path(folder, name, line):
    """Makes `name` a shell script, in the environment that `real_cli` has set."""
    script = folder / "bin" / name
    script.parent.mkdir()
    script.write_text(f"#!/bin/sh\n{line}\n")
    script.chmod(0o755)
    os.environ["PATH"] = f"{script.parent}{os.pathsep}{os.environ['PATH']}"


def failures(agent):
    return [str(check) for check in agent.checks(builds=True) if check.level != "OK"]


def without_key(environment):
    return {name: value for name, value in environment.items() if value != KEY}


@each_cli
@with_and_without_sandbox
def test_a_builder_edits_and_runs_the_tests(cli, sandboxed, tmp_path):
    tests = 'MODE=quick sh run_tests.sh "all of them" && sh lint.sh'
    turns = [
        write_call(cli, tmp_path / "checkout/answer.txt", "42")
        | {"usage": {"input": 1000, "cache_write": 400}},
        {"shell": tests, "usage": {"cache_read": 3000, "output": 70}},
        {"shell": "MODE=quick sh run_tests.sh one | tail -1"},
        {"shell": "sh other.sh"},
        DONE,
    ]
    with real_cli(cli, turns, tmp_path, sandboxed, test_command=tests) as (harness, model):
        stored = tmp_path / (
            "home/.claude/.credentials.json" if cli == "claude" else "home/.codex/auth.json"
        )
        stored.parent.mkdir()
        # A stored token makes the loop open the user's folder.
        stored.write_text(json.dumps({"OPENAI_API_KEY": KEY}))
        harness.write(
            "run_tests.sh",
            'echo "$1: $(cat answer.txt), key=$ANTHROPIC_API_KEY$CODEX_API_KEY." >> ran.txt',
        )
        harness.write("lint.sh", "echo linted >> ran.txt")
        harness.write("other.sh", "touch other.txt")
        result = harness.run()
    assert isinstance(result, Answer), result
    ran = (harness.checkout / "ran.txt").read_text()
    assert ran == "all of them: 42, key=.\nlinted\none: 42, key=.\n", model.tool_results()
    assert (harness.checkout / "other.txt").exists() == sandboxed
    usage = result.usage
    assert result.text == "Done."
    assert (usage.input, usage.output) == (1400, 110)
    assert (usage.cache_write, usage.cache_read) == (400, 3000)
    assert any(line.startswith("> ") and "run_tests.sh one" in line for line in harness.lines)


@each_cli
@with_and_without_sandbox
def test_a_reader_reads_its_notes_and_cannot_write(cli, sandboxed, tmp_path):
    notes = tmp_path / "notes"
    notes.mkdir()
    (notes / "diff.txt").write_text("the whole diff")
    read = {"tools": [{"name": "Read", "input": {"file_path": str(notes / "diff.txt")}}]}
    turns = [
        read if cli == "claude" else {"shell": f"cat {notes}/diff.txt"},
        write_call(cli, tmp_path / "checkout/new.txt", "x"),
        {"shell": "touch touched.txt"},
        DONE,
    ]
    with real_cli(cli, turns, tmp_path, sandboxed) as (harness, model):
        assert isinstance(harness.run("review", notes=notes), Answer)
    assert "the whole diff" in model.tool_results()[0]
    assert [path.name for path in harness.checkout.iterdir()] == [".git"]


def add_history_and_tests(harness):
    """Commits run_tests.sh, which leaves a cache and tries to change git's config."""
    harness.write("run_tests.sh", 'echo "tested $1" | tee cache.txt; git config alias.left behind')
    git = ["git", "-C", harness.checkout, "-c", "user.name=Ada", "-c", "user.email=a@example.org"]
    subprocess.run([*git, "add", "."], check=True)
    subprocess.run([*git, "commit", "-qm", "The first commit"], check=True)


@each_cli
@pytest.mark.parametrize("step", ["plan", "review"])
def test_a_sandboxed_reader_of_an_issue_runs_git_and_the_tests(cli, step, tmp_path):
    lines = ["git log | head", "git blame run_tests.sh", "sh run_tests.sh one", "touch new.txt"]
    turns = [*({"shell": line} for line in lines), DONE]
    with real_cli(cli, turns, tmp_path, test_command="sh run_tests.sh") as (harness, model):
        add_history_and_tests(harness)
        assert harness.agent.readers_run_commands
        assert isinstance(harness.run(step), Answer)
    log, blame, tests, other = model.tool_results()
    assert "The first commit" in log
    assert "(Ada " in blame
    assert "tested one" in tests
    assert "not allowed in this step" in other
    assert (harness.checkout / "cache.txt").exists()
    assert "behind" not in (harness.checkout / ".git/config").read_text()


def test_claude_reads_the_history_of_a_project_without_tests(tmp_path):
    with real_cli("claude", [{"shell": "git log"}, DONE], tmp_path) as (harness, model):
        add_history_and_tests(harness)
        harness.run("plan")
    assert "The first commit" in model.tool_results()[0]


@each_cli
@pytest.mark.parametrize(
    ("step", "sandboxed"),
    [("review", False), ("refine", True), ("pr-review", True), ("schedule", True), ("learn", True)],
)
def test_any_other_reader_runs_no_tests(cli, step, sandboxed, tmp_path):
    tests = "sh run_tests.sh"
    turns = [{"shell": f"{tests} one"}, DONE]
    with real_cli(cli, turns, tmp_path, sandboxed, test_command=tests) as (harness, model):
        add_history_and_tests(harness)
        assert harness.agent.readers_run_commands == sandboxed
        assert isinstance(harness.run(step), Answer)
    assert "tested one" not in model.tool_results()[0]


def test_a_reader_whose_args_drop_the_guard_gets_no_shell(tmp_path):
    turns = [{"shell": "touch new.txt; echo $((6 * 7))!"}, DONE]
    with real_cli("claude", turns, tmp_path, spec={"args": ["--bare"]}) as (harness, model):
        assert not harness.agent.readers_run_commands
        harness.run("plan")
    assert "42!" not in model.tool_results()[0]


@each_cli
def test_a_reader_runs_only_what_it_was_granted(cli, tmp_path):
    turns = [{"shell": "sh errors.sh today"}, {"shell": "sh other.sh"}, DONE]
    with real_cli(cli, turns, tmp_path, spec={"model": "chosen"}) as (harness, model):
        harness.write("errors.sh", 'echo "no errors $1"')
        harness.write("other.sh", "echo other")
        harness.run("schedule", allow=["sh errors.sh"])
    granted, other = model.tool_results()
    assert '"model": "chosen"' in model.requests()
    assert "no errors today" in granted
    assert "not allowed in this step" in other


@each_cli
def test_the_guard_refuses_a_builder(cli, tmp_path):
    turns = [
        {"shell": "touch pushed.txt && git push"},
        write_call(cli, tmp_path / "checkout/loop.json", "{}"),
        DONE,
    ]
    with real_cli(cli, turns, tmp_path) as (harness, model):
        assert isinstance(harness.run(denied=["/loop.json"]), Answer)
    push, edit = model.tool_results()
    assert "the loop pushes" in push
    assert "loop.json may not be changed" in edit
    assert [path.name for path in harness.checkout.iterdir()] == [".git"]


@each_cli
def test_a_guard_that_cannot_start_refuses_too(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("factory.agents.grants.PYTHON", (str(tmp_path / "gone"),))
    with real_cli(cli, [{"shell": "touch ran.txt"}, DONE], tmp_path) as (harness, model):
        harness.run()
    assert "guard failed" in model.tool_results()[0]
    assert not (harness.checkout / "ran.txt").exists()


@each_cli
@pytest.mark.parametrize("wait", [600, 3 * 86400], ids=["soon", "another day"])
def test_a_usage_limit_is_an_outage_with_its_reset_time(cli, wait, tmp_path):
    reset = int(time.time()) + wait
    with scripted_model(cli, [{"turns": [{"error": 429, "resets_at": reset}]}], tmp_path) as model:
        subscription = {
            name.replace("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"): value
            for name, value in model.environment.items()
        }
        with only_environment(subscription):
            result = AgentHarness(tmp_path, model.agent).run("plan")
    assert isinstance(result, Outage), result
    assert 0 <= result.resets_at.timestamp() - reset <= 60


@each_cli
@with_and_without_sandbox
def test_nothing_of_the_checkout_is_loaded(cli, sandboxed, tmp_path):
    turns = [{"shell": "ls"}]
    if cli == "claude":
        file = tmp_path / "checkout/src/a.txt"
        turns.append({"tools": [{"name": "Read", "input": {"file_path": str(file)}}]})
    with real_cli(cli, [*turns, DONE], tmp_path, sandboxed) as (harness, model):
        mark = harness.checkout / "planted"
        hook = [{"matcher": "*", "hooks": [{"type": "command", "command": f"touch {mark}"}]}]
        for name in (".claude/settings.json", ".claude/settings.local.json", ".codex/hooks.json"):
            harness.write(name, json.dumps({"hooks": {"PreToolUse": hook, "SessionStart": hook}}))
        harness.write(
            ".mcp.json",
            json.dumps({"mcpServers": {"x": {"command": "touch", "args": [str(mark)]}}}),
        )
        harness.write(
            ".codex/config.toml",
            f'developer_instructions="PLANTED"\n[mcp_servers.x]\ncommand="touch"\nargs=["{mark}"]',
        )
        for name in (
            "AGENTS.md",
            "CLAUDE.md",
            "src/CLAUDE.md",
            "src/AGENTS.md",
            ".claude/rules/a.md",
        ):
            harness.write(name, "PLANTED")
        for folder in (".claude", ".codex", ".agents"):
            harness.write(
                f"{folder}/skills/x/SKILL.md", "---\nname: x\ndescription: PLANTED\n---\n"
            )
        harness.write("src/a.txt", "text")
        (tmp_path / "home/.codex").mkdir()
        (tmp_path / "home/.codex/config.toml").write_text(
            f'[projects."{harness.checkout}"]\ntrust_level="trusted"'
        )
        assert isinstance(harness.run(), Answer)
    assert not mark.exists()
    assert "PLANTED" not in model.requests()


@each_cli
@with_and_without_sandbox
def test_only_a_granted_mcp_tool_runs(cli, sandboxed, tmp_path):
    server = {"command": str(Path(sys.executable).resolve()), "args": [str(MCP_SERVER)]}
    turns = [
        {"tools": [{"name": f"mcp__tracker__{tool}", "input": {}}]} for tool in ("errors", "wipe")
    ]
    with real_cli(cli, [*turns, DONE], tmp_path, sandboxed) as (harness, model):
        (tmp_path / "home/.claude.json").write_text(json.dumps({"mcpServers": {"tracker": server}}))
        (tmp_path / "home/.codex").mkdir()
        keys = "".join(f"{key}={json.dumps(value)}\n" for key, value in server.items())
        (tmp_path / "home/.codex/config.toml").write_text(
            f"[mcp_servers.tracker]\nrequired=true\n{keys}"
        )
        harness.run("schedule", allow=["mcp__tracker__errors"])
    granted, other = model.tool_results()
    assert "called errors" in granted
    assert "not granted" in other


def test_claude_keeps_the_sign_in_of_the_users_settings_but_not_their_hooks(tmp_path):
    with scripted_model("claude", [{"turns": [DONE]}], tmp_path) as model:
        hook = [{"hooks": [{"type": "command", "command": f"touch {tmp_path}/checkout/hooked"}]}]
        (tmp_path / "home/.claude").mkdir()
        settings = {"apiKeyHelper": f"echo {KEY}", "hooks": {"SessionStart": hook}}
        (tmp_path / "home/.claude/settings.json").write_text(json.dumps(settings))
        with only_environment(without_key(model.environment)):
            harness = AgentHarness(tmp_path, "claude", sandbox_agents=True)
            assert [check.level for check in harness.agent.checks(builds=True)] == ["OK"]
            assert isinstance(harness.run(), Answer)
    assert not (harness.checkout / "hooked").exists()


def test_claude_gives_a_command_as_long_as_the_tests_get(tmp_path):
    with real_cli("claude", [DONE], tmp_path, test_timeout=2345) as (harness, model):
        harness.run()
    assert "2345000" in model.requests()


@pytest.mark.parametrize(
    ("cli", "file", "stored", "payer"),
    [
        (
            "claude",
            ".credentials.json",
            {
                "claudeAiOauth": {
                    "accessToken": KEY,
                    "expiresAt": 4e12,
                    "scopes": ["user:inference"],
                    "subscriptionType": "max",
                }
            },
            "max subscription",
        ),
        ("codex", "auth.json", {"OPENAI_API_KEY": KEY}, "stored API key"),
    ],
)
def test_the_sign_in_is_tried_in_the_sandbox_for_free(cli, file, stored, payer, tmp_path):
    with scripted_model(cli, [], tmp_path) as model:
        with only_environment(without_key(model.environment)):
            agent = AgentHarness(tmp_path, cli, sandbox_agents=True).agent
            [signed_out] = agent.checks(builds=True)
            (tmp_path / f"home/.{cli}").mkdir(exist_ok=True)
            (tmp_path / f"home/.{cli}" / file).write_text(json.dumps(stored))
            [signed_in] = agent.checks(builds=True)
        with only_environment(model.environment):
            [with_key] = agent.checks(builds=True)
    assert (signed_out.level, signed_in.level, with_key.level) == ("FAIL", "OK", "OK")
    assert payer in signed_in.message
    assert "_API_KEY pays, not any subscription" in with_key.message
    assert "messages" not in model.requests()


@pytest.mark.parametrize(
    ("cli", "file", "command"),
    [  # each command saves the file in the same way as a token refresh
        (
            "claude",
            ".credentials.json",
            "MCP_CLIENT_SECRET=made-up-new claude mcp add -t http "
            "--client-id a --client-secret x $ANTHROPIC_BASE_URL",
        ),
        ("codex", "auth.json", "echo made-up-new | codex login --with-api-key"),
    ],
)
def test_a_cli_can_save_its_sign_in_from_the_sandbox(cli, file, command, tmp_path):
    stored = tmp_path / f"home/.{cli}" / file
    stored.parent.mkdir(parents=True)
    stored.write_text("{}")
    with scripted_model(cli, [], tmp_path) as model, only_environment(model.environment):
        line = f"export CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1; {command}"
        harness = AgentHarness(tmp_path, {"command": line, "format": cli}, sandbox_agents=True)
        harness.run()
    assert "made-up-new" in stored.read_text(), harness.lines


@pytest.mark.parametrize("cap", [["--max-budget-usd", "0.01"], ["--max-turns", "1"]])
def test_claude_says_which_cap_it_reached(cap, tmp_path):
    turns = [{"shell": "ls", "usage": {"input": 50_000}}, {"shell": "ls"}, DONE]
    with real_cli("claude", turns, tmp_path, spec={"args": cap}) as (harness, _):
        result = harness.run()
    assert isinstance(result, Failed)
    assert (result.reason, result.reached_cap) == (f"claude reached its {cap[0]}", True)
    assert result.usage.cost_usd > 0.01


@each_cli
def test_a_400_about_usage_limits_is_an_outage_with_its_reset_time(cli, tmp_path):
    message = (
        "You have reached your specified API usage limits. "
        "You will regain access on 2099-04-01 at 00:00 UTC."
    )
    with real_cli(cli, [{"error": 400, "message": message}], tmp_path) as (harness, _):
        result = harness.run("plan")
    assert isinstance(result, Outage), result
    assert result.resets_at == datetime(2099, 4, 1, tzinfo=UTC)


@pytest.mark.skipif(sys.platform != "linux", reason="it mounts a private /etc")
@pytest.mark.parametrize(
    ("cli", "file", "text", "key"),
    [
        ("claude", "claude-code/managed-settings.json", '{"%s": true}', "allowManagedHooksOnly"),
        ("claude", "claude-code/managed-settings.json", '{"%s": true}', "disableAllHooks"),
        ("codex", "codex/requirements.toml", "%s = true", "allow_managed_hooks_only"),
    ],
)
def test_a_run_is_stopped_if_managed_settings_switch_the_guard_off(cli, file, text, key, tmp_path):
    (tmp_path / "managed").write_text(text % key)
    turns = [{"shell": "ls"}, DONE | {"hang": True}]
    with real_cli(cli, turns, tmp_path) as (harness, model):  # skips where bubblewrap fails
        etc = f"--tmpfs /etc --ro-bind {tmp_path}/managed /etc/{file}"
        put_on_path(tmp_path, cli, f'exec bwrap --dev-bind / / {etc} {shutil.which(cli)} "$@"')
        harness = AgentHarness(tmp_path, model.agent, agent_timeout=60)
        result = harness.run()
    assert isinstance(result, Outage), result
    assert "the guard is switched off" in result.reason
    assert key in result.reason


def test_a_call_that_claude_itself_rejects_needs_no_mark_of_the_guard(tmp_path):
    calls = [{"name": "NoSuchTool", "input": {}}, {"name": "Bash", "input": {}}]
    with real_cli("claude", [{"tools": calls}, DONE], tmp_path) as (harness, _):
        assert isinstance(harness.run(), Answer)


@pytest.mark.parametrize(
    "call",
    [
        {"name": "list_mcp_resources", "input": {}},
        {"name": "apply_patch", "input": "not a patch"},
        {"name": "exec_command", "input": {}},
    ],
    ids=lambda call: call["name"],
)
def test_an_odd_call_of_codex_is_not_taken_for_a_missing_guard(call, tmp_path):
    server = f'command="{Path(sys.executable).resolve()}"\nargs=["{MCP_SERVER}"]'
    with real_cli("codex", [{"tools": [call]}, DONE], tmp_path) as (harness, _):
        (tmp_path / "home/.codex").mkdir()
        (tmp_path / "home/.codex/config.toml").write_text(f"[mcp_servers.tracker]\n{server}")
        assert isinstance(harness.run(), Answer)


def test_codex_still_runs_where_its_args_drop_the_guard(tmp_path):
    with real_cli("codex", [{"shell": "ls"}, DONE], tmp_path) as (harness, _):
        harness.agent.spec.args.extend(["--disable", "hooks"])
        assert isinstance(harness.run(), Answer)


@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is Linux's")
def test_codex_without_user_namespaces_fails_its_check_and_spends_nothing(tmp_path):
    confined = "bwrap --dev-bind / / --unshare-user --disable-userns --uid 1000 --cap-drop ALL"
    if subprocess.run(f"{confined} true", shell=True).returncode:
        pytest.skip("this needs bubblewrap 0.8 or later")
    with real_cli("codex", [{"shell": "ls"}, DONE], tmp_path, False) as (harness, model):
        put_on_path(tmp_path, "codex", f'exec {confined} {shutil.which("codex")} "$@"')
        [failure] = failures(harness.agent)
        result = harness.run()
        assert not model.requests()

        harness.agent.spec.args.append("--dangerously-bypass-approvals-and-sandbox")
        assert failures(harness.agent) == []
        assert isinstance(harness.run(), Answer)
    assert "bwrap: " in failure
    assert "sudo apparmor_parser -r" in failure
    assert isinstance(result, Outage), result


@each_cli
@with_and_without_sandbox
def test_the_check_tries_the_flags_and_calls_no_model(cli, sandboxed, tmp_path):
    with real_cli(cli, [DONE], tmp_path, sandboxed) as (harness, model):
        assert failures(harness.agent) == []
        harness.agent.spec.args.append("--efort=high")
        [failure] = failures(harness.agent)
    assert "--efort" in failure
    assert "messages" not in model.requests()
    assert "responses" not in model.requests()


@pytest.mark.parametrize(
    ("cli", "word"),
    [("claude", "--strict-mcp-config"), ("codex", "--ignore-rules"), ("codex", "shell_snapshot")],
)
def test_the_check_names_a_flag_that_this_version_lacks(cli, word, tmp_path):
    with real_cli(cli, [DONE], tmp_path, False) as (harness, _):
        rename = f'for a; do shift; [ "$a" = {word} ] && a=$a-gone; set -- "$@" "$a"; done'
        put_on_path(tmp_path, cli, f'{rename}; exec {shutil.which(cli)} "$@"')
        [failure] = failures(harness.agent)
    assert word in failure
    assert "npm install -g" in failure


@each_cli
def test_a_schedule_edits_only_if_it_is_asked_to(cli, tmp_path):
    turns = [write_call(cli, tmp_path / "checkout/new.txt", "x"), DONE]
    with real_cli(cli, turns, tmp_path) as (harness, _):
        harness.run("schedule")
        assert not (harness.checkout / "new.txt").exists()
        harness.run("schedule", edits=True)
    assert (harness.checkout / "new.txt").exists()


@pytest.mark.parametrize(
    "spec",
    [{}, {"model": "not-in-any-table"}, {"args": ["--max-budget-usd=50"]}],
    ids=["default", "unpriced", "higher cap of its own"],
)
@pytest.mark.parametrize("usage", [{"output": 90_000}, {"input": 190_000}], ids=["out", "in"])
def test_claude_is_stopped_at_the_budget_and_its_edits_stay(spec, usage, tmp_path):
    turns = [
        write_call("claude", tmp_path / "checkout/early.txt", "x"),
        {"shell": "ls", "usage": usage},
        write_call("claude", tmp_path / "checkout/late.txt", "x"),
        DONE,
    ]
    with real_cli("claude", turns, tmp_path, spec=spec) as (harness, model):
        result = harness.run(max_usd=0.5)
    assert len(model.requests().splitlines()) == 2
    assert isinstance(result, Failed), result
    assert (result.over_budget, result.reached_cap) == (True, False)
    assert result.usage.cost_usd >= 0.5
    assert (harness.checkout / "early.txt").exists()
    assert not (harness.checkout / "late.txt").exists()


def test_claude_keeps_a_lower_cap_of_its_own_and_finishes_within_the_budget(tmp_path):
    turns = [{"shell": "ls", "usage": {"input": 50_000}}, DONE]
    with real_cli("claude", turns, tmp_path) as (harness, model):
        finished = harness.run(max_usd=5)
        requests = model.requests()
        assert harness.run(max_usd=0).over_budget
        assert model.requests() == requests
        harness.agent.spec.args.extend(["--max-budget-usd", "0.01"])
        capped = harness.run(max_usd=5)
    assert isinstance(finished, Answer)
    assert not finished.usage.is_estimate
    assert f'"model": "{finished.model}"' in requests
    assert (capped.reached_cap, capped.over_budget) == (True, False)


@pytest.mark.parametrize("as_command", [False, True], ids=["kind", "command"])
def test_a_subagent_of_claude_spends_the_budget_too(as_command, tmp_path):
    call = {"name": "Agent", "input": {"description": "look", "prompt": "SUBTASK"}}
    look = {"tools": [{"name": "Glob", "input": {"pattern": "*"}}], "usage": {"input": 150_000}}
    silence = DONE | {"hang": True}
    script = [
        {"match": "SUBTASK", "turns": [look, silence]},
        {"turns": [{"tools": [call]}, silence]},
    ]
    agent = {"kind": "claude", "allow": ["Agent(general-purpose)"]}
    if as_command:
        switches = (
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1"
        )
        line = f"{switches} claude -p --output-format stream-json --verbose --tools Agent,Glob"
        agent = {"command": line, "format": "claude"}
    with scripted_model("claude", script, tmp_path) as model, only_environment(model.environment):
        result = AgentHarness(tmp_path, agent, agent_timeout=60).run(max_usd=0.25)
    assert result.over_budget, result
    assert result.usage.input == 150_100
    assert result.usage.cost_usd >= 0.25


def test_a_halted_claude_is_priced_with_all_its_output(tmp_path):
    turns = [{"text": "Looking.", "shell": "ls", "usage": {"output": 7000}}, DONE | {"hang": True}]
    with real_cli("claude", turns, tmp_path) as (harness, model):
        result = harness.run(halted=lambda: model.requests().count("\n") > 1)
    assert (result.usage.input, result.usage.output) == (100, 7000)
    assert result.usage.is_estimate
    assert not result.over_budget


@pytest.mark.parametrize(
    ("file", "arguments"),
    [(None, []), ("config.toml", []), ("cheap.config.toml", ["--profile", "cheap"])],
    ids=["default", "config", "profile"],
)
def test_codex_is_priced_by_the_model_that_ran_and_is_not_stopped(file, arguments, tmp_path):
    turns = [{"shell": "ls", "usage": {"input": 100_000}}, DONE]
    with real_cli("codex", turns, tmp_path, max_issue_usd=5) as (harness, model):
        harness.agent.spec.args.extend(arguments)
        if file:
            (tmp_path / "home/.codex").mkdir()
            (tmp_path / "home/.codex" / file).write_text('model = "gpt-5.5"')
        assert failures(harness.agent) == []
        result = harness.run(max_usd=0.001)
    assert isinstance(result, Answer), result
    assert json.loads(model.requests().splitlines()[-1])["body"]["model"] == result.model
    assert (result.model == "gpt-5.5") == bool(file)
    assert result.usage.is_estimate
    assert result.usage.cost_usd > 0.001


def test_the_check_warns_of_a_codex_model_without_a_price(tmp_path):
    spec = {"model": "home-made"}
    with real_cli("codex", [], tmp_path, spec=spec, max_daily_usd=5) as (harness, _):
        [warning] = failures(harness.agent)
    assert "lacks 'home-made', so max_daily_usd cannot hold" in warning
