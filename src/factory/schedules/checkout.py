"""The throwaway folder in which a read-only tick runs."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock

from factory.config.load import Config
from factory.engine.session import Session
from factory.model.errors import TemporaryError
from factory.model.issues import Remote
from factory.schedules.clone_files import CloneFiles
from factory.schedules.schedule import Sees
from factory.workspace.checkout import Checkout
from factory.workspace.git import Git
from factory.workspace.origin import Origin
from factory.workspace.store import Store


@dataclass(frozen=True)
class TickCheckout:
    """What a tick may read."""

    path: Path
    notes: Path  # an empty folder beside it, for files that the loop writes
    left_out: Sequence[str] = ()  # files of the clone that the tick would expect, and lacks


@contextmanager
def tick_checkout(session: Session, name: str, sees: Sees) -> Iterator[TickCheckout]:
    """It needs no origin, and shares nothing with issues."""
    config = session.config
    clone = config.paths.clone
    warn = session.events.warn
    store = Store(replace(config, subfolder="schedules"), session.launcher.tag, warn)
    origin = Origin(store, Remote(str(clone)), config.settings.base)
    checkout = Checkout(store, origin, "ticks", name)
    if checkout.path.exists():
        # A process died during this schedule's last tick, and its agent may still be running.
        session.launcher.end_orphans()

    try:
        left_out = []
        if sees == "files":
            checkout.remove()
            _borrow_history(clone, checkout.path)
            left_out = CloneFiles(config).copy_to(checkout.path)
        else:
            _check_out_base(checkout, store, config, warn)
        yield TickCheckout(checkout.path, checkout.notes, left_out)
    finally:
        checkout.remove()


def _borrow_history(clone: Path, folder: Path) -> None:
    """Makes a repo without files, in which `git log` and `git diff` work as in the clone.

    It reads the clone's objects in place, so its cost does not grow with the history.
    """
    source = Git(clone)
    common = Path(source("rev-parse", "--path-format=absolute", "--git-common-dir"))
    hash_name = source("rev-parse", "--show-object-format")

    folder.mkdir(parents=True)
    git = Git(folder).using(GIT_DEFAULT_REF_FORMAT="files")
    git("init", "--quiet", "--template=", f"--object-format={hash_name}")
    own = folder / ".git"
    (own / "objects/info/alternates").write_bytes(os.fsencode(common / "objects") + b"\n")
    if (common / "shallow").exists():
        shutil.copy(common / "shallow", own)

    kinds = ("refs/heads", "refs/remotes", "refs/tags")
    if refs := source("for-each-ref", "--format=%(objectname) %(refname)", *kinds):
        (own / "packed-refs").write_bytes(os.fsencode(refs + "\n"))

    head = source.maybe("rev-parse", "--verify", "--quiet", "HEAD")
    if branch := source.maybe("symbolic-ref", "--quiet", "HEAD"):
        git("symbolic-ref", "HEAD", branch)
    elif head:
        git("update-ref", "--no-deref", "HEAD", head)
    if head:
        git.maybe("read-tree", head)  # a partial clone may lack a tree


def _check_out_base(
    checkout: Checkout, store: Store, config: Config, warn: Callable[[str], None]
) -> None:
    store.home.mkdir(parents=True, exist_ok=True)
    with FileLock(store.home / "lock"):  # other processes fire ticks from this store too
        store.open()
        try:
            checkout.create(_fetch_base(store, config))
        except TemporaryError as error:
            warn(f"a tick goes on with part of its checkout: {error}")


def _fetch_base(store: Store, config: Config) -> str:
    """Returns the commit of the clone's base branch, or else its HEAD, or else an empty commit."""
    clone = config.paths.clone
    for ref in (f"refs/heads/{config.settings.base}", "HEAD"):
        if Git(clone).maybe("rev-parse", "--verify", "--quiet", ref):
            refspec = f"+{ref}:refs/heads/tick"
            store.git("fetch", "--quiet", "--no-tags", "--update-shallow", str(clone), refspec)
            store.read_refs()
            return store.tips()["tick"]

    empty_tree = store.git("mktree", stdin="")
    return store.commit(empty_tree, [], "The clone has no commit yet")
