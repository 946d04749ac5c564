"""Kills the loop with SIGKILL around each side effect of working an issue.

The side effects are found by observing the process, so a new one is covered without an edit here.
"""

import os
import signal
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

import pytest

from factory.config.paths import Paths
from factory.issues.lessons.book import read_book
from factory.issues.run.journal import read_runs
from factory.state.pull_ends import read_pull_ends
from tests.chaos import repeats_in_agents_log, run_chaos
from tests.harness import DRAFT, GOOD_BUILD, TWO_PARTS, UserMachine, claude_result, ticket
from tests.standin import GitHub

SHARDS = 4
FOLLOW_UP_CAUSES = ["comment", "ci", "conflict", "restack"]
FOLLOW_UP_SHARDS = 8
# Git commands that only read, or only add objects that nothing refers to yet.
NO_EFFECT = {
    "rev-parse",
    "cat-file",
    "ls-tree",
    "ls-files",
    "diff-tree",
    "diff-files",
    "diff",
    "log",
    "merge-base",
    "check-ignore",
}
NO_EFFECT |= {"for-each-ref", "merge-tree", "commit-tree", "write-tree", "fast-import"}


@dataclass
class KillBefore:
    """A `prelude` that kills the loop just before one of its side effects.

    That is also just after the previous side effect, so each gap between two is tested once.
    """

    target: int
    listing: Path
    job: str = "#1"

    def __call__(self):
        self.count = 0
        self.file = os.open(self.listing, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        sys.addaudithook(self.on_event)

    def on_event(self, event, args):
        thread = threading.current_thread().name
        is_observed = thread == self.job or (
            thread == "maintenance" and event == "http.client.send"
        )
        if is_observed and (effect := describe(event, args)):
            self.note(effect)

    def note(self, effect):
        if self.count == self.target:
            os.kill(os.getpid(), signal.SIGKILL)
        self.count += 1
        os.write(self.file, f"{effect}\n".encode())


def describe(event, args):
    """Returns a description of an audit event if it is a side effect, and None if not."""
    if event == "subprocess.Popen":
        words = [Path(args[1][0]).name, *map(str, args[1][1:])]
        return None if words[0] == "git" and words[1] in NO_EFFECT else " ".join(words[:2])
    if event == "http.client.send":
        verb, _, rest = bytes(args[1])[:200].decode(errors="replace").partition(" ")
        if verb in ("POST", "PATCH", "DELETE") and "graphql" not in rest:
            return f"{verb} {rest.split()[0]}"
        return None
    if event == "os.rename":
        path = Path(args[1])
    elif event == "shutil.rmtree" or (
        event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR) and args[1]
    ):
        path = Path(str(args[0]))
        if path.suffix == ".tmp" or (event == "shutil.rmtree" and not path.exists()):
            return None
        if event == "open" and path.is_dir():  # a nameless file, by which the disk is checked
            return None
    else:
        return None
    # Writes to the log, the history and the status are not effects, because no step reads them.
    # Nor are writes to a run's temp folder, which no other run uses.
    is_report = path.name in ("loop.log", "history.jsonl", "status.json", "agent.log")
    return (
        f"{event} {path.name}"
        if not is_report and {".loop", ".loop-factory"} & set(path.parts)
        else None
    )


def run_issue(folder, ending, kill_at):
    """Runs one issue to its end, with one kill. Returns the effects up to it, and the end state."""
    with GitHub(folder) as fake_github:
        user_machine = UserMachine(folder, fake_github)
        user_machine.report_tokens(100)
        user_machine.configure(
            sandbox_agents=False, sandbox_commands=False, max_rounds=1, max_followups=0
        )
        user_machine.add()
        if ending == "blocked":
            user_machine.script("review", claude_result("VERDICT: FIX"))
        listing = folder / "effects"
        first = user_machine.loop(
            "run", "--drain", status=None, prelude=KillBefore(kill_at, listing)
        )
        if kill_at >= 0:
            assert first.returncode == -signal.SIGKILL
            held = [
                record.step
                for run in read_runs(Paths(user_machine.root), 1)
                for record in run.records
            ]
            paid = len(user_machine.calls)
            user_machine.drain()
            assert not [call for call in user_machine.calls[paid:] if call.split("-")[1] in held]
        issue = fake_github.issues[1]
        lessons = user_machine.state / "lessons.md"
        return listing.read_text().splitlines(), {
            "issue": (issue.labels, issue.assignees, len(issue.comments)),
            "pulls": [(pull.head, pull.state, pull.draft) for pull in fake_github.pulls.values()],
            "branch": (
                fake_github.git("rev-parse", "loop/issue-1^{tree}"),
                fake_github.git("rev-list", "--count", "loop/issue-1"),
            ),
            "row": [user_machine.row(1)["state"], user_machine.row(1)["tokens"]],
            "steps": [
                [record.step for record in run.records]
                for run in read_runs(Paths(user_machine.root), 1)
            ],
            "lessons": lessons.read_text().count("## #1") if lessons.exists() else 0,
            "checkouts": user_machine.checkouts,
            "files": sorted(path.name for path in (user_machine.state / "issue-1").glob("[!.]*")),
        }


@pytest.mark.parametrize(
    "shard", [0, *(pytest.param(n, marks=pytest.mark.full_size) for n in range(1, SHARDS))]
)
@pytest.mark.parametrize("ending", ["pr", "blocked"])
def test_a_kill_at_any_moment_ends_as_an_undisturbed_run_does(tmp_path, ending, shard):
    effects, undisturbed = run_issue(tmp_path / "undisturbed", ending, -1)
    assert undisturbed["row"] == [ending, 300]
    assert "git push" in effects
    # Up to the review's answer the two lives are one, which the first ending has covered.
    first = effects.index("os.rename review.md") if ending == "blocked" else 0

    for point in range(first + shard, len(effects), SHARDS):
        _, state = run_issue(tmp_path / str(point), ending, point)
        assert state == undisturbed, (
            f"killed between {effects[point - 1]!r} and {effects[point]!r} ({point})"
        )


def if_prompt_has(word, step, then, otherwise):
    """Returns shell that runs `then` if the step's prompt contains `word`, or else `otherwise`.

    It depends only on the prompt, so the agent does the same however often it is killed.
    """
    return f'if grep -q {word} "$STAGE/prompt-1-{step}-1"; then {then}; else {otherwise}; fi'


def conversation(folder, kind, kill_at):
    """Runs an unrefined issue while a maintainer answers at once. Returns like `run_issue`."""
    with GitHub(folder) as fake_github:
        user_machine = UserMachine(folder, fake_github)
        user_machine.report_tokens(100)
        user_machine.configure(sandbox_agents=False, sandbox_commands=False, max_followups=0)
        user_machine.use_app_token()
        user_machine.add_report()
        draft = claude_result(f"{DRAFT}\nREFINE: READY")
        question = claude_result("QUESTION: Which?")
        if kind == "questions":
            answers = ["FIRST", "SECOND"]
            user_machine.script("refine", if_prompt_has("FIRST", "refine", draft, question))
            user_machine.script(
                "build",
                if_prompt_has(
                    "SECOND", "build", claude_result("Done."), f"{GOOD_BUILD}; {question}"
                ),
            )
        elif kind == "split":
            answers = ["/loop split"]
            user_machine.script("refine", claude_result(TWO_PARTS))
        else:
            answers = ["/loop AGAIN"]
            user_machine.script(
                "refine",
                if_prompt_has("AGAIN", "refine", draft, claude_result("REFINE: BLOCKED why?")),
            )

        def answer(when, request):
            comments = fake_github.issues[1].comments
            is_labelled = (
                when == "after" and request.method == "POST" and request.path.endswith("/1/labels")
            )
            if is_labelled and answers and comments[-1].by != "maintainer":
                fake_github.comment(1, answers.pop(0))

        fake_github.hook = answer
        listing = folder / "effects"
        first = user_machine.loop(
            "run", "--drain", status=None, prelude=KillBefore(kill_at, listing)
        )
        if kill_at >= 0:
            assert first.returncode == -signal.SIGKILL
            user_machine.drain()
        return listing.read_text().splitlines(), {
            "issues": [
                (issue.title, issue.labels, len(issue.comments))
                for issue in fake_github.issues.values()
            ],
            "parts": [child.number for child in fake_github.issues[1].sub_issues],
            "branches": [
                fake_github.git("rev-parse", f"{pull.head}^{{tree}}")
                for pull in fake_github.pulls.values()
            ],
            "row": [user_machine.row(1)["state"], user_machine.row(1)["tokens"]],
            "steps": [
                [record.step for record in run.records]
                for run in read_runs(Paths(user_machine.root), 1)
            ],
            "checkouts": user_machine.checkouts,
        }


@pytest.mark.parametrize(
    "shard", [0, *(pytest.param(n, marks=pytest.mark.full_size) for n in range(1, SHARDS))]
)
@pytest.mark.parametrize(
    ("kind", "row"), [("questions", ["pr", 600]), ("split", ["split", 100]), ("retry", ["pr", 500])]
)
def test_a_kill_while_it_refines_asks_reads_comments_splits_or_retries_changes_nothing(
    tmp_path, kind, row, shard
):
    effects, undisturbed = conversation(tmp_path / "undisturbed", kind, -1)
    assert undisturbed["row"] == row
    assert len(undisturbed["issues"]) == (3 if kind == "split" else 1)

    # The other test covers the rest of a run, and the first kind here covers refining.
    writes = [
        point for point, effect in enumerate(effects) if effect.startswith(("POST", "DELETE"))
    ]
    first = 0 if kind == "questions" else writes[0] - 2
    last = max(point for point in writes if "/labels/loop%3A" in effects[point]) + 4
    for point in range(first + shard, len(effects) if kind == "split" else last, SHARDS):
        _, state = conversation(tmp_path / str(point), kind, point)
        assert state == undisturbed, (
            f"killed between {effects[point - 1]!r} and {effects[point]!r} ({point})"
        )


def follow_up(folder, cause, kill_at):
    """Delivers issue 1, gives cause for a follow-up, and works that. Returns like `run_issue`."""
    with GitHub(folder) as fake_github:
        user_machine = UserMachine(folder, fake_github)
        user_machine.configure(
            sandbox_agents=False, sandbox_commands=False, stack_dependencies=True
        )
        number = user_machine.add()
        if cause == "restack":
            number = user_machine.add(body=ticket(extra="## Dependencies\n\nDepends on #1"))
        user_machine.drain()

        pull = fake_github.pull_for(number)
        user_machine.script("build", "echo done again > src/1")
        if cause == "comment":
            fake_github.comment(pull.number, "/loop Say it again.")
        elif cause == "ci":
            fake_github.check(fake_github.tip(pull.head), "lint", "failure")
        elif cause == "conflict":
            fake_github.commit("main", {"src/1": "done by a person\n"})
        else:
            fake_github.merge(fake_github.pull_for(1).number, "squash")

        listing = folder / "effects"
        killer = KillBefore(kill_at, listing, f"#{number}")
        first = user_machine.loop("run", "--drain", status=None, prelude=killer)
        if kill_at >= 0:
            assert first.returncode == -signal.SIGKILL
            killed = read_runs(Paths(user_machine.root), number)[1:]
            held = [record.step for run in killed for record in run.records]
            paid = len(user_machine.calls)
            user_machine.drain()
            assert not [call for call in user_machine.calls[paid:] if call.split("-")[1] in held]
        runs = read_runs(Paths(user_machine.root), number)
        return listing.read_text().splitlines(), {
            "causes": [run.cause for run in runs],
            "steps": [record.step for record in runs[-1].records],
            "pulls": [(each.base, each.state) for each in fake_github.pulls.values()],
            "comments": len(pull.comments),
            "vouches for its head": fake_github.tip(pull.head)[:12] in pull.body,
            "branch": fake_github.git("rev-parse", f"{pull.head}^{{tree}}"),
            "row": user_machine.row(number)["state"],
            "checkouts": user_machine.checkouts,
        }


@pytest.mark.parametrize(
    "shard",
    [0, *(pytest.param(n, marks=pytest.mark.full_size) for n in range(1, FOLLOW_UP_SHARDS))],
)
@pytest.mark.parametrize("cause", FOLLOW_UP_CAUSES)
def test_a_kill_during_a_follow_up_changes_nothing(tmp_path, cause, shard):
    effects, undisturbed = follow_up(tmp_path / "undisturbed", cause, -1)
    assert undisturbed["causes"] == ["ticket", cause]
    assert undisturbed["vouches for its head"]

    # The causes share most of their effects, so each one's first shard samples other points.
    first = (shard + 2 * FOLLOW_UP_CAUSES.index(cause)) % FOLLOW_UP_SHARDS
    for point in range(first, len(effects), FOLLOW_UP_SHARDS):
        _, state = follow_up(tmp_path / str(point), cause, point)
        assert state == undisturbed, (
            f"killed between {effects[point - 1]!r} and {effects[point]!r} ({point})"
        )


class KillFromTheEndOn(KillBefore):
    """Also observes the poll, while it notes the end of a pull request."""

    is_past_the_end = False

    def on_event(self, event, args):
        is_first = event == "os.rename" and Path(args[1]).parent.name == "learning"
        is_a_write = event in ("os.rename", "os.remove") and ".loop" in Path(args[0]).parts
        if threading.current_thread() is not threading.main_thread():
            super().on_event(event, args)
        elif is_a_write and (is_first or self.count) and not self.is_past_the_end:
            name = Path(args[event == "os.rename"]).name
            self.is_past_the_end = name == "following.json"
            self.note(f"{event} {name}")


def lesson(folder, kill_at):
    """Learns from a pull request that a maintainer has corrected. Returns like `run_issue`."""
    with GitHub(folder) as fake_github:
        user_machine = UserMachine(folder, fake_github)
        user_machine.configure(
            sandbox_agents=False, sandbox_commands=False, learn=True, rehearse=False, mutants=0
        )
        user_machine.script("learn", "echo LESSON: Say it twice.")
        user_machine.add()
        user_machine.drain()
        fake_github.commit("loop/issue-1", {"src/1": "done done\n"})
        fake_github.merge(2)

        paths = Paths(user_machine.root)
        listing = folder / "effects"
        killer = KillFromTheEndOn(kill_at, listing, "learn")
        first = user_machine.loop("run", "--drain", status=None, prelude=killer)
        if kill_at >= 0:
            assert first.returncode == -signal.SIGKILL
            is_saved = bool(read_book(paths).lessons)
            paid = len(user_machine.calls)
            user_machine.drain()
            assert user_machine.calls[paid:] == ([] if is_saved else ["1-learn-1"])
        return listing.read_text().splitlines(), {
            "lessons": [(each.text, len(each.sources)) for each in read_book(paths).lessons],
            "ends": [end.was_corrected for end in read_pull_ends(paths.issue_folder(1))],
            "waiting": list(user_machine.state.glob("learning/*.json")),
            "checkouts": list(user_machine.home.glob(".loop-factory/*/learning/*")),
        }


@pytest.mark.parametrize(
    "shard", [0, *(pytest.param(n, marks=pytest.mark.full_size) for n in range(1, SHARDS))]
)
def test_a_kill_while_it_learns_loses_no_lesson_and_repeats_no_saved_answer(tmp_path, shard):
    effects, undisturbed = lesson(tmp_path / "undisturbed", -1)
    assert undisturbed == {
        "lessons": [("Say it twice.", 1)],
        "ends": [True],
        "waiting": [],
        "checkouts": [],
    }
    assert {"os.rename ended.json", "os.rename lessons.json"} <= set(effects)

    # From the last, so that the first shard has a kill after the answer is saved.
    for point in range(len(effects) - 1 - shard, -1, -SHARDS):
        _, state = lesson(tmp_path / str(point), point)
        assert state == undisturbed, f"killed before {effects[point]!r} ({point})"


def test_a_small_chaos_run_finds_no_problem(tmp_path):
    counts, problems = run_chaos(
        tmp_path, issues=8, workers=4, seed=3, kill_every=(1, 3), hang_seconds=5
    )

    assert counts["kills"]
    assert problems == {name: [] for name in problems}


@pytest.mark.parametrize(
    ("answers", "repeated"),
    [
        (["1 build 1 0 a", "2 build 1 0 a", "1 build 2 0 a"], set()),
        (["1 build 1 0 a", "1 build 1 0 b"], {1}),
        (["1 build 1 0 a", "1 build 1 1 a"], set()),  # the kill came before it was saved
        (["1 build 1 0 a", "1 review 1 0 a", "1 build 1 1 a"], {1}),
        (["1 review 1 0 a", "1 review 1 0 b"], set()),
        (["1 review 1 0 a", "1 review 1 0 a"], {1}),
    ],
)
def test_the_chaos_run_sees_repeats_in_the_agents_own_log(answers, repeated):
    assert repeats_in_agents_log(answers) == repeated
