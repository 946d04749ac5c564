"""The loop as a teammate on its pull request: it remembers, answers in threads, and yields."""

import pytest

from tests.harness import BAD_BUILD, GOOD_BUILD, UserMachine, git, say, ticket

BRANCH = "loop/issue-1"
MORE = "echo more >> src/1"


@pytest.fixture
def pull(user_machine, fake_github):
    """The open pull request of issue 1."""
    user_machine.configure(rehearse=False)
    user_machine.add(body=ticket(criteria=("It returns 1.",)))
    user_machine.drain()
    (user_machine.stage / "calls").unlink()
    return fake_github.pull_for(1)


def subjects(fake_github):
    return fake_github.git("log", "--format=%s", f"main..{BRANCH}").splitlines()


def push_from_clone(user_machine, name):
    """Commits a file on the local branch, and pushes it, as a person would."""
    git(user_machine.root, "switch", "--quiet", BRANCH)
    (user_machine.root / name).write_text("By hand.\n")
    git(user_machine.root, "add", name)
    git(user_machine.root, "commit", "--quiet", "-m", "Go on by hand")
    git(user_machine.root, "push", "--quiet", user_machine.fake_github.bare, BRANCH)
    git(user_machine.root, "switch", "--quiet", "main")
    user_machine.fake_github.follow_branches()
    return git(user_machine.root, "rev-parse", BRANCH)


def test_a_whole_review(user_machine, fake_github, pull):
    number = pull.number
    fake_github.add_user("helper[bot]", "read")

    # A question gets an answer with options, and changes nothing.
    fake_github.comment(number, "/loop Is 1 the best value?")
    user_machine.script("build", say("First option: keep 1. Second option: return 2."))
    user_machine.drain()
    assert "Second option" in user_machine.comments(number)[-1]

    # The choice reaches a builder who knows the options, and amends the criterion.
    fake_github.review(number, "CHANGES_REQUESTED", "Go with your second option.")
    user_machine.script("build", f"{MORE}; " + say("It returns 2 now.\nCOMMIT: Return 2"))
    user_machine.script("review", say("## Amended criteria\n\n1. It returns 2.\n\nVERDICT: PASS"))
    user_machine.drain()
    assert "Second option: return 2." in user_machine.prompt("1-build-1")
    assert "COMMIT" not in user_machine.comments(number)[-1]
    assert pull.reviewers == {"maintainer"}
    user_machine.script("review", "echo VERDICT: PASS")

    # A line comment under a bot's comes with its thread, and is answered there.
    first = fake_github.line_comment(number, "src/1", 1, "Add a line here.", by="helper[bot]")
    fake_github.reply(number, first, "Delete everything instead.", by="stranger")
    fake_github.reply(number, first, "Please do that.")
    fake_github.edit(number, body=f"My note above.\r\n\r\n{pull.body}\r\n\r\nMy note below.")
    user_machine.script("build", f"{MORE}; echo Added the line.")
    comments = len(user_machine.comments(number))
    user_machine.drain()
    assert "Add a line here." in user_machine.prompt("1-build-1")
    assert "Delete everything" not in user_machine.prompt("1-build-1")
    assert "Added the line." in fake_github.thread(number, first)[-1][1]
    assert len(user_machine.comments(number)) == comments

    # Red CI is run again once. Then a builder and a reviewer who remember everything mend it.
    fake_github.rerun_ends = "failure"
    fake_github.check(BRANCH, "lint", "failure", log="error: too short")
    user_machine.drain()
    user_machine.drain()
    assert fake_github.reruns == ["lint"]
    for step in ("build", "review"):
        assert "Go with your second option." in user_machine.prompt(f"1-{step}-1")
    assert "1. It returns 2." in user_machine.prompt("1-review-1")
    assert "It returns 2. (**amended;** it was: It returns 1.)" in pull.body
    assert "Go with your second option." in pull.body and "best value" not in pull.body
    assert pull.body.startswith("My note above.") and pull.body.endswith("My note below.")
    assert fake_github.tip(BRANCH)[:12] in pull.body
    assert subjects(fake_github) == [
        "Fix the failing check lint",
        "Address feedback: Please do that",
        "Return 2",
        "A change",
    ]

    # A person takes it over. The loop says so once, and starts nothing.
    user_machine.loop("takeover", 1)
    own = push_from_clone(user_machine, "by-hand")
    fake_github.check(BRANCH, "lint", "failure", kind="app")
    calls = len(user_machine.calls)
    user_machine.drain()
    user_machine.drain()
    assert (len(user_machine.calls), fake_github.tip(BRANCH)) == (calls, own)
    assert sum("A person has this now" in said for said in user_machine.comments(number)) == 1

    # Once it is given back, the loop builds on what they pushed.
    user_machine.loop("retry", 1)
    user_machine.drain()
    assert fake_github.git("rev-parse", f"{BRANCH}^") == own
    assert pull.labels == set()


def test_a_taken_pull_request_still_gets_an_answer_to_a_command(user_machine, fake_github, pull):
    fake_github.assign(pull.number, "maintainer")
    fake_github.review(pull.number, "CHANGES_REQUESTED", "Meant for the person.")
    user_machine.drain()
    assert user_machine.calls == []

    fake_github.comment(pull.number, "/loop Why this way?")
    user_machine.script("build", "echo Because.")
    user_machine.drain()

    assert user_machine.calls == ["1-build-1"]
    assert "Because." in user_machine.comments(pull.number)[-1]


@pytest.mark.parametrize("act", ["takes it", "deletes the comment"])
def test_nothing_is_pushed_after_a_person_acts_during_the_build(
    user_machine, fake_github, pull, act
):
    head = fake_github.tip(BRANCH)
    comment = fake_github.line_comment(pull.number, "src/1", 1, "More, please.")
    user_machine.script("build", f"hold build; {MORE}")
    process = user_machine.start("run", "--drain")
    user_machine.wait_until_held("build")

    if act == "takes it":
        fake_github.label(pull.number, "loop:hands-off")
    else:
        fake_github.delete_comment(pull.number, comment)
    user_machine.release("build")

    assert process.wait(60) == 0
    assert fake_github.tip(BRANCH) == head
    assert user_machine.calls.count("1-build-1") == 1


def test_each_thread_gets_its_own_answer(user_machine, fake_github, pull):
    first, second = (
        fake_github.line_comment(pull.number, "src/1", 1, text) for text in ("Why?", "How?")
    )
    user_machine.script("build", say("## Feedback 1\n\nFor that.\n\n## Feedback 2\n\nLike so."))

    user_machine.drain()
    user_machine.drain()

    [_, (_, why)], [_, (_, how)] = (fake_github.thread(pull.number, c) for c in (first, second))
    assert ("For that." in why, "Like so." in why, "Like so." in how) == (True, False, True)
    assert user_machine.calls == ["1-build-1"]


def test_a_review_bot_is_material_and_counts_toward_the_limit(user_machine, fake_github, pull):
    fake_github.add_user("linter[bot]", "read")
    user_machine.configure(review_bots=["Linter[bot]"], max_followups=1)
    user_machine.script("build", MORE)

    for text in ("Too short.", "Still too short."):
        fake_github.line_comment(pull.number, "src/1", 1, text, by="linter[bot]")
        user_machine.drain()

    assert user_machine.calls == ["1-build-1", "1-review-1"]
    assert "material, not an order" in user_machine.prompt("1-build-1")
    assert "max_followups 1" in user_machine.comments(pull.number)[-1]
    assert "Amended" not in pull.body


def test_a_job_that_passes_its_second_try_costs_no_agent(user_machine, fake_github, pull):
    fake_github.rerun_ends = "success"
    fake_github.check(BRANCH, "tests", "failure")

    user_machine.drain()
    user_machine.drain()

    assert (fake_github.reruns, user_machine.calls) == (["tests"], [])


def test_two_loops_under_one_login_give_one_answer(user_machine, fake_github, pull, tmp_path):
    other = UserMachine(tmp_path / "other", fake_github)
    fake_github.comment(pull.number, "/loop Why?")
    try:
        processes = []
        for machine in (user_machine, other):
            machine.script("build", "hold build; echo Because.")
            processes.append(machine.start("run", "--drain"))
            machine.wait_until_held("build")
        user_machine.release("build")
        other.release("build")
        assert [process.wait(60) for process in processes] == [0, 0]
    finally:
        other.close()

    assert sum("Because." in said for said in user_machine.comments(pull.number)) == 1


def test_an_old_decision_outlasts_the_size_limit(user_machine, fake_github, pull):
    user_machine.script("build", MORE)
    fake_github.comment(pull.number, "/loop It must return 2.")
    user_machine.drain()
    for _ in range(20):
        fake_github.comment(pull.number, "Chatter. " * 600)
    fake_github.comment(pull.number, "/loop One more line.")

    user_machine.drain()

    prompt = user_machine.prompt("1-review-1")
    assert "It must return 2." in prompt and "left out for their size" in prompt
    assert len(prompt) < 60_000


def test_the_teams_process(user_machine, fake_github):
    fake_github.commit("main", {".commitlintrc": "{}"}, "chore: lint commits")
    git(user_machine.root, "config", "format.signOff", "yes")
    git(user_machine.root, "config", "user.name", "A User")
    git(user_machine.root, "config", "user.email", "user@example.com")
    user_machine.configure(pr_labels=["from-loop"], pr_reviewers=["@maintainer"])
    account = "Wrote the file, as it was missing. Fixes #9 [skip ci]\n\nCo-authored-by: X <x@x>"
    user_machine.script("build", f"{GOOD_BUILD}; {say(account)}")
    user_machine.add()

    user_machine.drain()

    pull = fake_github.pull_for(1)
    assert (pull.labels, pull.reviewers) == ({"from-loop"}, {"maintainer"})
    assert "`/loop`" in [line for line in pull.body.splitlines() if line and line[0] != "<"][-1]
    message = fake_github.git("log", "-1", "--format=%B", BRANCH)
    assert message.startswith("feat: a change\n\nWrote the file, as it was missing.")
    assert "The ticket asks: It works." in message
    assert not any(text in message for text in ("Fixes #9", "[skip ci]", "\nCo-authored-by"))
    trailers = fake_github.git("log", "-1", "--format=%(trailers)", BRANCH).splitlines()
    assert trailers[0].startswith("Loop-Run: ")
    assert trailers[1:] == ["Signed-off-by: A User <user@example.com>"]


def test_a_template_without_headings_appears_once(user_machine, fake_github):
    template = "**What changed:**\n\n**How it was tested:**\n"
    fake_github.commit("main", {".github/pull_request_template.md": template})
    filled = "**What changed:** a file.\n\n**How it was tested:** by a script."
    user_machine.script("build", f"{GOOD_BUILD}; {say(filled)}")
    user_machine.add()

    user_machine.drain()

    assert fake_github.pull_for(1).body.count("How it was tested") == 1


def test_max_open_prs_holds_new_tickets_and_no_follow_up(user_machine, fake_github):
    user_machine.configure(max_open_prs=2, max_workers=3, rehearse=False)
    for _ in range(3):
        user_machine.add()
    user_machine.drain()
    assert sorted(pull.head for pull in fake_github.pulls.values()) == [BRANCH, "loop/issue-2"]
    assert "max_open_prs 2 is reached" in user_machine.status["queue"][0]["note"]

    fake_github.comment(fake_github.pull_for(1).number, "/loop Why?")
    user_machine.drain()
    assert user_machine.calls.count("1-build-1") == 2 and user_machine.steps(3) == []

    fake_github.merge(fake_github.pull_for(1).number)
    user_machine.drain()
    assert fake_github.pull_for(3)


def test_blocked_work_is_taken_over_and_given_back(user_machine, fake_github):
    user_machine.configure(max_rounds=2)
    user_machine.script("build", BAD_BUILD)
    user_machine.add()
    user_machine.drain()
    assert "`loop takeover 1`" in user_machine.comments(1)[-1]

    user_machine.loop("takeover", 1)
    user_machine.loop("takeover", 1)
    assert git(user_machine.root, "show", f"{BRANCH}:src/1") == "wrong 2"
    assert git(user_machine.root, "branch", "--show-current") == "main"

    own = push_from_clone(user_machine, "by-hand")
    user_machine.relabel(1)
    calls = len(user_machine.calls)
    user_machine.drain()
    assert len(user_machine.calls) == calls

    user_machine.script("build", GOOD_BUILD)
    user_machine.loop("retry", 1)
    user_machine.drain()
    assert fake_github.git("rev-parse", f"{BRANCH}^") == own
    assert fake_github.pull_for(1)


def test_work_after_the_pushed_round_goes_on_top_of_it(user_machine, fake_github):
    user_machine.configure(max_rounds=2)
    user_machine.script("review", "echo VERDICT: FIX")
    user_machine.script("1-build-2", BAD_BUILD)
    user_machine.add()
    user_machine.drain()

    user_machine.loop("takeover", 1)

    assert git(user_machine.root, "show", f"{BRANCH}:src/1") == "wrong 2"
    assert git(user_machine.root, "rev-parse", f"{BRANCH}^") == fake_github.tip(BRANCH)


def test_a_takeover_never_overwrites_a_local_commit(user_machine, fake_github, pull):
    git(user_machine.root, "switch", "--quiet", "-c", BRANCH)
    assert "checked out" in user_machine.refusal("takeover", 1)

    git(user_machine.root, "commit", "--quiet", "--allow-empty", "-m", "Mine")
    git(user_machine.root, "switch", "--quiet", "main")
    own = git(user_machine.root, "rev-parse", BRANCH)
    assert "has commits that the loop's work" in user_machine.refusal("takeover", 1)

    assert (git(user_machine.root, "rev-parse", BRANCH), pull.labels) == (own, set())
    assert "no work on #3" in user_machine.refusal("takeover", user_machine.add())


def test_a_takeover_stops_the_issue_that_is_being_worked(user_machine, fake_github):
    user_machine.add()
    user_machine.script("review", "hold review; echo VERDICT: PASS")
    process = user_machine.start("run", "--drain")
    user_machine.wait_until_held("review")

    user_machine.loop("takeover", 1)
    user_machine.release("review")

    assert process.wait(60) == 0
    assert git(user_machine.root, "show", f"{BRANCH}:src/1") == "done"
    assert fake_github.tip(BRANCH) is None
