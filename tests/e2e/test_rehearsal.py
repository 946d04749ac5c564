"""The loop's open pull requests, tested together."""

import json

from tests.harness import GOOD_BUILD, git, ticket

# Each passes alone. Together, the second one's test finds the first one's file.
FORBIDS_FILE_1 = GOOD_BUILD + '; echo "test ! -e src/1" > tests/test_without_1.sh'


def add_issues(user_machine, number):
    return [user_machine.add() for _ in range(number)]


def rehearsal(user_machine, status):
    return json.loads(user_machine.loop("rehearse", "--json", status=status).stdout)


def log_trees(user_machine):
    """Returns a function that lists the tree of each run of the suite outside an issue."""
    log = user_machine.stage / "trees"
    log.touch()
    note = f'[ -n "$LOOP_ISSUE" ] || git rev-parse "HEAD^{{tree}}" >> {log}'
    user_machine.configure(test_command=f"{note}; {user_machine.settings['test_command']}")
    return lambda: log.read_text().split()


def test_the_report_gives_the_order_that_was_tested(user_machine, fake_github):
    trees = log_trees(user_machine)
    add_issues(user_machine, 3)

    user_machine.drain()
    refs = fake_github.git("for-each-ref")
    found = rehearsal(user_machine, status=0)

    assert (found["base"], found["order"], found["clashes"]) == (
        fake_github.tip("main"),
        [1, 2, 3],
        [],
    )
    assert len(trees()) == 1
    assert "a merge order that was tested" in user_machine.loop("report").stdout
    assert fake_github.git("for-each-ref") == refs


def test_two_green_pull_requests_that_break_together_name_each_other(user_machine, fake_github):
    trees = log_trees(user_machine)
    add_issues(user_machine, 4)
    user_machine.script("3-build", FORBIDS_FILE_1)

    user_machine.drain()

    found = rehearsal(user_machine, status=1)
    assert [(clash["issues"], clash["kind"]) for clash in found["clashes"]] == [([1, 3], "tests")]
    assert found["order"] == [1, 2, 4]
    assert len(trees()) == len(set(trees()))
    first, second, third = (fake_github.pull_for(issue).number for issue in (1, 2, 3))
    assert f"clashes with #{third}" in "".join(user_machine.comments(first))
    assert f"clashes with #{first}" in "".join(user_machine.comments(third))
    assert user_machine.comments(second) == []
    assert "#1 and #3 fail the tests together" in user_machine.loop("report").stdout

    fake_github.close(third)
    assert rehearsal(user_machine, status=0)["clashes"] == []
    [comment] = user_machine.comments(first)
    assert "no longer clashes" in comment


def test_a_conflict_between_two_is_a_clash(user_machine):
    add_issues(user_machine, 2)
    user_machine.script("build", GOOD_BUILD + "; echo $LOOP_ISSUE > README.md")

    user_machine.drain()

    [clash] = rehearsal(user_machine, status=1)["clashes"]
    assert (clash["issues"], clash["kind"], clash["names"]) == ([1, 2], "conflict", ["README.md"])


def test_one_that_fails_on_a_moved_base_gets_a_follow_up(user_machine, fake_github):
    add_issues(user_machine, 2)
    user_machine.script("2-build", FORBIDS_FILE_1)
    user_machine.drain()

    fake_github.merge(fake_github.pull_for(1).number)
    user_machine.script("2-build", "rm tests/test_without_1.sh")
    user_machine.drain()

    assert "With it, the tests fail" in user_machine.prompt("2-build-2")
    assert "tests/test_without_1.sh" not in user_machine.changed(2)
    assert rehearsal(user_machine, status=0)["order"] == [2]


def test_a_red_base_is_no_clash(user_machine, fake_github):
    add_issues(user_machine, 1)
    user_machine.drain()
    fake_github.commit("main", {"src/0": "broken\n"}, "Break the base")

    user_machine.drain()

    assert "the base's own tests fail" in user_machine.refusal("rehearse")
    assert user_machine.events("FOLLOWUP") == []


def test_it_rehearses_before_the_time_is_up(user_machine):
    add_issues(user_machine, 1)
    user_machine.configure(rehearse=False)
    user_machine.drain()
    assert user_machine.events("REHEARSE") == []

    user_machine.configure(rehearse=True)
    user_machine.add()
    user_machine.script("review", "hold review; echo VERDICT: PASS")
    process = user_machine.start("run", "--for", "1h", prelude=time_is_up_during_the_review)
    user_machine.wait_until_held("review")
    user_machine.release("review")

    assert process.wait(60) == 0
    assert "with #1, #3 merged" in user_machine.events("REHEARSE")[-1]
    assert user_machine.events("END")[-1] == "--for 1h reached"


def time_is_up_during_the_review():
    from pathlib import Path

    from factory.engine import run_control

    end_reason = run_control.RunControl.end_reason
    run_control.RunControl.end_reason = lambda control: (
        "--for 1h reached" if Path("../stage/holding-review").exists() else end_reason(control)
    )


def test_the_local_trackers_branches_are_rehearsed(user_machine):
    user_machine.configure(tracker="local")
    (user_machine.root / "tickets").mkdir()
    for number in (1, 2):
        text = f"---\nlabels: [loop-ready, enhancement]\n---\n# A change\n\n{ticket()}"
        (user_machine.root / "tickets" / f"{number}.md").write_text(text)
    user_machine.script("2-build", FORBIDS_FILE_1)

    user_machine.drain()

    found = rehearsal(user_machine, status=1)
    assert found["base"] == git(user_machine.root, "rev-parse", "main")
    assert [clash["issues"] for clash in found["clashes"]] == [[1, 2]]


def test_a_set_up_that_fails_is_no_clash(user_machine):
    user_machine.configure(rehearse=False, setup_command=f"test ! -e {user_machine.stage}/down")
    add_issues(user_machine, 2)
    user_machine.drain()
    (user_machine.stage / "down").touch()

    assert "setup_command fails on the base too" in user_machine.refusal("rehearse")
