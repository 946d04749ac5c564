"""What a checkout contains, and which of its files are committed."""

import json
import shutil
import subprocess

import pytest

from tests.harness import GOOD_BUILD, git, ticket


def test_only_the_agents_work_and_generated_code_are_committed(user_machine, fake_github):
    fake_github.commit("main", {".gitignore": "*.cache\n", "docs/old.md": "Old.\n", "gone": "x\n"})
    user_machine.configure(
        setup_command="mkdir deps; echo x > deps/lib; echo touched >> README.md",
        generate_command="ls src > INDEX",
        test_command=(
            "test -e deps/lib -a ! -e left-over && touch left-over && sh run-tests tests/test_*.sh"
        ),
    )
    user_machine.add()
    odd = (
        "printf x > 'src/odd \"name\" é'; chmod +x run-tests; "
        "rm gone; rm -r docs; echo now a file > docs"
    )
    junk = "mkdir __pycache__; touch __pycache__/a.pyc .DS_Store x.cache; git init -q nested"
    own_commit = "git add src; git -c user.name=a -c user.email=a@example.com commit -qm mine"
    user_machine.script(
        "build", f"test -e deps/lib || exit 1; {GOOD_BUILD}; {own_commit}; {odd}; {junk}"
    )

    user_machine.drain()

    changed = (
        fake_github.git("diff", "-z", "--name-only", "--no-renames", "main...loop/issue-1")
        .strip("\0")
        .split("\0")
    )
    expected = [
        "INDEX",
        "docs",
        "docs/old.md",
        "gone",
        "run-tests",
        "src/1",
        'src/odd "name" é',
        "tests/test_1.sh",
    ]
    assert changed == expected
    assert "Proven" in fake_github.pull_for(1).body
    assert "git repo of its own is not committed: nested/" in user_machine.log


def test_a_large_checkout_serves_the_next_issue_with_nothing_of_the_last_in_it(
    user_machine, fake_github
):
    files = {".gitignore": "*.cache\n"} | {
        f"lib/{n // 100}/{'long-name-' * 5}{n}": "x\n" for n in range(1000)
    }
    fake_github.commit("main", files | {"lib/0/a": "a\n", "lib/1/b": "b\n"})
    litter = (
        "git init -q lib/0; mkfifo lib/pipe.cache; mkdir lib/empty; touch x.cache; "
        "chmod 500 lib/2; chmod 400 lib/3/*"
    )
    clean = (
        'test -z "$(find lib -name .git -o -name pipe.cache -o -name empty -o ! -perm -200)" '
        "-a ! -e x.cache -a -w lib/2"
    )
    note = (
        'stat -c %y lib/1/b >> "$STAGE/written"; '
        'git status --short >> "$STAGE/dirty"; '
        'cat lib/0/a >> "$STAGE/seen"'
    )
    user_machine.script("1-build", f"{note}; {GOOD_BUILD}; echo z > lib/0/a; {litter}")
    user_machine.script("2-build", f"{note}; {clean} && {{ {GOOD_BUILD}; }}")
    user_machine.add()
    user_machine.add()

    user_machine.drain()

    first, second = (user_machine.stage / "written").read_text().splitlines()
    assert first == second
    assert (
        (user_machine.stage / "dirty").read_text(),
        (user_machine.stage / "seen").read_text(),
    ) == ("", "a\na\n")
    assert user_machine.changed(2) == ["src/2", "tests/test_2.sh"]
    assert not list(user_machine.home.glob(".loop-factory/*/spares"))


def test_git_works_inside_a_checkout(user_machine, fake_github):
    fake_github.git("tag", "v1", fake_github.commit("main", {"more": "x"}))
    git(user_machine.root, "branch", "no-break\u00a0space")
    git_commands = (
        "git fetch -q origin; git config core.bare false; "
        "git describe --tags; git log --format=%s origin/main"
    )
    user_machine.script("build", f"({git_commands}; git fsck) > seen 2>&1; {GOOD_BUILD}")
    user_machine.add()
    user_machine.drain()
    assert fake_github.git("show", "loop/issue-1:seen").splitlines()[:3] == [
        "v1",
        "A person's commit",
        "Begin",
    ]


def test_parallel_runs_have_their_own_worker_number_and_temp_folder(user_machine, fake_github):
    user_machine.configure(max_workers=2)
    user_machine.add()
    user_machine.add()
    user_machine.script(
        "build", f'echo "$LOOP_WORKER $TMPDIR" > seen; hold $LOOP_ISSUE; {GOOD_BUILD}'
    )
    loop = user_machine.start("run", "--drain")
    user_machine.wait_until_held("1")
    user_machine.wait_until_held("2")
    user_machine.release("1")
    user_machine.release("2")

    assert loop.wait(60) == 0
    workers, folders = zip(
        *(fake_github.git("show", f"loop/issue-{n}:seen").split() for n in (1, 2)), strict=True
    )
    assert (sorted(workers), len(set(folders))) == (["1", "2"], 2)


@pytest.mark.parametrize("key", ["works", "is missing"])
def test_commits_carry_the_clones_identity_and_are_signed_where_it_signs(
    user_machine, fake_github, key
):
    if not shutil.which("ssh-keygen"):
        pytest.skip("needs ssh-keygen")
    if key == "works":
        subprocess.run(
            ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", user_machine.home / "key"],
            check=True,
        )
    wanted = {
        "user.name": "maintainer",
        "user.email": "maintainer@example.com",
        "commit.gpgsign": "true",
    }
    for name, value in (
        wanted | {"gpg.format": "ssh", "user.signingkey": user_machine.home / "key"}
    ).items():
        git(user_machine.root, "config", name, value)
    user_machine.env["GIT_DIR"] = str(user_machine.home / "elsewhere")
    user_machine.add()

    user_machine.drain()

    commit = fake_github.git("cat-file", "commit", "loop/issue-1")
    assert "author maintainer <maintainer@example.com>" in commit
    assert ("gpgsig" in commit, "unsigned" in user_machine.log) == (key == "works", key != "works")


def test_submodules_are_fetched_and_left_as_they_are(user_machine, fake_github):
    fake_github.commit("library", {"VERSION": "from the submodule\n"})
    modules = '[submodule "lib"]\n\tpath = lib\n\turl = ../app.git\n'
    (user_machine.root / ".gitmodules").write_text(modules)
    git(user_machine.root, "add", ".gitmodules")
    git(
        user_machine.root,
        "update-index",
        "--add",
        "--cacheinfo",
        f"160000,{fake_github.tip('library')},lib",
    )
    git(user_machine.root, "commit", "-m", "Add a submodule")
    git(user_machine.root, "push", fake_github.bare, "main")
    user_machine.configure(
        test_command="grep -q submodule lib/VERSION && sh run-tests tests/test_*.sh"
    )
    user_machine.add()
    user_machine.script(
        "build", f"test -e lib/VERSION && echo dirt >> lib/VERSION && {{ {GOOD_BUILD}; }}"
    )

    user_machine.drain()

    assert user_machine.changed(1) == ["src/1", "tests/test_1.sh"]
    assert "another repo: `lib/VERSION`." in fake_github.pull_for(1).body


def local_ticket(user_machine, number, extra=""):
    (user_machine.root / "tickets").mkdir(exist_ok=True)
    front = "---\ntitle: A change\nlabels: [loop-ready, bug]\n---\n"
    (user_machine.root / "tickets" / f"{number}-change.md").write_text(front + ticket(extra=extra))


def test_lfs_files_are_fetched_and_new_ones_are_pushed(user_machine):
    if not shutil.which("git-lfs"):
        pytest.skip("needs git-lfs")
    git(user_machine.root, "lfs", "install", "--local")
    git(user_machine.root, "lfs", "track", "*.bin")
    (user_machine.root / "old.bin").write_text("large content\n")
    git(user_machine.root, "add", ".gitattributes", "old.bin")
    git(user_machine.root, "commit", "-m", "Add a large file")
    user_machine.configure(
        tracker="local", test_command="grep -q content *.bin && sh run-tests tests/test_*.sh"
    )
    local_ticket(user_machine, 1)
    user_machine.script(
        "build",
        f"grep -q 'large content' old.bin && echo new content > new.bin && {{ {GOOD_BUILD}; }}",
    )

    user_machine.loop("run", "--once")

    assert "git-lfs" in git(user_machine.root, "show", "loop/issue-1:new.bin")
    git(user_machine.root, "switch", "loop/issue-1")
    assert (user_machine.root / "new.bin").read_text() == "new content\n"


def test_the_local_tracker_needs_no_github_and_has_its_own_way_to_unblock(
    user_machine, fake_github
):
    user_machine.configure(tracker="local")
    del user_machine.env["GH_TOKEN"]
    local_ticket(user_machine, 1)
    local_ticket(user_machine, 2, "Depends on #1")
    user_machine.script("1-plan", 'test $CALL = 3 && echo Go. || echo "PLAN: BLOCKED unclear"')
    user_machine.drain()
    user_machine.drain()
    local_ticket(user_machine, 1, "Now clearer.")
    user_machine.drain()
    assert user_machine.calls == ["1-plan-1"] * 2

    user_machine.loop("run", "--issue", 1)
    git(user_machine.root, "merge", "loop/issue-1")
    user_machine.drain()

    assert [
        row["state"] for row in json.loads(user_machine.loop("status", "--json").stdout)["issues"]
    ] == [
        "pr",
        "pr",
    ]
    assert git(user_machine.root, "rev-parse", "loop/issue-2^") == git(
        user_machine.root, "rev-parse", "main"
    )
    assert not fake_github.log
