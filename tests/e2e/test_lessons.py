"""Learning from ended pull requests, through the real command."""

import json

import pytest

from tests.harness import git, say, short_waits

LESSON = "Name each flag after what it turns on."
TOKEN = "ghp_" + "a1B2c3D4" * 5


@pytest.fixture
def learner(user_machine):
    """A machine that learns, and has delivered issue 1 as pull request 2."""
    user_machine.configure(learn=True, rehearse=False, mutants=0)
    user_machine.script("learn", say(f"LESSON: {LESSON}"))
    user_machine.add()
    user_machine.drain()
    return user_machine


def lessons(user_machine):
    return json.loads(user_machine.loop("lessons", "--json").stdout)["lessons"]


def total(user_machine):
    return json.loads(user_machine.loop("stats", "--json").stdout)["total"]


def person(user_machine, *commands):
    """Runs git commands in a person's clone, on the pull request's branch, and force-pushes it."""
    clone = user_machine.home / "person"
    git(user_machine.home, "clone", "-qb", "loop/issue-1", user_machine.fake_github.bare, clone)
    for command in commands:
        if isinstance(command, str):
            (clone / "src/1").write_text(command)
        else:
            git(clone, *command)
    git(clone, "push", "--force")
    user_machine.fake_github.follow_branches()


def test_only_maintainers_teach_and_the_lesson_reaches_later_prompts_until_it_is_dropped(
    learner, fake_github
):
    fake_github.add_user("stranger", "read")
    fake_github.add_user("linter[bot]")
    fake_github.comment(2, "STRANGE words", by="stranger")
    fake_github.comment(2, "ROBOT words", by="linter[bot]")
    fake_github.line_comment(2, "src/1", 1, f"No negative flags. <!-- HIDDEN -->\n{TOKEN}")
    fake_github.commit(
        "loop/issue-1", {"src/flag": "with_cache <!-- HIDDEN -->\n"}, "Rename the flag"
    )
    fake_github.commit("main", {"AGENTS.md": "OWN RULE\n"}, "ELSEWHERE")
    fake_github.merge(2, "squash")
    fake_github.delete_branch("loop/issue-1")
    learner.configure(setup_command=f"touch {learner.stage}/set-up")
    learner.drain()

    prompt = learner.prompt("1-learn-1")
    for wanted in ("No negative flags.", "src/1:1", "Rename the flag", "+with_cache"):
        assert wanted in prompt
    for unwanted in ("STRANGE", "ROBOT", "HIDDEN", TOKEN, "ELSEWHERE", "Wrote the file"):
        assert unwanted not in prompt
    assert not (learner.stage / "set-up").exists()
    [lesson] = lessons(learner)
    assert (lesson["text"], lesson["sources"][0]["pull"]) == (LESSON, 2)

    (learner.root / "AGENTS.md").write_text("OWN RULE\n")
    number = learner.add()
    learner.drain()
    assert (learner.stage / "set-up").exists()
    assert learner.steps(1).count("learn") == 1
    for step in ("plan", "build", "review"):
        prompt = learner.prompt(f"{number}-{step}-1")
        assert prompt.index("OWN RULE") < prompt.index(LESSON) < prompt.index("<ticket number")

    assert "no lesson '9'" in learner.refusal("lessons", "drop", 9)
    learner.loop("lessons", "drop", lesson["id"])
    learner.script("learn", say(f"LESSON: Always {LESSON.lower()}"))
    fake_github.comment(fake_github.pull_for(number).number, "Wrong way round.")
    fake_github.close(fake_github.pull_for(number).number)
    last = learner.add()
    learner.drain()
    assert learner.steps(number)[-1] == "learn"
    assert lessons(learner) == []
    assert "each flag" not in learner.prompt(f"{last}-review-1")


def test_praise_a_bots_commit_and_an_updated_branch_are_no_correction(learner, fake_github):
    fake_github.commit("main", {"other": "text\n"})
    bot = "--author=fixer[bot] <1+fixer[bot]@users.noreply.github.com>"
    person(learner, ["merge", "origin/main"], "done \n", ["commit", "-am", "Format", bot])
    fake_github.review(2, "APPROVED", "LGTM, thanks!")
    fake_github.merge(2)
    learner.drain()

    assert "learn" not in learner.steps(1)
    score = total(learner)
    assert (score["merged"], score["merged_untouched"]) == (1, 1)
    assert score["median_seconds_to_merge"] is not None
    assert (score["cost_usd"], score["usd_per_merge"]) == (None, None)


@pytest.mark.parametrize(
    "commands",
    [
        [["rebase", "origin/main"], "done by hand\n", ["commit", "-am", "Mend it"]],
        ["done by hand\n", ["commit", "-a", "--amend", "--no-edit"]],
        [["merge", "--no-commit", "origin/main"], "done by hand\n", ["commit", "-am", "Merge"]],
    ],
    ids=["rebased", "amended", "within a merge"],
)
def test_a_persons_change_is_told_from_the_bases_and_the_loops(learner, fake_github, commands):
    fake_github.commit("main", {"other": "ELSEWHERE\n"})
    person(learner, *commands)
    fake_github.merge(2)
    learner.drain()

    prompt = learner.prompt("1-learn-1")
    assert "+done by hand" in prompt
    assert not [word for word in ("ELSEWHERE", "Wrote the file", "grep -q") if word in prompt]
    assert total(learner)["untouched_share"] == 0


@pytest.mark.parametrize("max_followups", [0, 3])
def test_an_end_while_learn_is_off_counts_but_teaches_nothing(learner, fake_github, max_followups):
    fake_github.review(2, "CHANGES_REQUESTED", "Say it twice.")
    fake_github.merge(2)
    learner.configure(learn=False, max_followups=max_followups)
    learner.drain()
    learner.configure(learn=True)
    learner.drain()

    assert "learn" not in learner.steps(1)
    assert total(learner)["untouched_share"] == 0


@pytest.mark.parametrize(
    ("script", "runs", "learned"),
    [("exit 1", 3, 0), (f'[ "$CALL" -gt 3 ] || exit 75; echo LESSON: {LESSON}', 4, 1)],
    ids=["failures", "an outage"],
)
def test_a_learner_gets_three_tries_and_an_outage_costs_none(
    learner, fake_github, script, runs, learned
):
    learner.script("learn", script)
    fake_github.comment(2, "We never do it this way.")
    fake_github.close(2)
    learner.loop("run", "--drain", prelude=short_waits)
    learner.drain()

    assert learner.steps(1).count("learn") == runs
    assert len(lessons(learner)) == learned
    assert ("the learner gave up" in learner.log) == (not learned)


def test_a_reopened_pull_request_teaches_once(learner, fake_github):
    fake_github.comment(2, "We never do it this way.")
    fake_github.close(2)
    learner.drain()
    fake_github.reopen(2)
    learner.drain()
    assert total(learner)["closed"] == 0
    fake_github.merge(2)
    learner.drain()

    assert learner.steps(1).count("learn") == 1
    assert total(learner)["merged"] == 1
