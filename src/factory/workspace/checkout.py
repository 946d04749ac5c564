"""A folder of files in which an agent works or the tests run.

Its `.git` borrows the store's objects, and agents and tests may write to it. So once they have
run, the loop never runs git through that `.git`, but through the store and an index of its own.
"""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec

from factory.model.errors import TemporaryError
from factory.workspace.folders import remove_folder
from factory.workspace.git import Git, GitError
from factory.workspace.limits import find_litter, too_many_files, why_unfit
from factory.workspace.origin import Origin
from factory.workspace.spares import delete_all_but, keep_spare, take_spare
from factory.workspace.store import Store

# New files that are never committed, even if the repo does not ignore them.
_JUNK_PATTERNS = """
    __pycache__/ *.py[co] *.egg-info/ .pytest_cache/ .mypy_cache/ .ruff_cache/ .hypothesis/
    .tox/ .nox/ .venv/ /venv/ .coverage .coverage.* /htmlcov/
    node_modules/ .nyc_output/ /coverage/ .eslintcache npm-debug.log* /target/ .gradle/
    .DS_Store Thumbs.db *.swp *~ *.orig *.rej nohup.out
"""
_NEW_FILES = ["--others", *(f"--exclude={pattern}" for pattern in _JUNK_PATTERNS.split())]
_JUNK = GitIgnoreSpec.from_lines([".git", *_JUNK_PATTERNS.split()])
_CONFIG = {"core.sparseCheckout": "false", "core.splitIndex": "false", "core.safecrlf": "false"}
_SUBMODULE_SECONDS = 3600


def changes_attributes(paths: Iterable[str]) -> bool:
    """True if a `.gitattributes` is among the paths.

    Files that git considers unchanged may then need other line endings, or another filter.
    """
    return any(path.rpartition("/")[2] == ".gitattributes" for path in paths)


class Checkout:
    """The folder `<kind>/<name>` beside the store. It does not exist until `create` is called."""

    def __init__(self, store: Store, origin: Origin, kind: str, name: str) -> None:
        self.path = store.home / kind / name
        self.nested: list[str] = []  # the nested repos that the last snapshot left out
        self.problems: list[str] = []  # why the last snapshot left other files out
        self._store = store
        self._origin = origin
        # Each kind has its own spares, so that tests never run on files that an agent had.
        self._spares_folder = store.home / "spares" / kind

        # The loop's records of this checkout, where no agent can write.
        self._meta = store.home / "meta" / kind / name
        self._index = self._meta / "index"
        self._set_up_commit = self._meta / "set-up-at"
        self._installed_paths = self._meta / "installed"
        self._installed_folders_and_pipes = self._meta / "installed-folders"
        self._commit_before_reader = self._meta / "lent-at"
        self._untracked_before_reader = self._meta / "lent-with"

    @property
    def _git(self) -> Git:
        variables = {
            **self._store.git.variables,
            "GIT_WORK_TREE": str(self.path),
            "GIT_INDEX_FILE": str(self._index),
        }
        return Git(self.path, variables, {**self._origin.config, **_CONFIG})

    @property
    def notes(self) -> Path:
        """A folder outside the checkout, for files that an agent should read."""
        folder = self._meta / "notes"
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    @property
    def set_up_at(self) -> str | None:
        """The commit at which set-up finished, or None if it has not."""
        if not self._set_up_commit.exists() or not self.path.is_dir():
            return None
        return self._set_up_commit.read_text() or None

    @property
    def is_plain(self) -> bool:
        """True if the top folder has neither a `.gitmodules` nor a `.gitattributes`."""
        return not any((self.path / name).exists() for name in (".gitmodules", ".gitattributes"))

    def create(self, commit: str) -> None:
        """Replaces whatever is at `path` with a checkout of `commit` and its submodules."""
        self.remove()
        self._meta.mkdir(parents=True)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if not self._reuse_spare(commit):
            self._store.discard_folder(self.path)
            self._index.unlink(missing_ok=True)
            self.path.mkdir()

        # git clones only into an empty folder, and a spare is not empty.
        clone = self._meta / "clone"
        self._store.clone_to(clone)
        (clone / ".git").rename(self.path / ".git")
        clone.rmdir()

        self.check_out(commit)
        self.set_head(commit)
        if (self.path / ".gitmodules").exists():
            self._fetch_submodules()

    def _reuse_spare(self, commit: str) -> bool:
        """Moves a spare's tracked files here. Returns False if there is none that can be used."""
        with suppress(GitError, OSError):  # a damaged spare must not fail this issue
            if take_spare(self._spares_folder, self.path, self._index):
                delete_all_but(self.path, self._git.paths("ls-files"))
                differing = self._git.paths("diff-index", "--cached", "--name-only", commit)
                return not changes_attributes(differing)
        return False

    def _fetch_submodules(self) -> None:
        # This uses the checkout's own `.git`, which is safe only because it was just made.
        variables = dict(self._store.git.variables)
        del variables["GIT_DIR"]
        git = Git(self.path, variables, self._origin.config)
        try:
            git("submodule", "update", "--init", "--recursive", timeout=_SUBMODULE_SECONDS)
        except GitError as error:
            raise TemporaryError(f"the submodules could not be fetched: {error}") from None

    def finish_set_up(self, commit: str) -> None:
        """Undoes set-up's edits to tracked files. Files that it added stay, but uncommitted."""
        _write_paths(self._installed_paths, self._untracked(ignored=True))
        new = self._git.paths("ls-files", "--others", "--directory")
        folders = [path for path in new if path.endswith("/")]
        _write_paths(self._installed_folders_and_pipes, [*folders, *self._litter(set(folders))])
        self.check_out(commit)

    def mark_ready(self, commit: str) -> None:
        """Records that set-up finished at `commit`."""
        self._set_up_commit.write_text(commit)

    def check_out(self, commit: str) -> None:
        """Makes the tracked files match `commit`. Untracked files stay."""
        try:
            self._git("read-tree", "--reset", "-u", commit)
        except GitError as error:
            if "smudge filter lfs failed" in error.stderr:
                raise TemporaryError(f"LFS files could not be fetched: {error}") from None
            raise

    def set_head(self, commit: str) -> None:
        """Updates the checkout's own `.git`, so that git, run inside, sees `commit` as HEAD."""
        # The files are written directly, because git would obey a config that an agent can edit.
        git_folder = self.path / ".git"
        if not git_folder.is_dir() or git_folder.is_symlink():
            return
        for name in ("HEAD", "index"):
            remove_folder(git_folder / name)
        (git_folder / "HEAD").write_text(f"{commit}\n")
        shutil.copy2(self._index, git_folder / "index")

    def delete_untracked(self, *, ignored: bool) -> None:
        """Deletes untracked files, except those that set-up installed."""
        self._delete(self._new_paths(ignored=ignored))

    def snapshot(self) -> str:
        """Returns a tree of the current files, without junk, nested repos and set-up's files.

        What no commit may hold is left out unread, and described in `problems`.
        """
        new = self._without_installed(
            self._git.paths("ls-files", *_NEW_FILES, "--exclude-standard")
        )
        self.nested = [path for path in new if path.endswith("/")]
        added = [path for path in new if not path.endswith("/")]

        statuses = self._edited_paths()
        self.problems, unfit = self._find_problems(added, statuses)
        if self.problems and statuses:
            # A file that was only touched is no change. That takes reading it, so it comes second.
            self._git.maybe("update-index", "-q", "--refresh")
            statuses = self._edited_paths()
            self.problems, unfit = self._find_problems(added, statuses)

        added = [path for path in added if path not in unfit]
        edited = {path: status for path, status in statuses.items() if path not in unfit}
        deleted = [path for path, status in edited.items() if status == "D"]
        modified = [path for path, status in edited.items() if status != "D"]

        # Deletions are forced, because git refuses to examine a path whose folder is now a link.
        self._update_index(deleted, "--force-remove")
        self._update_index(modified + added, "--add", "--remove", "--replace")
        return self._git("write-tree")

    def _find_problems(
        self, added: list[str], statuses: dict[str, str]
    ) -> tuple[list[str], set[str]]:
        """Returns what is wrong with the new and the edited files, and those to leave out."""
        paths = [*added, *(path for path, status in statuses.items() if status != "D")]
        if problem := too_many_files(paths, self._store.most_changed_files):
            return [problem], set(paths)

        reasons = self._litter(_read_paths(self._installed_folders_and_pipes))
        for path in paths:
            reason = why_unfit(self.path, path, self._store.most_file_bytes, self._is_in_lfs)
            if reason:
                reasons[path] = reason
        return list(dict.fromkeys(reasons.values())), set(reasons)

    def _litter(self, installed: set[str]) -> dict[str, str]:
        """As `find_litter`, apart from junk, what git ignores, and the `installed` paths."""

        def not_ignored(paths: list[str]) -> list[str]:
            paths = [path for path in paths if path not in installed and not _JUNK.match_file(path)]
            ignored = self._ignored_among(paths)
            return [path for path in paths if path not in ignored]

        return find_litter(self.path, not_ignored)

    def _ignored_among(self, paths: list[str]) -> set[str]:
        # This command refuses literal pathspecs, so "./" keeps a leading colon from being magic.
        # With its last slash, a folder would match the pattern "folder/*".
        by_pathspec = {f"./{path.removesuffix('/')}": path for path in paths}
        git = self._git.using(GIT_LITERAL_PATHSPECS="0")
        try:
            output = git(
                "check-ignore", "--no-index", "-z", "--stdin", stdin="\0".join(by_pathspec)
            )
        except GitError as error:
            if error.status != 1:  # which means that none is ignored
                raise
            return set()
        return {by_pathspec[pathspec] for pathspec in output.split("\0")[:-1]}

    def _is_in_lfs(self, path: str) -> bool:
        return self._git.paths("check-attr", "filter", "--", path)[-1] == "lfs"

    def ignored_paths(self) -> list[str]:
        """The new files that git ignores, without junk and set-up's. Call it after `snapshot`."""
        paths = self._without_installed(self._git.paths("ls-files", *_NEW_FILES))
        return [path for path in paths if path not in self.nested]

    def edits_in_submodules(self) -> list[str]:
        """The files in submodules that were written after set-up. No commit here can hold them."""
        if not (self.path / ".gitmodules").exists():
            return []
        # git does not run in them, since it would obey a config that an agent can edit.
        entries = self._git.paths("ls-files", "--stage")
        submodules = [entry.partition("\t")[2] for entry in entries if entry.startswith("160000")]
        set_up = self._set_up_commit.stat().st_mtime_ns

        edited = []
        for submodule in submodules:
            if not (self.path / submodule).is_dir():
                continue
            for path in _JUNK.match_tree_files(
                self.path / submodule, follow_links=False, negate=True
            ):
                if (self.path / submodule / path).lstat().st_mtime_ns > set_up:
                    edited.append(f"{submodule}/{path}")
        return edited

    @property
    def has_stash(self) -> bool:
        """True if an agent has left something in `git stash`."""
        log = self.path / ".git/logs/refs/stash"
        return log.is_file() and log.stat().st_size > 0

    def mend_index(self, commit: str) -> None:
        """Replaces an index that is missing or empty. The files stay as they are."""
        if not self._index.exists() or not self._index.stat().st_size:
            self._index.unlink(missing_ok=True)
            self._git("read-tree", commit)
            self._git.maybe("update-index", "-q", "--refresh")

    def save_state(self, commit: str) -> None:
        """Records the state before a read-only agent runs, for `restore_state`."""
        _write_paths(self._untracked_before_reader, self._untracked(ignored=True))
        self._commit_before_reader.write_text(commit)

    def restore_state(self) -> None:
        """Undoes every change since `save_state`, if that was called, even after a crash."""
        if not self._commit_before_reader.exists():
            return
        commit = self._commit_before_reader.read_text()
        if not commit:
            return

        if self._has_edited_set_ups_files():
            self._set_up_commit.unlink(missing_ok=True)  # only a new set-up can undo that
        untracked_before = _read_paths(self._untracked_before_reader)
        new = set(self._new_paths(ignored=True))  # the agent may have written a .gitignore
        edited = self._edited_paths()

        # New files go first, because a stray link or .gitattributes would mislead `check_out`.
        self._delete(new - untracked_before)
        if edited:
            self.check_out(commit)
        if untracked_before - _read_paths(self._installed_paths):
            self.delete_untracked(ignored=False)
        self._commit_before_reader.unlink()

    def _has_edited_set_ups_files(self) -> bool:
        """True if one was changed or deleted since `save_state`. Caches do not count."""
        saved_at = self._commit_before_reader.stat().st_mtime_ns
        for path in _read_paths(self._installed_paths) & _read_paths(self._untracked_before_reader):
            if "cache" in path or path.endswith("/"):
                continue
            try:
                if (self.path / path).lstat().st_mtime_ns > saved_at:
                    return True
            except OSError:
                return True
        return False

    def release(self) -> None:
        """Removes the checkout, but keeps a large one's files as a spare for the next issue."""
        if self.set_up_at:
            self._set_up_commit.unlink()
            keep_spare(self._spares_folder, self.path, self._index)
        self.remove()

    def remove(self) -> None:
        # This goes first, so that a half-deleted checkout is never taken for a ready one.
        self._set_up_commit.unlink(missing_ok=True)
        remove_folder(self._meta)
        self._store.discard_folder(self.path)

    def _update_index(self, paths: list[str], *options: str) -> None:
        if paths:
            self._git("update-index", "-z", *options, "--stdin", stdin="\0".join(paths))

    def _edited_paths(self) -> dict[str, str]:
        """Returns git's status letter for each tracked file that was changed or deleted."""
        options = ("--name-status", "--no-renames", "--ignore-submodules=all")
        fields = self._git.paths("diff-files", *options)
        return dict(zip(fields[1::2], fields[::2], strict=True))

    def _untracked(self, *, ignored: bool) -> list[str]:
        options = [] if ignored else ["--exclude-standard"]
        return self._git.paths("ls-files", "--others", *options)

    def _new_paths(self, *, ignored: bool) -> list[str]:
        """Returns the untracked paths, except those that set-up installed."""
        return self._without_installed(self._untracked(ignored=ignored))

    def _without_installed(self, paths: list[str]) -> list[str]:
        installed = _read_paths(self._installed_paths)
        return [path for path in paths if path not in installed or _is_own_bytecode(path)]

    def _delete(self, paths: Iterable[str]) -> None:
        """Deletes the paths, and the folders that this leaves empty."""
        for path in paths:
            remove_folder(self.path / path)
            parent = (self.path / path).parent
            while parent != self.path and parent.is_dir() and not any(parent.iterdir()):
                parent.rmdir()
                parent = parent.parent


def _is_own_bytecode(path: str) -> bool:
    """True for compiled files of the project's own source.

    Python would still trust one after an edit that keeps the size and falls in the same second.
    """
    return path.endswith(".pyc") and "site-packages/" not in path


def _write_paths(file: Path, paths: list[str]) -> None:
    file.write_bytes(os.fsencode("\0".join(paths)))


def _read_paths(file: Path) -> set[str]:
    if not file.exists():
        return set()
    return set(os.fsdecode(file.read_bytes()).split("\0")) - {""}
