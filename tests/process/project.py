"""A made-up home, clone and checkout, and a loop to start children from."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import psutil

from factory.config.load import Config
from factory.config.paths import Paths
from factory.config.settings import Settings
from factory.process.child import Child, Exit
from factory.process.launcher import Launcher

_LOOP_SCRIPT = """
import json, os, sys
from pathlib import Path
from factory.config.load import Config
from factory.config.paths import Paths
from factory.config.settings import Settings
from factory.process.child import Child
from factory.process.launcher import Launcher

job = json.loads(sys.argv[1])
launcher = Launcher(Config(Paths(Path(job["root"])), Settings()))
if job["user"]:
    os.setgroups([])
    os.setgid(job["user"])
    os.setuid(job["user"])
if job["sandboxed"] and (problem := launcher.sandbox_problem()):
    sys.exit(f"no sandbox: {problem}")
cwd = Path(job["cwd"])
child = Child(job["command"], cwd, 120, job["sandboxed"], on_stdout=print, on_stderr=print)
sys.exit(launcher.run(child).code)
"""


class FakeProject:
    """The folders of one project, and a launcher that runs commands in its checkout."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.home = folder / "home"
        self.root = folder / "clone"
        settings = Settings(worktree_dir=str(self.home / ".loop-factory"))
        self.config = Config(Paths(self.root), settings)
        self.cwd = self.config.home / "worktrees/issue-1"
        for path in (self.root, self.cwd):
            path.mkdir(parents=True)
        self.launcher = Launcher(self.config)

    def configure(self, **settings: Any) -> None:
        self.config = Config(self.config.paths, self.config.settings.model_copy(update=settings))
        self.launcher = Launcher(self.config)

    def allow(self, *entries: str, **settings: Any) -> list[str]:
        """Closes the network. The list that it returns collects what to add for each refusal."""
        self.configure(network_allow=list(entries), **settings)
        refused: list[str] = []
        self.launcher.on_refusal = lambda refusal, _: refused.append(refusal.entry)
        return refused

    def run(
        self,
        command: str | Sequence[str],
        sandboxed: bool = False,
        timeout: float = 60,
        **more: Any,
    ) -> Exit:
        return self.launcher.run(Child(command, self.cwd, timeout, sandboxed, **more))

    def variables(self, sandboxed: bool = False, **more: Any) -> dict[str, str]:
        """Returns the environment that a child sees."""
        lines = self.run(["/usr/bin/env"], sandboxed, **more).output.splitlines()
        return {name: value for name, _, value in (line.partition("=") for line in lines)}

    def loop_command(
        self, command: str | Sequence[str], sandboxed: bool = False, user: int | None = None
    ) -> list[str]:
        """Returns the command for a separate loop, which runs one child and prints its output."""
        job = {
            "root": str(self.root),
            "cwd": str(self.cwd),
            "command": command,
            "sandboxed": sandboxed,
            "user": user,
        }
        return [sys.executable, "-u", "-c", _LOOP_SCRIPT, json.dumps(job)]

    def start_loop(self, command: str, sandboxed: bool = False) -> subprocess.Popen[str]:
        arguments = self.loop_command(command, sandboxed)
        return subprocess.Popen(
            arguments, stdout=subprocess.PIPE, text=True, start_new_session=True
        )

    def processes(self) -> list[psutil.Process]:
        """Returns the live processes whose working folder is the checkout."""
        return [
            process
            for process in psutil.process_iter(["cwd"])
            if process.info["cwd"] == str(self.cwd)
        ]


def write(path: Path, text: str = "") -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
