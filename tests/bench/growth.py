"""How the loop's costs grow with the history, the queue, the repo and an issue's text."""

import json
import os
import re
import shutil
import statistics
import time
from datetime import timedelta
from functools import partial
from pathlib import Path

import psutil

from factory.config.paths import Paths
from factory.issues.run.journal import read_runs
from factory.issues.run.results import Step
from factory.model.clock import iso, now
from factory.tickets.parse import parse_ticket
from factory.trackers.github.attachments import image_urls
from tests.bench.support import Deliveries, Figure, drain, open_user_machine, seconds_to_call
from tests.harness import GOOD_BUILD, LOOP, SAMPLE_FILES, git, ticket, wait_for

_ROWS_IN_STATUS = 200  # status.json keeps this many ended issues

# `long_text` repeats each piece. A ticket is also tried after each start, as each section of a
# ticket is parsed in its own way.
_TICKET_STARTS = ["", "## Acceptance\n### API\n- [ ] ", "## Tasks\n- "]
_TICKET_PIECES = [
    ticket(paths=["src/a"], extra="Depends on #1\n"),
    "#1, ",
    "#1 x\n",
    "after #1 ",
    "depends on #1, a/b#2 and ",
    "the ",
    "color ",
    "a:",
    "[",
    "[a](",
    "[a](b) ",
    "{a ",
    "<!-- ",
    "*a **b _c ",
    "` `` ``` ",
    "### a\n- b\n",
    "- " * 40 + "x\n",
    " \t",
]
_IMAGE_PIECES = ["![", "![a](", "<img ", "<img src ", "https://", "[a]:\n", " "]

# Ten times the text takes 10 times as long if the growth is linear, and 100 if it is quadratic.
_MOST_GROWTH = 20
_SHORTEST_SECONDS = 0.001  # a shorter time is mostly noise, and is rounded up to this


def status(issues=5000, repeats=7):
    """Times `loop status` in a new process, after a long history."""
    with open_user_machine(issues=1) as user_machine:
        drain(user_machine)
        _copy_first_issue(user_machine, issues)
        seconds = [seconds_to_call(_run_status, user_machine) for _ in range(repeats)]
    description = f"with {issues} issues in the history"
    yield Figure(description, statistics.median(seconds), "s", at_most=0.5)


def report(issues=5000, tonight=30, repeats=7):
    """Times a night's `loop report` in a new process, after a long history."""
    with open_user_machine(issues=1) as user_machine:
        drain(user_machine)
        _copy_first_issue(user_machine, issues)
        _move_to_the_past(user_machine, range(tonight + 1, issues + 1))
        run = partial(user_machine.loop, "report", program=LOOP, seconds=None)
        assert f"{tonight} pull requests to read" in run().stdout
        seconds = [seconds_to_call(run) for _ in range(repeats)]
    description = f"of {tonight} issues, with {issues} in the history"
    yield Figure(description, statistics.median(seconds), "s", at_most=1)


def _move_to_the_past(user_machine, numbers):
    """Makes these issues ones that were merged a month ago."""
    then = now() - timedelta(days=30)
    at = f'"at": "{iso(then)}"'
    for number in numbers:
        folder = user_machine.state / f"issue-{number}"
        (folder / "following.json").unlink()
        journal = folder / "run.json"
        journal.write_text(re.sub(r'"at": "[^"]+"', at, journal.read_text()))
        os.utime(journal, (then.timestamp(), then.timestamp()))

    history = user_machine.history
    old = [event for event in history if event.get("number", 0) in numbers]
    old += [{"version": 1, "event": "merged", "text": "", "number": number} for number in numbers]
    events = [event | {"at": iso(then)} for event in old]
    events += [event for event in history if event.get("number", 0) not in numbers]
    lines = "".join(json.dumps(event) + "\n" for event in events)
    (user_machine.state / "history.jsonl").write_text(lines)


def _run_status(user_machine):
    # Waiting without a timeout blocks. With one, it would poll, and add up to 50 ms.
    user_machine.loop("status", program=LOOP, seconds=None)


def _copy_first_issue(user_machine, issues):
    """Writes the state that this many issues like the first would leave."""
    numbers = range(1, issues + 1)
    events = [event for event in user_machine.history if event.get("number")]
    with (user_machine.state / "history.jsonl").open("a") as history:
        for number in numbers[1:]:
            history.writelines(json.dumps(event | {"number": number}) + "\n" for event in events)
            shutil.copytree(user_machine.state / "issue-1", user_machine.state / f"issue-{number}")

    rows = [user_machine.row(1) | {"number": number} for number in numbers[-_ROWS_IN_STATUS:]]
    new_status = user_machine.status | {"issues": rows}
    (user_machine.state / "status.json").write_text(json.dumps(new_status))


def memory(issues=500, workers=32, build_seconds=8):
    """Finds the peak resident size of the loop's own process."""
    with open_user_machine(issues, max_workers=workers) as user_machine:
        deliveries = Deliveries(user_machine.fake_github)
        # The builds take a while, so that all workers are busy at once.
        user_machine.script("build", f"sleep {build_seconds}; {GOOD_BUILD}")
        # A forked loop would also hold whatever the tests have imported.
        loop = psutil.Process(user_machine.start("run", program=LOOP).pid)
        sizes = []

        def sample_until_done():
            sizes.append(loop.memory_info().rss)
            assert loop.status() != psutil.STATUS_ZOMBIE, (
                f"the loop ended:\n{user_machine.log[-2000:]}"
            )
            return len(deliveries.times) == issues

        wait_for(sample_until_done, "the last delivery", seconds=3600)

    description = f"peak over {issues} issues on {workers} workers"
    yield Figure(description, max(sizes) / 1e6, "MB", at_most=150)


def oversize():
    """Times the step that sends back a round with too large a file, or too many files."""
    cases = {
        "a 101 MB file": "head -c 101M /dev/urandom > data.bin",
        "50,000 new files": "mkdir out; cd out; seq 50000 | xargs touch",
    }
    for description, litter in cases.items():
        with open_user_machine(1) as user_machine:
            user_machine.script("1-build-1", f"{GOOD_BUILD}; {litter}")
            user_machine.script("1-build-2", "hold again")
            loop = psutil.Process(user_machine.start("run", program=LOOP).pid)
            user_machine.wait_until_held("again")

            [run] = read_runs(Paths(user_machine.root), 1)
            status = Path(f"/proc/{loop.pid}/status").read_text()
            peak = int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024 / 1e6
        yield Figure(f"{description} is sent back in", run.latest(Step.COMMIT).seconds, "s", 2)
        yield Figure("with the loop's peak at", peak, "MB", at_most=150)


def large_repo(files=50_000, issues=6):
    """Compares the time per issue with the time of one plain checkout."""
    library = {}
    for number in range(files):
        folder = f"lib/{number // 1000}/{number // 50 % 20}"
        library[f"{folder}/{number}.txt"] = f"line {number}\n" * 100

    with open_user_machine(issues, SAMPLE_FILES | library) as user_machine:
        checkout_seconds = statistics.median(
            seconds_to_call(
                git, user_machine.root, "worktree", "add", "--detach", user_machine.home / name
            )
            for name in ("first", "second", "third")
        )
        deliveries = Deliveries(user_machine.fake_github)
        drain(user_machine)

    seconds = deliveries.seconds_per_issue
    description = (
        f"time per issue in {files} files ({seconds:.2f} s) "
        f"over one checkout ({checkout_seconds:.2f} s)"
    )
    yield Figure(description, seconds / checkout_seconds, "times", at_most=3)


def long_text(length=6000):
    """Checks that repetitive text, which can make a regex backtrack, is read in linear time."""
    yield _worst_growth("parsing a ticket", _parse, _TICKET_STARTS, _TICKET_PIECES, length)
    yield _worst_growth("searching for images", _find_images, ["<img "], _IMAGE_PIECES, length)


def _parse(text):
    parse_ticket("A title", text + "x #2", "")


def _find_images(text):
    list(image_urls("https://github.com", text))


def _worst_growth(activity, read, starts, pieces, length):
    """Finds the text for which ten times the length slows `read` down the most."""
    growth = {}
    for start in starts:
        for piece in pieces:
            repeats = length // len(piece)
            short = _cpu_seconds(read, start + piece * repeats)
            long = _cpu_seconds(read, start + piece * repeats * 10)
            growth[start, piece] = long / max(short, _SHORTEST_SECONDS)

    start, piece = max(growth, key=growth.get)
    description = f"{activity}, ten times the length, at worst ({start!r}, then {piece[:30]!r})"
    return Figure(description, growth[start, piece], "times", at_most=_MOST_GROWTH)


def _cpu_seconds(read, text):
    """Returns the shortest of three tries."""
    seconds = []
    for _ in range(3):
        began = time.process_time()
        read(text)
        seconds.append(time.process_time() - began)
    return min(seconds)
