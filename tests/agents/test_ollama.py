import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from factory.agents.protocol import Answer, Failed, Outage
from factory.model.errors import UsageError
from factory.model.usage import Usage
from tests.agents.harness import AgentHarness

AGENT = {"kind": "ollama", "model": "small", "args": ["temperature=0.5"]}
END = {"done": True, "done_reason": "stop", "prompt_eval_count": 120, "eval_count": 8}


class OllamaHandler(BaseHTTPRequestHandler):
    """Records the request in `server.asked`, and answers with `server.reply`."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.asked = (self.path, json.loads(body))
        status, events = self.server.reply
        self.send_response(status)
        self.end_headers()
        self.wfile.write("".join(json.dumps(event) + "\n" for event in events).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), OllamaHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{server.server_port}")
        yield server
        server.shutdown()


def test_an_answer_with_its_tokens(server, tmp_path):
    pieces = [{"message": {"content": piece}} for piece in ("Fi", "ne.\nVERDICT:", " PASS")]
    server.reply = (200, [*pieces, END])
    harness = AgentHarness(tmp_path, AGENT, sandbox_agents=True)
    prompt = "word " * 10_000
    assert harness.run("review", prompt) == Answer(
        "Fine.\nVERDICT: PASS", Usage(input=120, output=8, cost_usd=0), AGENT["model"]
    )
    assert harness.lines == ["Fine.", "VERDICT: PASS"]
    path, body = server.asked
    assert (path, body["model"], body["messages"][0]["content"]) == ("/api/chat", "small", prompt)
    assert (body["options"], body["truncate"]) == ({"num_ctx": 32768, "temperature": 0.5}, False)
    assert [check.level for check in harness.agent.checks(builds=False)] == ["OK"]


@pytest.mark.parametrize(
    ("status", "event", "kind", "level"),
    [
        (404, {"error": "model 'small' not found"}, Outage, "FAIL"),
        (500, {"error": "out of memory"}, Outage, "WARN"),
        (200, {"error": "the runner died"}, Outage, "OK"),
        (400, {"error": "the prompt is too long"}, Failed, "WARN"),
        (200, END | {"done_reason": "length"}, Failed, "OK"),
    ],
)
def test_a_server_error_is_an_outage_and_a_bad_request_a_failure(
    server, status, event, kind, level, tmp_path
):
    server.reply = status, [event]
    harness = AgentHarness(tmp_path, AGENT)
    result = harness.run("plan")
    assert type(result) is kind
    assert event.get("error", "cut off") in result.reason
    assert [check.level for check in harness.agent.checks(builds=False)] == [level]


def test_a_closed_network_leaves_the_server_open(server, tmp_path):
    server.reply = (200, [{"message": {"content": "Fine."}}, END])
    harness = AgentHarness(tmp_path, AGENT, sandbox_agents=True, network_allow=[])
    assert harness.run("review").text == "Fine."


def test_a_missing_server_is_an_outage(tmp_path, monkeypatch):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        monkeypatch.setenv("OLLAMA_HOST", f"http://127.0.0.1:{not_listening.getsockname()[1]}")
        assert isinstance(AgentHarness(tmp_path, AGENT).run("plan"), Outage)


def test_args_must_be_model_options(tmp_path):
    with pytest.raises(UsageError, match="num_ctx=32768"):
        AgentHarness(tmp_path, AGENT | {"args": ["--verbose"]})


def test_think_and_keep_alive_go_beside_the_options(server, tmp_path):
    server.reply = 200, [END]
    AgentHarness(tmp_path, AGENT | {"args": ["think=false", "keep_alive=1h"]}).run("plan")
    _, body = server.asked
    assert (body["think"], body["keep_alive"], list(body["options"])) == (False, "1h", ["num_ctx"])


def test_an_option_that_the_server_refuses_is_no_outage(server, tmp_path):
    server.reply = 500, [{"error": 'option "top_k" must be of type integer'}]
    result = AgentHarness(tmp_path, AGENT).run("plan")
    assert isinstance(result, Failed)
    assert "top_k" in result.reason
    assert 'Correct that option in "args"' in result.reason


@pytest.mark.parametrize(
    ("option", "level"), [("top_k=many", "FAIL"), ("stop=END", "FAIL"), ("temprature=0", "WARN")]
)
def test_the_check_names_a_wrong_option(server, option, level, tmp_path):
    server.reply = 200, [{}]
    _, check = AgentHarness(tmp_path, AGENT | {"args": [option]}).agent.checks(builds=False)
    assert check.level == level
    assert option.partition("=")[0] in check.message


@pytest.mark.parametrize(
    ("args", "limit", "is_the_users"),
    [
        (["num_predict=8"], "num_predict", True),
        (["num_predict=500", "num_ctx=128"], "num_ctx", True),
        (["num_predict=-1"], "num_ctx", False),
    ],
)
def test_a_cut_answer_names_the_limit_that_cut_it(server, args, limit, is_the_users, tmp_path):
    server.reply = 200, [END | {"done_reason": "length"}]
    result = AgentHarness(tmp_path, AGENT | {"args": args}).run("plan")
    assert f"raise {limit}" in result.reason
    assert result.reached_cap == is_the_users
