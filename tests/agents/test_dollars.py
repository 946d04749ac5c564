"""Prices, budgets and models, with commands that print a CLI's events."""

import json
import os
import subprocess
import sys

import pytest
from pydantic import TypeAdapter

from factory.agents.claude import ClaudeStream
from factory.agents.codex_model import chosen_model
from factory.agents.prices import priced
from factory.agents.protocol import Answer
from factory.model.usage import Usage
from tests.agents.harness import AgentHarness, only_environment
from tests.scripted_model import STREAMS

SONNET = "claude-sonnet-4-5"  # $3 in, $15 out, $3.75 to write the cache and $0.30 to read it
MILLION = 1_000_000


@pytest.fixture(autouse=True)
def empty_home(tmp_path):
    with only_environment({"PATH": os.environ["PATH"], "HOME": str(tmp_path)}):
        yield


def message(id, thread=None, model=SONNET, **usage):
    body = {"id": id, "model": model, "usage": usage, "content": []}
    return {"type": "assistant", "message": body, "parent_tool_use_id": thread}


def read(events):
    stream = ClaudeStream(lambda line: None)
    for event in events:
        stream.feed(json.dumps(event))
    return stream


def printing(folder, events, then):
    (folder / "events").write_text("".join(json.dumps(event) + "\n" for event in events))
    line = f"touch edit.txt; cat {folder}/events; {then}"
    return AgentHarness(folder, {"command": line, "format": "claude"}, agent_timeout=30)


@pytest.mark.parametrize(
    "model", [SONNET, f"anthropic/{SONNET}", f"global.anthropic.{SONNET}-20250929-v1:0"]
)
def test_each_kind_of_token_has_its_rate_and_a_total_is_no_long_prompt(model):
    usage = priced(Usage(MILLION, 2 * MILLION, 4 * MILLION, 10 * MILLION), model)
    assert (usage.cost_usd, usage.is_estimate) == (3 + 30 + 15 + 3, True)


@pytest.mark.parametrize(
    ("usage", "model"),
    [(Usage(5, cost_usd=0), SONNET), (Usage(), SONNET), (Usage(5), "home-made"), (Usage(5), "")],
)
def test_only_tokens_of_a_known_model_without_a_cost_are_priced(usage, model):
    assert priced(usage, model) == usage


def test_the_price_table_is_loaded_only_when_it_is_needed():
    code = "import sys, factory.agents.codex; sys.exit('genai_prices' in sys.modules)"
    variables = {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.run([sys.executable, "-c", code], env=variables).returncode == 0


def test_an_estimate_stays_one_and_old_records_are_none():
    old = TypeAdapter(Usage).validate_json('{"input": 1, "cost_usd": 1}')
    assert str(old + old) == "2 tokens, about $2.00"
    estimate = Usage(2, cost_usd=0.5, is_estimate=True)
    assert str(old + estimate) == str(estimate + old) == "3 tokens, about $1.50 (an estimate)"


def test_each_message_counts_once_at_the_price_of_its_own_model():
    first = message("a", input_tokens=MILLION, output_tokens=1)
    end = {"type": "message_delta", "usage": {"output_tokens": MILLION}}
    subagent = message("b", "call", "claude-haiku-4-5", input_tokens=MILLION)
    stream = read([first, subagent, {"type": "stream_event", "event": end}, first, subagent])
    assert stream.usage == Usage(2 * MILLION, MILLION, cost_usd=3 + 15 + 1, is_estimate=True)
    assert stream.model == SONNET


@pytest.mark.parametrize("is_streamed", [False, True])
def test_the_last_message_of_a_subagent_counts_once(is_streamed):
    lines = (STREAMS / "claude-subagent.jsonl").read_text().splitlines()
    *events, result = map(json.loads, lines)
    if is_streamed:
        counts = events[3]["tool_use_result"]["usage"] | {"output_tokens": 1}
        events.insert(3, message("last", events[2]["parent_tool_use_id"], **counts))
    usage = read(events).usage
    assert (usage.input, usage.output) == (read([result]).usage.input, 502)


def test_a_command_that_has_spent_the_budget_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr("factory.agents.budget.GRACE_SECONDS", 0)
    harness = printing(tmp_path, [message("a", input_tokens=MILLION)], "sleep 60")
    result = harness.run(max_usd=3)
    assert (result.over_budget, result.timed_out, result.model) == (True, False, SONNET)
    assert result.usage == Usage(MILLION, cost_usd=3, is_estimate=True)
    assert (harness.checkout / "edit.txt").exists()


def test_an_answer_that_came_with_the_last_dollar_is_kept(tmp_path):
    events = [message("a", input_tokens=MILLION), {"type": "result", "result": "Done."}]
    result = printing(tmp_path, events, "true").run(max_usd=1)
    assert result == Answer("Done.", Usage(MILLION, cost_usd=3, is_estimate=True), SONNET)


@pytest.mark.parametrize(
    ("arguments", "model"),
    [
        ([], "usual"),
        (["-c", 'model="set"'], "set"),
        (["-m", "flag", "--config=model=set"], "flag"),
        (["--model=flag"], "flag"),
        (["-p", "cheap"], "small"),
        (["-p", "other"], "usual"),
    ],
)
def test_the_model_of_codex(arguments, model, tmp_path):
    (tmp_path / "config.toml").write_text('model = "usual"\n[profiles.cheap]\nmodel = "small"')
    assert chosen_model(arguments, tmp_path) == model


def test_a_command_in_the_format_of_codex_is_priced_by_the_model_that_it_names(tmp_path):
    line = f"sh -c 'cat {STREAMS}/codex-ok.jsonl' --model gpt-5"
    result = AgentHarness(tmp_path, {"command": line, "format": "codex"}).run()
    assert (result.model, result.usage.is_estimate) == ("gpt-5", True)


@pytest.mark.parametrize(
    ("agent", "warning"),
    [
        ("cat", "reports no tokens"),
        ({"command": "cat -m gpt-5", "format": "codex"}, "its model is unknown"),
        ({"command": "cat --model home-made", "format": "codex"}, "lacks 'home-made'"),
        ({"command": "cat --model gpt-5", "format": "codex"}, None),
        ({"command": "cat codex exec -m gpt-5", "format": "codex"}, None),
        ({"command": "cat", "format": "claude"}, None),
    ],
)
@pytest.mark.parametrize("cap", ["max_issue_usd", "max_daily_usd"])
def test_the_check_warns_where_a_dollar_cap_cannot_hold(agent, warning, cap, tmp_path):
    [uncapped] = AgentHarness(tmp_path, agent).agent.checks(builds=True)
    [check] = AgentHarness(tmp_path, agent, **{cap: 5}).agent.checks(builds=True)
    assert "cannot hold" not in uncapped.message
    assert check.level == ("WARN" if warning else "OK")
    if warning:
        assert warning in check.message
        assert f"{cap} cannot hold" in check.message


def test_agents_share_an_outage_key_only_if_their_settings_are_the_same(tmp_path):
    named = {"cheap": "claude:haiku"}
    values = ["cheap", "claude:haiku", "claude:opus", "claude", "x" * 70 + "a", "x" * 70 + "b"]
    agents = [AgentHarness(tmp_path, value, agents=named).agent for value in values]
    assert [agent.label for agent in agents[:2]] == ["cheap", "claude:haiku"]
    assert agents[0].outage_key == agents[1].outage_key
    assert len({agent.outage_key for agent in agents}) == 5
