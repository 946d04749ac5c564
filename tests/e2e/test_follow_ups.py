"""Follow-ups on the loop's open pull requests: failing CI, feedback, conflicts and stacks."""

import shutil

import pytest

from factory.trackers.protocol import FULL_POLL_INTERVAL
from tests.harness import GOOD_BUILD, ticket

BRANCH = "loop/issue-1"


@pytest.fixture
def pull(user_machine, fake_github):
    """The open pull request of issue 1."""
    user_machine.add()
    user_machine.drain()
    (user_machine.stage / "calls").unlink()
    return fake_github.pull_for(1)


def test_failing_ci_is_followed_up_to_the_cap_then_one_comment_hands_it_over(
    user_machine, fake_github, pull
):
    user_machine.configure(max_followups=2)
    user_machine.script("build", "echo more >> src/1")
    fake_github.check("main", "old trouble", "failure")
    fake_github.check(BRANCH, "old trouble", "failure")
    user_machine.drain()
    assert user_machine.calls == []

    for _ in range(4):
        fake_github.check(
            BRANCH, "lint", "failure", log="noise\n" * 5000 + "error: src/1 is too short\n"
        )
        user_machine.drain()

    assert user_machine.calls == ["1-build-1", "1-review-1"] * 2
    assert "error: src/1 is too short" in user_machine.prompt("1-build-1")
    assert fake_github.git("rev-list", "--count", f"main..{BRANCH}") == "3"
    [comment] = user_machine.comments(pull.number)
    assert "max_followups 2" in comment
    assert ("Wrote the file." in pull.body, fake_github.tip(BRANCH)[:12] in pull.body) == (
        True,
        True,
    )
    assert (
        user_machine.row(1)["state"],
        fake_github.issues[1].labels,
        user_machine.comments(1),
    ) == (
        "pr",
        {"enhancement"},
        [],
    )

    fake_github.comment(pull.number, "/loop try once more")
    user_machine.drain()
    fake_github.check(BRANCH, "lint", "failure")
    user_machine.drain()
    assert len(user_machine.calls) == 8


def test_a_head_with_no_checks_yet_may_still_get_them(user_machine, fake_github, pull):
    user_machine.configure(poll_seconds=0.01)
    user_machine.script("build", "echo more >> src/1")
    fake_github.log.clear()
    user_machine.start("run")
    user_machine.until(lambda: polls(fake_github) > FULL_POLL_INTERVAL)

    fake_github.check(BRANCH, "deploy", "failure", summary="No room for src/1", kind="status")
    user_machine.until("FOLLOWUP #1 ci: updated")

    assert "No room for src/1" in user_machine.prompt("1-build-1")


def test_all_pending_feedback_is_one_run_answered_once_and_before_new_issues(
    user_machine, fake_github, pull
):
    fake_github.review(
        pull.number, "CHANGES_REQUESTED", "Say more.", comments=[("src/1", 1, "Why done?")]
    )
    fake_github.comment(pull.number, "/loop and add a line <!-- hidden order -->", by="operator")
    fake_github.comment(pull.number, "/loop a stranger's order", by="stranger")
    fake_github.comment(pull.number, "Just chatting.")
    fake_github.review(pull.number, "APPROVED", comments=[("src/1", 1, "A compliment.")])
    fake_github.edit(pull.number, title="A person's better title")
    new = user_machine.add()
    user_machine.script("1-build", "echo more >> src/1; echo Added the line.")

    user_machine.drain()
    shutil.rmtree(user_machine.state)
    user_machine.drain()

    assert user_machine.calls[:3] == ["1-build-1", "1-review-1", f"{new}-plan-1"]
    assert len(user_machine.calls) == 5
    for prompt in (user_machine.prompt("1-build-1"), user_machine.prompt("1-review-1")):
        assert all(
            said in prompt for said in ("Say more.", "Why done?", "src/1:1", "and add a line")
        )
        assert "hidden order" not in prompt and "stranger's order" not in prompt
        to_do = prompt.partition("# This is a follow-up")[2]
        assert "chatting" not in to_do and "compliment" not in to_do
    [reply] = user_machine.comments(pull.number)[3:]
    assert "Added the line." in reply
    assert fake_github.tip(BRANCH)[:12] in reply
    assert pull.title == "A person's better title"


def test_a_question_needs_no_diff_and_a_strangers_later_edit_stays_out(
    user_machine, fake_github, pull
):
    head = fake_github.tip(BRANCH)
    shutil.rmtree(user_machine.state)
    fake_github.tick()
    fake_github.edit(1, body="A stranger's new orders.", by="stranger")
    fake_github.comment(pull.number, "/loop why this way?")
    user_machine.script("build", "echo Because it is simplest.")

    user_machine.drain()
    user_machine.drain()

    assert (user_machine.calls, fake_github.tip(BRANCH)) == (["1-build-1"], head)
    assert "Because it is simplest." in user_machine.comments(pull.number)[1]
    assert "new orders" not in user_machine.prompt("1-build-1")


def test_a_follow_up_that_fails_pushes_nothing_and_says_so_once(user_machine, fake_github, pull):
    head = fake_github.tip(BRANCH)
    user_machine.configure(max_rounds=1)
    fake_github.comment(pull.number, "/loop go on")
    user_machine.script("build", "echo more >> src/1")
    user_machine.script("review", "echo Wrong.; echo VERDICT: FIX")

    user_machine.drain()
    user_machine.drain()

    assert (len(user_machine.calls), fake_github.tip(BRANCH)) == (2, head)
    [_, comment] = user_machine.comments(pull.number)
    assert "This needs a person" in comment


def test_a_conflict_with_the_base_is_merged_in_and_resolved_while_the_loop_idles(
    user_machine, fake_github, pull
):
    head = fake_github.tip(BRANCH)
    user_machine.configure(poll_seconds=0.02)
    user_machine.script(
        "build", "test $LOOP_ROUND = 1 && echo half >> src/1 || echo done, theirs > src/1"
    )
    user_machine.start("run")
    user_machine.until(lambda: len(user_machine.events("IDLE")) == 2)

    fake_github.commit("main", {"src/1": "theirs\n", "uv.lock": "the base's own change\n"})
    user_machine.until("FOLLOWUP #1 conflict: updated")

    assert fake_github.git("log", "-1", "--format=%P", BRANCH).split() == [
        head,
        fake_github.tip("main"),
    ]
    assert fake_github.git("show", f"{BRANCH}:src/1") == "done, theirs"
    assert "Conflict markers are left in src/1" in user_machine.prompt("1-build-2")
    assert user_machine.comments(pull.number) == []


def test_a_conflict_in_a_lockfile_goes_to_a_person(user_machine, fake_github, pull):
    fake_github.commit(BRANCH, {"uv.lock": "one\n"})
    for text in ("two\n", "three\n"):
        fake_github.commit("main", {"uv.lock": text})
        user_machine.drain()

    [comment] = user_machine.comments(pull.number)
    assert "uv.lock" in comment
    assert user_machine.calls == []


def test_a_pull_request_that_is_closed_meanwhile_is_never_reopened(user_machine, fake_github, pull):
    user_machine.configure(poll_seconds=600)
    fake_github.comment(pull.number, "/loop more")
    user_machine.script("build", "hold build; echo more >> src/1")
    loop = user_machine.start("run", "--drain")
    user_machine.wait_until_held("build")
    fake_github.close(pull.number)
    user_machine.release("build")

    assert loop.wait(60) == 0
    user_machine.drain()
    assert (
        len(fake_github.pulls),
        pull.state,
        fake_github.git("rev-list", "--count", f"main..{BRANCH}"),
    ) == (
        1,
        "closed",
        "1",
    )
    assert [entry["number"] for entry in user_machine.history if entry["event"] == "closed"] == [1]


def test_follow_ups_can_be_turned_off_and_leave_other_peoples_pull_requests_alone(
    user_machine, fake_github, pull
):
    fake_github.commit("loop/issue-7", {"src/7": "theirs\n"})
    theirs = fake_github.add_pull("loop/issue-7")
    fake_github.comment(theirs, "/loop go")
    user_machine.drain()
    user_machine.configure(max_followups=0)
    fake_github.comment(pull.number, "/loop go")
    fake_github.check(BRANCH, "lint", "failure")
    user_machine.drain()

    assert user_machine.calls == []


def chain(user_machine, length):
    """Queues issues that each depend on the one before. Returns their numbers.

    All of them rewrite the same line, so a squash merge of one causes a conflict in the next.
    """
    user_machine.configure(stack_dependencies=True, max_workers=2)
    user_machine.script("build", f"{GOOD_BUILD}; echo version $LOOP_ISSUE > VERSION")
    return [
        user_machine.add(body=ticket(extra=f"Depends on #{n}" if n else "")) for n in range(length)
    ]


def test_a_chain_of_five_is_stacked_in_one_run_and_merges_in_order_by_squash(
    user_machine, fake_github
):
    numbers = chain(user_machine, 5)
    user_machine.start("run")
    user_machine.until("PR #5")
    pulls = [fake_github.pull_for(number) for number in numbers]
    assert [pull.base for pull in pulls] == ["main", *(pull.head for pull in pulls[:-1])]
    assert f"Merge #{pulls[0].number} first" in pulls[1].body
    paid = len(user_machine.calls)

    for number, pull in zip(numbers, pulls, strict=True):
        user_machine.until(lambda pull=pull: pull.base == "main")
        assert user_machine.changed(number) == [
            "VERSION",
            f"src/{number}",
            f"tests/test_{number}.sh",
        ]
        assert " first." not in pull.body
        fake_github.commit("main", {f"others-{number}": "Someone else's work.\n"})
        fake_github.merge(pull.number, "squash")
    user_machine.until("MERGED #5")

    assert fake_github.git("show", "main:VERSION") == "version 5"
    assert (
        len(
            [
                name
                for name in fake_github.git("ls-tree", "--name-only", "main").split()
                if "others" in name
            ]
        )
        == 5
    )
    assert (len(user_machine.calls), len(fake_github.pulls), len(user_machine.events("TEST"))) == (
        paid,
        5,
        9,
    )
    assert not any(pull.comments for pull in pulls)


def test_a_child_that_closed_with_its_parents_branch_is_opened_anew(user_machine, fake_github):
    chain(user_machine, 3)
    user_machine.drain()
    closed = fake_github.pull_for(2)
    grandchild = fake_github.pull_for(3)
    fake_github.merge(fake_github.pull_for(1).number, "squash")
    fake_github.delete_branch(BRANCH)

    user_machine.drain()
    user_machine.drain()

    assert (
        closed.state,
        fake_github.pull_for(2).state,
        fake_github.pull_for(2).base,
        len(fake_github.pulls),
    ) == (
        "closed",
        "open",
        "main",
        4,
    )
    assert user_machine.changed(2) == ["VERSION", "src/2", "tests/test_2.sh"]
    assert [entry["number"] for entry in user_machine.history if entry["event"] == "merged"] == [1]
    assert f"Merge #{fake_github.pull_for(2).number} first" in grandchild.body
    assert (grandchild.base, grandchild.comments, len(user_machine.calls)) == (
        "loop/issue-2",
        [],
        9,
    )


def test_a_child_that_a_person_had_closed_stays_closed_when_its_parents_branch_goes(
    user_machine, fake_github
):
    chain(user_machine, 2)
    user_machine.drain()
    fake_github.close(fake_github.pull_for(2).number)
    fake_github.tick()
    fake_github.merge(fake_github.pull_for(1).number, "squash")
    fake_github.delete_branch(BRANCH)

    user_machine.drain()

    assert (len(fake_github.pulls), len(user_machine.events("CLOSED"))) == (2, 1)


def test_a_child_that_github_retargeted_is_brought_up_to_date(user_machine, fake_github):
    chain(user_machine, 2)
    user_machine.drain()
    fake_github.merge(fake_github.pull_for(1).number, "squash")
    fake_github.pull_for(2).base = "main"
    fake_github.delete_branch(BRANCH)

    user_machine.drain()

    assert (user_machine.changed(2), len(fake_github.pulls), len(user_machine.calls)) == (
        ["VERSION", "src/2", "tests/test_2.sh"],
        2,
        6,
    )


def test_files_that_only_its_parent_changes_do_not_make_a_child_overlap(user_machine, fake_github):
    chain(user_machine, 2)
    user_machine.drain()
    other = user_machine.add()
    user_machine.script("build", f"{GOOD_BUILD}; echo other > src/1")

    user_machine.drain()

    body = fake_github.pull_for(other).body
    assert (
        f"#{fake_github.pull_for(1).number}" in body,
        f"#{fake_github.pull_for(2).number}" in body,
    ) == (
        True,
        False,
    )


def test_a_child_is_told_once_that_its_parent_was_closed_and_is_followed_again_once_it_is_reopened(
    user_machine, fake_github
):
    chain(user_machine, 2)
    user_machine.drain()
    fake_github.close(fake_github.pull_for(1).number)
    fake_github.check("loop/issue-2", "lint", "failure")

    user_machine.drain()
    user_machine.drain()

    [comment] = user_machine.comments(fake_github.pull_for(2).number)
    assert "closed unmerged" in comment and len(user_machine.calls) == 6
    fake_github.reopen(fake_github.pull_for(1).number)
    user_machine.script("build", "echo more >> src/2")
    user_machine.drain()
    assert user_machine.calls[6:] == ["2-build-1", "2-review-1"]


def test_a_child_that_closed_with_an_unmerged_parent_gets_recovery_steps(user_machine, fake_github):
    chain(user_machine, 2)
    user_machine.drain()
    fake_github.delete_branch(BRANCH)

    user_machine.drain()

    [comment] = user_machine.comments(fake_github.pull_for(2).number)
    assert "restore that branch and reopen both" in comment and len(fake_github.pulls) == 2


@pytest.mark.parametrize("allowed", [0, 1])
def test_an_update_that_fails_the_tests_goes_to_a_builder_or_a_person(
    user_machine, fake_github, allowed
):
    chain(user_machine, 2)
    user_machine.drain()
    child = fake_github.pull_for(2)
    head = fake_github.tip("loop/issue-2")
    fake_github.merge(fake_github.pull_for(1).number, "squash")
    fake_github.commit("main", {"tests/test_new.sh": "test ! -e src/2 || grep -q mended src/2\n"})
    user_machine.configure(max_followups=allowed)
    user_machine.script("build", "echo mended >> src/2")

    user_machine.drain()
    user_machine.drain()

    assert (child.base, fake_github.tip("loop/issue-2") != head) == ("main", bool(allowed))
    assert (len(user_machine.calls[6:]), len(child.comments)) == ((2, 0) if allowed else (0, 1))


def test_a_parent_that_merges_while_its_child_is_built(user_machine, fake_github):
    chain(user_machine, 2)
    user_machine.script("2-review", "hold review; echo VERDICT: PASS")
    loop = user_machine.start("run", "--drain")
    user_machine.wait_until_held("review")
    fake_github.merge(fake_github.pull_for(1).number, "squash")
    fake_github.delete_branch(BRANCH)
    user_machine.release("review")

    assert loop.wait(60) == 0
    assert (fake_github.pull_for(2).base, user_machine.changed(2)) == (
        "main",
        ["VERSION", "src/2", "tests/test_2.sh"],
    )
    assert user_machine.calls.count("2-build-1") == 1


def test_run_with_review_does_both_jobs(user_machine, fake_github):
    user_machine.add()
    fake_github.commit("topic", {"src/9": "theirs\n"})
    theirs = fake_github.add_pull("topic", reviewers=["operator"])
    user_machine.script("pr-review", "echo Nothing to add.")

    user_machine.loop("run", "--drain", "--review")

    assert "Nothing to add." in "".join(user_machine.comments(theirs))
    assert fake_github.pull_for(1)


def polls(fake_github):
    return sum(request.query.get("sort") == "updated" for request in list(fake_github.log))


def quota_spent_while_idle(user_machine, fake_github, slow_polls=1):
    """Returns the requests that cost quota during `slow_polls` full polls of an idle loop."""
    user_machine.configure(poll_seconds=0.01)
    fake_github.tick(5)
    fake_github.log.clear()
    user_machine.start("run")
    user_machine.until(lambda: polls(fake_github) > 5)
    fake_github.log.clear()
    user_machine.until(lambda: polls(fake_github) > slow_polls * FULL_POLL_INTERVAL + 2)
    # A request without a status is still in progress.
    return [
        str(request) for request in fake_github.log.reads + fake_github.log.writes if request.status
    ]


def test_watching_fifty_quiet_pull_requests_costs_no_quota(user_machine, fake_github):
    head = fake_github.commit("topic", {"src/9": "ours\n"})
    fake_github.check(head, "tests", "success")
    unchecked = fake_github.commit("topic", {"src/9": "no checks yet\n"})
    issues = [fake_github.add_issue("Delivered") for _ in range(50)]
    for issue in issues:
        fake_github.git(
            "update-ref", f"refs/heads/loop/issue-{issue}", head if issue % 2 else unchecked
        )
        fake_github.review(
            fake_github.add_pull(f"loop/issue-{issue}", by="operator"),
            "APPROVED",
            comments=[("src/9", 1, "Nice.")],
        )

    assert quota_spent_while_idle(user_machine, fake_github, slow_polls=5) == []
    assert (
        len({request.path for request in fake_github.log if request.path.endswith("/reviews")})
        == 50
    )

    user_machine.script("build", "echo Because.")
    fake_github.comment(fake_github.pull_for(25).number, "/loop why?")
    user_machine.until("FOLLOWUP #25")
    assert user_machine.calls == ["25-build-1"]


@pytest.mark.parametrize("retargeted", [False, True])
def test_the_child_of_a_closed_parent_costs_no_quota_either(user_machine, fake_github, retargeted):
    chain(user_machine, 2)
    user_machine.drain()
    parent = fake_github.pull_for(1).number
    fake_github.close(parent)
    user_machine.drain()
    fake_github.pull_for(2).base = "main" if retargeted else BRANCH

    assert quota_spent_while_idle(user_machine, fake_github) == []

    fake_github.reopen(parent)
    user_machine.until((user_machine.state / "issue-1" / "following.json").exists)
    fake_github.merge(parent, "squash")
    user_machine.until("FOLLOWUP #2 restack: updated")
    assert [entry["event"] for entry in user_machine.history if "pull" in entry] == [
        "closed",
        "merged",
    ]


def test_a_stack_is_updated_although_the_state_was_lost(user_machine, fake_github):
    chain(user_machine, 2)
    user_machine.drain()
    shutil.rmtree(user_machine.state)
    fake_github.merge(fake_github.pull_for(1).number, "squash")

    user_machine.drain()

    assert (fake_github.pull_for(2).base, user_machine.changed(2)) == (
        "main",
        ["VERSION", "src/2", "tests/test_2.sh"],
    )
    assert len(user_machine.calls) == 6


def test_a_missing_read_permission_gives_one_warning_and_delays_nothing(
    user_machine, fake_github, pull
):
    fake_github.faults.inject("403", "GET .*/(reviews|status)$", times=None)
    fake_github.comment(pull.number, "/loop why?")
    user_machine.script("1-build", "echo Because.")
    new = user_machine.add()

    user_machine.drain()

    assert fake_github.pull_for(new) and "Because." in user_machine.comments(pull.number)[1]
    warnings = [text for text in user_machine.events("WARN") if "403" in text]
    assert sorted(text.partition(" cannot")[0] for text in warnings) == [
        "commit statuses",
        "reviews",
    ]


def test_a_merge_during_a_follow_up_leaves_the_issue_delivered(user_machine, fake_github, pull):
    user_machine.script("build", "hold build; echo more >> src/1")
    fake_github.comment(pull.number, "/loop add a line")
    loop = user_machine.start("run", "--drain")
    user_machine.wait_until_held("build")
    fake_github.tick()
    fake_github.merge(pull.number)
    user_machine.until("MERGED #1")
    user_machine.release("build")
    assert loop.wait(60) == 0
    assert (user_machine.row(1)["state"], user_machine.row(1)["step"]) == ("pr", None)


def test_unreadable_pull_requests_delay_no_new_issue_and_are_followed_up_later(
    user_machine, fake_github, pull
):
    fake_github.comment(pull.number, "/loop add a line")
    user_machine.script("1-build", "echo more >> src/1")
    fake_github.faults.inject("5xx", f"/pulls/{pull.number}/reviews", times=None)
    new = user_machine.add()
    loop = user_machine.start("run", "--drain")
    user_machine.until(f"PR #{new}")
    fake_github.merge(fake_github.pull_for(new).number)
    user_machine.until(f"MERGED #{new}")
    fake_github.faults.clear()
    assert loop.wait(60) == 0
    assert user_machine.calls[-2:] == ["1-build-1", "1-review-1"]
    assert user_machine.log.count("could not all be read") == 1
