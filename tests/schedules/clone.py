"""A clone with no origin, whose `loop` commands run in the test's own process."""

import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import time_machine

from factory.cli import main
from factory.config.paths import Paths
from factory.schedules.schedule import next_fire
from factory.schedules.store import open_schedules
from factory.schedules.times import local_zone
from tests.harness import git

# These would make the loop look for skills, sign-ins or a session outside the test's folders.
_UNSET = "TMUX CLAUDE_CONFIG_DIR CODEX_HOME XDG_CONFIG_HOME GH_CONFIG_DIR"


def write(folder, files):
    """Writes each text to its path under `folder`."""
    for name, text in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


@dataclass(frozen=True)
class CommandOutput:
    """The exit status of one command, and what it printed."""

    status: int
    out: str
    err: str


class OfflineClone:
    """A repository with one commit, whose agent is a shell script."""

    def __init__(self, folder, monkeypatch, capsys):
        self.root = folder / "app"
        self.home = folder / "home"
        self.script = folder / "agent.sh"
        self.state = self.root / ".loop"
        self.crons = self.root / "config.json"
        self.paths = Paths(self.root)
        self.store = open_schedules(self.paths, "config.json")
        self.settings = {}
        self._monkeypatch = monkeypatch
        self._capsys = capsys

        self.home.mkdir()
        git(folder, "init", "--quiet", "--initial-branch=main", self.root)
        (self.root / "note").write_text("on main\n")
        git(self.root, "add", "note")
        git(self.root, "commit", "--quiet", "-m", "Begin")

        monkeypatch.setenv("HOME", str(self.home))
        for name in _UNSET.split():
            monkeypatch.delenv(name, raising=False)
        monkeypatch.chdir(self.root)
        self.configure(
            agent={"command": ["sh", str(self.script)]},
            sandbox_agents=False,
            sandbox_commands=False,
        )
        self.agent("echo NOTHING")

    def configure(self, **settings):
        self.settings |= settings
        (self.root / "loop.json").write_text(json.dumps(self.settings))

    def agent(self, shell):
        """Sets the shell commands that the agent runs."""
        self.script.write_text(shell + "\n")

    def loop(self, *args, status=0):
        """Runs `loop`, and checks its exit status unless `status` is None."""
        self._monkeypatch.setattr(sys, "argv", ["loop", *map(str, args)])
        with pytest.raises(SystemExit) as end:
            main()
        output = CommandOutput(end.value.code or 0, *self._capsys.readouterr())
        assert status is None or output.status == status, output
        return output

    def schedule(self, *args):
        return self.loop("schedule", *args)

    def register(self, *args):
        """Runs a `schedule` command that adds a schedule, and returns the schedule's id."""
        return re.search(r"ID: (.+?)\. Next", self.schedule(*args).out)[1]

    def tick(self, name):
        """Fires the schedule's next tick, and returns its event in the history."""
        due = next_fire(self.store.find(name), local_zone())
        with time_machine.travel(due.timestamp() + 1):
            self.schedule("tick")
        return [tick for tick in self.history("tick") if tick["id"] == name][-1]

    def fire(self, prompt, *flags):
        """Registers a loop, and stops it after one tick. Returns that tick's event."""
        name = self.register("every", "1h", prompt, *flags)
        tick = self.tick(name)
        self.schedule("stop", name)
        return tick

    def refusal(self, *args):
        """Runs a command that must fail with a usage error, and returns the error's one line."""
        [line] = self.loop(*args, status=2).err.splitlines()
        assert line.startswith("ERROR ")
        assert "LOOP_DEBUG" not in line
        return line

    def write_crons(self, *crons, **others):
        self.crons.write_text(json.dumps({**others, "crons": crons}))

    def spec(self, name):
        return json.loads(self.store.spec_path(self.store.find(name)).read_text())

    def history(self, name):
        """Returns the history's events of that name."""
        lines = (self.state / "history.jsonl").read_text().splitlines()
        return [event for event in map(json.loads, lines) if event["event"] == name]
