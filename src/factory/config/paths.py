"""Finds the clone that the loop works on, and the folders that hold its state."""

import os
from dataclasses import dataclass
from pathlib import Path

from factory.model.errors import UsageError


@dataclass(frozen=True)
class Paths:
    """The folders of one project: the root itself, or a clone under its `projects/`."""

    root: Path  # the git repository in which the command was run
    project: str | None = None  # a folder's name under `projects/`
    sidecar: str = ""  # names a process that works beside the loop, as `schedule run` does
    schedule: str = ""  # the id of a schedule whose tick is worked as if it were an issue

    @property
    def clone(self) -> Path:
        """The user's clone of the project."""
        if self.project:
            return self.root / "projects" / self.project
        return self.root

    @property
    def state(self) -> Path:
        """The folder with the project's status, history and journals."""
        if self.project:
            return self.root / ".loop" / "projects" / self.project
        return self.root / ".loop"

    @property
    def lock_folder(self) -> Path:
        """The folder with this process's lock, the name of its holder, and any request to stop."""
        if self.sidecar:
            return self.state / "beside" / self.sidecar
        return self.state

    def lasting_copy(self, path: Path) -> Path | None:
        """Where a copy of `path`, which is under `.loop/`, is out of the reach of `git clean`.

        That is in the root's git folder. None if the root has none.
        """
        git_folder = _git_folder(self.root)
        if git_folder is None:
            return None
        return git_folder / "loop" / path.relative_to(self.root / ".loop")

    @property
    def project_flag(self) -> str:
        """The text to append to a suggested command, so that it applies to this project."""
        return f" --project projects/{self.project}" if self.project else ""

    def issue_folder(self, number: int) -> Path:
        if self.schedule:
            return self.state / "edits" / self.schedule
        return self.state / f"issue-{number}"

    def projects(self) -> list["Paths"]:
        """Returns the paths of each clone under the root's `projects/`."""
        git_folders = sorted(self.root.glob("projects/*/.git"))
        return [Paths(self.root, folder.parent.name) for folder in git_folders]


def find_paths(project: str | None = None) -> Paths:
    """Returns the paths for the current directory. `project` is the value of `--project`."""
    root = _find_root()
    if project is None:
        return Paths(root)
    return Paths(root, _project_name(root, project))


def _git_folder(root: Path) -> Path | None:
    folder = root / ".git"
    if folder.is_file():  # in a linked worktree or a submodule, it names the folder
        pointer = os.fsdecode(folder.read_bytes())
        folder = root / pointer.removeprefix("gitdir: ").rstrip("\r\n")
    return folder if folder.is_dir() else None


def _find_root() -> Path:
    here = Path.cwd()
    for folder in (here, *here.parents):
        if (folder / ".git").exists():
            return folder
    raise UsageError(
        f"{here} is not in a git repository: run this in the clone that the loop should work"
    )


def _project_name(root: Path, given: str) -> str:
    folder = _project_folder(root, given)
    fix = f"run git clone <url> projects/{folder.name}"
    if not folder.is_dir():
        raise UsageError(f"--project {given} does not exist: {fix}")
    if not (folder / ".git").exists():
        raise UsageError(f"--project {given} is no git clone of its own: {fix}")
    return folder.name


def _project_folder(root: Path, given: str) -> Path:
    """`given` may be relative to the current directory or to the root."""
    for start in (Path.cwd(), root):
        folder = Path(os.path.normpath(start / given))
        if folder.parent.resolve() == (root / "projects").resolve():
            return folder
    raise UsageError(
        f"--project {given} is not a folder directly under projects/: clone it to projects/<name>"
    )
