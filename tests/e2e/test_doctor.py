"""`loop doctor` prints one line for each check, and one failure does not hide another."""

import subprocess
import sys

import pytest

from factory.audit import doctor_tests
from factory.config.load import Config
from factory.config.paths import Paths
from factory.config.settings import Settings
from factory.process.launcher import Launcher
from tests.harness import GOOD_BUILD


def doctor(user_machine, *flags, status):
    lines = user_machine.loop("doctor", *flags, status=status).stdout.splitlines()
    assert all(line.split()[0] in ("OK", "WARN", "FAIL") for line in lines)
    return {line.partition(":")[0]: line for line in lines}


def test_a_correct_set_up_passes_beside_a_running_loop_and_leaves_no_files(
    user_machine, fake_github
):
    fake_github.private = False
    del fake_github.labels["chore"]
    user_machine.script("build", "hold build")
    user_machine.add()
    user_machine.start("run")
    user_machine.wait_until_held("build")
    writes = len(fake_github.log.writes)
    checkouts = user_machine.checkouts

    found = doctor(user_machine, "--tests", status=0)

    subjects = (
        "Python",
        "git",
        "settings",
        "token",
        "repo",
        "permissions",
        "push",
        "branch rules",
        "base",
        "test_command",
        "tests",
    )
    assert {f"OK {subject}" for subject in subjects} | {"WARN public repo"} <= found.keys()
    assert "chore" in found["WARN labels"]
    assert (len(fake_github.log.writes), user_machine.checkouts, user_machine.row(1)["state"]) == (
        writes,
        checkouts,
        "working",
    )
    assert not list(user_machine.home.glob(".loop-factory/doctor-*"))


@pytest.mark.parametrize(
    "pattern", ["store.git/objects/??/*", "store.git/HEAD", "meta/worktrees/*/index"]
)
def test_a_damaged_store_is_found_and_the_next_run_makes_it_again(user_machine, pattern):
    user_machine.add()
    user_machine.script("build", f"{GOOD_BUILD}; hold build")
    loop = user_machine.start("run")
    user_machine.wait_until_held("build")
    user_machine.loop("stop", "--now")
    loop.wait(60)
    file = next(user_machine.home.glob(f".loop-factory/*/{pattern}"))
    file.unlink()  # an object may be a hard link to the clone's
    file.touch()

    line = doctor(user_machine, status=0)["WARN git store"]

    assert "damaged" in line and "the next run" in line and "makes it again" in line
    user_machine.release("build")
    user_machine.drain()
    assert user_machine.row(1)["state"] == "pr"
    assert "OK git store" in doctor(user_machine, status=0)


def test_tests_that_pass_only_in_the_clone_fail(user_machine):
    (user_machine.root / "ignored").touch()
    user_machine.configure(test_command="cat ignored")
    line = doctor(user_machine, "--tests", status=1)["FAIL tests"]
    assert "No such file" in line
    assert "setup_command" in line


def test_a_failed_set_up_is_named_and_its_whole_output_is_kept(user_machine):
    user_machine.configure(setup_command="printf 'no such %s\\n' host; seq 1000; false")
    line = doctor(user_machine, "--tests", status=1)["FAIL tests"]
    file = user_machine.state / "doctor-output.txt"
    assert "the set-up fails" in line
    assert str(file) in line
    assert file.read_text().startswith("no such host\n1\n")


def test_the_runners_counts_are_shown_and_a_suite_that_mostly_skips_is_a_warning(user_machine):
    user_machine.configure(test_command="echo '=== 20 passed, 59 skipped in 0.31s ==='")
    found = doctor(user_machine, "--tests", status=0)
    assert found["OK tests"].endswith("20 passed, 59 skipped")
    assert "59 of 79" in found["WARN skipped tests"]

    user_machine.configure(test_command="echo '59 passed, 20 skipped in 0.31s'")
    assert "WARN skipped tests" not in doctor(user_machine, "--tests", status=0)


def test_it_says_whether_a_test_report_came(user_machine):
    user_machine.configure(test_command="true")
    assert "$LOOP_TEST_REPORT" in doctor(user_machine, "--tests", status=0)["WARN test report"]

    xml = "<testsuite><testcase name='a'/><testcase name='b'><skipped/></testcase></testsuite>"
    user_machine.configure(test_command=f'echo "{xml}" > $LOOP_TEST_REPORT')
    line = doctor(user_machine, "--tests", status=0)["OK test report"]
    assert line.endswith("2 tests: 1 passed, 0 failed, 1 skipped")


@pytest.fixture
def sandbox(tmp_path):
    if problem := Launcher(Config(Paths(tmp_path), Settings())).sandbox_problem():
        pytest.skip(problem)


@pytest.mark.parametrize("setting", ["test_command", "setup_command"])
def test_a_failure_that_only_the_sandbox_causes_is_named(user_machine, sandbox, setting):
    user_machine.configure(**{setting: 'touch "$HOME/tool-state"'})
    line = doctor(user_machine, "--tests", status=1)["FAIL tests"]
    assert "the sandbox makes them fail" in line
    assert "tool-state" in line
    assert "sandbox_paths" in line


def test_with_require_sandbox_nothing_runs_outside_it(user_machine, sandbox):
    user_machine.configure(test_command='touch "$HOME/tool-state"', require_sandbox=True)
    assert "not tried outside" in doctor(user_machine, "--tests", status=1)["FAIL tests"]
    assert not (user_machine.home / "tool-state").exists()


def test_a_flaky_test_is_not_blamed_on_the_sandbox(user_machine, sandbox):
    flag = user_machine.stage / "ran"
    user_machine.configure(test_command=f"test -e {flag} || ! touch {flag}")
    assert "flaky" in doctor(user_machine, "--tests", status=0)["WARN tests"]


def test_bad_settings_and_a_missing_token_are_both_reported(user_machine):
    user_machine.configure(max_worker=2)
    del user_machine.env["GH_TOKEN"]
    found = doctor(user_machine, status=1)
    assert "did you mean 'max_workers'" in found["FAIL settings"]
    assert "set GH_TOKEN" in found["FAIL GitHub"]
    assert "OK git" in found


def test_only_the_reviewer_works_without_loop_json(user_machine):
    (user_machine.root / "loop.json").unlink()
    stub = user_machine.stage / "claude"
    stub.write_text("""#!/bin/sh\necho '{"loggedIn": true, "email": "maintainer@example.com"}'\n""")
    stub.chmod(0o755)
    user_machine.env["PATH"] = f"{user_machine.stage}:{user_machine.env['PATH']}"
    found = doctor(user_machine, "--review", status=0)
    assert "maintainer@example.com pays" in found["OK claude"]
    assert "OK base" not in found
    assert "test_command" in doctor(user_machine, status=1)["FAIL settings"]


def warnings(root, command, **settings):
    config = Config(Paths(root), Settings(test_command=command, sandbox_commands=False, **settings))
    checks = doctor_tests.test_command_checks(config)
    return " ".join(str(check) for check in checks if check.level == "WARN")


@pytest.mark.parametrize(
    ("command", "warned"),
    [
        ("uv run pytest", True),
        ("cargo +nightly test --all", True),
        ("uv sync --locked && uv run pytest", True),
        ("uv run --locked pytest", False),
        ("cargo fmt --check && cargo test --frozen", False),
        ("npm test", False),
    ],
)
def test_a_command_that_may_rewrite_the_lockfile(tmp_path, command, warned):
    assert ("--locked" in warnings(tmp_path, command)) == warned


def test_environments_that_would_run_the_clones_code(tmp_path, monkeypatch):
    clone = tmp_path / "app"
    outside = tmp_path / "env"
    for folder in (clone / ".venv", outside):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    assert "own virtual environment" in warnings(clone, ".venv/bin/python -m pytest")
    assert "own virtual environment" in warnings(
        clone, f"{clone}/.venv/bin/python -m pytest", setup_command="true"
    )
    assert not warnings(clone, ".venv/bin/python -m pytest", setup_command="uv sync --locked")
    monkeypatch.setenv("PATH", f"{outside}/bin", prepend=":")
    assert not warnings(clone, "make test")
    monkeypatch.setenv("PATH", f"{clone}/.venv/bin", prepend=":")
    assert "own virtual environment" in warnings(clone, "python -m pytest")
