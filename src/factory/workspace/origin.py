"""Fetches from the remote into the store, and pushes to it. It never forces a push."""

import re
import threading
import time
from collections.abc import Sequence

from factory.model.errors import PermanentError, UsageError
from factory.model.issues import Remote
from factory.workspace.git import GitError
from factory.workspace.git_errors import fetch_error, push_error, refuses_sign_in
from factory.workspace.store import Store

_TRANSFER_SECONDS = 3600
_SAVED = "refs/loop"  # holds <issue>/<commit> for each commit that is saved for other machines
_SAVED_REF = re.compile(rf"\t(?P<ref>{_SAVED}/(?P<issue>[0-9]{{1,10}})/[0-9a-f]+)$", re.M)
_ABORT_IF_STALLED = {"http.lowSpeedLimit": "1", "http.lowSpeedTime": "60"}

_BRANCH_MOVED = re.compile(r"\[rejected\] \((fetch first|non-fast-forward)\)")


class Origin:
    """The remote repo. All workers share one instance."""

    def __init__(self, store: Store, remote: Remote, base: str) -> None:
        self._remote = remote
        self._store = store
        self._base = base
        self._lock = threading.Lock()  # fetches into one repo fail when they overlap
        self._last_fetch_began = -1.0

    @property
    def config(self) -> dict[str, str]:
        """The git settings that reach the remote, with the present token."""
        return {**_ABORT_IF_STALLED, **self._remote.config, "remote.origin.url": self._remote.url}

    def fetch(self) -> str:
        """Brings the base and the loop's branches up to date, and returns the base's tip."""
        asked_at = time.monotonic()
        with self._lock:
            # A fetch that began while this call waited for the lock is recent enough. Without
            # this, each worker would wait for a network round trip of every worker ahead of it.
            if self._last_fetch_began < asked_at:
                began = time.monotonic()
                self._fetch_branches()
                self._last_fetch_began = began
            return self._store.tips()[self._base]

    def _fetch_branches(self) -> None:
        refspecs = [f"+refs/heads/{name}:refs/heads/{name}" for name in (self._base, "loop/*")]
        try:
            self._fetch(*refspecs)
        except PermanentError:
            raise UsageError(
                f"origin has no branch {self._base!r}: set base in loop.json, or push it"
            ) from None
        self._store.read_refs()

    def fetch_pull(self, number: int, base: str) -> str:
        """Fetches a pull request's head, even from a fork, and its base. Returns the base's tip."""
        prefix = f"refs/pull/{number}"
        with self._lock:
            self._fetch(f"+{prefix}/head:{prefix}/head", f"+refs/heads/{base}:{prefix}/base")
            return self._store.git("rev-parse", f"{prefix}/base")

    def _fetch(self, *refspecs: str) -> None:
        """The caller must hold the lock."""
        self._run_remote(
            "fetch", "--quiet", "--prune", "--no-write-fetch-head", "origin", *refspecs
        )

    def push(self, commit: str, branch: str) -> bool:
        """Returns False if the remote's branch has commits that `commit` lacks."""
        pushed = self._push(commit, f"refs/heads/{branch}")
        if pushed:
            with self._lock:
                self._store.note_push(branch, commit)
        return pushed

    def save(self, issue: int, commit: str) -> None:
        """Pushes a commit so that other machines can fetch it.

        The ref is no branch, so no CI runs. It is named after its commit, so it never moves.
        """
        self._push(commit, f"{_SAVED}/{issue}/{commit}")

    def fetch_saved(self, issue: int) -> None:
        with self._lock:
            self._fetch(f"+{_SAVED}/{issue}/*:{_SAVED}/{issue}/*")

    def saved(self) -> dict[int, list[str]]:
        """Returns the remote's refs of saved commits, by issue."""
        refs: dict[int, list[str]] = {}
        listing = self._run_remote("ls-remote", "origin", f"{_SAVED}/*")
        for ref, issue in _SAVED_REF.findall(listing):
            refs.setdefault(int(issue), []).append(ref)
        return refs

    def delete(self, refs: Sequence[str]) -> None:
        if refs:
            self._run_remote("push", "--quiet", "origin", *(f":{ref}" for ref in refs))

    def _run_remote(self, *args: str) -> str:
        try:
            return self._transfer(*args)
        except GitError as error:
            raise fetch_error(error) from None

    def _push(self, commit: str, ref: str) -> bool:
        try:
            # LFS would upload its files from a hook, but hooks are off.
            if (self._store.path / "lfs" / "objects").exists():
                self._transfer("lfs", "push", "origin", commit)
            self._transfer("push", "--porcelain", "origin", f"{commit}:{ref}")
        except GitError as error:
            if _BRANCH_MOVED.search(error.stdout):
                return False
            raise push_error(error, ref.removeprefix("refs/heads/")) from None
        return True

    def _transfer(self, *args: str) -> str:
        """Runs git against the remote. After a refused sign-in, once more with a new token."""
        config = self.config
        try:
            return self._store.git.using(config)(*args, timeout=_TRANSFER_SECONDS)
        except GitError as error:
            if not refuses_sign_in(error):
                raise
            # Another thread may have renewed the token meanwhile.
            if config == self.config:
                self._remote.renew_token()
            if config == self.config:
                raise
        return self._store.git.using(self.config)(*args, timeout=_TRANSFER_SECONDS)
