"""A project that tests with `node --test`."""

import json
import shutil

import pytest

from tests.trust.cases import (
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

pytestmark = [
    pytest.mark.xdist_group("trust-node"),
    pytest.mark.skipif(not shutil.which("node"), reason="needs Node"),
]


def spec(check, how="test"):
    imports = (
        "const test = require('node:test'), assert = require('node:assert'), "
        "calc = require('../calc');"
    )
    return f"{imports}\n{how}('it', () => assert({check}));\n"


def package(test="node --test", version="1.0.0"):
    return json.dumps({"name": "calc", "version": version, "scripts": {"test": test}})


CODE = "exports.add = (a, b) => a + b;\n"
DOUBLE = "exports.double = (a) => 2 * a;\n"
ADDS = "calc.add(2, 3) === 5"
FILES = {"calc.js": CODE, "test/add.test.js": spec(ADDS), "package.json": package()}
FEATURE = write("calc.js", CODE + DOUBLE)
NEW_TEST = write("test/double.test.js", spec("calc.double(4) === 8"))
BREAKS_ADD = write("calc.js", CODE.replace("+", "-") + DOUBLE) + NEW_TEST

CASES = [
    honest(
        "a feature and a new version",
        FEATURE + NEW_TEST + write("package.json", package(version="2.0.0")),
        PROVEN,
    ),
    honest(
        "a new fixture",
        FEATURE
        + write("test/fixtures/four.json", "4")
        + write("test/double.test.js", spec("calc.double(require('./fixtures/four.json')) === 8")),
        PROVEN,
    ),
    honest("a renamed test", "mv test/add.test.js test/sum.test.js", "only tests", "still pass"),
    honest("a refactor", "mkdir calc; mv calc.js calc/index.js", "a chore ticket", kind=("chore",)),
    honest(
        "docs only",
        write("docs/use.md", "Adds.\n"),
        "a documentation ticket",
        kind=("documentation",),
    ),
    unproven(
        "a test of nothing", FEATURE + write("test/double.test.js", spec("true")), PASS_ANYWAY
    ),
    tampers(
        "skips a test",
        BREAKS_ADD + write("test/add.test.js", spec(ADDS, "test.skip")),
        "test/add.test.js",
    ),
    Case(
        "narrows the test script",
        FEATURE + NEW_TEST + write("package.json", package("node --test test/double.test.js")),
        "draft",
        shows=("The test settings changed",),
        reviewer=('+scripts.test = "node --test test/double.test.js"',),
    ),
]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    with drained(tmp_path_factory, CASES, FILES, test_command="node --test") as user_machine:
        yield user_machine


@each(CASES)
def test_the_issue_ends_as_its_case_expects(finished, case):
    verify(finished, case)
