"""A checkout that is used again holds what a new one would."""

import errno
import os
import subprocess

import pytest

from factory.config.load import Config
from factory.config.paths import Paths
from factory.config.settings import Settings
from factory.model.issues import Remote
from factory.process.launcher import Launcher
from factory.workspace import spares
from factory.workspace.checkout import Checkout
from factory.workspace.commands import ProjectCommands
from factory.workspace.folders import remove_folder
from factory.workspace.origin import Origin
from factory.workspace.store import Store
from tests.harness import git


class WorkspaceHarness:
    """A user's clone that also serves as the remote, with a store and one test checkout."""

    def __init__(self, folder):
        self.clone = folder / "clone"
        git(folder, "init", "--quiet", "--initial-branch=main", self.clone)
        git(self.clone, "commit", "--allow-empty", "-m", "Begin")
        settings = Settings(
            worktree_dir=str(folder / "home"), test_command="true", sandbox_commands=False
        )
        config = Config(Paths(self.clone), settings)
        self.warnings = []
        self.store = Store(config, {}, self.warnings.append)
        self.store.open()
        self.origin = Origin(self.store, Remote(str(self.clone)), "main")
        self.commands = ProjectCommands(settings, Launcher(config), self.store, lambda _: [], {})
        self.checkout = Checkout(self.store, self.origin, "trials", "one")

    def commit(self, files):
        """Commits exactly these files, fetches the commit and returns it."""
        git(self.clone, "rm", "-r", "--ignore-unmatch", ".")
        for name, text in files.items():
            (self.clone / name).parent.mkdir(exist_ok=True)
            (self.clone / name).write_text(text)
        git(self.clone, "add", ".")
        git(self.clone, "commit", "-m", "Change")
        return self.origin.fetch()


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.setattr(spares, "_SMALLEST_INDEX_BYTES", 0)
    return WorkspaceHarness(tmp_path)


@pytest.mark.parametrize("released", [False, True])
def test_new_attributes_reach_unchanged_files(workspace, released):
    workspace.commands.run_tests(workspace.checkout, workspace.commit({"a.bat": "x\n"}))
    if released:
        workspace.checkout.release()
    commit = workspace.commit({"a.bat": "x\n", ".gitattributes": "*.bat eol=crlf\n"})
    workspace.commands.run_tests(workspace.checkout, commit)
    assert (workspace.checkout.path / "a.bat").read_bytes() == b"x\r\n"


def test_a_damaged_spare_is_passed_over(workspace):
    commit = workspace.commit({"a": "x\n"})
    workspace.commands.run_tests(workspace.checkout, commit)
    workspace.checkout.release()
    [index] = workspace.store.home.glob("spares/*/*/index")
    index.write_bytes(bytes(100))
    assert workspace.commands.run_tests(workspace.checkout, commit).passed
    assert (workspace.checkout.path / "a").read_text() == "x\n"


def test_a_graft_takes_odd_names_and_swaps_files_with_folders(workspace):
    odd = '"a\\b\nc '
    onto = workspace.commit({"file": "1", "folder/a": "1", "kept": "1", odd: "1"})
    source = workspace.commit({"file/a": "2", "folder": "2", "kept": "2", odd: "2"})
    graft = workspace.store.graft(onto, source, ["file/a", "folder", odd])
    assert workspace.store.change(graft, source).paths == ["kept"]


def test_a_pipe_is_removed(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    remove_folder(tmp_path / "pipe")
    assert not (tmp_path / "pipe").exists()


@pytest.mark.parametrize(
    "act",
    [
        "true",
        "echo y > src/a",  # of the same size, and within the second
        "rm src/a",
        "chmod +x src/a",
        # git notices this change of mode only through the file's times.
        "chmod 444 src/a; touch -d 2001-01-01 src/a",
        "touch new",
        "touch new.log",
        "echo '*' > src/.gitignore; touch src/new",
        "mv src ../moved; ln -s ../moved src",
        "rm src/a; mkdir src/a",
    ],
)
def test_taking_back_undoes_whatever_a_reader_did(workspace, act):
    def files():
        found = (path for path in workspace.checkout.path.rglob("*") if ".git" not in path.parts)
        return {path: (path.lstat().st_mode, path.is_file() and path.read_text()) for path in found}

    commit = workspace.commit({"src/a": "x\n", ".gitignore": "*.log\n"})
    workspace.checkout.create(commit)
    (workspace.checkout.path / "installed.log").touch()
    workspace.checkout.finish_set_up(commit)
    before = files()
    workspace.checkout.save_state(commit)
    subprocess.run(act, shell=True, cwd=workspace.checkout.path, check=True)
    workspace.checkout.restore_state()
    assert files() == before


@pytest.mark.parametrize(
    ("act", "named"),
    [
        ("mkfifo pipe; mkdir -m 0 shut", ["pipe", "shut/"]),
        ("mkdir -p new/er; touch new/a.log; mkfifo new/er/pipe", ["new/er/pipe"]),
        ("mkdir ':(odd)*'; mkfifo ':(odd)*/pipe'", [":(odd)*/pipe"]),
        ("mkdir logs; mkfifo logs/pipe logs/wanted", ["logs/wanted"]),
        ("rm src/a; mkfifo src/a", ["src/a"]),
        ("mkdir -m 600 src/shut", ["src/shut/"]),
        ("mkdir empty; ln -s deps/pipe link; ln -s .. src/up", []),
        ("mkdir build node_modules; mkfifo a.log build/pipe node_modules/pipe", []),
        ("mkdir -m 0 build", []),
        ("mkfifo deps/another; git init -q nested; mkfifo nested/pipe", []),
    ],
)
def test_a_snapshot_names_the_litter_that_git_does_not_list(workspace, act, named):
    checkout = workspace.checkout
    ignored = "*.log\nbuild/\nlogs/*\n!logs/wanted\n"
    commit = workspace.commit({"src/a": "x\n", ".gitignore": ignored})
    checkout.create(commit)
    set_up = "mkdir deps; mkfifo deps/pipe src/set-up-pipe; mkdir -m 0 set-up-data"
    subprocess.run(set_up, shell=True, cwd=checkout.path, check=True)
    checkout.finish_set_up(commit)
    subprocess.run(act, shell=True, cwd=checkout.path, check=True)

    checkout.snapshot()

    assert [problem.split()[0] for problem in checkout.problems] == named


def test_a_checkout_with_read_only_folders_is_removed(workspace):
    workspace.checkout.create(workspace.commit({"src/a": "x\n"}))
    (workspace.checkout.path / "src").chmod(0o500)
    workspace.checkout.remove()
    assert not workspace.checkout.path.exists()


def test_a_checkout_that_cannot_be_deleted_is_moved_aside_with_a_warning(workspace, monkeypatch):
    def refuse(folder):
        raise PermissionError(errno.EACCES, "Permission denied")

    workspace.checkout.create(workspace.commit({"a": "x\n"}))
    monkeypatch.setattr("factory.workspace.store.remove_folder", refuse)
    workspace.checkout.remove()

    [aside] = workspace.store.home.glob("undeletable-*")
    assert not workspace.checkout.path.exists()
    assert workspace.warnings == [
        f"an old checkout could not be deleted (Permission denied): remove {aside}"
    ]


def test_opening_the_store_deletes_the_wastebin_of_an_earlier_release(workspace):
    (workspace.store.home / "wastebin/old").mkdir(parents=True)
    workspace.store.open()
    assert not (workspace.store.home / "wastebin").exists()


def test_an_empty_object_in_the_users_clone_does_not_condemn_every_store(workspace):
    for repo in (workspace.clone / ".git", workspace.store.path):
        (repo / "objects/00").mkdir(exist_ok=True)
        (repo / "objects/00" / ("0" * 37 + "1")).touch()

    workspace.store.open()
    workspace.store.open()

    assert len(workspace.warnings) == 1
    assert workspace.store.find_damage() == ""


def test_git_works_in_a_checkout_of_a_shallow_store(workspace):
    first = workspace.commit({"a": "x\n"})
    (workspace.store.path / "shallow").write_text(f"{first}\n")
    on_no_branch = workspace.store.commit(workspace.store.tree(first), [first], "Second")
    workspace.checkout.create(on_no_branch)
    assert git(workspace.checkout.path, "log", "--format=%s").split() == ["Second", "Change"]


@pytest.mark.parametrize(
    "act",
    [
        "mv src ../moved && ln -s ../moved src",
        "git init gone",
        "git init later",
        "rm gone/t && git init gone/t",
        "touch src/c gone/c",
        "echo '* text eol=crlf' > .gitattributes",
    ],
)
@pytest.mark.parametrize("then", ["x\n", "edited\n"])
def test_a_test_run_finds_nothing_that_the_last_one_left(workspace, act, then):
    first = workspace.commit({"src/a": "x\n", "src/b": "", "gone/t": ""})
    assert workspace.commands.run_tests(workspace.checkout, first, act).passed

    second = workspace.commit({"src/a": then, "src/b": "", "later/t": ""})
    list_files = "find . -path ./.git -prune -o -print | sort; cat src/a"
    test_run = workspace.commands.run_tests(workspace.checkout, second, list_files)

    files = [".", "./later", "./later/t", "./src", "./src/a", "./src/b"]
    assert test_run.output.split() == [*files, then.strip()]
    assert (workspace.checkout.path / "src/a").read_bytes() == then.encode()
