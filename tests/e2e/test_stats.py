"""`loop stats` after real runs."""

import json
from datetime import timedelta

from tests.harness import BAD_BUILD, GOOD_BUILD, claude_result, git, ticket
from tests.released.saved import HERE, restore


def builders(user_machine, *names):
    rows = json.loads(user_machine.loop("stats", "--json").stdout)["builders"]
    return {row["name"]: tuple(row[name] for name in names) for row in rows}


def test_a_ladder(user_machine, fake_github):
    user_machine.report_tokens()
    agent = {"command": user_machine.command, "format": "claude"}
    strong = {**agent, "command": [*user_machine.command, "strong"]}
    user_machine.configure(
        agents={"cheap": agent, "strong": strong},
        agent="cheap",
        escalate_to=["strong"],
        max_rounds=1,
        rehearse=False,
    )
    build = f'if [ "$1" = strong ]; then {GOOD_BUILD}; else {BAD_BUILD}; fi'
    user_machine.script("build", f"{build}; {claude_result('Done.', cost=1)}")
    user_machine.add()
    user_machine.drain()
    fake_github.merge(2)
    user_machine.drain()

    names = ("tickets", "delivered", "merged", "blocked", "cost_usd", "usd_per_merge")
    assert builders(user_machine, *names) == {
        "cheap": (1, 0, 0, 0, 1.01, None),
        "strong": (1, 1, 1, 0, 1.01, 1.01),
    }
    assert "cheap: escalated for rounds (1)" in user_machine.loop("stats").stdout
    assert "--since" in user_machine.refusal("stats", "--since", "soon")


def test_the_local_trackers_merge_counts_with_no_loop_running(user_machine):
    user_machine.configure(tracker="local", rehearse=False)
    (user_machine.root / "tickets").mkdir()
    front = "---\ntitle: A change\nlabels: [bug, loop-ready]\n---\n"
    (user_machine.root / "tickets/1-change.md").write_text(front + ticket())
    user_machine.drain()
    names = ("delivered", "merged", "merged_untouched")
    assert builders(user_machine, *names) == {"command": (1, 0, 0)}
    assert "Merge the work on #1" in user_machine.loop("report").stdout

    git(user_machine.root, "merge", "--squash", "loop/issue-1")
    git(user_machine.root, "commit", "-m", "Take it")
    assert builders(user_machine, *names) == {"command": (1, 1, 1)}
    assert "Merge the work on #1" not in user_machine.loop("report").stdout


def test_the_first_releases_state(user_machine, fake_github):
    restore(user_machine, HERE / "b723b7d" / "github", timedelta(minutes=10))
    names = ("tickets", "delivered", "blocked")
    assert builders(user_machine, *names) == {
        "(not recorded)": (3, 1, 1),
        "(no builder)": (1, 0, 0),
    }
