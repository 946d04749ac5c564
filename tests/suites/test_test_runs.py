"""A test run comes back with its own report, and an overlay lasts for one run."""

import shlex
import sys

import pytest

from tests.suites.conftest import PYTEST, outcomes

PASSES = "def test_a(): pass\n"
XML = "<testsuite><testcase name='{}'/></testsuite>"
MIXED = """\
import pytest
from base import Checks

class TestX(Checks):
    @pytest.mark.parametrize("n", [1, "a::b.c"])
    def test_y(self, n): assert n == 1, "not one"

@pytest.mark.xfail
def test_later(): assert 0

@pytest.fixture
def leaky():
    yield
    raise OSError

def test_twice(leaky): assert 0
"""


def write(name, path):
    return f"echo {shlex.quote(XML.format(name))} > {path}"


@pytest.mark.parametrize("sandboxed", [False, True])
def test_pytest_needs_no_set_up(project, sandboxed):
    project.configure(sandbox_commands=sandboxed)
    files = {
        "tests/test_a.py": MIXED,
        "tests/base.py": "class Checks:\n    def test_shared(self): pass\n",
        "tests/test_broken.py": "import absent\n",
        "tests/test_optional.py": "import pytest\npytest.importorskip('absent')\n",
    }
    run = project.run(files, f"{PYTEST} --continue-on-collection-errors")
    assert outcomes(run.report) == {
        "tests/test_a.py::TestX::test_shared": "passed",
        "tests/test_a.py::TestX::test_y[1]": "passed",
        "tests/test_a.py::TestX::test_y[a::b.c]": "failed",
        "tests/test_a.py::test_later": "skipped",
        "tests/test_a.py::test_twice": "failed",
        "tests/test_broken.py": "failed",
        "tests/test_optional.py": "skipped",
    }
    loads = [case for case in run.report.cases if case.is_load_error]
    assert [case.file for case in loads] == ["tests/test_broken.py", "tests/test_optional.py"]
    assert "No module named 'absent'" in loads[0].message
    assert str(project.checkout.path) not in repr(run.report)
    assert "generated xml" not in run.output
    assert run.seconds > 0


@pytest.mark.parametrize(
    ("command", "files", "own"),
    [
        (f"{PYTEST} -q --junitxml=out/mine.xml", {}, "out/mine.xml"),
        (PYTEST, {"pytest.ini": "[pytest]\naddopts = --junitxml mine.xml\n"}, "mine.xml"),
        (f'{PYTEST} --junitxml="$LOOP_TEST_REPORT"', {}, None),
        (f"PYTEST_ADDOPTS='-q -x' {PYTEST}", {}, None),
        (f"cd tests && {PYTEST}", {}, None),
        (f"{PYTEST} -p xdist.plugin -n 1", {}, None),
        ("sh run", {"run": PYTEST}, None),
    ],
)
def test_pytest_reports_however_it_is_started(project, command, files, own):
    run = project.run({"tests/test_a.py": PASSES, **files}, command)
    assert outcomes(run.report) == {"tests/test_a.py::test_a": "passed"}
    assert not own or (project.checkout.path / own).exists()


def test_two_pytest_runs_make_one_report_and_a_nested_one_is_left_out(project):
    nested = f"""\
import subprocess
def test_outer(tmp_path):
    (tmp_path / "test_inner.py").write_text("def test_inner(): assert 0")
    assert subprocess.run([{sys.executable!r}, "-m", "pytest"], cwd=tmp_path).returncode == 1
"""
    files = {"test_a.py": PASSES, "test_b.py": nested}
    run = project.run(files, f"{PYTEST} test_a.py && {PYTEST} test_b.py")
    assert outcomes(run.report) == {
        "test_a.py::test_a": "passed",
        "test_b.py::test_outer": "passed",
    }


@pytest.mark.parametrize(
    "files",
    [
        {"run": f"{PYTEST} -p no:junitxml"},
        {"run": PYTEST, "pyproject.toml": "[tool.pytest.ini_options]\naddopts = '-p no:junitxml'"},
        {"run": PYTEST, "conftest.py": "import os\nos._exit(0)\n"},
    ],
)
def test_a_pytest_that_writes_no_report_still_passes(project, files):
    run = project.run({"test_a.py": PASSES, **files}, "sh run")
    assert (run.result, run.report) == ("pass", None)


def test_the_users_pytest_options_pass_only_on_purpose(project, monkeypatch):
    monkeypatch.setenv("PYTEST_ADDOPTS", "-k test_b")
    assert len(project.run({"test_a.py": PASSES + "def test_b(): pass"}).report.cases) == 2
    project.configure(pass_env=["PYTEST_ADDOPTS"])
    assert len(project.run({"test_a.py": PASSES + "def test_b(): pass\n"}).report.cases) == 1


def test_only_what_this_run_wrote_is_read(project):
    project.configure(test_report="**/*.xml", setup_command=write("stale", "set-up.xml"))
    files = {"committed.xml": XML.format("committed")}
    both = f"{write('one', '1.xml')}; mkdir sub; {write('two', 'sub/2.xml')}"
    assert list(outcomes(project.run(files, both).report)) == ["one", "two"]
    given = f"{both}; {write('given', '$LOOP_TEST_REPORT')}"
    assert list(outcomes(project.run({**files, "a": ""}, given).report)) == ["given"]
    assert project.run(files, "true").report is None


@pytest.mark.parametrize("make", ["mkfifo", "mkdir", 'ln -s "$PWD/real"'])
def test_a_report_must_be_a_regular_file(project, make):
    run = project.run({"real": XML.format("a")}, f"{make} $LOOP_TEST_REPORT")
    assert (run.result, run.report) == ("pass", None)


def test_an_overlay_is_generated_from_and_lasts_one_run(project):
    project.configure(generate_command="cp value made")
    commit = project.commit({"value": "1"})

    def output(**options):
        return project.commands.run_tests(project.checkout, commit, "cat made", **options).output

    assert [output(), output(overlay={"value": "2"}), output()] == ["1", "2", "1"]
    with pytest.raises(ValueError, match="not a regular file of the commit"):
        output(overlay={"../value": "2"})


def test_a_timeout_covers_generation_and_tests(project):
    assert project.run({"a": ""}, "sleep 600", timeout=0.1).result == "timeout"
    project.configure(generate_command="sleep 600")
    assert project.run({"b": ""}, "true", timeout=0.1).result == "unprepared"
