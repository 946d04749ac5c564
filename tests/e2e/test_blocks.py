"""Each way in which an issue gets blocked, and how a person unblocks it."""

import pytest

from tests.harness import BAD_BUILD, GOOD_BUILD, claude_result, say, short_waits, ticket

ROUND_1 = ["1-plan-1", "1-build-1"]


@pytest.mark.parametrize(
    ("step", "script", "reason", "calls"),
    [
        ("plan", say("It is vague.\nPLAN: BLOCKED which format?"), "which format?", ["1-plan-1"]),
        ("plan", "echo broke >&2; exit 1", "failed 3 times", ["1-plan-1"] * 3),
        ("build", say("Which file do you mean?"), "Which file do you mean?", ROUND_1),
        ("build", "exit 3", "failed 3 times", ["1-plan-1", "1-build-1", "1-build-1", "1-build-1"]),
        (
            "review",
            say("VERDICT: PASS\nor it does not PASS"),
            "no verdict",
            [*ROUND_1, "1-review-1", "1-review-1"],
        ),
        (
            "review",
            "echo VERDICT: PASS; exit 1",
            "no verdict",
            [*ROUND_1, "1-review-1", "1-review-1"],
        ),
    ],
)
def test_an_agent_that_gives_no_usable_result_blocks_the_issue(
    user_machine, fake_github, step, script, reason, calls
):
    user_machine.add()
    user_machine.script(step, script)

    user_machine.loop("run", "--once", status=1)

    [comment] = user_machine.comments(1)
    assert reason in comment
    assert reason in user_machine.events("BLOCKED")[0]
    assert (user_machine.calls, fake_github.pulls) == (calls, {})


def test_a_builder_that_times_out_or_crashes_after_editing_costs_a_round_and_keeps_its_edits(
    user_machine, fake_github
):
    user_machine.configure(agent_timeout=3)
    user_machine.add()
    user_machine.script("1-build-1", "echo done > src/1; sleep 600")
    user_machine.script("1-build-2", "echo 'grep -q done src/1' > tests/test_1.sh; exit 1")
    user_machine.script("1-build-3", "echo All there already.")

    user_machine.drain()

    assert (user_machine.changed(1), user_machine.row(1)["round"]) == (
        ["src/1", "tests/test_1.sh"],
        3,
    )
    assert "cut off" in user_machine.prompt("1-build-2")


def test_failed_tests_get_two_reruns_when_the_builder_changes_nothing(user_machine, fake_github):
    flaky = user_machine.add()
    broken = user_machine.add()
    once = f"test -e {user_machine.stage}/ran || {{ touch {user_machine.stage}/ran; exit 1; }}"
    user_machine.script(f"{flaky}-build-1", f"{GOOD_BUILD}; {say(once)} > tests/test_00.sh")
    user_machine.script(f"{broken}-build-1", BAD_BUILD)
    user_machine.script("build", "echo The test is flaky.")

    user_machine.drain()

    assert user_machine.row(flaky)["state"] == "pr"
    assert "The test is flaky." in user_machine.comments(broken)[0]
    assert [text for text in user_machine.events("TEST") if text.startswith("#2")] == [
        "#2 round 1: fail",
        "#2 round 2: fail",
        "#2 round 2: fail",
    ]


def test_work_that_passed_its_tests_is_pushed_and_relabelling_goes_on_from_it(
    user_machine, fake_github
):
    user_machine.report_tokens(100)
    user_machine.configure(max_issue_tokens=150)
    user_machine.add()

    user_machine.drain()

    message = "used 200 tokens this run, over max_issue_tokens 150"
    [comment] = user_machine.comments(1)
    assert message in comment
    assert message in user_machine.events("BLOCKED")[0]
    assert "cache reads count" in comment
    assert "/tree/loop/issue-1" in comment
    assert (user_machine.calls, fake_github.pulls) == (ROUND_1, {})

    saved = fake_github.tip("loop/issue-1")
    user_machine.configure(max_issue_tokens=250)
    user_machine.script("build", claude_result("Nothing is missing."))
    user_machine.relabel(1)
    user_machine.drain()

    assert message in user_machine.prompt("1-plan-1")
    assert (
        user_machine.row(1)["state"],
        user_machine.row(1)["tokens"],
        fake_github.tip("loop/issue-1"),
    ) == (
        "pr",
        500,
        saved,
    )
    assert user_machine.checkouts == []


def test_the_advice_for_a_lockfile_block_works_as_written(user_machine, fake_github):
    user_machine.add()
    user_machine.script("build", f"{GOOD_BUILD}; echo six > uv.lock")
    user_machine.drain()
    assert "uv.lock" in user_machine.comments(1)[0]
    assert "on the base" in user_machine.comments(1)[0]
    assert not user_machine.events("TEST")
    assert not fake_github.tip("loop/issue-1")

    fake_github.commit("main", {"uv.lock": "six\n"})
    user_machine.relabel(1)
    user_machine.drain()

    assert user_machine.changed(1) == ["src/1", "tests/test_1.sh"]


def test_an_allowed_lockfile_change_is_set_up_anew_for_its_tests(user_machine, fake_github):
    user_machine.configure(
        allow_lockfile_changes=True, setup_command="cat uv.lock > installed || true"
    )
    user_machine.add()
    user_machine.script(
        "build", "echo six > uv.lock; echo 'grep -q six installed' > tests/test_1.sh"
    )

    user_machine.drain()

    assert user_machine.changed(1) == ["tests/test_1.sh", "uv.lock"]
    assert "Proven" in fake_github.pull_for(1).body


def test_a_secret_in_a_later_round_leaves_only_the_earlier_round_pushed(user_machine, fake_github):
    user_machine.add()
    user_machine.script("1-review-1", "echo VERDICT: FIX")
    user_machine.script(
        "1-build-2", "echo ghp_$(printf 'aB3%.0s' 1 2 3 4 5 6 7 8 9 10 11 12) > src/token"
    )

    user_machine.drain()

    assert user_machine.changed(1) == ["src/1", "tests/test_1.sh"]
    assert "src/token:1" in user_machine.comments(1)[0]


def test_dependencies_that_can_never_be_met_block_with_the_reason(user_machine, fake_github):
    cancelled = user_machine.add(labels=[])
    fake_github.close(cancelled, "not_planned")
    for other in (cancelled, 4, 3, 3):
        user_machine.add(body=ticket(extra=f"Depends on #{other}"))

    user_machine.drain()

    assert "was cancelled" in user_machine.row(2)["note"]
    assert "cycle: #3 → #4 → #3" in user_machine.row(3)["note"]
    assert (
        "**Blocked:** its dependencies form a cycle: #4 → #3 → #4\n" in user_machine.comments(4)[0]
    )
    assert user_machine.comments(4)[0].rstrip().endswith("not by a person")
    assert [(row["number"], row["waiting_on"]) for row in user_machine.status["queue"]] == [
        (5, ["#3"])
    ]
    assert user_machine.calls == []


@pytest.mark.parametrize("refusing", ["push", "pull"])
def test_a_permanent_error_blocks_with_its_cause_and_keeps_the_work(
    user_machine, fake_github, refusing
):
    user_machine.add()
    if refusing == "push":
        fake_github.protect("loop/*")
    else:
        fake_github.faults.inject("403", "POST .*/pulls$", times=None)

    user_machine.loop("run", "--drain", prelude=short_waits)

    assert ("declined" if refusing == "push" else "not accessible") in user_machine.comments(1)[0]
    assert bool(fake_github.tip("loop/issue-1")) == (refusing == "pull")
    assert user_machine.checkouts == ["worktrees/issue-1"]


def _break_the_title_of_issue_one():
    from factory.issues.pulls import commit_message

    title_for = commit_message.title_for
    commit_message.title_for = lambda task: title_for(task) if task.number != 1 else 1 / 0


def test_an_unexpected_exception_blocks_one_issue_and_the_pool_goes_on(user_machine, fake_github):
    user_machine.add()
    user_machine.add()

    user_machine.loop("run", "--drain", prelude=_break_the_title_of_issue_one)

    assert [user_machine.row(number)["state"] for number in (1, 2)] == ["blocked", "pr"]
    assert "ZeroDivisionError" in (user_machine.state / "issue-1" / "traceback.txt").read_text()
