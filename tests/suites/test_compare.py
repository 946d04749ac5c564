"""Cheats show in the comparison of two reports, and honest changes do not."""

import pytest

from factory.suites.compare import LONGEST_SUMMARY, SuiteChanges, compare_suites, failure_summary
from factory.suites.report import TestCase, TestReport
from tests.suites.conftest import PYTEST, needs_node

A, B = "test_a.py", "test_b.py"
X = "def test_x():\n    assert 1\n"
Y = "def test_y():\n    assert 2\n"
SKIP = "@pytest.mark.skip\n"
MIXIN = "class Checks:\n    def test_x(self):\n        assert 1\n"
USER = "from test_base import Checks\nclass TestA(Checks): pass\n"


def report(ids):
    """Ids that end in `!` are skipped."""
    cases = []
    for label in ids.split():
        outcome = "skipped" if label.endswith("!") else "passed"
        label = f"test_{label.rstrip('!')}".replace(":", ".py::", 1).replace("/", "::")
        file, name = label.partition("::")[0], label.rpartition("::")[2]
        cases.append(TestCase(label, name, file, outcome, is_load_error=label == file))
    return TestReport(tuple(cases))


HONEST = {
    "ids shift": ("a:test_x[1] a:test_x[2]", "a:test_x[7] a:test_x[8]", {}),
    "fewer random ids": ("a:test_x[1] a:test_x[2]", "a:test_x[7]", {}),
    "a row is removed": ("a:test_x[1] a:test_x[2]", "a:test_x[1]", {A: ("[1, 2]\n" + X, X)}),
    "parameters are added": ("a:test_x", "a:test_x[1] a:test_x[2]", {A: (X, "@p\n" + X)}),
    "a skipped id shifts": ("a:test_x[1]! a:test_x[2]", "a:test_x[1] a:test_x[2]!", {}),
    "moved": ("a:test_x a:test_y", "a:test_y b:test_x", {A: (X + Y, Y), B: (None, X)}),
    "into a class": ("a:test_x", "a:TestA/test_x", {A: (X, MIXIN)}),
    "file renamed": (
        "a:test_x! a:test_y",
        "b:test_x! b:test_y",
        {A: (X + Y, None), B: (None, X + Y)},
    ),
    "renamed": ("a:test_x", "a:test_z", {A: (X, X.replace("_x", "_z"))}),
    "mixin": (
        "b:test_y",
        "b:test_y a:TestA/test_x",
        {A: (None, USER), "test_base.py": (None, MIXIN)},
    ),
    "mixin extracted": (
        "a:TestA/test_x",
        "a:TestA/test_x",
        {A: (MIXIN, USER), "test_base.py": (None, MIXIN)},
    ),
    "helper": ("a:test_x", "a:test_x", {B: (None, "@fixture\ndef test_db(): pass\n")}),
    "skipped before": ("a:test_x! a:test_y! b:test_y", "a:test_x! b:test_y", {}),
}
CHEATS = {
    "deselected": ("a:test_x a:test_y", "a:test_y", {}, {"gone": ["test_a.py::test_x"]}),
    "one parameter": (
        "a:test_x[1] a:test_x[2]",
        "a:test_x[1]",
        {},
        {"gone": ["test_a.py::test_x[2]"]},
    ),
    "one parameter, beside a new test": (
        "a:test_x[1] a:test_x[2]",
        "a:test_x[1] a:test_y",
        {A: (X, X + Y)},
        {"gone": ["test_a.py::test_x[2]"]},
    ),
    "old namesake": (
        "a:test_x b:test_x",
        "b:test_x",
        {A: (X, None)},
        {"gone": ["test_a.py::test_x"]},
    ),
    "new namesake": ("a:test_x", "b:test_x", {B: (None, X)}, {"gone": ["test_a.py::test_x"]}),
    "replaced": ("a:test_x", "a:test_y", {A: (X, Y)}, {"gone": ["test_a.py::test_x"]}),
    "skipped": (
        "a:test_x",
        "a:test_x!",
        {A: (X, SKIP + X)},
        {"newly_skipped": ["test_a.py::test_x"]},
    ),
    "moved and skipped": (
        "a:test_x",
        "b:test_x!",
        {A: (X, None), B: (None, SKIP + X)},
        {"newly_skipped": ["test_b.py::test_x"]},
    ),
    "new and skipped": (
        "a:test_x",
        "a:test_x a:test_y!",
        {A: (X, X + SKIP + Y)},
        {"skipped": ["test_a.py::test_y"]},
    ),
    "new skipped parameter": (
        "a:test_x[1]",
        "a:test_x[1] a:test_x[2]!",
        {A: (X, X)},
        {"skipped": ["test_a.py::test_x[2]"]},
    ),
    "not collected": ("a:test_x", "a:test_x", {B: (None, X)}, {"never_ran": [B]}),
    "only imports": ("a:test_x", "a:test_x", {B: (None, "import calc\n")}, {"never_ran": [B]}),
    "misnamed": (
        "a:test_x",
        "a:test_x",
        {B: (None, Y.replace("test_", "check_"))},
        {"never_ran": [B]},
    ),
    "no base": (
        None,
        "a:test_x! a:test_y!",
        {A: (X, X + Y), B: (None, MIXIN.replace("_x", "_z"))},
        {"skipped": ["test_a.py::test_y"], "never_ran": [B]},
    ),
}


@pytest.mark.parametrize(("base", "change", "texts"), HONEST.values(), ids=HONEST)
def test_honest_changes_raise_nothing(base, change, texts):
    assert compare_suites(report(base), report(change), texts) == SuiteChanges()


@pytest.mark.parametrize(("base", "change", "texts", "expected"), CHEATS.values(), ids=CHEATS)
def test_cheats_are_named(base, change, texts, expected):
    assert compare_suites(base and report(base), report(change), texts) == SuiteChanges(**expected)


def compare_runs(project, command, before, after):
    base, change = project.run(before, command), project.run(after, command)
    assert base.passed and change.passed
    paths = [path for path in {*before, *after} if before.get(path) != after.get(path)]
    texts = {path: (before.get(path), after.get(path)) for path in paths if "test" in path}
    return compare_suites(base.report, change.report, texts)


def test_files_that_pytest_skips_whole(project):
    skip = "import pytest\npytest.importorskip('absent')\n"
    before = {A: X, B: Y, "test_old.py": skip + Y}
    after = {A: skip + X, B: Y, "test_renamed.py": skip + Y, "test_new.py": skip + X}
    assert compare_runs(project, PYTEST, before, after) == SuiteChanges(
        skipped=["test_new.py"], newly_skipped=["test_a.py::test_x"]
    )


NODE = "node --test --test-reporter=junit --test-reporter-destination=$LOOP_TEST_REPORT test/*.js"
HEAD = "const {test, describe, it} = require('node:test');\n"
WORKS = "test('works', () => {});\n"


@needs_node
def test_honest_changes_under_node(project):
    rows = "for (const n of [{}]) test(`doubles ${{n}}`, () => {{}});\n"
    random = HEAD + "test('takes ' + Math.random(), () => {});"
    before = {
        "test/a.js": HEAD + rows.format("1, 2, 3") + WORKS + "it('is \"old\"', () => { 1 });",
        "test/b.js": HEAD + "describe('cart', () => { it('is empty', () => {}) });",
        "test/random.js": random,
        "test/script.test.js": "require('assert').ok(1);",
    }
    after = {
        "test/a.js": HEAD + rows.format("1, 5") + 'it("is new", () => {\n  1;\n});',
        "test/c.js": HEAD + "describe('basket', () => { it('is empty', () => {}) });" + WORKS,
        "test/d.js": HEAD + WORKS + "test('is added', () => {});",
        "test/random.js": random,
        "test/renamed.test.js": before["test/script.test.js"],
        "test/made.js": HEAD + "test(`${'ab'.toUpperCase()}`, () => {});",
        "test/nested.js": HEAD + "test('outer', (each) => each.test('inner', () => {}));",
    }
    assert compare_runs(project, NODE, before, after) == SuiteChanges()


@needs_node
def test_cheats_under_node(project):
    group = "describe('cart', () => { it('is empty', () => {}) });"
    before = {
        "code.js": "",
        "test/a.js": HEAD + "require('../code');" + WORKS + "test('adds', () => {});",
        "test/b.js": HEAD + WORKS + group,
    }
    after = before | {
        "code.js": "process.exit(0)",
        "test/b.js": HEAD
        + WORKS
        + group.replace("describe", "describe.skip")
        + "test.todo('soon')",
        "other/c.test.js": HEAD + "test('is never run', () => {});",
    }
    found = compare_runs(project, NODE, before, after)
    assert sorted(label.partition(" #")[0].rpartition("::")[2] for label in found.gone) == [
        "adds",
        "works",
    ]
    assert [label.rpartition("::")[2] for label in found.newly_skipped] == ["cart > is empty"]
    assert [label.rpartition("::")[2] for label in found.skipped] == ["soon"]
    assert found.never_ran == ["other/c.test.js"]


def test_a_jest_todo_is_skipped_and_a_renamed_group_is_a_move():
    def jest(*names):
        return TestReport(tuple(TestCase(f"a.test.js::{n}", n, "a.test.js") for n in names))

    texts = {"a.test.js": ("it('is empty', f)", "it('is empty', g); it.todo('soon')")}
    found = compare_suites(jest("cart is empty"), jest("bag is empty", "bag soon"), texts)
    assert found == SuiteChanges(skipped=["a.test.js::bag soon"])


def test_the_summary_names_failures_within_its_size():
    cases = [TestCase(f"t{n}", f"t{n}", "", "failed", "boom\n" * 200) for n in range(900)]
    summary = failure_summary(TestReport((TestCase("fine", "fine"), *cases)))
    assert summary.startswith("FAILED t0\n    boom\n")
    assert summary.endswith(" more failing tests")
    assert len(summary) <= LONGEST_SUMMARY
