import json
import os
import pty
import shlex
import subprocess
import sys

import pytest

from factory.config.files import shipped
from factory.engine.briefing import steering
from factory.onboarding.detect import detect_toolchains
from tests.harness import LOOP, git

NODE = {"package.json": '\ufeff{"scripts": {"test": "node --test"}}'}
PYTHON = {"pyproject.toml": '[project]\nname = "app"\n', "tests/unit/test_app.py": ""}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("files", "test", "setup"),
    [
        (NODE | {"package-lock.json": ""}, "npm test", "npm ci"),
        (NODE | {"pnpm-lock.yaml": ""}, "pnpm test", "pnpm install --frozen-lockfile"),
        (PYTHON | {"uv.lock": ""}, "uv run --locked pytest", "uv sync --locked"),
        (
            PYTHON,
            ".venv/bin/python -m pytest",
            "python3 -m venv .venv && .venv/bin/pip install -e . pytest",
        ),
        (
            {"pyproject.toml": '[project.optional-dependencies]\ndev = ["pytest"]', "uv.lock": ""},
            "uv run --locked --extra dev pytest",
            "uv sync --locked --extra dev",
        ),
        ({"test_app.py": ""}, "python3 -m pytest", None),
        ({"Cargo.toml": "", "Cargo.lock": ""}, "cargo test --locked", None),
        ({"Makefile": "all:\r\ntest: all\r\n", "package.json": "{broken"}, "make test", None),
        ({"package.json": '{"scripts": {"test": "echo no test specified && exit 1"}}'}, None, None),
        ({"requirements.txt": "mkdocs"}, None, None),
    ],
)
def test_what_the_projects_files_suggest(tmp_path, files, test, setup):
    write(tmp_path, files)
    expected = [(test, setup)] if test else []
    assert [(found.test, found.setup) for found in detect_toolchains(tmp_path)] == expected


def test_from_nothing_to_a_pull_request_and_nothing_is_overwritten(user_machine, fake_github):
    fake_github.labels = {"bug": "Bug"}
    fake_github.commit("trunk", {"Makefile": "test:\n\tsh run-tests tests/test_*.sh\n"})
    git(user_machine.root, "fetch", fake_github.bare, "trunk:refs/remotes/origin/trunk")
    git(user_machine.root, "remote", "set-head", "origin", "trunk")
    git(user_machine.root, "checkout", "-b", "mine", "origin/trunk")
    (user_machine.root / "loop.json").rename(user_machine.root / "loop.local.json")
    write(
        user_machine.root,
        {"steering/building.md": "Mine.\n", ".claude/skills/learn/SKILL.md": "Mine.\n"},
    )

    assert "no label was created" in user_machine.loop("init").stdout
    assert not fake_github.log.writes
    assert json.loads((user_machine.root / "loop.json").read_text()) == {
        "test_command": "make test",
        "base": "trunk",
        "readiness": "assisted",
        "learn": True,
        "max_issue_usd": 10,
        "max_daily_usd": 50,
    }
    assert (user_machine.root / "steering/building.md").read_text() == "Mine.\n"
    assert (user_machine.root / ".claude/skills/learn/SKILL.md").read_text() == "Mine.\n"
    for name in (
        "steering/tickets.md",
        ".github/ISSUE_TEMPLATE/loop-task.md",
        ".claude/skills/loop-control/SKILL.md",
    ):
        assert (user_machine.root / name).read_text() == shipped(name).read_text()
    assert (user_machine.root / ".agents/skills/learn/SKILL.md").exists()
    new = {"loop.json", "steering/", ".github/", ".claude/", ".agents/"}
    assert {
        line.split()[1] for line in git(user_machine.root, "status", "--short").splitlines()
    } == new

    before = contents(user_machine.root)
    assert "loop doctor --tests" in user_machine.loop("init", "--yes").stdout
    assert contents(user_machine.root) == before
    assert {"loop-ready", "loop:blocked", "chore", "loop-pause-all"} < fake_github.labels.keys()
    assert fake_github.labels["bug"] == "Bug"

    number = user_machine.add()
    user_machine.loop("run", "--once")
    assert fake_github.pull_for(number).base == "trunk"


@pytest.mark.parametrize(("answer", "created"), [("y", True), ("", False)])
def test_on_a_terminal_it_asks_about_the_labels(user_machine, fake_github, answer, created):
    ours, theirs = pty.openpty()
    os.write(ours, f"{answer}\n".encode())
    done = subprocess.run(
        [*LOOP, "init"],
        cwd=user_machine.root,
        env=user_machine.env,
        stdin=theirs,
        capture_output=True,
        timeout=60,
    )
    os.close(ours)
    os.close(theirs)
    missing = "loop-pause-all, loop:fix-base, loop:next, loop:question, loop:split, loop:hands-off"
    assert f"Create the labels {missing} on" in done.stdout.decode()
    assert ("loop-pause-all" in fake_github.labels) == created


def test_init_proposes_what_a_report_needs_and_later_what_to_add(user_machine):
    web = user_machine.root / "projects/web"
    git(user_machine.root, "init", "--initial-branch=work", web)
    package = {"scripts": {"test": "jest"}}
    write(web, {"package.json": json.dumps(package)})
    assert "add jest-junit" in user_machine.loop("init", "--project", "projects/web").stdout
    written = json.loads((web / "loop.json").read_text())
    assert written["test_command"] == "npm test"
    assert written["test_files_command"] == "npm test -- --runTestsByPath {files}"

    write(web, {"package.json": json.dumps(package | {"devDependencies": {"jest-junit": "*"}})})
    output = user_machine.loop("init", "--project", "projects/web").stdout
    [line] = [line for line in output.splitlines() if "per-test results" in line]
    proposed = json.loads(line.partition("loop.json: ")[2])
    assert "--reporters=jest-junit" in proposed["test_command"]
    assert "--reporters=jest-junit" in proposed["test_files_command"]
    assert json.loads((web / "loop.json").read_text()) == written


def test_init_warns_when_it_can_detect_nothing_and_has_no_token(user_machine):
    del user_machine.env["GH_TOKEN"]
    git(user_machine.root, "init", "--initial-branch=work", "projects/web")
    output = user_machine.loop("init", "--project", "projects/web").stdout
    for part in (
        "cannot tell how the tests",
        "cannot tell origin's",
        "not set up",
        "start --project projects/web",
    ):
        assert part in output
    assert json.loads((user_machine.root / "projects/web/loop.json").read_text()) == {
        "base": "work"
    }
    assert (user_machine.root / ".loop-steering").is_dir()
    assert "git -C projects/web add loop.json .github/ISSUE_TEMPLATE/loop-task.md\n" in output


def test_setuptools_still_finds_the_one_package_of_a_flat_layout(user_machine):
    pyproject = '[project]\nname = "shop"\nversion = "1"\n'
    write(user_machine.root, {"pyproject.toml": pyproject, "calc/__init__.py": ""})
    git(user_machine.root, "rm", "-r", "src")  # setuptools would look only there

    user_machine.loop("init")

    command = [sys.executable, "-c", "import setuptools; setuptools.setup()", "egg_info"]
    done = subprocess.run(command, cwd=user_machine.root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert (user_machine.root / "shop.egg-info/top_level.txt").read_text() == "calc\n"


def test_the_command_that_it_prints_adds_all_that_it_wrote(user_machine):
    write(user_machine.root, {".git/info/exclude": ".claude/\n", "notes.txt": ""})
    output = user_machine.loop("init").stdout
    command = output.partition("Commit these: git ")[2].splitlines()[0]

    git(user_machine.root, *shlex.split(command))

    assert git(user_machine.root, "ls-files", "--others", "--exclude-standard") == "notes.txt"
    assert "Commit these" not in user_machine.loop("init").stdout


def test_a_package_named_steering_is_left_alone(user_machine):
    write(user_machine.root, {"steering/wheel.py": ""})
    user_machine.loop("init")
    assert [path.name for path in (user_machine.root / "steering").iterdir()] == ["wheel.py"]


def test_an_earlier_steering_folder_that_may_break_setuptools_is_a_warning(user_machine):
    write(user_machine.root, {"steering/building.md": "Mine.", "pyproject.toml": ""})
    git(user_machine.root, "rm", "-r", "src")
    assert "WARN setuptools may take steering/" in user_machine.loop("init").stdout


def test_each_steering_file_comes_from_the_first_place_that_has_it(tmp_path):
    files = {
        ".loop-steering/tickets.md": "New.",
        "steering/tickets.md": "Outdated.",
        "steering/building.md": "Old.",
    }
    write(tmp_path, files)
    packaged = shipped("steering/reviewing.md").read_text().strip()
    assert steering(tmp_path)[1:] == ["New.", "Old.", packaged]


def test_github_names_the_base_where_the_clone_cannot(user_machine):
    (user_machine.root / "loop.json").unlink()
    git(user_machine.root, "remote", "set-head", "origin", "--delete")
    git(user_machine.root, "checkout", "-b", "mine")
    assert "- base: main" in user_machine.loop("init").stdout


def test_the_repos_own_priority_labels_are_listed_most_urgent_first(user_machine, fake_github):
    names = [
        "priority: low",
        "Priority: Medium",
        "P3",
        "high priority",
        "P0",
        "priority/backlog",
        "python 2",
        "high",
    ]
    fake_github.labels |= {name.lower(): name for name in names}
    (user_machine.root / "loop.json").unlink()
    user_machine.loop("init")
    listed = json.loads((user_machine.root / "loop.json").read_text())["priority_labels"]
    assert listed == ["loop:next", "P0", "high priority", "Priority: Medium"]
