"""Today's `loop` opens the state that each earlier release left, and carries on from it.

make.py says what that state holds.
These tests use only the command, so they import nothing from `factory`.
A failure here means that an upgrade would break: mend the source, never the saved state.
"""

import json
import re
from datetime import timedelta

import pytest

from tests.harness import GOOD_BUILD, claude_result, git
from tests.released.saved import HERE, releases, restore

DELIVERED, BLOCKED, CUT_IN_BUILD, CUT_IN_REVIEW, PULL = 1, 2, 3, 4, 5
WAITING = 3  # of the local tickets
WHOLE_RUN = ["plan", "build", "review"]


@pytest.fixture(params=releases())
def upgrade(request, user_machine):
    """Gives the machine a release's state for one tracker. By default no schedule is due yet."""

    def upgrade(tracker, age=timedelta(minutes=10)):
        restore(user_machine, HERE / request.param / tracker, age)
        user_machine.report_tokens(100)

    yield upgrade
    assert not list(user_machine.state.rglob("*.damaged*"))
    assert not user_machine.events("WARN") + user_machine.events("ERROR")


def as_json(user_machine, *args, status=0):
    return json.loads(user_machine.loop(*args, "--json", status=status).stdout)


def rows(user_machine):
    """Each issue's state and tokens, by its number."""
    issues = as_json(user_machine, "status")["issues"]
    return {row["number"]: (row["state"], row["tokens"]) for row in issues}


def assert_says(user_machine, command, *phrases):
    text = user_machine.loop(*command.split()).stdout
    assert [phrase for phrase in phrases if phrase not in text] == [], text


def carry_on(user_machine):
    user_machine.loop("resume")
    user_machine.drain()


def pulls_of(fake_github, number):
    return [
        pull.number for pull in fake_github.pulls.values() if pull.head == f"loop/issue-{number}"
    ]


def test_there_is_a_release_to_open():
    assert "b723b7d" in releases()


def test_status_show_and_report_tell_what_the_release_did(upgrade, user_machine, fake_github):
    upgrade("github")
    link = f"{fake_github.web}/acme/app/pull/{PULL}"

    assert rows(user_machine) == {
        DELIVERED: ("pr", 500),
        BLOCKED: ("blocked", 300),
        CUT_IN_BUILD: ("stopped", 100),
        CUT_IN_REVIEW: ("stopped", 200),
    }
    status = as_json(user_machine, "status")
    assert (status["running"], status["died"]) == (False, True)
    assert "loop pause" in status["paused"]["reason"]
    assert_says(
        user_machine, f"show {DELIVERED}", link, "run 2 (comment)", "review pass", "500 tokens"
    )
    assert_says(
        user_machine, f"show {BLOCKED}", "max_rounds 1", "The word is misspelt.", "300 tokens"
    )
    assert_says(user_machine, f"show {CUT_IN_REVIEW}", "plan, build, test pass, proof proven")
    assert_says(
        user_machine, "report --since 1h", link, "Unblock #2", "The old answer.", "1,300 tokens"
    )


def test_health_finds_only_what_the_kill_left_and_a_run_clears_that(upgrade, user_machine):
    upgrade("github")

    findings = as_json(user_machine, "health", status=1)["findings"]
    found = {(finding["code"], finding["subject"]) for finding in findings}
    assert found == {("D1", ".loop/lock.json"), ("F3", "#3"), ("F3", "#4")}

    carry_on(user_machine)
    assert as_json(user_machine, "health")["findings"] == []


def test_the_old_pause_and_the_old_spend_still_hold_the_agents(upgrade, user_machine):
    upgrade("github")
    user_machine.configure(max_daily_tokens=1300)

    user_machine.start("run")
    user_machine.until("paused by `loop pause`")
    user_machine.loop("resume")
    user_machine.until("max_daily_tokens 1300 is used up")

    assert user_machine.calls == []


def test_cut_off_runs_reach_a_pull_request_and_repeat_no_finished_step(
    upgrade, user_machine, fake_github
):
    upgrade("github")
    user_machine.script("build", f"cp src/3 found; {GOOD_BUILD}; {claude_result('Built.')}")

    carry_on(user_machine)

    assert user_machine.steps(CUT_IN_BUILD) == ["build", "review"]
    assert "Write the file." in user_machine.prompt("3-build-1")  # the old plan
    assert fake_github.git("show", "loop/issue-3:found") == "half"  # the old worktree
    assert user_machine.changed(CUT_IN_BUILD) == ["found", "src/3", "tests/test_3.sh"]
    assert user_machine.steps(CUT_IN_REVIEW) == ["review"]
    assert "by the release" in fake_github.git(
        "show", "loop/issue-4:src/4"
    )  # only in the old git store
    assert sum(text.startswith("#4 ") for text in user_machine.events("TEST")) == 1
    for number in (CUT_IN_BUILD, CUT_IN_REVIEW):
        assert len(pulls_of(fake_github, number)) == 1
        assert rows(user_machine)[number] == ("pr", 300)


def test_finished_work_is_left_alone(upgrade, user_machine, fake_github):
    upgrade("github")

    def seen():
        comments = [user_machine.comments(number) for number in (DELIVERED, BLOCKED, PULL)]
        return (
            comments,
            fake_github.pulls[PULL].body,
            fake_github.tip("loop/issue-1"),
            fake_github.tip("loop/issue-2"),
        )

    before = seen()
    carry_on(user_machine)

    assert seen() == before
    assert user_machine.steps(DELIVERED) == user_machine.steps(BLOCKED) == []


@pytest.mark.parametrize("way_back", ["relabel", "retry"])
def test_the_blocked_issue_is_taken_again(upgrade, user_machine, fake_github, way_back):
    upgrade("github")
    user_machine.script("2-build", f"echo mended >> src/2; {claude_result('Mended.')}")

    if way_back == "relabel":
        user_machine.relabel(BLOCKED)
    else:
        user_machine.loop("retry", BLOCKED)
    carry_on(user_machine)

    assert user_machine.steps(BLOCKED) == WHOLE_RUN
    assert fake_github.git("show", "loop/issue-2:src/2") == "done\nmended"  # on top of the old work
    assert len(pulls_of(fake_github, BLOCKED)) == 1
    assert fake_github.issues[BLOCKED].labels == {"enhancement"}
    assert rows(user_machine)[BLOCKED] == ("pr", 600)


def test_a_comment_on_the_old_pull_request_is_followed_up_once(upgrade, user_machine, fake_github):
    upgrade("github")
    user_machine.script("1-build", f"echo third >> src/1; {claude_result('Added a third line.')}")
    old_head, old_comments = fake_github.tip("loop/issue-1"), user_machine.comments(PULL)

    fake_github.comment(PULL, "/loop add a third line")
    carry_on(user_machine)
    user_machine.drain()

    assert user_machine.steps(DELIVERED) == ["build", "review"]
    so_far, _, to_do = user_machine.prompt("1-build-1").partition("# This is a follow-up")
    assert "add a third line" in to_do
    assert "add a second line" in so_far and "add a second line" not in to_do  # it was answered
    assert pulls_of(fake_github, DELIVERED) == [PULL]
    assert fake_github.git("rev-parse", "loop/issue-1^") == old_head
    *earlier, _request, answer = user_machine.comments(PULL)
    assert earlier == old_comments
    assert "Added a third line." in answer
    body = fake_github.pulls[PULL].body
    assert fake_github.tip("loop/issue-1")[:12] in body
    assert len(re.findall("<!-- loop-factory:", body)) == 1


def schedules(user_machine):
    """Each schedule's status, number of ticks and last answer, by its kind."""
    return {
        entry["kind"]: (entry["status"], entry["fired"], entry["last_tick"]["answer"])
        for entry in as_json(user_machine, "schedule", "list")
    }


def tick(user_machine):
    user_machine.script("schedule", claude_result("The new answer."))
    user_machine.loop("resume")
    user_machine.loop("schedule", "tick")


def test_schedules_keep_their_ticks_and_do_not_fire_early(upgrade, user_machine):
    upgrade("github")
    assert_says(user_machine, "schedule list", "loop every 1h", "errors: active, cron every 1h")

    tick(user_machine)

    assert user_machine.calls == []
    assert schedules(user_machine) == dict.fromkeys(
        ["loop", "cron"], ("active", 1, "The old answer.")
    )


def test_schedules_fire_once_when_they_are_due(upgrade, user_machine):
    upgrade("github", age=timedelta(minutes=70))

    tick(user_machine)
    tick(user_machine)

    assert schedules(user_machine) == dict.fromkeys(
        ["loop", "cron"], ("active", 2, "The new answer.")
    )
    assert_says(user_machine, "schedule show errors", "Look for errors.", "The old answer.")


def test_after_three_days_the_loop_ends_and_the_cron_goes_on(upgrade, user_machine):
    upgrade("github", age=timedelta(days=4))

    tick(user_machine)

    assert schedules(user_machine) == {
        "loop": ("completed", 1, "The old answer."),
        "cron": ("active", 2, "The new answer."),
    }


def test_local_tickets_are_reported_and_left_alone(upgrade, user_machine):
    upgrade("local")

    assert rows(user_machine) == {DELIVERED: ("pr", 300), BLOCKED: ("blocked", 100)}
    assert_says(user_machine, f"show {DELIVERED}", "pull-request.md", "review pass")
    assert_says(user_machine, f"show {BLOCKED}", "it names no file")
    assert_says(user_machine, "report --since 1h", "Unblock #2", "waits on #1", "400 tokens")
    assert as_json(user_machine, "health")["findings"] == []

    user_machine.drain()
    assert user_machine.calls == []
    assert [row["number"] for row in as_json(user_machine, "status")["queue"]] == [WAITING]


def test_local_tickets_go_on_after_a_merge_and_a_retry(upgrade, user_machine, fake_github):
    upgrade("local")

    git(user_machine.root, "merge", "--squash", "loop/issue-1")
    git(user_machine.root, "commit", "-m", "Take ticket 1")
    git(
        user_machine.root, "branch", "-D", "loop/issue-1"
    )  # so only the loop's record knows that work
    user_machine.loop("retry", BLOCKED)
    user_machine.drain()

    assert user_machine.steps(DELIVERED) == []
    for number in (BLOCKED, WAITING):
        assert user_machine.steps(number) == WHOLE_RUN
        assert git(user_machine.root, "show", f"loop/issue-{number}:src/{number}") == "done"
        assert rows(user_machine)[number][0] == "pr"
    assert not fake_github.log
