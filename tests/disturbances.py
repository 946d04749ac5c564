"""What GitHub, the machine and people do to a chaos run, at random moments."""

import errno
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tests.harness import GOOD_BUILD, short_waits

# Fails one run in five of each issue's suite, but never three in a row.
FLAKY_SUITE = """
streak={stage}/flakes-$LOOP_ISSUE
if [ -n "$LOOP_ISSUE" ] && [ $(($(od -An -N2 -tu2 /dev/urandom) % 5)) = 0 ] &&
  [ "$(cat $streak 2>&1)" != xx ]; then
  printf x >> $streak; echo FAILED by chance; exit 1
fi
sh run-tests tests/test_*.sh && rm -f $streak
"""


@dataclass
class WithFillableDisk:
    """A `prelude`. While the file `flag` exists, the loop can replace none of its state files."""

    flag: Path

    def __call__(self):
        from factory.state import files

        short_waits()
        open_file = files._open_making_folder

        def open_unless_full(path, mode):
            if mode == "wb" and self.flag.exists():
                raise OSError(errno.ENOSPC, "No space left on device")
            return open_file(path, mode)

        files._open_making_folder = open_unless_full


class Disturbances:
    """Does one random thing after another, until it has done `count` or is stopped.

    Attributes:
        done: How often each thing was done.
        changed: The issues whose ticket or commits a person has changed.
        forced: By pull request, the commit that a person forced out, and the one put in its place.
        asked: The pull requests that got a `/loop` comment. None gets two.
    """

    def __init__(self, user_machine, rng, count):
        self.done = Counter()
        self.changed = set()
        self.forced = {}
        self.asked = set()
        self.prelude = WithFillableDisk(user_machine.stage / "disk-is-full")
        self._user_machine = user_machine
        self._github = user_machine.fake_github
        self._rng = rng
        self._count = count
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run)
        self._error = None

    @contextmanager
    def running(self):
        self._thread.start()
        try:
            yield
        finally:
            self._stop.set()
            self._thread.join()
        if self._error:
            raise self._error

    def _run(self):
        kinds = [
            self.forbid_everything,
            self.refuse_pushes,
            self.time_out_a_push,
            self.expire_the_token,
            self.damage_the_store,
            self.fill_the_disk,
            self.close_and_reopen,
            self.edit_a_ticket,
            self.merge_a_pull,
            self.force_push_the_base,
            self.force_push_a_pull,
            self.close_and_reopen_a_pull,
        ]
        turns = []
        try:
            while self.done.total() < self._count and not self._stop.wait(self._rng.uniform(0, 3)):
                turns = turns or self._rng.sample(kinds, len(kinds))
                disturb = turns.pop()
                disturb()
                self.done[disturb.__name__] += 1
        except Exception as error:
            self._error = error

    def _last(self, longest):
        self._stop.wait(self._rng.uniform(0.2, longest))

    def _running_issues(self):
        rows = self._user_machine.status.get("issues", [])
        return [row["number"] for row in rows if row["state"] == "working"]

    def _open_pulls(self):
        return [pull for pull in list(self._github.pulls.values()) if pull.state == "open"]

    def _pull_with_a_follow_up(self):
        """Asks for a change on the newest open pull request, so that an act can meet a run.

        Returns that pull request, or None if the run ends before there is one.
        """
        while not (pulls := [pull for pull in self._open_pulls() if pull.number not in self.asked]):
            if self._stop.wait(0.1):
                return None
        pull = pulls[-1]
        number = int(pull.head.rpartition("-")[2])
        self.changed.add(number)
        self.asked.add(pull.number)
        self._user_machine.script(f"{number}-build-1", f"{GOOD_BUILD}; echo again >> src/{number}")
        self._github.comment(pull.number, "/loop Say it again.")

        deadline = time.monotonic() + 10  # all workers may be busy
        while number not in self._running_issues() and time.monotonic() < deadline:
            if self._stop.wait(0.1):
                break
        self._last(2)
        return pull

    def forbid_everything(self):
        self._github.faults.forbid()
        self._last(4)
        self._github.faults.forbid(0)

    def refuse_pushes(self):
        self._github.pushes.refuse(self._rng.choice(["ruleset-creation", "ruleset-signatures"]))
        self._last(6)
        self._github.pushes.clear()

    def time_out_a_push(self):
        self._github.pushes.refuse("workflow-timeout", times=2)

    def expire_the_token(self):
        self._github.expire_token()

    def damage_the_store(self):
        """At most twice, since the loop stops mending a store that is damaged again and again."""
        if self.done["damage_the_store"] < 2:
            for head in self._user_machine.home.glob(".loop-factory/*/store.git/HEAD"):
                head.write_bytes(b"")

    def fill_the_disk(self):
        self.prelude.flag.touch()
        self._last(3)
        self.prelude.flag.unlink()

    def close_and_reopen(self):
        for number in self._running_issues()[:1]:
            if self._github.issues[number].state == "open":
                self._github.close(number)
                self._last(3)
                self._github.reopen(number)

    def edit_a_ticket(self):
        for number in self._running_issues()[-1:]:
            self.changed.add(number)
            self._github.edit(number, body=self._github.issues[number].body + "\nAnd be brief.")

    def merge_a_pull(self):
        if pulls := self._open_pulls():
            self._github.merge(self._rng.choice(pulls).number, "squash")

    def force_push_the_base(self):
        """Pushes a commit by mistake, and takes it back a moment later."""
        before = self._github.tip("main")
        self._github.commit("main", {"mistake.txt": f"{self._rng.random()}\n"})
        self._last(2)
        self._github.git("update-ref", "refs/heads/main", before)

    def force_push_a_pull(self):
        """Rewords the last commit of one of the loop's branches."""
        pull = self._pull_with_a_follow_up()
        if pull is None:
            return
        git = self._github.git
        old = self._github.tip(pull.head)
        parents = [f"-p{parent}" for parent in git("rev-parse", f"{old}^@").split()]
        new = git("commit-tree", f"{old}^{{tree}}", *parents, "-m", "Reworded by a person")
        with suppress(RuntimeError):  # as with --force-with-lease, the loop may have pushed first
            git("update-ref", f"refs/heads/{pull.head}", new, old)
            self.forced[pull.number] = (old, new)
        self._github.follow_branches()

    def close_and_reopen_a_pull(self):
        if pull := self._pull_with_a_follow_up():
            self._github.close(pull.number)
            self._last(3)
            self._github.reopen(pull.number)
            self._github.follow_branches()
