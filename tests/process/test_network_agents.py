"""Each agent CLI's own hosts, and the real CLIs on a closed network."""

import json
import os
import ssl
from pathlib import Path

import pytest
import trustme

from factory.agents.hosts import claude_hosts, codex_hosts
from factory.agents.protocol import Answer
from tests.agents.harness import AgentHarness, only_environment
from tests.process.project import write
from tests.scripted_model import scripted_model
from tests.scripted_model.model_server import ModelServer

CONFIG = """
[model_providers.work]
base_url = "https://llm.corp.test/v1"
[model_providers.unused]
base_url = "https://unused.test/v1"
[profiles.office]
model_provider = "work"
"""


@pytest.mark.parametrize(
    ("variables", "stored", "expected"),
    [
        ({}, False, "api.anthropic.com:443"),
        ({}, True, "api.anthropic.com:443 platform.claude.com:443"),
        ({"ANTHROPIC_BASE_URL": "http://localhost:4000/x"}, False, "localhost:4000"),
        (
            {"CLAUDE_CODE_USE_VERTEX": "1", "CLOUD_ML_REGION": "europe-west1"},
            False,
            "oauth2.googleapis.com:443 europe-west1-aiplatform.googleapis.com:443",
        ),
    ],
)
def test_claudes_hosts(tmp_path, variables, stored, expected):
    with only_environment(variables):
        from_variables = claude_hosts(tmp_path, has_stored_token=stored)
    write(tmp_path / "settings.json", json.dumps({"env": variables}))
    with only_environment({}):
        from_settings = claude_hosts(tmp_path, has_stored_token=stored)
    assert " ".join(map(str, from_variables)) == " ".join(map(str, from_settings)) == expected


@pytest.mark.parametrize(
    ("words", "stored", "expected"),
    [
        ([], False, "api.openai.com:443"),
        ([], True, "api.openai.com:443 auth.openai.com:443 chatgpt.com:443"),
        (["-c", "model_provider=work"], False, "llm.corp.test:443"),
        (["--profile=office"], False, "llm.corp.test:443"),
        (["-p", "home", "-c", "model_providers.work.name='x'"], False, "llm.corp.test:443"),
        (["-c", 'openai_base_url="http://[::1]:9/v1"'], False, "[::1]:9"),
        (["--oss", "--local-provider", "lmstudio"], False, "localhost:1234"),
    ],
)
def test_codexs_hosts(tmp_path, words, stored, expected):
    write(tmp_path / "config.toml", CONFIG)
    write(tmp_path / "home.config.toml", 'model_provider = "work"')
    with only_environment({}):
        hosts = codex_hosts(tmp_path, words, has_stored_token=stored)
    assert " ".join(map(str, hosts)) == expected


def serve_model_over_tls(monkeypatch, certificate_file):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(certificate_file)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("model.test").configure_cert(context)

    def accept(server):
        connection, address = server.socket.accept()
        return context.wrap_socket(connection, server_side=True), address

    monkeypatch.setattr(ModelServer, "get_request", accept)


def move_to_own_settings(cli, model, certificate_file):
    """Names the model by a made-up name in the CLI's own file, so that the CLI needs a tunnel."""
    home = Path(os.environ["HOME"])
    os.environ["NODE_EXTRA_CA_CERTS"] = os.environ["CODEX_CA_CERTIFICATE"] = str(certificate_file)
    moved = ("http://127.0.0.1", "https://model.test")
    if cli == "claude":
        url = os.environ.pop("ANTHROPIC_BASE_URL").replace(*moved)
        write(home / ".claude/settings.json", json.dumps({"env": {"ANTHROPIC_BASE_URL": url}}))
    else:
        provider = model.agent.pop("args")[-1].replace(*moved)
        write(home / ".codex/config.toml", f'model_provider = "scripted"\n{provider}\n')


@pytest.mark.real_agents
@pytest.mark.parametrize("model_host", ["loopback", "name"])
@pytest.mark.parametrize("cli", ["claude", "codex"])
def test_a_real_cli_reaches_its_model_and_its_commands_only_the_list(
    closed, server, resolver, tmp_path, monkeypatch, cli, model_host
):
    resolver.names["model.test"] = ["127.0.0.1"]
    turns = [{"shell": f"curl -sS {server.url}; curl -sS http://other.test/"}, {"text": "Done."}]
    with (
        scripted_model(cli, [{"turns": turns}], tmp_path) as model,
        only_environment(model.environment),
    ):
        if model_host == "name":
            serve_model_over_tls(monkeypatch, tmp_path / "ca.pem")
            move_to_own_settings(cli, model, tmp_path / "ca.pem")
        harness = AgentHarness(
            tmp_path,
            model.agent,
            sandbox_agents=True,
            agent_timeout=60,
            network_allow=[f"localhost:{server.port}"],
        )
        refused = []
        harness.agent.program.launcher.on_refusal = lambda each, _: refused.append(each.entry)
        result = harness.run()

    assert isinstance(result, Answer), result
    [output] = model.tool_results()
    assert "hello" in output and "refused other.test:80, as it is not in network_allow" in output
    assert f"may reach: localhost:{server.port}." in model.requests()
    assert refused == ["other.test"]
    assert set(resolver.asked) <= {"model.test"}
