"""Ticks, with real agent processes in real checkouts."""

import json
import os
from datetime import timedelta

import pytest
import time_machine

from factory.model.clock import iso, now
from tests.harness import GOOD_BUILD, claude_result, git
from tests.scripted_model import scripted_model

HOURLY = {"name": "errors", "interval": "1h", "prompt": "Look at the errors."}


def write_overdue_crons(root, *crons):
    """A cron with no spec is timed from the file's last change, which this sets 5 hours back."""
    (root / "config.json").write_text(json.dumps({"crons": crons}))
    os.utime(root / "config.json", (0, now().timestamp() - 5 * 3600))


def test_a_tick_reads_the_base_in_a_checkout_that_is_thrown_away(clone):
    git(clone.root, "switch", "--quiet", "-c", "draft")
    (clone.root / "note").write_text("on a draft\n")
    git(clone.root, "commit", "--quiet", "-am", "Draft")
    clone.agent(
        'echo "$LOOP_STEP $(cat note), $(grep -c "Look at the errors")"; echo changed > note'
    )
    write_overdue_crons(clone.root, HOURLY | {"sees": "commit"})
    clone.schedule("tick")
    assert clone.schedule("tick").out == "No tick is due.\n"
    [tick] = clone.history("tick")
    assert tick["id"] == "errors"
    assert tick["result"] == "answer"
    assert tick["answer"] == "schedule on main, 1"
    assert (clone.root / "note").read_text() == "on a draft\n"
    assert not list(clone.home.glob(".loop-factory/*/schedules/ticks/*"))
    assert not (clone.state / "status.json").exists()

    assert "schedule on main, 1" in clone.loop("status").out
    assert "schedule on main, 1" in clone.loop("report").out
    [row] = json.loads(clone.loop("status", "--json").out)["schedules"]
    assert row["id"] == "errors"
    assert row["fired"] == 1
    assert row["last_tick"]["result"] == "answer"

    clone.configure(base="trunk")  # the clone has no such branch, so the tick reads HEAD
    write_overdue_crons(clone.root, HOURLY | {"name": "other", "sees": "commit"})
    clone.schedule("tick")
    assert clone.history("tick")[-1]["answer"] == "schedule on a draft, 1"


def test_every_result_but_nothing_sends_a_notification(clone):
    clone.agent("""
        case $(tail -1) in
            Quiet.) echo '**NOTHING**';;
            Crash.) exit 3;;
            *) echo NOTHING works;;
        esac
    """)
    too_late = iso(now() - timedelta(minutes=11))
    write_overdue_crons(
        clone.root,
        {"name": "late", "type": "once", "fire_at": too_late, "prompt": "Call back."},
        HOURLY | {"name": "quiet", "prompt": "Quiet."},
        HOURLY | {"name": "crash", "prompt": "Crash."},
        HOURLY | {"name": "loud", "prompt": "Loud."},
    )
    clone.schedule("tick")

    results = {tick["id"]: tick["result"] for tick in clone.history("tick")}
    assert results == {"quiet": "nothing", "crash": "failed", "loud": "answer"}
    notified = [event["text"] for event in clone.history("SCHEDULE") if event["notify"]]
    sent = sorted(text.partition(":")[0] for text in notified)
    assert sent == ["crash failed", "late missed", "loud"]
    assert "Call back." not in clone.crons.read_text()


def test_a_pause_an_outage_and_the_budget_each_delay_a_tick(clone):
    clone.configure(
        agent={"command": ["sh", str(clone.script)], "format": "claude"}, max_daily_tokens=100
    )
    write_overdue_crons(clone.root, HOURLY)

    clone.loop("pause")
    assert "paused by" in clone.schedule("tick").out
    clone.loop("resume")

    clone.agent("exit 75")
    clone.schedule("tick")
    with time_machine.travel(now() + timedelta(seconds=31)):
        clone.schedule("tick")
    with time_machine.travel(now() + timedelta(seconds=62)):
        assert "exit 75" in clone.schedule("tick").out  # the wait has doubled
    assert clone.history("tick") == []
    assert len(clone.history("USAGE")) == 2  # the third call ran no agent

    clone.agent(claude_result("Two errors.", tokens=100))
    with time_machine.travel(now() + timedelta(seconds=92)):
        clone.schedule("tick")
        write_overdue_crons(clone.root, HOURLY | {"name": "other"})
        assert "max_daily_tokens" in clone.schedule("tick").out
    assert [tick["id"] for tick in clone.history("tick")] == ["errors"]


def test_an_invalid_cron_does_not_delay_the_others(clone):
    write_overdue_crons(clone.root, HOURLY | {"name": "bad", "interval": "often"}, HOURLY)
    assert "cron 1: the interval 'often'" in clone.refusal("schedule", "tick")
    assert [tick["id"] for tick in clone.history("tick")] == ["errors"]


def test_processes_side_by_side_fire_each_tick_once(user_machine):
    user_machine.script("schedule", "hold tick; echo Two errors.")
    write_overdue_crons(user_machine.root, HOURLY)
    scheduler = user_machine.start("schedule", "run")
    user_machine.wait_until_held("tick")
    issue = user_machine.add()
    user_machine.script("build", f"hold build; {GOOD_BUILD}; echo '{{}}' > config.json")
    loop = user_machine.start("run")
    user_machine.wait_until_held("build")
    user_machine.loop("schedule", "tick")
    user_machine.release("tick")
    user_machine.until("errors: Two errors.")
    assert user_machine.calls.count("-schedule-1") == 1
    assert user_machine.status["pid"] == loop.pid

    scheduler.kill()
    scheduler.wait()
    registered = user_machine.loop("schedule", "at", "1s", "Remind me.", "--name", "soon")
    assert "nothing is running" not in registered.stderr
    user_machine.until("soon: Two errors.")  # although the only worker is busy
    user_machine.release("build")
    user_machine.until(f"BLOCKED #{issue}")
    assert "config.json" in user_machine.comments(issue)[0]

    scheduler = user_machine.start("schedule", "run")
    user_machine.until(f"as pid {scheduler.pid}")
    user_machine.loop("stop")
    assert loop.wait(30) == 0
    assert scheduler.wait(30) == 0
    assert not list(user_machine.state.glob("beside/*"))


def test_drain_fires_what_is_due_and_a_bad_cron_does_not_stop_the_queue(user_machine):
    user_machine.script("schedule", "echo Two errors.")
    write_overdue_crons(user_machine.root, HOURLY | {"interval": "1s"}, {"name": "bad"})
    issue = user_machine.add()
    user_machine.drain()

    assert user_machine.row(issue)["state"] == "pr"
    assert user_machine.events("SCHEDULE") == ["errors: Two errors."]
    assert sum("cron 2" in line for line in user_machine.events("WARN")) == 1


@pytest.mark.real_agents
def test_the_real_claude_reads_and_runs_only_what_is_granted(user_machine, tmp_path):
    turns = [
        {"shell": "sh run-tests tests/test_0.sh"},
        {"shell": "touch made && ls made"},
        {"text": "All is green."},
    ]
    usage = {"usage": {"input": 100, "output": 1}}
    script = [{"match": HOURLY["prompt"], "turns": [turn | usage for turn in turns]}]
    write_overdue_crons(user_machine.root, HOURLY | {"allow": ["sh run-tests"]})
    with scripted_model("claude", script, tmp_path) as model:
        user_machine.env = model.environment
        user_machine.configure(agent=model.agent)
        user_machine.loop("schedule", "tick")
    granted, other = model.tool_results()
    assert granted == "1 passed"
    assert other != "made"
    [tick] = json.loads(user_machine.loop("schedule", "show", "errors", "--json").stdout)["ticks"]
    assert {"result": "answer", "answer": "All is green.", "tokens": 303}.items() <= tick.items()
