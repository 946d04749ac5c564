"""A failure is waited out, pauses the loop, or is charged to one ticket. No paid work is lost."""

import errno
import json
import os
import shutil
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from factory.config.paths import Paths
from factory.issues.run.journal import read_runs, unfinished_run
from factory.text.markdown import inert_line
from tests.harness import BAD_BUILD, GOOD_BUILD, say, short_waits, ticket
from tests.standin import GitHub, refusals

ONE_ROUND = ["plan", "build", "review"]


def refuse_pushes(fake_github, text, unless="false"):
    """Makes the remote print `text` and decline, unless the shell condition holds for `$ref`."""
    hook = fake_github.bare / "hooks" / "pre-receive"
    hook.parent.mkdir(exist_ok=True)
    hook.with_name("text").write_text(text)
    hook.write_text(f"#!/bin/sh\nread a b ref\n{unless} && exit 0\ncat hooks/text >&2\nexit 1\n")
    hook.chmod(0o755)


def drain(user_machine, prelude=short_waits, **options):
    return user_machine.loop("run", "--drain", prelude=prelude, **options)


def home_of(user_machine):
    [store] = user_machine.home.glob(".loop-factory/*/store.git")
    return store.parent


def test_push_protection_blocks_each_ticket_that_it_names(user_machine, fake_github):
    numbers = [user_machine.add() for _ in range(3)]
    text = "\n".join(refusals.PUSH_PROTECTION.lines(refusals.Push()))
    refuse_pushes(fake_github, text, unless='[ "$ref" = refs/heads/loop/issue-3 ]')

    drain(user_machine)

    for number in numbers[:2]:
        [comment] = user_machine.comments(number)
        assert "GH013" in comment and "unblock-secret" in comment
    assert fake_github.pull_for(3)
    assert user_machine.events("PAUSE") == []


def test_a_passing_403_is_only_a_delay(user_machine, fake_github):
    user_machine.add()
    fake_github.faults.inject("403", "POST /graphql", times=3)
    fake_github.faults.inject("403", "POST .*/pulls$", times=3)
    fake_github.faults.inject("403", "DELETE .*/labels", times=2)

    drain(user_machine)

    assert fake_github.pull_for(1)
    assert "loop-ready" not in fake_github.issues[1].labels
    assert user_machine.steps(1) == ONE_ROUND


def test_a_workflow_check_that_timed_out_is_only_a_delay(user_machine, fake_github):
    user_machine.add()
    fake_github.pushes.refuse("workflow-timeout", times=6)  # more than a lasting refusal gets

    drain(user_machine)

    assert fake_github.pull_for(1)
    assert user_machine.steps(1) == ONE_ROUND


def test_a_long_403_on_everything_leaves_no_label_behind(user_machine, fake_github):
    def forbid_once_it_is_open(when, request):
        if when == "after" and request.method == "POST" and request.path.endswith("/pulls"):
            fake_github.faults.forbid()

    user_machine.add()
    fake_github.hook = forbid_once_it_is_open
    loop = user_machine.start("run", "--drain", prelude=short_waits)

    user_machine.until(lambda: user_machine.events("PAUSE"))
    fake_github.faults.clear()

    assert loop.wait(60) == 0
    assert "loop-ready" not in fake_github.issues[1].labels


def test_refused_pushes_pause_the_loop_and_the_work_is_delivered_later(user_machine, fake_github):
    numbers = [user_machine.add() for _ in range(3)]
    fake_github.protect("loop/*")
    loop = user_machine.start("run", "--drain", prelude=short_waits)

    user_machine.until(lambda: user_machine.events("PAUSE"))
    assert "GH006" in user_machine.status["paused"]["reason"]
    assert user_machine.steps(3) == []
    fake_github.protect(None)

    assert loop.wait(60) == 0
    for number in numbers:
        assert fake_github.pull_for(number)
        assert user_machine.steps(number) == ONE_ROUND
    assert (len(user_machine.events("PAUSE")), user_machine.events("BLOCKED")) == (1, [])


def test_refused_pull_requests_pause_the_loop_as_refused_pushes_do(user_machine, fake_github):
    numbers = [user_machine.add() for _ in range(2)]
    fake_github.faults.inject("403", "POST .*/pulls$", times=None)
    loop = user_machine.start("run", "--drain", prelude=short_waits)

    user_machine.until(lambda: user_machine.events("PAUSE"))
    fake_github.faults.clear()

    assert loop.wait(60) == 0
    for number in numbers:
        assert fake_github.pull_for(number)
        assert user_machine.steps(number) == ONE_ROUND


def _little_patience():
    from factory.engine import faults

    short_waits()
    faults.PATIENCE_SECONDS = 0.5


def test_a_draining_loop_gives_up_on_a_fault_that_nobody_mends(user_machine, fake_github):
    user_machine.add()
    user_machine.add()
    fake_github.protect("loop/*")

    done = drain(user_machine, _little_patience, status=1)

    assert "GH006" in done.stderr
    assert user_machine.events("BLOCKED") == []


def test_a_long_outage_is_a_visible_pause_that_a_draining_loop_waits_out(user_machine, fake_github):
    user_machine.add()
    fake_github.faults.inject("5xx", "POST .*/pulls$", times=None)
    loop = user_machine.start("run", "--drain", prelude=_little_patience)

    user_machine.until(lambda: user_machine.events("PAUSE"))
    assert "502" in user_machine.status["paused"]["reason"]
    fake_github.faults.clear()

    assert loop.wait(60) == 0
    assert fake_github.pull_for(1)


def test_work_that_blocked_at_its_delivery_is_not_built_again(user_machine, fake_github):
    user_machine.report_tokens()
    user_machine.add()
    fake_github.protect("loop/*")
    drain(user_machine)
    assert user_machine.events("BLOCKED")

    fake_github.protect(None)
    user_machine.relabel(1)
    drain(user_machine)

    assert "passed this commit" in fake_github.pull_for(1).body
    assert user_machine.steps(1) == ONE_ROUND
    assert user_machine.row(1)["tokens"] == 300


def test_a_workflow_that_changed_on_the_base_is_merged_in(user_machine, fake_github):
    user_machine.add()
    user_machine.script("build", f"{GOOD_BUILD}; hold build")
    has_workflow = "git cat-file -e $b:.github/workflows/ci.yml"
    refuse_pushes(fake_github, refusals.WORKFLOW_TOKEN.reason, unless=has_workflow)
    loop = user_machine.start("run", "--drain", prelude=short_waits)

    user_machine.wait_until_held("build")
    fake_github.commit("main", {".github/workflows/ci.yml": "on: push\n"})
    user_machine.release("build")

    assert loop.wait(60) == 0
    assert fake_github.pull_for(1)
    assert user_machine.steps(1).count("build") == 1


def test_a_renamed_base_is_a_pause_that_names_the_setting(user_machine, fake_github):
    user_machine.start("run", prelude=short_waits)
    user_machine.until("IDLE")
    fake_github.git("branch", "-m", "main", "trunk")
    user_machine.add()

    user_machine.until(lambda: user_machine.events("PAUSE"))
    assert "set base in loop.json" in user_machine.events("PAUSE")[0]
    fake_github.git("branch", "-m", "trunk", "main")

    user_machine.until("PR #1")


def test_a_base_that_is_renamed_during_a_build_blocks_nothing(user_machine, fake_github):
    user_machine.add()
    user_machine.script("build", f"{GOOD_BUILD}; hold build")
    loop = user_machine.start("run", "--drain", prelude=short_waits)
    user_machine.wait_until_held("build")
    fake_github.git("branch", "-m", "main", "trunk")
    user_machine.release("build")

    user_machine.until(lambda: user_machine.events("PAUSE"))
    assert "set base in loop.json" in user_machine.events("PAUSE")[0]
    fake_github.git("branch", "-m", "trunk", "main")

    assert loop.wait(60) == 0
    assert fake_github.pull_for(1)
    assert user_machine.steps(1) == ONE_ROUND


def test_a_reviewer_that_keeps_failing_pauses_the_pool(user_machine, fake_github):
    numbers = [user_machine.add() for _ in range(3)]
    user_machine.script("review", '[ -e "$STAGE/mended" ] || exit 1; echo VERDICT: PASS')
    loop = user_machine.start("run", "--drain", prelude=short_waits)

    user_machine.until(lambda: user_machine.events("PAUSE"))
    (user_machine.stage / "mended").touch()

    assert loop.wait(60) == 0
    for number in numbers:
        assert fake_github.pull_for(number)
        assert user_machine.steps(number).count("build") == 1


@pytest.mark.parametrize("step", ["build", "review"])
def test_a_draining_loop_gives_up_on_an_agent_that_always_crashes(user_machine, step):
    for _ in range(3):
        user_machine.add()
    user_machine.script(step, "echo Segmentation fault >&2; exit 1")

    done = drain(user_machine, _little_patience, status=1, seconds=60)

    assert "keeps failing" in done.stderr and "Segmentation fault" in done.stderr
    assert user_machine.events("BLOCKED") == []


def empty_new_objects(home):
    for path in home.glob("store.git/objects/??/*"):
        if path.stat().st_nlink == 1:  # the others are shared with the user's clone
            path.chmod(0o644)
            path.write_bytes(b"")


def empty_indexes(home):
    for path in home.glob("meta/*/*/index"):
        path.write_bytes(b"")


@pytest.mark.parametrize(
    ("damage", "builds"),
    [(shutil.rmtree, 2), (empty_new_objects, 2), (empty_indexes, 1)],
    ids=["deleted", "empty objects", "empty indexes"],
)
def test_a_damaged_store_is_made_again(user_machine, fake_github, damage, builds):
    user_machine.add()
    user_machine.script("review", "hold review; echo VERDICT: PASS")
    loop = user_machine.start("run", "--drain", prelude=short_waits)

    user_machine.wait_until_held("review")
    damage(home_of(user_machine))
    user_machine.release("review")

    assert loop.wait(60) == 0
    assert user_machine.changed(1) == ["src/1", "tests/test_1.sh"]
    assert user_machine.steps(1).count("build") == builds


def test_unpushed_work_is_saved_from_a_damaged_store(user_machine, fake_github):
    user_machine.add()
    user_machine.script("review", "hold review; echo VERDICT: PASS")
    loop = user_machine.start("run", "--drain", prelude=short_waits)

    user_machine.wait_until_held("review")
    (home_of(user_machine) / "store.git/HEAD").write_bytes(b"")
    user_machine.release("review")

    assert loop.wait(60) == 0
    assert fake_github.pull_for(1)
    assert user_machine.steps(1) == ONE_ROUND
    assert list(home_of(user_machine).glob("store.damaged-*"))


def _disk_fills_after_each_agent():
    from factory.issues.run import context, journal

    short_waits()

    def fail_twice(module, name):
        write = getattr(module, name)
        failures = {}

        def failing(path, *args, **options):
            failures[path] = failures.get(path, 0) + 1
            if failures[path] % 3:
                raise OSError(errno.ENOSPC, "No space left on device")
            return write(path, *args, **options)

        setattr(module, name, failing)

    fail_twice(context, "write_whole")
    write_stored = journal.write_stored
    calls = []

    def every_second_fails(path, *args, **options):
        calls.append(path)
        if len(calls) > 1 and len(calls) % 2 == 0 and path.name == "run.json":
            raise OSError(errno.ENOSPC, "No space left on device")
        write_stored(path, *args, **options)

    journal.write_stored = every_second_fails


def test_a_full_disk_repeats_no_agent_run(user_machine, fake_github):
    user_machine.add()

    drain(user_machine, _disk_fills_after_each_agent)

    assert fake_github.pull_for(1)
    assert user_machine.steps(1) == ONE_ROUND


@dataclass
class WithoutInodes:
    """A `prelude`. While the file `flag` exists, the disk has space but takes no new file."""

    flag: Path

    def __call__(self):
        import tempfile

        open_file = tempfile.TemporaryFile

        def open_unless_full(*args, dir=None, **options):
            if dir and self.flag.exists():
                raise OSError(errno.ENOSPC, "No space left on device")
            return open_file(*args, dir=dir, **options)

        tempfile.TemporaryFile = open_unless_full


def test_no_run_starts_on_a_disk_that_takes_no_file(user_machine, fake_github):
    user_machine.add()
    full = user_machine.stage / "full"
    full.touch()
    loop = user_machine.start("run", "--drain", prelude=WithoutInodes(full))

    user_machine.until(lambda: user_machine.events("PAUSE"))
    seen = len(fake_github.log)
    user_machine.until(lambda: len(fake_github.log) > seen + 2)  # it has polled again
    assert "free some space" in user_machine.status["paused"]["reason"]
    assert user_machine.calls == []
    full.unlink()

    assert loop.wait(60) == 0
    assert fake_github.pull_for(1)


def fail_runs(user_machine, *positions):
    """Makes those runs of the suite fail, counted from 1."""
    counter = user_machine.stage / "suite-runs"
    pattern = "|".join(map(str, positions))
    user_machine.configure(
        test_command=f"echo >> {counter}; case $(($(wc -l < {counter}))) in {pattern}) exit 1;; "
        "esac; sh run-tests tests/test_*.sh"
    )


def test_flakes_on_the_base_do_not_hold_the_queue(user_machine, fake_github):
    user_machine.add()
    fail_runs(user_machine, 1, 2)

    drain(user_machine)

    assert fake_github.pull_for(1)
    assert "flaky" in user_machine.events("WARN")[-1]


def test_two_flakes_on_a_sound_change_are_delivered_and_named(user_machine, fake_github):
    user_machine.add()
    fail_runs(user_machine, 2, 3)

    drain(user_machine)

    assert "failed 2 times on this commit, and then passed" in fake_github.pull_for(1).body


def test_an_old_commit_that_turned_red_does_not_hold_a_green_tip(user_machine, fake_github):
    expired = user_machine.stage / "expired"
    user_machine.configure(
        test_command=f"(test -e renewed || ! test -e {expired}) && sh run-tests tests/test_*.sh"
    )
    user_machine.add()
    user_machine.script("1-build", f"{GOOD_BUILD}; echo $LOOP_ROUND >> src/1; hold build")
    loop = user_machine.start("run", "--drain", prelude=short_waits)
    user_machine.wait_until_held("build")
    expired.touch()
    fake_github.commit("main", {"renewed": "The certificate is renewed.\n"})
    user_machine.add()
    user_machine.release("build")

    assert loop.wait(60) == 0
    assert fake_github.pull_for(1) and fake_github.pull_for(2)
    assert "the base is red" not in user_machine.log


def test_a_commit_that_was_forced_out_of_a_pull_request_stays_out(user_machine, fake_github):
    user_machine.add()
    drain(user_machine)
    clean = fake_github.tip("loop/issue-1")
    private = fake_github.commit("loop/issue-1", {"private.txt": "A customer's address\n"})
    fake_github.comment(fake_github.pull_for(1).number, "/loop Say it again.")
    user_machine.script("build", "echo again >> src/1; hold build")
    loop = user_machine.start("run", "--drain")

    user_machine.wait_until_held("build")
    fake_github.git("update-ref", "refs/heads/loop/issue-1", clean)
    fake_github.follow_branches()
    user_machine.release("build")

    assert loop.wait(60) == 0
    assert private not in fake_github.git("rev-list", "loop/issue-1")
    assert user_machine.changed(1) == ["src/1", "tests/test_1.sh"]
    assert "again" in fake_github.git("show", "loop/issue-1:src/1")


def test_a_commit_that_was_forced_out_of_the_base_stays_out(user_machine, fake_github):
    clean = fake_github.tip("main")
    private = fake_github.commit("main", {"private.txt": "A customer's address\n"})
    fake_github.commit("loop/issue-99", {"other.txt": "Another issue's work\n"})
    user_machine.add()
    user_machine.script("build", f"{GOOD_BUILD}; hold build")
    loop = user_machine.start("run", "--drain")

    user_machine.wait_until_held("build")
    fake_github.git("update-ref", "refs/heads/main", clean)
    user_machine.release("build")

    assert loop.wait(60) == 0
    assert private not in fake_github.git("rev-list", "loop/issue-1")
    assert user_machine.changed(1) == ["src/1", "tests/test_1.sh"]


def _die_after(owner, name):
    method = getattr(owner, name)

    def then_die(*args):
        method(*args)
        os.kill(os.getpid(), signal.SIGKILL)

    setattr(owner, name, then_die)


def _die_as_the_pull_opens():
    from factory.trackers.github.tracker import GitHubTracker

    _die_after(GitHubTracker, "ensure_pull")


def _die_as_the_push_lands():
    from factory.workspace.origin import Origin

    _die_after(Origin, "push")


def _die_as_the_blocked_label_lands():
    from factory.trackers.github.tracker import GitHubTracker

    _die_after(GitHubTracker, "ensure_label")


@pytest.mark.parametrize("failing", ["GET .*/issues", "POST /graphql", "info/refs", "DELETE "])
def test_a_block_that_a_crash_cut_off_is_finished_despite_a_502(user_machine, fake_github, failing):
    user_machine.configure(max_rounds=1)
    user_machine.add()
    user_machine.script("build", BAD_BUILD)
    drain(user_machine, _die_as_the_blocked_label_lands, status=None)
    assert {"loop-ready", "loop:blocked"} <= fake_github.issues[1].labels

    fake_github.faults.inject("5xx", failing)
    drain(user_machine)

    assert fake_github.issues[1].labels == {"enhancement", "loop:blocked"}
    assert len(user_machine.comments(1)) == 1


@pytest.mark.parametrize("act", ["merge", "close"])
def test_a_pull_request_that_ended_during_a_crash_is_not_doubled(user_machine, fake_github, act):
    user_machine.add()
    drain(user_machine, _die_as_the_pull_opens, status=None)
    getattr(fake_github, act)(fake_github.pull_for(1).number)

    drain(user_machine)

    assert len(fake_github.pulls) == 1
    assert user_machine.events("BLOCKED") == []


def test_a_follow_up_whose_push_removed_its_trigger_is_finished(user_machine, fake_github):
    user_machine.add()
    drain(user_machine)
    fake_github.check(fake_github.tip("loop/issue-1"), "lint", "failure")
    user_machine.script("build", "echo tidy >> src/1")
    drain(user_machine, _die_as_the_push_lands, status=None)
    pushed = fake_github.tip("loop/issue-1")[:12]
    assert pushed not in fake_github.pull_for(1).body

    fake_github.faults.inject("5xx", "git-upload-pack|info/refs")
    drain(user_machine)

    assert pushed in fake_github.pull_for(1).body


@pytest.mark.parametrize("act", ["merge", "close"])
def test_a_follow_up_whose_pull_request_ended_during_a_crash_ends(user_machine, fake_github, act):
    user_machine.add()
    drain(user_machine)
    fake_github.comment(fake_github.pull_for(1).number, "/loop Say it again.")
    user_machine.script("build", "echo again >> src/1")
    drain(user_machine, _die_as_the_push_lands, status=None)
    getattr(fake_github, act)(fake_github.pull_for(1).number)

    drain(user_machine)

    assert len(fake_github.pulls) == 1
    assert unfinished_run(read_runs(Paths(user_machine.root), 1)) is None
    assert user_machine.checkouts == []


@pytest.mark.parametrize(
    "act",
    [lambda github, number: github.merge(number, "squash"), GitHub.close],
    ids=["merge", "close"],
)
def test_a_pull_request_that_ends_as_it_is_updated_is_not_doubled(user_machine, fake_github, act):
    user_machine.add()
    drain(user_machine)
    pull = fake_github.pull_for(1)
    fake_github.comment(pull.number, "/loop Say it again.")
    user_machine.script("build", "echo again >> src/1")

    def end_it_at_the_last_read(when, request):
        if when == "before" and request.query.get("head") and pull.state == "open":
            act(fake_github, pull.number)

    fake_github.hook = end_it_at_the_last_read
    drain(user_machine)

    assert "again" in fake_github.git("show", "loop/issue-1:src/1")
    assert [each.state for each in fake_github.pulls.values()] == ["closed"]


def test_a_follow_up_that_is_no_longer_needed_is_closed(user_machine, fake_github):
    user_machine.add()
    drain(user_machine)
    fake_github.check(fake_github.tip("loop/issue-1"), "lint", "failure")
    user_machine.script("build", "hold build")
    loop = user_machine.start("run")
    user_machine.wait_until_held("build")
    loop.kill()
    loop.wait()
    fake_github.commit("loop/issue-1", {"src/1": "done by a person\n"})

    drain(user_machine)

    assert "no longer needed" in user_machine.events("FOLLOWUP")[0]
    assert (user_machine.row(1)["state"], user_machine.checkouts) == ("pr", [])
    assert "A pull request" in user_machine.loop("show", "1").stdout


def test_an_issue_that_is_closed_during_its_build_resumes_when_reopened(user_machine, fake_github):
    user_machine.add()
    user_machine.script("build", f"{GOOD_BUILD}; hold build")
    loop = user_machine.start("run", "--drain")
    user_machine.wait_until_held("build")
    fake_github.close(1)
    seen = len(fake_github.log)
    user_machine.until(lambda: len(fake_github.log) > seen + 3)  # the polls have noticed
    user_machine.release("build")
    loop.wait(60)
    drain(user_machine)
    assert user_machine.checkouts == []

    fake_github.reopen(1)
    drain(user_machine)

    assert fake_github.pull_for(1)
    assert user_machine.steps(1) == ONE_ROUND


DEEP_FOLDER = f"""{sys.executable} -c '
import os
for _ in range(1100): os.mkdir("d"); os.chdir("d")
open("file", "w")'"""


@pytest.mark.parametrize(
    ("litter", "clean_up", "named"),
    [
        ("truncate -s 101M data.bin", "rm data.bin", "data.bin has 101.0 MB, over max_file_mb 10"),
        ("mkdir out; (cd out; seq 2001 | xargs touch)", "rm -r out", "2001 in out/"),
        ("echo a > notes; chmod 000 notes", "rm -f notes", "notes cannot be read"),
        ("rm README.md; mkfifo README.md", "rm README.md", "README.md is a pipe"),
        ("mkfifo src/queue", "rm src/queue", "src/queue is a pipe"),
        ("mkdir shut; touch shut/a; chmod 0 shut", "chmod 700 shut", "shut/ cannot be read"),
        (DEEP_FOLDER, "rm -r d", "d/ has over 100 levels"),
        ("git -c user.name=a -c user.email=a@b stash -qu", "git stash pop -q", "git stash"),
    ],
    ids=["large", "many", "unreadable", "pipe", "new pipe", "shut folder", "deep", "stash"],
)
def test_what_a_round_may_not_hold_is_sent_back(user_machine, fake_github, litter, clean_up, named):
    user_machine.add()
    user_machine.script("1-build-1", f"{GOOD_BUILD}\n{litter}")
    user_machine.script("1-build-2", clean_up)

    drain(user_machine)

    assert named in user_machine.prompt("1-build-2")
    assert {"src/1", "tests/test_1.sh"} <= set(user_machine.changed(1))
    assert len(user_machine.changed(1)) <= 3


def test_an_ignored_file_is_named_and_a_title_cannot_skip_ci(user_machine, fake_github):
    fake_github.commit("main", {".gitignore": "build/\n"})
    user_machine.add("Explain [skip ci]", ticket(paths=["sample.orig", "src/0"]))
    left_out = "mkdir -p docs/build; touch docs/build/guide.md sample.orig"
    user_machine.script("build", f"{GOOD_BUILD}; {left_out}")

    drain(user_machine)

    pull = fake_github.pull_for(1)
    assert ": `sample.orig`, `docs/build/guide.md`." in pull.body
    message = fake_github.git("log", "-1", "--format=%B", "loop/issue-1")
    assert "skip ci]" in message
    assert "[skip ci]" not in message + pull.title


@pytest.mark.parametrize(
    "words",
    ["[ci skip]", "[NO CI]", "[skip actions]", "[actions skip]", "skip-checks: true"],
)
def test_githubs_other_ways_to_skip_ci_are_defused(words):
    assert words not in inert_line(f"Explain {words}", 200)


def test_a_flood_of_feedback_is_capped(user_machine, fake_github):
    user_machine.add()
    drain(user_machine)
    for position in range(130):
        fake_github.comment(fake_github.pull_for(1).number, f"/loop wish {position} " + "x" * 900)

    drain(user_machine)

    prompt = user_machine.prompt("1-build-1")
    assert len(prompt) < 80_000
    assert "wish 129 " in prompt and "did not fit" in prompt


def test_an_agents_own_cap_blocks_after_one_build(user_machine, fake_github):
    user_machine.report_tokens()
    user_machine.add()
    event = {"type": "result", "subtype": "error_max_budget_usd", "is_error": True}
    user_machine.script("build", f"{say(json.dumps(event))}; exit 1")

    drain(user_machine)

    assert "a limit of its own" in user_machine.comments(1)[0]
    assert user_machine.steps(1) == ["plan", "build"]


def test_an_expired_token_is_read_again_or_else_pauses_the_loop(user_machine, fake_github):
    token_file = user_machine.stage / "token"
    token_file.write_text(fake_github.env["GH_TOKEN"])
    user_machine.configure(token_command=f"cat {token_file}")
    user_machine.add()
    user_machine.script("review", "hold review; echo VERDICT: PASS")
    loop = user_machine.start("run", "--drain", prelude=short_waits)

    user_machine.wait_until_held("review")
    successor = fake_github.expire_token()
    user_machine.release("review")
    user_machine.until(lambda: user_machine.events("PAUSE"))
    assert "token" in user_machine.events("PAUSE")[0]
    token_file.write_text(successor)

    assert loop.wait(60) == 0
    assert fake_github.pull_for(1)
    assert user_machine.steps(1) == ONE_ROUND


def test_a_variable_that_token_command_reads_reaches_no_agent(user_machine, fake_github):
    user_machine.env["LOOP_TOKEN"] = user_machine.env.pop("GH_TOKEN")
    user_machine.configure(token_command="echo $LOOP_TOKEN")
    user_machine.add()
    user_machine.script("plan", 'env > "$STAGE/variables"; echo Write the file.')

    drain(user_machine)

    assert "LOOP_TOKEN" not in (user_machine.stage / "variables").read_text()
