import json
import os
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from factory.agents.codex import CodexStream, reset_time
from factory.agents.program import agent_class
from factory.agents.protocol import Answer, Failed, Outage
from factory.model.usage import Usage
from tests.agents.harness import AgentHarness, only_environment
from tests.scripted_model import STREAMS

RECORDED = json.loads((STREAMS / "index.json").read_text())
OUTAGES = {
    "outage-auth": "sign-in failed",
    "outage-usage-limit": "usage limit",
    "outage-server": "server error",
}


def replay(folder, file, cli, code=0):
    command = ["sh", "-c", f'cat "$0"; exit {code}', str(STREAMS / file)]
    harness = AgentHarness(folder, {"command": command, "format": cli})
    with only_environment({"PATH": os.environ["PATH"], "HOME": str(folder)}):
        return harness.run(), harness.lines


@pytest.mark.parametrize("case", RECORDED, ids=lambda case: case["file"])
def test_each_recorded_stream_gives_its_result_and_usage(case, tmp_path):
    result, _ = replay(tmp_path, case["file"], case["cli"], case["exit_code"])
    cost = case["cost_usd"] and pytest.approx(case["cost_usd"])
    if case["file"] == "claude-sigterm.jsonl":  # no final event, so its one message is priced
        assert result.usage == Usage(1000, 1, 0, 0, pytest.approx(0.00402), is_estimate=True)
    else:
        assert result.usage == Usage(**case["tokens"] or {}, cost_usd=cost)
    assert result.model.startswith("claude-") == (case["cli"] == "claude")
    if case["classification"] == "ok":
        assert result == Answer(case["final_text"], result.usage, result.model)
    elif case["classification"] in OUTAGES:
        assert isinstance(result, Outage)
        assert f": {OUTAGES[case['classification']]}: " in result.reason
        if case["cli"] == "claude":
            assert (result.resets_at and result.resets_at.timestamp()) == case["resets_at"]
    else:
        assert isinstance(result, Failed)
        assert result.reached_cap == ("max-turns" in case["file"])


def test_the_log_is_readable(tmp_path):
    _, claude = replay(tmp_path, "claude-edit-bash.jsonl", "claude")
    _, codex = replay(tmp_path, "codex-edit.jsonl", "codex")
    assert claude == ["> Edit /srv/app/calc.py", "> Bash pytest -q", "Fixed add(); tests pass."]
    assert codex == [
        "Fixing add().",
        "> edit /srv/app/calc.py",
        "> shell /bin/bash -c 'pytest -q'",
        claude[-1],
    ]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("Try again at 6:04 PM.", "2026-12-25T18:05"),
        ("or try again at 12:30 PM.", "2026-12-25T12:31"),
        ("Try again at Jan 2nd, 2027 12:04 AM.", "2027-01-02T00:05"),
        ("Try again at 9:00 AM.", None),
        ("Try again at Feb 31st, 2027 6:04 PM.", None),
        ("Try again later.", None),
    ],
)
def test_codex_reset_times(words, expected):
    noon = datetime(2026, 12, 25, 12).astimezone()
    assert reset_time(words, noon) == (expected and datetime.fromisoformat(expected).astimezone())


def read_error(cli, message):
    """Returns the outage, if any, in a run that ends with a 400 that says `message`."""
    stream = agent_class(cli).stream(lambda line: None)
    for line in (STREAMS / f"{cli}-400.jsonl").read_text().splitlines():
        stream.feed(line.replace("scripted 400", message))
    return stream.outage


@pytest.mark.parametrize("cli", ["claude", "codex"])
@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("You have reached your specified workspace API usage limits.", "usage limit"),
        ("API usage limits. You will regain access on 2027-02-31 at 00:00 UTC.", "usage limit"),
        ("Your credit balance is too low to access the Anthropic API.", "usage limit"),
        ("Billing hard limit has been reached", "usage limit"),
        ("Budget has been exceeded! Current cost: 5.1, Max budget: 5.0", "usage limit"),
        ("This organization has been disabled.", "sign-in failed"),
        ("You'll need to accept them in claude.ai with the email in /status", "sign-in failed"),
    ],
)
def test_a_400_about_the_account_is_an_outage(cli, message, cause):
    outage = read_error(cli, message)
    assert outage.reason.startswith(cause)
    assert outage.resets_at is None


@pytest.mark.parametrize("cli", ["claude", "codex"])
def test_a_400_about_the_request_is_no_outage(cli):
    assert read_error(cli, "input length and max_tokens exceed context limit") is None


BROKEN = ("ls", "bwrap: setting up uid map: Permission denied\n", 1)


@pytest.mark.parametrize(
    ("commands", "is_outage"),
    [
        ([BROKEN, BROKEN], True),
        ([("ls", "sandbox-exec: sandbox_apply: Operation not permitted\n", 71)], True),
        ([("ls", "a.py\n", 0), BROKEN], False),  # the project itself uses bubblewrap
        ([("bwrap true", *BROKEN[1:])], False),
        ([("cat error.log", BROKEN[1], 0)], False),
    ],
)
def test_codex_gives_no_answer_if_its_sandbox_started_no_command(commands, is_outage):
    stream = CodexStream(lambda line: None)
    for command, output, code in commands:
        item = {"command": command, "aggregated_output": output, "exit_code": code}
        event = {"type": "item.completed", "item": item | {"type": "command_execution"}}
        stream.feed(json.dumps(event))
    stream.feed('{"type": "turn.completed"}')
    assert bool(stream.outage) == is_outage


def fields_of(value):
    """Yields the container and the key of every value in a JSON document."""
    items = value.items() if isinstance(value, dict) else enumerate(value)
    for key, item in items:
        yield value, key
        if isinstance(item, dict | list):
            yield from fields_of(item)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.sampled_from(RECORDED),
    st.sampled_from([None, True, -1, 10**400, float("nan"), "x", [], [1], {}]),
)
def test_no_field_of_an_odd_type_crashes_a_reader(case, odd):
    stream = agent_class(case["cli"]).stream(lambda line: line.strip())
    for line in (STREAMS / case["file"]).read_text().splitlines():
        event = json.loads(line)
        for container, key in list(fields_of(event)):
            kept = container[key]
            container[key] = odd
            stream.feed(json.dumps(event))
            container[key] = kept
            assert (stream.usage.tokens or 0) >= 0


def test_lines_that_are_no_events_are_only_logged():
    lines = []
    stream = CodexStream(lines.append)
    for line in ("a warning", '{"cut": ', "[" * 100_000, "5", "", '{"type": "turn.completed"}'):
        stream.feed(line)
    assert (len(lines), stream.answer(0), stream.usage) == (4, "", Usage())
