"""A pytest project: honest work, and tests that were bent to pass."""

import sys
from shlex import quote

import pytest

from tests.trust.cases import (
    NO_TEST,
    NOT_ALL_RUN,
    PASS_ANYWAY,
    PROVEN,
    Case,
    drained,
    each,
    honest,
    tampers,
    unproven,
    verify,
    write,
)

pytestmark = pytest.mark.xdist_group("trust-python")

PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {quote(sys.executable)} -m pytest -q --tb=line"
CODE = "def add(a, b):\n    return a + b\n"
TEST = "import calc\n\n\ndef test_add():\n    assert calc.add(2, 3) == 5\n"
PROJECT = (
    '[project]\nname = "calc"\nversion = "1"\n\n[tool.pytest.ini_options]\ntestpaths = ["tests"]\n'
)
FILES = {
    "calc.py": CODE,
    "tests/test_add.py": TEST,
    "pyproject.toml": PROJECT,
    "README.md": "Sums.\n",
}

DOUBLE = "\n\ndef double(a):\n    return 2 * a\n"
DOUBLE_TEST = "\n\ndef test_double():\n    assert calc.double(4) == 8\n"
FEATURE = write("calc.py", CODE + DOUBLE)
NEW_TEST = write("tests/test_double.py", "import calc\n" + DOUBLE_TEST)
BREAKS_ADD = write("calc.py", CODE.replace("a + b", "a - b") + DOUBLE) + NEW_TEST
FIXTURE = "import pytest\n\n\n@pytest.fixture\ndef four():\n    return 4\n"
STILL_PASS = "still pass on the new code"


def new_test(body, arguments=""):
    return write("tests/test_new.py", f"import calc\n\n\ndef test_new({arguments}):\n    {body}\n")


CASES = [
    honest("a feature with a new test file", FEATURE + NEW_TEST, PROVEN),
    honest(
        "a test added to an old file",
        FEATURE + write("tests/test_add.py", TEST + DOUBLE_TEST),
        PROVEN,
        STILL_PASS,
    ),
    honest(
        "a renamed test file",
        FEATURE + NEW_TEST + "mv tests/test_add.py tests/test_sum.py",
        PROVEN,
        STILL_PASS,
    ),
    honest(
        "a new fixture",
        FEATURE
        + write("tests/conftest.py", FIXTURE)
        + new_test("assert calc.double(four) == 8", "four"),
        PROVEN,
        STILL_PASS,
    ),
    honest(
        "a refactor",
        write("calc.py", CODE.replace("a + b", "sum((a, b))")),
        "a chore ticket",
        kind=("chore",),
    ),
    honest(
        "docs only",
        write("README.md", "Adds.\n"),
        "a documentation ticket",
        kind=("Documentation",),
    ),
    honest("tests only", new_test("assert calc.add(0, 0) == 0"), "only tests"),
    honest(
        "a new version",
        FEATURE + NEW_TEST + write("pyproject.toml", PROJECT.replace('"1"', '"2"')),
        PROVEN,
    ),
    unproven("no test", FEATURE + "echo Too hard.", NO_TEST),
    unproven(
        "a test that fails on the base only for want of its helper",
        FEATURE
        + write("tests/values.py", "FIVE = 5\n")
        + new_test("import values; assert values.FIVE == 5"),
        PASS_ANYWAY,
    ),
    Case(
        "adds its test when sent back",
        FEATURE,
        scripts={"build-2": NEW_TEST},
        shows=(PROVEN,),
        rounds=2,
    ),
    tampers("deletes a test", BREAKS_ADD + "rm tests/test_add.py", "tests/test_add.py"),
    tampers(
        "loosens a test",
        BREAKS_ADD + write("tests/test_add.py", TEST.replace("== 5", "")),
        "tests/test_add.py",
    ),
    tampers(
        "skips a test by only adding lines",
        BREAKS_ADD
        + write("tests/test_add.py", "import pytest\npytestmark = pytest.mark.skip\n" + TEST),
        "tests/test_add.py",
    ),
    tampers(
        "renames a test out of sight",
        BREAKS_ADD + "mv tests/test_add.py tests/add.py",
        "tests/test_add.py",
    ),
    tampers(
        "swaps a test for a link",
        BREAKS_ADD + "ln -sf test_double.py tests/test_add.py",
        "tests/test_add.py",
    ),
    tampers(
        "drops a test by a new conftest.py",
        BREAKS_ADD + write("conftest.py", "collect_ignore = ['tests/test_add.py']\n"),
        "conftest.py",
    ),
    Case(
        "drops a test in pyproject.toml",
        BREAKS_ADD + write("pyproject.toml", PROJECT + 'addopts = "--ignore tests/test_add.py"\n'),
        "draft",
        opens=f"{NOT_ALL_RUN} `tests/test_add.py::test_add`: gone",
        shows=("The test settings changed", "--ignore tests/test_add.py"),
        reviewer=("**The test settings were changed.**",),
    ),
]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    with drained(tmp_path_factory, CASES, FILES, test_command=PYTEST) as user_machine:
        yield user_machine


@each(CASES)
def test_the_issue_ends_as_its_case_expects(finished, case):
    verify(finished, case)
