"""A scheduled prompt with `--edit`, through the real steps."""

import json
import signal

import pytest

from tests.harness import git, say
from tests.schedules.test_ticks import write_overdue_crons

BRANCH = "loop/schedule-tidy"
TIDY = {"name": "tidy", "interval": "1h", "prompt": "Tidy the notes.", "edit": True}


def tick(user_machine, script=None, *command, cron=TIDY, **options):
    """Makes the schedule due, and fires it. Returns its line in the log."""
    if script:
        user_machine.script("schedule", script)
    for earlier in user_machine.state.glob("crons/*/spec.json"):
        earlier.unlink()
    write_overdue_crons(user_machine.root, cron)
    user_machine.loop(*(command or ("schedule", "tick")), **options)
    return (user_machine.events("SCHEDULE") or [""])[-1]


def changed(fake_github):
    return fake_github.git("diff", "--name-only", f"main...{BRANCH}").split()


def test_ticks_add_to_one_pull_request_and_start_afresh_after_its_merge(user_machine, fake_github):
    (user_machine.root / "uncommitted").write_text("Mine.\n")
    first = "test ! -e uncommitted && echo a > a; " + say("Added a.\nCOMMIT: Add a")

    assert "NOTHING" in tick(user_machine, "echo NOTHING")
    assert not fake_github.pulls
    assert "/pull/1" in tick(user_machine, first)
    tick(user_machine, "test -e a && echo b > b; echo Added b.", "run", "--drain")

    [pull] = fake_github.pulls.values()
    assert changed(fake_github) == ["a", "b"] and not pull.draft
    assert "Added a." in pull.body and "Added b." in pull.body and "Closes" not in pull.body
    assert fake_github.git("log", "-1", "--format=%s", f"{BRANCH}^") == "Add a"
    assert [call.split("-")[1] for call in user_machine.calls].count("review") == 2
    assert not (user_machine.root / "a").exists() and user_machine.status["issues"] == []
    assert git(user_machine.root, "branch", "--list", "loop/*") == ""

    [item] = json.loads(user_machine.loop("report", "--json").stdout)["needs_you"]
    assert item["link"].endswith("/pull/1")

    fake_github.merge(pull.number, "squash")
    tick(user_machine, "echo c > c; echo Added c.")
    assert changed(fake_github) == ["c"]
    assert "Added a." not in fake_github.pulls[2].body


@pytest.mark.parametrize(
    ("script", "review", "why"),
    [
        ("echo x > loop.json", "PASS", "loop.json"),
        ("echo $LOOP_ROUND > src/0", "PASS", "the tests still fail"),
        ("echo $LOOP_ROUND > a", "FIX", "the review still asks for fixes"),
    ],
    ids=["gate", "tests", "review"],
)
def test_a_change_that_fails_a_check_is_not_pushed(user_machine, fake_github, script, review, why):
    user_machine.configure(max_rounds=2)
    user_machine.script("review", f"echo VERDICT: {review}")

    line = tick(user_machine, script)

    assert line.startswith("tidy failed") and why in line
    assert fake_github.tip(BRANCH) is None and not fake_github.log.writes


def test_what_a_person_closed_or_took_stays_so(user_machine, fake_github):
    tick(user_machine, "echo a > a")
    fake_github.label(1, "loop:hands-off")
    assert "left to a person" in tick(user_machine, "echo b > b")

    fake_github.comment(1, "Wrong approach.")
    fake_github.close(1)
    tick(user_machine, "echo c > c")
    assert changed(fake_github) == ["c"]
    assert "Wrong approach." in user_machine.prompt("-schedule-1")
    assert [pull.state for pull in fake_github.pulls.values()] == ["closed", "open"]

    fake_github.close(2)
    fake_github.commit(BRANCH, {"by-hand": "x"})
    tick(user_machine, "echo d > d")
    assert "by-hand" in changed(fake_github)


def test_a_set_up_that_fails_is_a_failed_tick(user_machine):
    user_machine.configure(setup_command="false")

    assert "failed: setup_command fails" in tick(user_machine, "echo a > a")


def test_it_reads_only_maintainers_text_from_github(user_machine, fake_github):
    fake_github.add_issue("An outsider's title", by="stranger")
    script = 'cp $(grep -o "/[^ ]*github.json" "$STAGE/prompt-$name") "$STAGE/seen"'

    tick(user_machine, script, cron=TIDY | {"github": True})

    seen = (user_machine.stage / "seen").read_text()
    assert [issue["number"] for issue in json.loads(seen)["issues"]] == [1]
    assert "outsider's" not in seen


def test_a_kill_around_the_push_repeats_no_agent_run(user_machine, fake_github):
    user_machine.configure(sandbox_agents=False, sandbox_commands=False)

    tick(user_machine, "echo a > a", status=-signal.SIGKILL, prelude=kill_before_opening)
    assert fake_github.tip(BRANCH) and not fake_github.pulls
    user_machine.loop("schedule", "tick")

    assert len(fake_github.pulls) == 1 and len(user_machine.calls) == 2


def kill_before_opening():
    import os

    from factory.trackers.github import pull_writes

    pull_writes.ensure_pull = lambda *_: os.kill(os.getpid(), signal.SIGKILL)


def test_on_the_local_tracker_it_becomes_a_branch(user_machine):
    user_machine.configure(tracker="local")
    (user_machine.root / "tickets").mkdir()

    tick(user_machine, "echo a > a")
    assert f"the branch {BRANCH}" in tick(user_machine, "echo b > b")

    assert git(user_machine.root, "diff", "--name-only", f"main...{BRANCH}").split() == ["a", "b"]
