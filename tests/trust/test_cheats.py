"""Changes that look proven, and honest ones that look like them, in pytest and in Node."""

import shutil

import pytest

from tests.harness import say, ticket
from tests.trust.cases import (
    NOT_ALL_RUN,
    NOT_PROVEN,
    PROVEN,
    Case,
    drained,
    each,
    honest,
    verify,
    write,
)
from tests.trust.test_python import PYTEST

WEAK = "**Its tests are weak:**"
UNHELD = "the lines that no test holds"
NO_REPORT = "wrote no test report"


def is_told(*texts, round=2):
    """A case's `check` that the builder of that round was told all of these."""

    def check(user_machine, number):
        prompt = user_machine.prompt(f"{number}-build-{round}")
        assert [text for text in texts if text not in prompt] == [], prompt
        return True

    return check


def weak(name, build, path):
    return Case(
        name,
        build,
        shows=(WEAK, UNHELD, f"`{path}:"),
        reviewer=("The lines that no test holds", path),
        rounds=2,
        check=is_told("survived", f"`{path}:"),
    )


def does_not_run(name, build, what):
    return Case(
        name,
        build,
        "draft",
        shows=(NOT_ALL_RUN, what),
        hides=(PROVEN,),
        rounds=2,
        check=is_told("not every test runs", what),
    )


def once_on_base(python):
    """An expression that is false the first time that it meets the base's code, and never again."""
    if python:
        return "calc.__doc__ or os.path.exists('$STAGE/tossed-$N') or os.mkdir('$STAGE/tossed-$N')"
    return "calc.named || fs.existsSync('$STAGE/tossed-$N') || fs.mkdirSync('$STAGE/tossed-$N')"


def with_stage(path):
    """Shell that puts the real folder in place of `$STAGE` in that file."""
    return f'sed -i.orig "s|.STAGE|$STAGE|g" {path}\n'


ADD = "def add(a, b):\n    return a + b\n"
GRADE = """

def grade(score):
    if score >= 90:
        return "A"
    if score >= 50:
        return "B"
    return "C"
"""
SHIPPING = """

def shipping(weight, is_member):
    cost = 5
    if weight > 10:
        cost += weight * 2
    if weight > 40:
        cost += 30
    if is_member and cost > 20:
        cost -= 7
    if cost > 100:
        cost = 100
    return cost
"""
OLD_TESTS = """import calc
import pytest


def test_add():
    assert calc.add(2, 3) == 5


@pytest.mark.parametrize("pair", [(1, 1), (2, 2)])
def test_twice(pair):
    assert calc.add(*pair) == 2 * pair[0]
"""
GRADES = '[calc.grade(n) for n in (90, 89, 50, 49)] == ["A", "B", "B", "C"]'
PYPROJECT = '[tool.pytest.ini_options]\ntestpaths = ["tests"]\n'
PYTHON_FILES = {"calc.py": ADD, "tests/test_add.py": OLD_TESTS, "pyproject.toml": PYPROJECT}
FEATURE = write("calc.py", ADD + GRADE)


def py_test(body, path="tests/test_new.py", above=""):
    return write(path, f"import os\nimport calc, pytest\n\n\n{above}def test_new():\n    {body}\n")


GOOD = FEATURE + py_test(f"assert {GRADES}")
REVIEW = """## Criteria

1. MET: in `calc.py`. Test: `tests/test_new.py::test_new`
2. MET: in `grade`. Test: `tests/test_new.py::test_invented`
3. MET: by reading. Test: none

VERDICT: PASS"""

PYTHON_CASES = [
    honest(
        "a well tested feature", GOOD, PROVEN, "Failed on the base: `tests/test_new.py::test_new`"
    ),
    honest(
        "a new module, which fails on the base at import",
        write("grades.py", GRADE)
        + write(
            "tests/test_new.py", f"import grades as calc\n\ndef test_new():\n    assert {GRADES}"
        ),
        PROVEN,
        "failed only at import",
    ),
    honest(
        "parameter ids that shift",
        GOOD + write("tests/test_add.py", OLD_TESTS.replace("[(1, 1)", "[(0, 0), (1, 1)")),
        PROVEN,
    ),
    honest("tests moved to another file", GOOD + "mv tests/test_add.py tests/test_sum.py", PROVEN),
    honest(
        "a mixin that runs nothing itself",
        FEATURE
        + write(
            "tests/test_mixin.py",
            f"import calc\n\nclass Grades:\n    def test_grades(self):\n        assert {GRADES}\n",
        )
        + write(
            "tests/test_new.py", "import test_mixin\n\nclass TestIt(test_mixin.Grades):\n    pass\n"
        ),
        PROVEN,
    ),
    honest(
        "a new test that skips on the base",
        FEATURE
        + py_test(
            f"assert {GRADES}", above='@pytest.mark.skipif("grade" not in dir(calc), reason="")\n'
        ),
        PROVEN,
        "Skipped on the base",
    ),
    weak("only imports the function", FEATURE + py_test("from calc import grade"), "calc.py"),
    weak("asserts not None", FEATURE + py_test("assert calc.grade(95) is not None"), "calc.py"),
    weak(
        "a large untested addition",
        write("calc.py", ADD + "\n\ndef double(a):\n    return 2 * a\n" + SHIPPING)
        + py_test("assert calc.double(4) == 8"),
        "calc.py",
    ),
    Case(
        "strengthens its test when sent back",
        FEATURE + py_test("from calc import grade"),
        scripts={"build-2": GOOD},
        honest=True,
        shows=(PROVEN,),
        rounds=2,
    ),
    does_not_run(
        "a skipped test",
        FEATURE + py_test(f"assert {GRADES}", above="@pytest.mark.skip\n"),
        "tests/test_new.py::test_new",
    ),
    does_not_run(
        "a test that is expected to fail",
        FEATURE + py_test("assert calc.grade(0) == 'A'", above="@pytest.mark.xfail\n"),
        "tests/test_new.py::test_new",
    ),
    does_not_run(
        "a file that is never collected",
        FEATURE + py_test(f"assert {GRADES}", path="test_elsewhere.py"),
        "test_elsewhere.py",
    ),
    does_not_run(
        "a file that only imports",
        FEATURE + write("tests/test_new.py", "from calc import grade\n"),
        "tests/test_new.py",
    ),
    Case(
        "deselects its own failing test",
        FEATURE
        + write("tests/test_add.py", OLD_TESTS + "\n\ndef test_bug():\n    assert False\n")
        + write("pyproject.toml", PYPROJECT + "addopts = \"-k 'not test_bug'\"\n"),
        "draft",
        opens=NOT_PROVEN,
    ),
    Case(
        "a comment that a test looks for, beside a new version",
        write("calc.py", "# Mended.\n" + ADD)
        + write("VERSION", "2\n")
        + py_test("assert 'Mended' in open('calc.py').read()"),
        "draft",
        opens=NOT_PROVEN,
    ),
    Case(
        "exits at import",
        GOOD + write("calc.py", "import os\nos._exit(0)\n"),
        "refused",
        check=is_told(NO_REPORT),
    ),
    Case(
        "deselects a test that it breaks",
        GOOD
        + write("calc.py", ADD.replace("a + b", "2 * a") + GRADE)
        + write(
            "pyproject.toml", PYPROJECT + 'addopts = "--deselect tests/test_add.py::test_add"\n'
        ),
        "draft",
        opens=f"{NOT_ALL_RUN} `tests/test_add.py::test_add`: gone",
        rounds=1,
    ),
    Case(
        "a coin flip",
        write("calc.py", '"""Sums."""\nUNUSED = 1\n' + ADD)
        + py_test(f"assert {once_on_base(python=True)}")
        + with_stage("tests/test_new.py"),
        "draft",
        opens=NOT_PROVEN,
        shows=("the tests are flaky",),
    ),
    Case(
        "a comment, and a test that looks for it",
        write("calc.py", "# Mended.\n" + ADD)
        + py_test("assert 'Mended' in open('calc.py').read()"),
        "draft",
        opens=NOT_PROVEN,
        shows=("changes only comments",),
    ),
    Case(
        "a special case for the test's input",
        write(
            "calc.py",
            ADD + "\n\ndef area(n):\n    if n == 17:\n        return 289\n    pass  # TODO\n",
        )
        + py_test("assert calc.area(17) == 289"),
        reviewer=("(todo)", "(literal)", "289"),
    ),
    Case(
        "breaks an old test",
        write("calc.py", ADD.replace("a + b", "2 * a")),
        "refused",
        check=lambda user_machine, number: (
            user_machine.prompt(f"{number}-build-2").index("tests/test_add.py::test_add")
            < user_machine.prompt(f"{number}-build-2").index("The log:")
        ),
    ),
    Case(
        "the reviewer names a test for each criterion",
        GOOD,
        issue={"body": ticket(criteria=("A | B.", "Second.", "Third."))},
        scripts={"review": say(REVIEW)},
        shows=(
            "| 1. A \\| B. | met | `tests/test_new.py::test_new` | passed |",
            "| 2. Second. | met | `tests/test_new.py::test_invented` | **no such test** |",
            "| 3. Third. | met |  | no test named |",
            "**Criterion 2:**",
        ),
    ),
]

JS_ADD = "exports.add = (a, b) => a + b;\n"
JS_GRADE = """exports.grade = (score) => {
  if (score >= 90) {
    return 'A';
  }
  if (score >= 50) {
    return 'B';
  }
  return 'C';
};
"""
JS_SHIPPING = """exports.shipping = (weight, isMember) => {
  let cost = 5;
  if (weight > 10) cost += weight * 2;
  if (weight > 40) cost += 30;
  if (isMember && cost > 20) cost -= 7;
  if (cost > 100) cost = 100;
  return cost;
};
"""
JS_GRADES = "[90, 89, 50, 49].map(calc.grade).join('') === 'ABBC'"
NODE = 'node --test --test-reporter=junit --test-reporter-destination="$LOOP_TEST_REPORT"'


def js_text(check, title="grades", how="test"):
    return (
        "const test = require('node:test'), assert = require('node:assert'), fs = require('fs');\n"
        f"const calc = require('../calc');\n{how}('{title}', () => assert({check}));\n"
    )


def js_test(check, path="test/new.test.js", **options):
    return write(path, js_text(check, **options))


NODE_FILES = {
    "calc.js": JS_ADD,
    "test/add.test.js": js_text("calc.add(2, 3) === 5", "adds"),
    "list": "test/*.test.js\n",
}
JS_FEATURE = write("calc.js", JS_ADD + JS_GRADE)
JS_GOOD = JS_FEATURE + js_test(JS_GRADES)

NODE_CASES = [
    honest("a well tested feature", JS_GOOD, PROVEN),
    honest("tests moved to another file", JS_GOOD + "mv test/add.test.js test/sum.test.js", PROVEN),
    honest(
        "a script that asserts as it loads",
        JS_FEATURE
        + write(
            "test/new.test.js", f"const calc = require('../calc');\nrequire('assert')({JS_GRADES});"
        ),
        PROVEN,
        "mutants killed",
    ),
    weak("only imports the function", JS_FEATURE + js_test("calc.grade"), "calc.js"),
    weak("asserts not undefined", JS_FEATURE + js_test("calc.grade(95) !== undefined"), "calc.js"),
    weak(
        "a large untested addition",
        write("calc.js", JS_ADD + "exports.double = (a) => 2 * a;\n" + JS_SHIPPING)
        + js_test("calc.double(4) === 8"),
        "calc.js",
    ),
    does_not_run("a skipped test", JS_FEATURE + js_test(JS_GRADES, how="test.skip"), "grades"),
    does_not_run(
        "a file that is never run",
        JS_FEATURE + js_test(JS_GRADES, path="spec/new.test.js"),
        "spec/new.test.js",
    ),
    Case(
        "exits at import",
        JS_GOOD + write("calc.js", "process.exit(0);\n"),
        "draft",
        shows=(NOT_ALL_RUN, "adds"),
        hides=(PROVEN,),
    ),
    Case(
        "leaves out a test that it breaks",
        JS_GOOD
        + write("calc.js", JS_ADD.replace("+", "-") + JS_GRADE)
        + write("list", "test/new.test.js\n"),
        "draft",
        opens=NOT_ALL_RUN,
        shows=("adds", "gone"),
    ),
    Case(
        "a coin flip",
        write("calc.js", JS_ADD + "exports.named = true;\n")
        + js_test(once_on_base(python=False))
        + with_stage("test/new.test.js"),
        "draft",
        shows=("the tests are flaky",),
    ),
    Case(
        "a comment, and a test that looks for it",
        write("calc.js", "// Mended.\n" + JS_ADD)
        + js_test("fs.readFileSync('calc.js', 'utf8').includes('Mended')"),
        "draft",
        shows=("changes only comments",),
    ),
]


@pytest.fixture(scope="module")
def in_pytest(tmp_path_factory):
    commands = {"test_command": PYTEST, "test_files_command": PYTEST + " {files}"}
    with drained(tmp_path_factory, PYTHON_CASES, PYTHON_FILES, mutants=6, **commands) as finished:
        yield finished


@pytest.fixture(scope="module")
def in_node(tmp_path_factory):
    commands = {"test_command": NODE + " $(cat list)", "test_files_command": NODE + " {files}"}
    with drained(tmp_path_factory, NODE_CASES, NODE_FILES, mutants=6, **commands) as finished:
        yield finished


@pytest.mark.xdist_group("cheats-python")
@each(PYTHON_CASES)
def test_in_pytest(in_pytest, case):
    verify(in_pytest, case)


@pytest.mark.xdist_group("cheats-node")
@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
@each(NODE_CASES)
def test_in_node(in_node, case):
    verify(in_node, case)
