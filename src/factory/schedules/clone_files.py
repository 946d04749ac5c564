"""Copies the clone's files as they are. It only reads the clone, and its index too."""

import os
import shutil
import stat
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from factory.config.load import Config
from factory.process.access import hidden_paths
from factory.workspace.git import Git

# Of untracked files, so that a data set which nobody told git to ignore does not fill the disk.
MOST_NEW_FILES = 20_000
MOST_NEW_BYTES = 200 * 1024 * 1024
_CREATE = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW


class CloneFiles:
    """The files that git tracks or could add, without those that the sandbox hides.

    The loop copies them outside the sandbox, so it must follow no link that an agent could not.
    """

    def __init__(self, config: Config) -> None:
        self._clone = config.paths.clone.resolve()
        hidden = [*hidden_paths(config), (config.paths.root / ".loop").resolve()]
        inside = [path for path in hidden if self._clone in path.parents]
        self._hidden = tuple(f"{path.relative_to(self._clone)}/" for path in inside)
        self._is_real_folder = cache(_is_real)
        self._make_folder = cache(_make_folder)

    def copy_to(self, folder: Path) -> list[str]:
        """Copies them into an empty repo. Returns those that are too large, or cannot be read."""
        tracked = list(_list_files(self._clone, "--cached"))
        untracked = list(_list_files(self._clone, "--others", "--exclude-standard"))
        new, left_out = self._within_limits(untracked)

        for name in [*tracked, *new]:
            try:
                self._copy(name, folder)
            except (FileNotFoundError, NotADirectoryError):
                pass  # it was deleted just now
            except PermissionError:
                left_out.append(name)

        # Or `git diff` would print each hidden file that is committed, as if it were deleted.
        git = Git(folder)
        if hidden := list(filter(self._is_hidden, git.paths("ls-files"))):
            git("update-index", "--skip-worktree", "-z", "--stdin", stdin="\0".join(hidden))
        return left_out

    def _within_limits(self, untracked: list[str]) -> tuple[list[str], list[str]]:
        """Returns those to copy, and the others. The files nearest the top come first."""
        names = sorted(untracked, key=lambda name: name.count("/"))
        kept = []
        left_out = []
        room = MOST_NEW_BYTES
        for name in names[:MOST_NEW_FILES]:
            status = self._status(name)
            if status and status.st_size > room:
                left_out.append(name)
            elif status:
                kept.append(name)
                room -= status.st_size
        return kept, left_out + names[MOST_NEW_FILES:]

    def _is_hidden(self, name: str) -> bool:
        return f"{name}/".startswith(self._hidden)

    # From here on paths are text: for many files, `Path` costs more than the copying.

    def _status(self, name: str) -> os.stat_result | None:
        """None if it is hidden or deleted, or if a folder above it has become a link."""
        source = f"{self._clone}/{name}"
        if self._is_hidden(name) or not self._is_real_folder(source.rpartition("/")[0]):
            return None
        try:
            return os.lstat(source)
        except OSError:
            return None

    def _copy(self, name: str, folder: Path) -> None:
        status = self._status(name)
        if status is None:
            return
        source = f"{self._clone}/{name}"
        target = f"{folder}/{name}"

        if stat.S_ISREG(status.st_mode):
            self._make_folder(target.rpartition("/")[0])
            _copy_file(source, target, status)
        elif stat.S_ISLNK(status.st_mode):
            real = Path(os.path.realpath(source))
            if real.is_relative_to(self._clone) and not os.path.lexists(target):
                self._make_folder(target.rpartition("/")[0])
                Path(target).symlink_to(os.path.relpath(real, Path(source).parent))


def _copy_file(source: str, target: str, status: os.stat_result) -> None:
    """It keeps the time of the last change, which a prompt may ask about."""
    with (
        os.fdopen(os.open(source, os.O_RDONLY | os.O_NOFOLLOW), "rb", buffering=0) as original,
        os.fdopen(os.open(target, _CREATE, status.st_mode & 0o777 | 0o600), "wb") as copy,
    ):
        shutil.copyfileobj(original, copy)
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))


def _make_folder(path: str) -> None:
    Path(path).mkdir(parents=True, exist_ok=True)


def _is_real(path: str | Path) -> bool:
    return os.path.realpath(path) == str(path)


def _list_files(repo: Path, *options: str) -> Iterator[str]:
    """Lists a repo and its submodules. Any other repo inside it is listed as its folder."""
    git = Git(repo)
    yield from dict.fromkeys(git.paths("ls-files", *options))  # a conflict is listed three times
    if not (repo / ".gitmodules").exists():
        return

    entries = git.paths("ls-files", "--stage")
    for name in {entry.partition("\t")[2] for entry in entries if entry.startswith("160000")}:
        if _is_real(repo / name) and (repo / name / ".git").exists():
            yield from (f"{name}/{inner}" for inner in _list_files(repo / name, *options))
