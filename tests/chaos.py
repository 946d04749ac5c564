"""A chaos test: works a queue under random kills, GitHub faults, outages and hanging agents.

The tests are flaky, and disturbances.py adds refusals, a damaged machine and people's acts.

    .venv/bin/python -m tests.chaos --issues 200 --workers 8 --seed 1

The seed fixes each issue's script, the faults and the times of the kills. What each one interrupts
depends on the operating system's scheduling, so two runs with one seed can differ.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter, namedtuple
from pathlib import Path

import psutil

from factory.config.paths import Paths
from factory.issues.run.journal import is_agent_run, read_runs
from factory.issues.run.results import BuildResult, Interruption, ReviewResult, Step
from tests.disturbances import FLAKY_SUITE, Disturbances
from tests.harness import BAD_BUILD, DEFAULTS, UserMachine
from tests.standin import GitHub

# GitHub's faults. Each common one is four times as likely as each rate limit.
FAULTS = ("5xx", "drop", "lost", "late-5xx", "garbled") * 4 + ("primary", "secondary")

# Shell that makes an agent misbehave, and the probability that a step starts with it.
AGENT_FAULTS = {
    "exit 75": 0.05,  # reports an outage
    "sleep 86400": 0.02,  # hangs
    "setsid sleep 86400 &": 0.05,  # leaves a process behind
    "exit 1": 0.02,  # fails
}
NO_ANSWER = (BuildResult.CUT_OFF, ReviewResult.NO_VERDICT)

# Each agent that gets to its end adds a line to `$STAGE/answers`, whatever the loop makes of it.
# `life` counts the kills before the agent began, and `start` is the commit under its worktree.
AgentAnswer = namedtuple("AgentAnswer", "issue step round life start")
LOGGING_AGENT = """
read -r life < "$STAGE/life"
read -r start < .git/HEAD
{shell}
echo "$LOOP_ISSUE $LOOP_STEP $LOOP_ROUND $life $start" >> "$STAGE/answers"
"""


def pick_agent_fault(rng):
    """Returns the shell of a random agent fault or, most often, shell that does nothing."""
    for shell, probability in AGENT_FAULTS.items():
        if rng.random() < probability:
            return shell
    return ":"


def fill_queue(user_machine, issues, rng):
    """Queues this many issues with random scripts. Returns the numbers of those that must block.

    An agent fault affects only a step's first run, so every other issue must pass.
    """

    def script(name, shell):
        user_machine.script(name, LOGGING_AGENT.format(shell=shell))

    for step, shell in DEFAULTS.items():
        script(step, shell)

    must_block = set()
    for _ in range(issues):
        number = user_machine.add()
        roll = rng.random()
        fails_every_round = roll < 0.1
        fails_first_round = roll < 0.25

        if fails_every_round:
            must_block.add(number)
            script(f"{number}-build", BAD_BUILD)

        for step, shell in DEFAULTS.items():
            if step == "build" and fails_first_round:
                shell = BAD_BUILD
            fault = pick_agent_fault(rng)
            script(f"{number}-{step}-1", f"if [ $CALL = 1 ]; then\n{fault}\nfi\n{shell}")
    return must_block


def drain_with_kills(user_machine, rng, kill_every, prelude):
    """Kills and restarts the loop until one run finishes. Returns the number of kills."""
    kills = 0
    while True:
        draft = user_machine.stage / "life.draft"  # the last life's agents may still be reading
        draft.write_text(f"{kills}\n")
        draft.replace(user_machine.stage / "life")
        loop = user_machine.start("run", "--drain", prelude=prelude)
        # Each run gets longer, so that even on a slow machine one outlasts a hanging agent.
        seconds = rng.uniform(*kill_every) * (1 + kills / 10)
        try:
            status = loop.wait(seconds)
        except subprocess.TimeoutExpired:
            loop.kill()
            loop.wait()
            kills += 1
        else:
            errors = loop.files[1].read_text()
            if "the disk is full" in errors:  # it refuses to start on one
                continue
            assert status == 0, f"{errors}\n{user_machine.log[-2000:]}"
            return kills


def run_chaos(folder, issues, workers, seed, kill_every=(1, 6), hang_seconds=10):
    """Works a random queue under faults. Returns counts of what happened, and `find_problems`.

    `kill_every` is the range of seconds between kills. `hang_seconds` is the agents' timeout.
    """
    rng = random.Random(seed)
    with GitHub(folder) as fake_github:
        user_machine = UserMachine(folder, fake_github)
        user_machine.configure(
            max_workers=workers,
            max_rounds=4,  # enough for a real failure and two flakes
            test_command=FLAKY_SUITE.format(stage=user_machine.stage),
            token_command=fake_github.token_command(),
            agent_timeout=hang_seconds,
            poll_seconds=0.5,
            # A sandbox ends its own processes, which would hide those that the loop fails to end.
            sandbox_agents=False,
        )
        must_block = fill_queue(user_machine, issues, rng)
        fake_github.faults.at_random(0.1, seed, FAULTS)

        disturbances = Disturbances(user_machine, random.Random(seed), count=issues // 4)

        try:
            with disturbances.running():
                kills = drain_with_kills(user_machine, rng, kill_every, disturbances.prelude)
            user_machine.loop("run", "--drain", prelude=disturbances.prelude, seconds=600)
        finally:
            user_machine.close()

        counts = {
            "kills": kills,
            "disturbances": disturbances.done.total(),
            "force-pushed pulls": len(disturbances.forced),
            "pulls": len(fake_github.pulls),
            "outages": len(user_machine.events("PAUSE")),
            "hangs": user_machine.log.count("ran over"),
        }
        return counts, find_problems(user_machine, fake_github, must_block, disturbances)


def repeats_in_agents_log(lines):
    """Returns the issues on which an agent, by its own log, gave an answer a second time.

    A kill may lose an issue's latest answer, and a review is repeated on a new start point.
    """
    repeated = set()
    latest = {}  # by issue
    given = set()
    for answer in (AgentAnswer(*line.split()) for line in lines):
        previous = latest.get(answer.issue)
        if previous and previous.life != answer.life:
            given.discard(work_of(previous))
        if work_of(answer) in given:
            repeated.add(int(answer.issue))
        given.add(work_of(answer))
        latest[answer.issue] = answer
    return repeated


def work_of(answer):
    start = answer.start if answer.step == "review" else None
    return (answer.issue, answer.step, answer.round, start)


def has_repeat_in_journal(user_machine, number):
    """True if an agent answered twice in one round, with no new start point in between.

    This finds what the agents' log cannot: an answer that was saved, and repeated after a kill.
    """
    answered = set()
    for run in read_runs(Paths(user_machine.root), number):
        for record in run.records:
            if record.step is Step.MERGE:
                answered.clear()
            was_cut_off = isinstance(record.result, Interruption) or record.result in NO_ANSWER
            if is_agent_run(record) and not was_cut_off:
                if (record.step, record.round) in answered:
                    return True
                answered.add((record.step, record.round))
    return False


def find_problems(user_machine, fake_github, must_block, disturbances):
    """Returns a list of cases for each kind of problem. All are empty after a correct run."""
    pulls_by_issue = Counter(
        int(pull.head.rpartition("-")[2]) for pull in fake_github.pulls.values()
    )
    delivered = set(pulls_by_issue)
    blocked = {
        number for number, issue in fake_github.issues.items() if "loop:blocked" in issue.labels
    }
    queued = {
        number for number, issue in fake_github.issues.items() if "loop-ready" in issue.labels
    }
    without_outcome = set(fake_github.issues) - blocked - delivered

    # An issue must end in one pull request or one comment.
    duplicated = []
    for number, issue in fake_github.issues.items():
        if pulls_by_issue[number] + len(issue.comments) > 1:
            duplicated.append(number)

    answers = (user_machine.stage / "answers").read_text().splitlines()
    repeated = repeats_in_agents_log(answers)
    repeated |= {n for n in fake_github.issues if has_repeat_in_journal(user_machine, n)}

    # A `/loop` comment gets one reply, unless its pull request was merged first.
    badly_answered = []
    for number in sorted(disturbances.asked):
        pull = fake_github.pulls[number]
        replies = sum(comment.by != "maintainer" for comment in pull.comments)
        if replies > 1 or (pull.state == "open" and not replies):
            badly_answered.append(number)

    undone = []
    for number, (removed, pushed) in disturbances.forced.items():
        commits = fake_github.git("rev-list", fake_github.pulls[number].head).split()
        if removed in commits or pushed not in commits:
            undone.append(number)

    kept_worktrees = {f"worktrees/issue-{number}" for number in blocked}
    return {
        "lost": sorted(queued | without_outcome),
        "duplicated": duplicated,
        "wrongly blocked": sorted(blocked - must_block),
        "wrongly passed": sorted(must_block & delivered),
        "with a repeated agent run": sorted(repeated - disturbances.changed),
        "not answered once": badly_answered,
        "with a force-push undone": undone,
        "stray processes": processes_with_home(user_machine.home),
        "stray worktrees": sorted(set(user_machine.checkouts) - kept_worktrees),
    }


def processes_with_home(home):
    """Returns the ids of the running processes whose HOME is this folder."""
    pids = []
    for process in psutil.process_iter(["environ"]):
        environment = process.info["environ"] or {}
        if environment.get("HOME") == str(home):
            pids.append(process.pid)
    return pids


def main():
    """Runs the test and prints its results. Returns 1 if it found a problem, and 0 if not."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--issues", type=int, default=200)
    parser.add_argument("--workers", type=int, default=8)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="work in this new folder, and leave it there")
    args = parser.parse_args()

    started = time.monotonic()
    with tempfile.TemporaryDirectory() as temporary:
        folder = args.keep or Path(temporary)
        counts, problems = run_chaos(folder, args.issues, args.workers, args.seed)
    seconds = time.monotonic() - started

    print(f"{args.issues} issues on {args.workers} workers in {seconds:.0f} s: {counts}")
    for kind, cases in problems.items():
        print(f"{len(cases)} {kind}", *cases)
    return 1 if any(problems.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
