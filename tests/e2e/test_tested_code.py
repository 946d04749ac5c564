"""Tests that would run the clone's code are refused, and set-ups that only look like it are not."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.harness import git

CHECK = "import calc\nassert calc.add(1, 2) == 3\n"
CALC = "def add(a, b):\n    return a + b\n"
NODE_FILES = {
    "package.json": '{"name": "calc", "version": "1.0.0", "main": "calc.js"}',
    "calc.js": "exports.add = (a, b) => a + b;\n",
    "by-name.cjs": 'require("calc").add(1, 2);\n',
    "by-name.mjs": 'import calc from "calc";\n',
    "by-path.cjs": 'require("./calc.js").add(1, 2);\n',
}

needs_node = pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")


def commit(user_machine, files):
    user_machine.fake_github.commit("main", files)
    git(user_machine.root, "pull", "--ff-only", user_machine.fake_github.bare, "main")


def verdict(user_machine):
    """Returns doctor's line about the tested code, or "" if it has none."""
    lines = user_machine.loop("doctor", status=None).stdout.splitlines()
    return next((line for line in lines if " tested code: " in line), "")


@pytest.fixture
def packages(user_machine, tmp_path):
    """The site-packages of the first Python on the path. The project has its code in `src/`."""
    commit(user_machine, {"src/calc.py": CALC, "check.py": CHECK})
    environment = tmp_path / "env"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    user_machine.env["PATH"] = f"{environment}/bin:{user_machine.env['PATH']}"
    user_machine.configure(test_command="python3 check.py")
    return next(environment.glob("lib/*/site-packages"))


@pytest.fixture
def editable(user_machine, packages):
    (packages / "calc.pth").write_text(f"{user_machine.root}/src\n")


def test_run_refuses_an_editable_install_of_the_clone(user_machine, editable):
    user_machine.add()
    line = user_machine.refusal("run", "--drain")
    assert f"{user_machine.root}/src/calc.py" in line
    assert "setup_command" in line
    assert not user_machine.calls
    assert not list(user_machine.home.glob(".loop-factory/doctor-*"))


def test_rehearse_refuses_it_too(user_machine, editable):
    assert f"{user_machine.root}/src/calc.py" in user_machine.refusal("rehearse")


@pytest.mark.parametrize(
    ("settings", "level"),
    [
        ({"setup_command": "true"}, "FAIL"),
        ({"sandbox_commands": False}, "FAIL"),
        ({"test_command": "python3 check.py && sleep 600"}, "FAIL"),
        ({"test_command": "PYTHONPATH=elsewhere python3 check.py"}, "FAIL"),
        ({"test_command": "PYTHONPATH=src python3 check.py"}, "OK"),
        ({"test_command": "cd src && python3 -c 'import calc'"}, "OK"),  # as in a flat layout
        ({"test_command": "sh run-tests tests/test_0.sh"}, "OK"),
        (
            {
                "setup_command": (
                    "python3 -m venv --without-pip .venv && "
                    'echo "$PWD/src" > "$(echo .venv/lib/*/site-packages)/calc.pth"'
                ),
                "test_command": ".venv/bin/python check.py",
            },
            "OK",
        ),
        ({"setup_command": "false"}, "WARN"),
        ({"test_command": "false"}, "WARN"),
    ],
)
def test_beside_an_editable_install_what_the_tests_load_decides(
    user_machine, editable, settings, level
):
    user_machine.configure(**settings)
    assert verdict(user_machine).startswith(level)


def test_a_set_up_that_works_beside_an_editable_install_delivers(user_machine, editable):
    test_command = "PYTHONPATH=src python3 check.py && sh run-tests tests/test_*.sh"
    user_machine.configure(test_command=test_command)
    number = user_machine.add()
    user_machine.drain()
    assert user_machine.row(number)["state"] == "pr"


def test_pythonpath_counts_only_if_it_is_passed_on(user_machine, packages):
    user_machine.env["PYTHONPATH"] = f"{user_machine.root}/src"
    user_machine.configure(setup_command=f"touch {user_machine.stage}/tried")
    assert verdict(user_machine) == ""
    assert not (user_machine.stage / "tried").exists()

    user_machine.configure(pass_env=["PYTHONPATH"])
    assert verdict(user_machine).startswith("FAIL")


@pytest.mark.parametrize(("source", "level"), [("", "FAIL"), ("untracked", "OK")])
def test_an_installed_copy_of_the_clone(user_machine, packages, source, level):
    record = packages / "calc-1.dist-info"
    record.mkdir()
    origin = {"url": (user_machine.root / source).as_uri(), "dir_info": {}}
    (record / "direct_url.json").write_text(json.dumps(origin))
    (record / "RECORD").write_text("calc.py,,\n")
    (packages / "calc.py").write_text(CALC)
    assert verdict(user_machine).startswith(level)


def test_the_environments_own_sitecustomize_still_runs(user_machine, packages):
    (packages / "sitecustomize.py").write_text(
        f"import sys; sys.path.append('{user_machine.root}/src')"
    )
    assert verdict(user_machine).startswith("FAIL")


@needs_node
@pytest.mark.parametrize(
    ("script", "level"),
    [("by-name.cjs", "FAIL"), ("--test by-name.mjs", "FAIL"), ("by-path.cjs", "OK")],
)
def test_npm_link(user_machine, tmp_path, script, level):
    commit(user_machine, NODE_FILES)
    user_machine.env |= {"NPM_CONFIG_PREFIX": str(tmp_path / "npm"), "NPM_CONFIG_OFFLINE": "true"}
    linked = tmp_path / "npm/lib/node_modules/calc"  # what `npm link` in the clone leaves
    linked.parent.mkdir(parents=True)
    linked.symlink_to(user_machine.root)
    user_machine.configure(setup_command="npm link calc", test_command=f"node {script}")
    assert verdict(user_machine).startswith(level)
