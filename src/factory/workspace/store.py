"""The loop's own bare repo. No agent can write to it, and it never prunes."""

import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from factory.config.load import Config
from factory.text.plain import one_line
from factory.workspace.changes import Change
from factory.workspace.folders import remove_folder
from factory.workspace.git import Git, GitError
from factory.workspace.spares import delete_spares

# The settings of the user's clone that apply to the loop's commits.
_IDENTITY_AND_SIGNING = r"^(user\.(name|email|signingkey)|gpg\..*|commit\.gpgsign)$"
_FALLBACK_IDENTITY = {"user.name": "loop-factory", "user.email": "loop-factory@localhost"}
_GIT_FALSE = ("false", "no", "off", "0")
_HEADS = "refs/heads/"
_SIGNING_SECONDS = 10
_INDEXES = "meta/*/*/index"
# Not git's temporary files, which are empty while it begins to write them.
_OBJECT_FILES = ("objects/??/[0-9a-f]*", "objects/pack/pack-*.pack", "objects/pack/pack-*.idx")
_SET_ASIDE = "store.damaged-"  # how the name of a store that was set aside begins


@dataclass(frozen=True)
class MergedTree:
    """The result of a merge. The files in `conflicts` hold conflict markers."""

    tree: str
    conflicts: tuple[str, ...]


class Store:
    """Holds every commit that the loop fetches or makes. `tag` marks the git processes it runs."""

    def __init__(self, config: Config, tag: Mapping[str, str], warn: Callable[[str], None]) -> None:
        self.home = config.home
        self.path = self.home / "store.git"
        self.most_file_bytes = round(config.settings.max_file_mb * 1024 * 1024)
        self.most_changed_files = config.settings.max_changed_files
        self._tag = tag
        self._user_clone = Git(config.paths.clone, tag)
        self._warn = warn
        self._tips: dict[str, str] = {}

        settings = _read_config(self._user_clone, _IDENTITY_AND_SIGNING)
        self._signs = settings.pop("commit.gpgsign", "false").lower() not in _GIT_FALSE
        self.git = Git(self.path, {**tag, "GIT_DIR": str(self.path)}, _FALLBACK_IDENTITY | settings)

        self._signs_off = config.settings.sign_off
        if self._signs_off is None:
            self._signs_off = self._user_clone.maybe("config", "--bool", "format.signOff") == "true"

    def open(self) -> None:
        """Creates the store if it is missing, and deletes the git locks that a dead loop left.

        The caller must hold the loop's lock, and must have ended the dead loop's processes.
        """
        if not self.path.exists():
            self._create()

        for pattern in ("store.git/*.lock", "store.git/refs/**/*.lock", "meta/*/*/*.lock"):
            for lock in list(self.home.glob(pattern)):
                lock.unlink()
        self.discard_folder(self.home / "wastebin")  # release b723b7d left old checkouts there
        if damage := self.find_damage():
            self.rebuild(damage)
        else:
            self.read_refs()

    def find_damage(self) -> str:
        """What a quick look finds wrong, as after a power cut. It changes nothing."""
        if empty := _empty_objects(self.path):
            return f"{empty[0].relative_to(self.path)} is empty"
        try:
            _list_branches(self.git)
        except GitError as error:
            return str(error)
        return ""

    def empty_indexes(self) -> list[Path]:
        """Each checkout replaces such an index itself, when it is next used."""
        return [index for index in self.home.glob(_INDEXES) if _is_empty(index)]

    def rebuild(self, damage: str) -> None:
        """Sets a damaged store aside, and makes a new one. Call it only while no job runs.

        Worktrees stay, since they may hold a builder's edits. Each gets a new index later.
        """
        outcome = "it is made again"
        if self.path.exists():
            aside = self.path.rename(self.home / f"{_SET_ASIDE}{secrets.token_hex(4)}")
            outcome = f"it is made again; delete {aside} once the waiting issues have ended"
        self._warn(f"the loop's git store was damaged ({one_line(damage, 300)}): {outcome}")

        for index in list(self.home.glob(_INDEXES)):
            index.unlink()
        delete_spares(self.home)
        self._create()
        self.read_refs()

    def recover(self, commits: Iterable[str]) -> None:
        """Takes those commits that it lacks from the stores that were set aside, where whole."""
        if self._set_aside():
            for commit in dict.fromkeys(commits):
                self._recover(commit)

    def _set_aside(self, path: str = "objects") -> list[Path]:
        """That file or folder, in each store that was set aside and has it."""
        return list(self.home.glob(f"{_SET_ASIDE}*/{path}"))

    def _recover(self, commit: str) -> bool:
        """True if the store has the commit, or could take it whole from one that was set aside."""
        if self.has(commit):
            return True
        folders = os.pathsep.join(map(str, self._set_aside()))
        if not folders:
            return False
        git = self.git.using(GIT_ALTERNATE_OBJECT_DIRECTORIES=folders)
        wanted = "\n".join([commit, "--not", *self._tips.values(), ""])
        try:
            git("pack-objects", "--revs", "-q", str(self.path / "objects/pack/pack"), stdin=wanted)
        except GitError:
            return False
        return True

    def close(self) -> None:
        """Deletes the spare checkouts. Call it only while no job runs."""
        delete_spares(self.home)

    def _create(self) -> None:
        # It is built under another name, so that a crash leaves no partial store.
        draft = self.home / "store.draft"
        remove_folder(draft)
        self.home.mkdir(parents=True, exist_ok=True)

        user_clone = self._user_clone
        is_shallow = user_clone("rev-parse", "--is-shallow-repository") == "true"
        is_partial = user_clone.maybe("config", "--get-regexp", r"^remote\..*\.promisor$")
        if is_shallow or is_partial:  # it lacks objects, so all of them will be fetched
            user_clone("init", "--bare", "--template=", str(draft))
        else:
            options = ("--bare", "--template=", "--dissociate", "--origin=origin")
            user_clone("clone", *options, ".", str(draft))
        for empty in _empty_objects(draft):  # the clone's damage would condemn every new store
            empty.unlink()

        # The user's branches move to refs/seed/. There they still shorten the first fetch, and
        # cannot be mistaken for the remote's branches.
        git = Git(draft, {"GIT_DIR": str(draft)})
        moves = ""
        for branch, commit in _list_branches(git).items():
            moves += f"create refs/seed/{_HEADS}{branch} {commit}\ndelete {_HEADS}{branch}\n"
        git("update-ref", "--stdin", stdin=moves)

        git.maybe("remote", "remove", "origin")
        if shutil.which("git-lfs"):
            git("lfs", "install", "--local", "--skip-repo")
        draft.rename(self.path)

    def clone_to(self, folder: Path) -> None:
        """Makes a clone that borrows the store's objects and has no files checked out."""
        options = ["--quiet", "--shared", "--no-checkout", "--template=", "--origin=origin"]
        for key, value in _read_config(self.git, r"^filter\.lfs\.").items():
            options.append(f"--config={key}={value}")
        # `Checkout.set_head` writes HEAD as a file, which the reftable format would ignore.
        git = Git(self.home, self._tag).using(GIT_DEFAULT_REF_FORMAT="files")
        git("clone", *options, str(self.path), str(folder))

        if (self.path / "shallow").exists():  # git ignores --shared for a shallow source
            alternates = folder / ".git/objects/info/alternates"
            alternates.write_bytes(os.fsencode(self.path / "objects") + b"\n")
            shutil.copy(self.path / "shallow", folder / ".git")

    def discard_folder(self, folder: Path) -> None:
        """Deletes a folder in `home`. If that fails, moves it out of the way and warns."""
        try:
            remove_folder(folder)
        except OSError as error:  # for example, a container left files that root owns
            aside = folder.rename(self.home / f"undeletable-{secrets.token_hex(6)}")
            self._warn(f"an old checkout could not be deleted ({error.strerror}): remove {aside}")

    def tip(self, branch: str) -> str | None:
        """Returns the remote branch's commit, as of the last fetch or push."""
        return self._tips.get(branch)

    def tips(self) -> dict[str, str]:
        """Returns each remote branch's commit, as of the last fetch or push."""
        return dict(self._tips)

    def read_refs(self) -> None:
        """Updates `tips`. Call it after a fetch, while still holding the fetch's lock."""
        self._tips = _list_branches(self.git)

    def note_push(self, branch: str, commit: str) -> None:
        """Updates `tips` after a push. The store's own ref moves with the next fetch."""
        self._tips = self._tips | {branch: commit}

    def change(self, old: str, new: str) -> Change:
        return Change(self.git.using({"core.quotePath": "false"}), old, new)

    def tree(self, commit: str) -> str:
        return self.git("rev-parse", f"{commit}^{{tree}}")

    def has(self, commit: str) -> bool:
        return self.git.maybe("cat-file", "-e", commit) is not None

    def contains(self, commit: str, ancestor: str) -> bool:
        return self.git.maybe("merge-base", "--is-ancestor", ancestor, commit) is not None

    def files(self, commit: str, *folders: str) -> list[str]:
        """Lists the top folder, or else the given folders. End each one's name with a slash."""
        return self.git.paths("ls-tree", "--name-only", commit, "--", *folders)

    def read(self, commit: str, path: str) -> str:
        """Returns a file's text, or an empty string if the commit has no such file."""
        entry = self.git("ls-tree", commit, "--", path)
        if not entry:
            return ""
        _mode, kind, object_id, *_ = entry.split()
        if kind != "blob":
            return ""
        return self.git("cat-file", "blob", object_id).removeprefix("\ufeff")

    def commit(
        self, tree: str, parents: Sequence[str], message: str, *, public: bool = False
    ) -> str:
        """Makes a commit, and returns its id.

        A `public` commit may be pushed, so it is signed and signed off as the user's are.
        """
        command = ["commit-tree", tree]
        for parent in parents:
            command += ["-p", parent]

        if public:
            message = self.signed_off(message)
        if public and self._signs:
            try:
                return self.git(*command, "-S", stdin=message, timeout=_SIGNING_SECONDS)
            except GitError as error:
                self._signs = False
                self._warn(f"commits go unsigned, as signing needs a prompt or fails: {error}")
        return self.git(*command, stdin=message)

    def signed_off(self, message: str) -> str:
        """Adds `Signed-off-by`, if the settings or the user's clone ask for it."""
        if not self._signs_off:
            return message
        author = self.git("var", "GIT_AUTHOR_IDENT").rsplit(" ", 2)[0]  # without its time
        trailer = f"--trailer=Signed-off-by: {author}"
        return self.git("interpret-trailers", "--no-divider", trailer, stdin=message) + "\n"

    def keep(self, name: str, commit: str) -> None:
        """Points a private ref, which is never pushed, at the commit."""
        self.git("update-ref", f"refs/kept/{name}", commit)

    def kept(self, name: str) -> str | None:
        """The commit that `keep` was given under that name, if any."""
        ref = f"refs/kept/{name}"
        if commit := self.git.maybe("rev-parse", "--quiet", "--verify", ref):
            return commit
        # git may refuse to open a store that was set aside, so its ref is read as a file.
        set_aside = (file.read_text().strip() for file in self._set_aside(ref))
        return next((commit for commit in set_aside if commit and self._recover(commit)), None)

    def merge(self, ours: str, theirs: str, already_merged: Sequence[str] = ()) -> MergedTree:
        """Merges two commits without a checkout.

        `theirs` has the changes of the `already_merged` commits, through a squash or a rebase.
        The merge treats them as ancestors of `theirs`.
        """
        if already_merged:
            theirs = self.commit(self.tree(theirs), [theirs, *already_merged], "As if merged")

        options = ("--write-tree", "-z", "--name-only", "--no-messages")
        try:
            output = self.git("merge-tree", *options, ours, theirs)
        except GitError as error:
            has_conflicts = error.status == 1 and error.stdout
            if not has_conflicts:
                raise
            output = error.stdout

        tree, *conflicts = filter(None, output.split("\0"))
        return MergedTree(tree, tuple(conflicts))

    def graft(self, onto: str, source: str, paths: Sequence[str]) -> str:
        """Returns a commit like `onto`, in which `paths` are as in `source`, or deleted."""
        wanted = set(paths)
        files = [file for file in self.change(onto, source).files if file.path in wanted]
        # Deletions go first, so that a file can replace a folder, or a folder a file.
        edits = [f"D {_quote(file.path)}" for file in files if not file.exists]
        for file in files:
            if file.exists:
                edits.append(f"M {file.new_mode} {file.new_id} {_quote(file.path)}")

        # fast-import needs no index, so its cost does not grow with the repo.
        script = [
            "commit refs/graft",
            "mark :1",
            "committer loop-factory <loop-factory@localhost> now",
            "data 0",
            f"from {onto}",
            *edits,
            "",
            "get-mark :1",  # prints the commit's id
            "reset refs/graft",  # leaves no ref behind
            "",
        ]
        git = self.git.using({"core.ignoreCase": "false"})
        return git("fast-import", "--quiet", "--date-format=now", stdin="\n".join(script))


def _empty_objects(repo: Path) -> list[Path]:
    return [file for pattern in _OBJECT_FILES for file in repo.glob(pattern) if _is_empty(file)]


def _is_empty(file: Path) -> bool:
    try:
        return file.stat().st_size == 0
    except FileNotFoundError:  # a running loop has just removed it
        return False


def _read_config(git: Git, key_pattern: str) -> dict[str, str]:
    listing = git.maybe("config", "-z", "--get-regexp", key_pattern) or ""
    settings = {}
    for entry in listing.split("\0")[:-1]:
        key, _, value = entry.partition("\n")
        settings[key] = value
    return settings


def _list_branches(git: Git) -> dict[str, str]:
    listing = git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", _HEADS)
    # A branch's name may hold any white space other than these two characters.
    return dict(line.split(" ") for line in listing.split("\n") if line)


def _quote(path: str) -> str:
    """Quotes a path for fast-import."""
    escaped = path.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'
