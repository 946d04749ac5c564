"""What a read-only tick sees of the clone."""

import json
import os
import shutil

import pytest

from tests.harness import git
from tests.schedules.clone import write

LIST = "find . -name .git -prune -o ! -type d -print | sort"


def every_byte(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and "loop" not in path.parts]
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def test_it_sees_uncommitted_work_and_leaves_the_clone_alone(clone):
    write(clone.root, {"gone": "x", ".env": "KEY=committed\n", ".gitignore": "*.log\nloop.json\n"})
    git(clone.root, "add", ".")
    git(clone.root, "commit", "--quiet", "-m", "More")
    git(clone.root, "switch", "--quiet", "-c", "draft")
    (clone.root / "gone").unlink()
    write(clone.root, {"note": "edited\n", "HEARTBEAT.md": "beat\n", "a b/ü": "", "run.log": ""})
    write(clone.root, {".env.local": "", "loop.local.json": "{}", "staged": ""})
    git(clone.root, "add", "staged")
    git(clone.root, "init", "--quiet", "projects/other")
    write(clone.root, {"projects/other/file": ""})
    os.mkfifo(clone.root / "pipe")
    before = every_byte(clone.root / ".git")

    clone.configure(sandbox_agents=True)
    clone.agent(f"""
        cat HEARTBEAT.md note; {LIST}
        git branch --show-current; git log -1 --format=%s; git diff --name-only
        echo changed > note; git add -A
    """)
    assert clone.fire("Read HEARTBEAT.md")["answer"].splitlines() == [
        *["beat", "edited"],
        *["./.gitignore", "./HEARTBEAT.md", "./a b/ü", "./note", "./staged"],
        *["draft", "More", "gone", "note"],
    ]
    assert every_byte(clone.root / ".git") == before
    assert (clone.root / "note").read_text() == "edited\n"
    assert not list(clone.home.glob(".loop-factory/*/schedules/ticks/*"))


def test_no_link_leads_out_of_the_copy(clone):
    write(clone.root, {"folder/file": "tracked", "keys/real": "private"})
    git(clone.root, "add", "folder")
    write(clone.home, {"outside/file": "private"})
    shutil.rmtree(clone.root / "folder")
    links = {
        "folder": clone.home / "outside",
        "up": "../home/outside/file",
        ".env": "keys/real",
        "alias": ".env",
        "inside": clone.root / "note",
        "circle": "circle",
    }
    for name, target in links.items():
        (clone.root / name).symlink_to(target)
    clone.agent("cat inside folder/file up alias keys/real; echo x > inside")
    assert clone.fire("Look.")["answer"] == "on main"
    assert (clone.root / "note").read_text() == "on main\n"


def test_a_file_keeps_its_time_and_may_be_run(clone):
    write(clone.root, {"report": "#!/bin/sh\nfind . -name report -mtime +9"})
    (clone.root / "report").chmod(0o755)
    os.utime(clone.root / "report", (0, 0))
    clone.agent("./report")
    assert clone.fire("Look.")["answer"] == "./report"


def test_a_submodules_files_are_as_they_are(clone, tmp_path):
    git(tmp_path, "clone", "--quiet", clone.root, "library")
    add = ["submodule", "--quiet", "add", tmp_path / "library", "lib"]
    git(clone.root, "-c", "protocol.file.allow=always", *add)
    write(clone.root, {"lib/new": "uncommitted"})
    clone.agent("cat lib/note lib/new")
    assert clone.fire("Look.")["answer"] == "on main\nuncommitted"


@pytest.mark.parametrize("state", ["unborn", "detached", "shallow"])
def test_any_state_of_git_will_do(clone, state):
    if state == "unborn":
        git(clone.root, "checkout", "--quiet", "--orphan", "new")
    else:
        git(clone.root, "commit", "--quiet", "--allow-empty", "-m", "Second")
        git(clone.root, "checkout", "--quiet", "--detach")
    if state == "shallow":
        write(clone.root, {".git/shallow": git(clone.root, "rev-parse", "HEAD") + "\n"})
    clone.agent("cat note; git log --format=%s; true")
    commits = {"unborn": [], "detached": ["Second", "Begin"], "shallow": ["Second"]}[state]
    assert clone.fire("Look.")["answer"].splitlines() == ["on main", *commits]


def test_too_much_untracked_data_is_left_out_and_named(clone, monkeypatch):
    monkeypatch.setattr("factory.schedules.clone_files.MOST_NEW_BYTES", 1000)
    monkeypatch.setattr("factory.schedules.clone_files.MOST_NEW_FILES", 3)
    write(clone.root, {"big": "x" * 1001, "small": "x", "a/deep": "x", "note": "x" * 1001})
    clone.agent(f"grep 'too large' | cut -d: -f2; {LIST}")
    seen = clone.fire("Look.")["answer"].split()
    assert seen == ["`big`,", "`a/deep`", "./loop.json", "./note", "./small"]


@pytest.mark.parametrize("command", [("every", "1h"), ("add", "old", "1h"), ("at", "1h")])
def test_a_schedule_of_the_last_release_sees_commits_and_calls_no_skill(clone, command):
    write(clone.root, {"note": "uncommitted\n", ".claude/commands/sweep.md": "Expanded $1."})
    clone.agent("cat note; grep -e ^/sweep -e ^Expanded")
    name = clone.register(*command, "/sweep one")
    spec = clone.spec(name)
    for key in ("sees", "github", "edit"):
        del spec[key]
    clone.store.spec_path(clone.store.find(name)).write_text(json.dumps(spec))
    if clone.crons.exists():
        [item] = json.loads(clone.crons.read_text())["crons"]
        del item["sees"]
        clone.write_crons(item)

    clone.schedule("edit", name, "--at" if command[0] == "at" else "--interval", "2h")
    assert clone.tick(name)["answer"] == "on main\n/sweep one"
    if command[0] == "at":
        return
    clone.schedule("edit", name, "--prompt", "/sweep two")
    assert clone.tick(name)["answer"] == "on main\nExpanded two."
    clone.schedule("edit", name, "--sees", "files")
    assert clone.tick(name)["answer"] == "uncommitted\nExpanded two."


def test_a_cron_whose_state_is_lost_sees_what_it_saw(clone):
    clone.schedule("add", "new", "1h", "Look.")
    [new] = json.loads(clone.crons.read_text())["crons"]
    old = {"name": "old", "type": "recurring", "interval": "1h", "prompt": new["prompt"]}
    clone.write_crons(new, old, {"name": "by hand", "interval": "1h", "prompt": "Look."})
    shutil.rmtree(clone.state)
    rows = json.loads(clone.schedule("list", "--json").out)
    seen = {row["id"]: row["sees"] for row in rows}
    assert seen == {"new": "files", "old": "commit", "by hand": "files"}
