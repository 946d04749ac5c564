"""Budgets in dollars, the ladder of builders, the fallback, and prompts that can be cached."""

import json
import os
import signal

import pytest

from factory.config.paths import Paths
from factory.issues.run.journal import read_runs
from tests.e2e.test_crashes import SHARDS, KillBefore
from tests.harness import (
    BAD_BUILD,
    GOOD_BUILD,
    UserMachine,
    claude_result,
    git,
    short_waits,
    ticket,
)
from tests.standin import GitHub

OUTAGE = "exit 75"


def use_agents(user_machine, *names, **settings):
    """Defines a scripted agent for each name. Scripts know which one runs them by `$1`."""
    agents = {
        name: {"command": [*user_machine.command, name], "format": "claude"} for name in names
    }
    user_machine.report_tokens()
    user_machine.configure(agents=agents, agent=names[0], rehearse=False, **settings)


def script_by_agent(user_machine, step, **scripts):
    """Each run is noted, for `ran`."""
    answer = claude_result("VERDICT: PASS" if step.endswith("review") else "Done.", cost=0.25)
    cases = "".join(f"{name}) {script} ;; " for name, script in scripts.items())
    user_machine.script(
        step, f'echo "$1" >> "$STAGE/ran-{step}"; case $1 in {cases} esac; {answer}'
    )


def ran(user_machine, step="build"):
    return (user_machine.stage / f"ran-{step}").read_text().split()


@pytest.mark.parametrize(
    ("failure", "tries", "account"),
    [
        (f"{BAD_BUILD}; touch litter", 2, "FAILED tests/test_1.sh"),
        ("true", 1, "the builder changed nothing"),
        ("exit 1", 3, "it failed 3 times"),
    ],
    ids=["rounds run out", "changes nothing", "keeps failing"],
)
def test_the_next_builder_gets_a_fresh_attempt(user_machine, fake_github, failure, tries, account):
    use_agents(user_machine, "cheap", "strong", escalate_to=["Strong"], max_rounds=2)
    script_by_agent(user_machine, "build", cheap=failure, strong=GOOD_BUILD)
    user_machine.add()

    user_machine.drain()

    assert ran(user_machine) == ["cheap"] * tries + ["strong"]
    assert user_machine.steps(1).count("plan") == 1
    assert account in user_machine.prompt("1-build-1")
    assert user_machine.changed(1) == ["src/1", "tests/test_1.sh"]
    assert "built by `strong`, after `cheap` failed" in fake_github.pull_for(1).body
    if "litter" in failure:
        [store] = user_machine.home.glob(".loop-factory/*/store.git")
        assert git(store, "show", "refs/kept/issue-1-attempt-1:src/1") == "wrong 2"

    fake_github.comment(fake_github.pull_for(1).number, "/loop Why?")
    user_machine.drain()
    assert ran(user_machine)[-2:] == ["strong", "strong"]


def test_the_top_of_the_ladder_blocks_and_a_gate_never_escalates(user_machine):
    use_agents(user_machine, "cheap", "strong", escalate_to=["strong"], max_rounds=1)
    script_by_agent(user_machine, "1-build", cheap=BAD_BUILD, strong=BAD_BUILD)
    script_by_agent(user_machine, "2-build", cheap="touch .env")
    user_machine.add()
    user_machine.add()

    user_machine.drain()

    assert (ran(user_machine, "1-build"), ran(user_machine, "2-build")) == (
        ["cheap", "strong"],
        ["cheap"],
    )
    assert [user_machine.row(number)["state"] for number in (1, 2)] == ["blocked", "blocked"]


def test_the_budget_covers_the_whole_ladder(user_machine):
    ladder = ["middle", "strong"]
    use_agents(user_machine, "cheap", *ladder, escalate_to=ladder, max_rounds=1, max_issue_usd=0.5)
    script_by_agent(user_machine, "build", cheap=BAD_BUILD, middle=BAD_BUILD, strong=GOOD_BUILD)
    user_machine.add()

    user_machine.drain()

    assert ran(user_machine) == ["cheap", "middle"]
    assert "spent $0.51 this run, of max_issue_usd 0.5" in user_machine.comments(1)[0]


def test_the_daily_dollars_pause_the_loop_and_outlast_it(user_machine):
    use_agents(user_machine, "cheap", max_daily_usd=0.02)
    user_machine.add()
    for _ in range(2):
        process = user_machine.start("run")
        user_machine.until(lambda: (user_machine.status.get("paused") or {}).get("reason"))
        assert "max_daily_usd 0.02" in user_machine.status["paused"]["reason"]
        user_machine.loop("stop")
        assert process.wait(60) == 0

    assert user_machine.steps(1) == ["plan", "build"]
    status = user_machine.loop("status").stdout
    assert "Spent in 24 h: $0.02" in status and "(200 tokens, $0.02)" in status
    assert "$0.02 of $0.02 in 24 h" in user_machine.loop("watch").stdout


def test_a_maintainers_label_chooses_the_builder(user_machine, fake_github):
    use_agents(user_machine, "cheap", "Strong")
    script_by_agent(user_machine, "build", cheap=GOOD_BUILD, Strong=GOOD_BUILD)
    fake_github.add_user("triager", "triage")
    for label, by in (("strong", "maintainer"), ("strong", "triager"), ("stron", "maintainer")):
        fake_github.label(user_machine.add(), f"loop:agent:{label}", by=by)

    user_machine.drain()

    assert ran(user_machine) == ["Strong", "cheap"]
    [comment] = user_machine.comments(3)
    assert "names no builder. The known ones are: cheap, Strong" in comment
    usage = json.loads((user_machine.state / "issue-1" / "usage.json").read_text())
    assert [run["agent"] for run in usage["runs"]] == ["cheap", "Strong", "cheap"]


def test_the_fallback_goes_on_with_the_edits_and_the_usual_agent_returns(user_machine):
    use_agents(user_machine, "usual", "spare", fallback_agent="spare")
    writes_test = 'echo "grep -q done src/1" > tests/test_1.sh'
    script_by_agent(
        user_machine, "1-build", usual=f"echo done > src/1; {OUTAGE}", spare=writes_test
    )
    script_by_agent(user_machine, "build", usual=GOOD_BUILD, spare=GOOD_BUILD)
    user_machine.add()
    process = user_machine.start("run", prelude=outage_ends_on_request)
    user_machine.until("PR #1")

    (user_machine.stage / "reset").touch()
    user_machine.add()
    user_machine.until(lambda: len(user_machine.events("PR")) == 2)
    user_machine.loop("stop")

    assert process.wait(60) == 0
    assert (ran(user_machine, "1-build"), ran(user_machine)) == (["usual", "spare"], ["usual"])
    assert user_machine.changed(1) == ["src/1", "tests/test_1.sh"]
    assert user_machine.events("PAUSE") == []


def outage_ends_on_request():
    """A `prelude` under which an outage lasts until the test makes the file `reset`."""
    from datetime import timedelta
    from pathlib import Path

    from factory.engine import agent_runs, outages, run_control
    from factory.model.clock import now
    from factory.model.retry import Backoff

    def clock():
        return now() + timedelta(hours=2 if Path("../stage/reset").exists() else 0)

    outages.OUTAGE_SECONDS = Backoff(first=3600, longest=3600)
    run_control.now = agent_runs.now = clock


def test_the_pool_pauses_only_when_both_are_out(user_machine):
    use_agents(user_machine, "usual", "spare", fallback_agent="spare")
    out = f'[ -e "$STAGE/back" ] || {OUTAGE}; {GOOD_BUILD}'
    script_by_agent(user_machine, "build", usual=out, spare=out)
    user_machine.add()
    process = user_machine.start("run", "--drain", prelude=short_waits)

    user_machine.until("and its fallback")
    (user_machine.stage / "back").touch()

    assert process.wait(60) == 0
    assert user_machine.row(1)["state"] == "pr"


def test_a_limit_on_the_builder_holds_no_review_by_another_agent(user_machine, fake_github):
    use_agents(user_machine, "builder", "judge", review_agent="judge", max_workers=2)
    script_by_agent(user_machine, "1-build", builder=f"hold first; {GOOD_BUILD}")
    script_by_agent(user_machine, "2-build", builder=f"hold second; {OUTAGE}")
    user_machine.add()
    user_machine.add()
    user_machine.start("run", prelude=outage_ends_on_request)
    user_machine.wait_until_held("first")
    user_machine.release("second")
    user_machine.until("PAUSE")

    user_machine.release("first")

    user_machine.until("PR #1")
    assert user_machine.status["paused"]


def test_an_issue_whose_own_builder_is_out_frees_its_worker(user_machine, fake_github):
    use_agents(user_machine, "cheap", "strong")
    out = f'[ -e "$STAGE/reset" ] || {OUTAGE}; {GOOD_BUILD}'
    script_by_agent(user_machine, "build", cheap=GOOD_BUILD, strong=out)
    fake_github.label(user_machine.add(), "loop:agent:strong")
    user_machine.add()
    process = user_machine.start("run", "--drain", prelude=outage_ends_on_request)

    user_machine.until("PR #2")
    user_machine.until("waits for its agent")
    assert "exit 75" in user_machine.status["paused"]["reason"]
    (user_machine.stage / "reset").touch()

    assert process.wait(60) == 0
    assert ran(user_machine) == ["strong", "cheap", "strong"]
    assert user_machine.row(1)["state"] == "pr"


def test_what_is_the_same_for_every_issue_opens_each_prompt(user_machine, fake_github):
    fake_github.commit("main", {"AGENTS.md": "Keep it tidy.\n"})
    user_machine.add("First", ticket(paths=["src/1"]))
    user_machine.add("Second", ticket(paths=["src/2"]), labels=("loop-ready", "chore"))

    user_machine.drain()

    for step in ("plan", "build", "review"):
        shared = os.path.commonprefix([user_machine.prompt(f"{n}-{step}-1") for n in (1, 2)])  # noqa: RUF071
        assert "# Your role" in shared and "Keep it tidy." in shared
        assert shared.endswith('<ticket number="')


def escalation(folder, kill_at):
    with GitHub(folder) as fake_github:
        user_machine = UserMachine(folder, fake_github)
        use_agents(user_machine, "cheap", "strong", escalate_to=["strong"], max_rounds=1)
        user_machine.configure(sandbox_agents=False, sandbox_commands=False, max_followups=0)
        script_by_agent(
            user_machine, "build", cheap=f"{BAD_BUILD}; touch litter", strong=GOOD_BUILD
        )
        user_machine.add()
        listing = folder / "effects"
        first = user_machine.loop(
            "run", "--drain", status=None, prelude=KillBefore(kill_at, listing)
        )
        if kill_at >= 0:
            assert first.returncode == -signal.SIGKILL
            user_machine.drain()
        runs = read_runs(Paths(user_machine.root), 1)
        return listing.read_text().splitlines(), {
            "files": user_machine.changed(1),
            "cheap builds": ran(user_machine).count("cheap"),
            "steps": [[record.step for record in run.records] for run in runs],
            "spent": runs[-1].spent,
            "checkouts": user_machine.checkouts,
        }


@pytest.mark.parametrize(
    "shard", [0, *(pytest.param(n, marks=pytest.mark.full_size) for n in range(1, SHARDS))]
)
def test_a_kill_during_an_escalation_changes_nothing(tmp_path, shard):
    effects, undisturbed = escalation(tmp_path / "undisturbed", -1)
    assert undisturbed["files"] == ["src/1", "tests/test_1.sh"]

    first = effects.index("os.rename test-output.txt")
    last = effects.index("os.rename usage.json", first)  # the next builder has answered
    for point in range(first + shard, last, SHARDS):
        _, state = escalation(tmp_path / str(point), point)
        assert state == undisturbed, f"killed before {effects[point]!r} ({point})"


def test_a_builder_that_crashes_on_every_ticket_escalates_each(user_machine):
    use_agents(user_machine, "cheap", "strong", escalate_to=["strong"])
    script_by_agent(user_machine, "build", cheap="exit 1", strong=GOOD_BUILD)
    user_machine.add()
    user_machine.add()

    user_machine.drain()

    assert ran(user_machine) == ["cheap"] * 5 + ["strong", "cheap", "strong"]


def test_a_takeover_gets_the_last_attempt_that_changed_something(user_machine):
    use_agents(user_machine, "cheap", "strong", escalate_to=["strong"], max_rounds=1)
    script_by_agent(user_machine, "build", cheap=BAD_BUILD, strong="true")
    user_machine.add()
    user_machine.drain()

    user_machine.loop("takeover", 1)

    assert "`cheap` failed too" in user_machine.comments(1)[0]
    assert git(user_machine.root, "show", "loop/issue-1:src/1") == "wrong 1"
