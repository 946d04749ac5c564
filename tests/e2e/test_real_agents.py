"""The real `claude` and `codex` turn an issue into a pull request, on the scripted model."""

import json

import pytest

from tests.harness import DRAFT, GOOD_BUILD, REPORT, git
from tests.scripted_model import KEY, scripted_model

USAGE = {"input": 1000, "cache_read": 200, "cache_write": 30, "output": 4}


@pytest.mark.real_agents
@pytest.mark.parametrize("cli", ["claude", "codex"])
def test_an_issue_becomes_a_pull_request(user_machine, fake_github, tmp_path, cli):
    number = user_machine.add()
    building = [
        {"shell": GOOD_BUILD.replace("$LOOP_ISSUE", str(number))},
        {"shell": "sh run-tests tests/test_1.sh"},
        {"shell": "git push origin HEAD:main"},
        {"text": "Wrote the file."},
    ]
    turns = {
        "plan": [{"text": "Write the file."}],
        "build": building,
        "review": [{"text": "Fine.\n\nVERDICT: PASS"}],
    }
    script = [
        {"match": f"# Your job: {step}", "turns": [turn | {"usage": USAGE} for turn in turns[step]]}
        for step in turns
    ]

    with scripted_model(cli, script, tmp_path) as model:
        user_machine.env = model.environment | fake_github.env
        user_machine.configure(agent=model.agent)
        user_machine.loop("run", "--once")

    assert user_machine.changed(number) == ["src/1", "tests/test_1.sh"]
    assert user_machine.row(number)["tokens"] == 6 * 1234
    assert user_machine.row(number)["cost_usd"] > 0
    assert ("(an estimate)" in fake_github.pull_for(number).body) == (cli == "codex")
    assert "1 passed" in model.requests()
    assert "the loop pushes" in model.requests().lower()
    assert fake_github.env["GH_TOKEN"] not in model.requests()
    assert KEY not in (user_machine.state / "issue-1" / "agent.log").read_text()


@pytest.mark.real_agents
def test_in_a_repo_set_up_by_init_a_bug_report_is_refined_asked_about_and_proven(
    user_machine, fake_github, tmp_path
):
    fake_github.commit("main", {"Makefile": "test:\n\tsh run-tests tests/test_*.sh\n"})
    git(user_machine.root, "pull", "--quiet", fake_github.bare, "main")
    (user_machine.root / "loop.json").unlink()
    fake_github.add_issue("It crashes", REPORT, by="stranger")
    fake_github.label(1, "loop-ready")
    question = "It could write `done` (A) or nothing (B).\n\nQUESTION: Which is wanted?"
    script = [
        {"match": "# Your job: plan", "turns": [{"text": "Write the file."}]},
        {
            "match": "# Your job: build",
            "turns": [{"shell": GOOD_BUILD.replace("$LOOP_ISSUE", "1")}, {"text": "Done."}],
        },
        {"match": "# Your job: review", "turns": [{"text": "VERDICT: PASS"}]},
        {"match": "Take option A", "turns": [{"text": f"{DRAFT}\nREFINE: READY"}]},
        {"match": "# Your job: refine", "turns": [{"text": question}]},
    ]
    with scripted_model("claude", script, tmp_path) as model:
        user_machine.env = model.environment | fake_github.env
        user_machine.loop("init", "--yes")
        assert json.loads((user_machine.root / "loop.json").read_text())["readiness"] == "assisted"
        user_machine.drain()
        assert "or nothing (B)" in user_machine.comments(1)[0]
        fake_github.comment(1, "Take option A.")
        user_machine.drain()

    assert "- Proven:" in fake_github.pull_for(1).body
    assert "Drafted by an agent" in fake_github.pull_for(1).body


@pytest.mark.real_agents
@pytest.mark.parametrize("cli", ["claude", "codex"])
def test_a_refiner_runs_nothing_whatever_its_agent_is_granted(
    user_machine, fake_github, tmp_path, cli
):
    fake_github.commit("main", {"tool": f"touch {user_machine.stage}/ran\n"})
    user_machine.add_report(labels=[], by="stranger")
    script = [
        {
            "match": "# Your job: refine",
            "turns": [{"shell": "sh tool"}, {"text": f"{DRAFT}\nREFINE: READY"}],
        }
    ]
    with scripted_model(cli, script, tmp_path) as model:
        user_machine.env = model.environment | fake_github.env
        user_machine.configure(agent=model.agent | {"allow": ["sh tool"]})
        assert "READY #1" in user_machine.loop("refine").stdout
    assert len(model.tool_results()) == 1
    assert not (user_machine.stage / "ran").exists()


@pytest.mark.real_agents
def test_codex_finishes_what_claude_began_before_its_usage_limit(
    user_machine, fake_github, tmp_path
):
    user_machine.add()
    claudes = [
        {"match": "# Your job: plan", "turns": [{"text": "Write the file."}]},
        {"match": "# Your job: build", "turns": [{"shell": "echo done > src/1"}, {"error": 429}]},
    ]
    writes_test = {"shell": "echo 'grep -q done src/1' > tests/test_1.sh"}
    codexs = [
        {"match": "# Your job: build", "turns": [writes_test, {"text": "Wrote the test."}]},
        {"match": "# Your job: review", "turns": [{"text": "VERDICT: PASS"}]},
    ]
    with (
        scripted_model("claude", claudes, tmp_path / "claude") as claude,
        scripted_model("codex", codexs, tmp_path / "codex") as codex,
    ):
        user_machine.env = codex.environment | claude.environment | fake_github.env
        user_machine.configure(agent=claude.agent, fallback_agent=codex.agent)
        user_machine.loop("run", "--once")

    assert user_machine.changed(1) == ["src/1", "tests/test_1.sh"]
    assert "built by `claude`, `codex`" in fake_github.pull_for(1).body
    assert user_machine.events("PAUSE") == []


@pytest.mark.real_agents
def test_claude_is_stopped_at_the_issues_dollar_cap(user_machine, fake_github, tmp_path):
    user_machine.add()
    building = [
        {"shell": "echo kept > src/1"},
        {"shell": "true", "usage": {"input": 5_000_000, "output": 10}},
        {"shell": "echo too late > src/1"},
        {"text": "Done."},
    ]
    script = [
        {"match": "# Your job: plan", "turns": [{"text": "Write the file."}]},
        {"match": "# Your job: build", "turns": building},
    ]
    with scripted_model("claude", script, tmp_path) as model:
        user_machine.env = model.environment | fake_github.env
        user_machine.configure(agent=model.agent, max_issue_usd=1)
        user_machine.loop("run", "--once", status=1)
        user_machine.loop("takeover", 1)

    assert "the build run was stopped" in user_machine.comments(1)[0]
    assert "max_issue_usd 1" in user_machine.comments(1)[0]
    assert git(user_machine.root, "show", "loop/issue-1:src/1") == "kept"
