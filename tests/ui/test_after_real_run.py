"""`status`, `show` and `report`, on the state that a real loop leaves."""

from tests.harness import ticket
from tests.ui.sample_state import assert_in_order


def test_a_stack_a_merge_a_failed_follow_up_and_a_review_are_reported(user_machine, fake_github):
    user_machine.configure(stack_dependencies=True, max_workers=2, max_rounds=1)
    user_machine.add("Parent")
    user_machine.add("Child", ticket(extra="Depends on #1"))
    user_machine.add("Red CI")
    fake_github.commit("topic", {"src/9": "theirs\n"})
    theirs = fake_github.add_pull("topic", reviewers=["operator"])
    user_machine.script("pr-review", "echo Nothing to add.")
    user_machine.loop("run", "--drain", "--review")
    assert "It is stacked: it comes after #1." in user_machine.loop("show", "#2").stdout

    fake_github.merge(fake_github.pull_for(1).number, "squash")
    fake_github.check("loop/issue-3", "lint", "failure")
    user_machine.script("3-build", "echo wrong > src/3")
    user_machine.drain()

    report = user_machine.loop("report").stdout
    red = fake_github.pull_for(3).number
    assert_in_order(
        report,
        "2 pull requests to read, 1 merged.",
        "CI fails on #3",
        "Its CI fails: lint. Its follow-up (ci) needs you",
        "Merge the work on #2\n",
        "1. #2 Child",
        "- #3 Red CI",
        "#1 merged",
        f"#{theirs} posted",
    )
    assert "Unblock" not in report
    assert "after #1" not in report + user_machine.loop("show", 2).stdout
    assert_in_order(
        user_machine.loop("show", red).stdout,
        "#3 Red CI",
        f"pull/{red}",
        "comment `/loop`",
        "FAILED tests/test_3",
    )
    assert user_machine.loop("show", theirs).stdout == f"pull request #{theirs} reviewed: posted\n"
    assert f"pull/{red}: handed to a person" in user_machine.loop("status").stdout


def test_a_run_of_one_issue_leaves_the_other_skipped_tickets_in_the_report(user_machine):
    user_machine.add("Vague", "Make it nice.")
    user_machine.drain()
    user_machine.loop("run", "--issue", user_machine.add("Clear"))

    assert "#1 was skipped" in user_machine.loop("report").stdout
