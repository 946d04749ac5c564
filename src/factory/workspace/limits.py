"""What a round may not hold. Only names and sizes are read, so a refusal is quick."""

import os
import stat
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from factory.text.plain import one_line

_MOST_LEVELS = 100
_MEGABYTE = 1024 * 1024


def too_many_files(paths: Sequence[str], most: int) -> str:
    """Empty if a round may change that many."""
    if len(paths) <= most:
        return ""
    folders = Counter(path.rpartition("/")[0] or "." for path in paths)
    fullest = ", ".join(f"{number} in {folder}/" for folder, number in folders.most_common(3))
    return (
        f"{len(paths)} files are changed ({one_line(fullest, 300)}), over max_changed_files {most}"
    )


def why_unfit(root: Path, path: str, most_bytes: int, is_in_lfs: Callable[[str], bool]) -> str:
    """Why a new or changed file cannot be committed. Empty if it can, or if it was deleted."""
    name = one_line(path, 200)
    if path.count("/") > _MOST_LEVELS:
        return f"{path.partition('/')[0]}/ has over {_MOST_LEVELS} levels of folders"
    try:
        status = (root / path).lstat()
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except OSError as error:
        return f"{name} cannot be read: {error.strerror}"

    if stat.S_ISLNK(status.st_mode) or stat.S_ISDIR(status.st_mode):
        return ""
    if not stat.S_ISREG(status.st_mode):
        return _pipe_problem(path)
    if not status.st_mode & stat.S_IRUSR or not os.access(root / path, os.R_OK):
        return f"{name} cannot be read: it lacks the permission"
    if status.st_size > most_bytes and not is_in_lfs(path):
        size = status.st_size / _MEGABYTE
        return f"{name} has {size:.1f} MB, over max_file_mb {most_bytes / _MEGABYTE:.6g}"
    return ""


def find_litter(root: Path, not_ignored: Callable[[list[str]], list[str]]) -> dict[str, str]:
    """What git passes over in silence: pipes and the like, and folders that cannot be read.

    Returns each one's path, with the reason. A folder's path ends in a slash. `not_ignored` picks
    the paths that count, and is called once for each level of folders.
    """
    litter = {}
    folders = [""]
    for _ in range(_MOST_LEVELS):
        found = [path for folder in folders for path in _folders_and_pipes(root, folder)]
        if not found:
            break
        folders = []
        for path in not_ignored(found):
            if not path.endswith("/"):
                litter[path] = _pipe_problem(path)
            elif _can_be_listed(root / path):
                folders.append(path)
            else:
                litter[path] = f"{one_line(path, 200)} cannot be read: it lacks the permission"
    return litter


def _folders_and_pipes(root: Path, folder: str) -> list[str]:
    """Gives none for another repo. A listing tells each entry's kind, so no file is examined."""
    try:
        entries = list(os.scandir(root / folder))
    except OSError:  # it has gone, or its path is too long
        return []

    paths = []
    for entry in entries:
        if entry.name == ".git":
            if folder:
                return []
        elif entry.is_dir(follow_symlinks=False):
            paths.append(f"{folder}{entry.name}/")
        elif not entry.is_file(follow_symlinks=False) and not entry.is_symlink():
            paths.append(folder + entry.name)
    return sorted(paths)


def _can_be_listed(folder: Path) -> bool:
    needed = stat.S_IRUSR | stat.S_IXUSR  # root needs neither, but should get the same verdict
    return os.access(folder, os.R_OK | os.X_OK) and folder.lstat().st_mode & needed == needed


def _pipe_problem(path: str) -> str:
    return f"{one_line(path, 200)} is a pipe, a socket or a device, which git cannot hold"
