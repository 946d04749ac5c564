"""Real runners' reports are read, bad ones count as none, and a reviewer's words find tests."""

from pathlib import Path

import pytest

from factory.state.stored import read_stored, write_stored
from factory.suites import junit
from factory.suites.junit import parse_report
from factory.suites.report import TestCase, TestReport
from tests.suites.conftest import outcomes

CHECKOUT = Path("/checkout")
XML = "<testsuite><testcase name='é'/></testsuite>"


def real(name, files=()):
    document = (Path(__file__).with_name("reports") / f"{name}.xml").read_bytes()
    return parse_report([document], CHECKOUT, files)


def load_errors(report):
    return [case.id for case in report.cases if case.is_load_error]


def test_node():
    report = real("node")
    assert outcomes(report) == {
        'adds "two" numbers & <more>': "passed",
        "fails": "failed",
        "is skipped": "skipped",
        "is to do": "skipped",
        "cart > starts empty": "passed",
        "cart > total > works": "passed",
        "tax": "skipped",
        "parent > child": "passed",
        "works": "passed",
        "works #2": "passed",
        "test/broken.test.js": "failed",
        "test/exits.test.js": "passed",
    }
    assert load_errors(report) == ["test/broken.test.js"]


@pytest.mark.parametrize(
    ("runner", "folder", "nested"),
    [("vitest", "v", "cart > total > works"), ("jest", "j", "cart total works")],
)
def test_vitest_and_jest_started_in_a_subfolder(runner, folder, nested):
    file, broken = f"web/{folder}/a.test.js", f"web/{folder}/broken.test.js"
    report = real(runner, [file, broken])
    assert outcomes(report)[f"{file}::{nested}"] == "passed"
    assert outcomes(report)[f"{file}::is skipped"] == "skipped"
    assert [case.id for case in report.failed] == [f"{file}::fails", broken]
    assert load_errors(report) == [broken]
    assert report.tests_named_in("Test: `works`")[0][1].name == nested


def test_go():
    report = real("gotestsum")
    assert load_errors(report) == ["example.com/shop/broken"]
    assert outcomes(report)["example.com/shop/calc::TestAdds/zero"] == "passed"
    assert "not two" in report.failed[1].message
    assert named(report, "TestLater and TestAbsent") == {"TestLater": "skipped", "TestAbsent": None}


def test_rust():
    report = real("nextest")
    assert [case.id for case in report.failed] == ["shop::cli::fails"]
    assert named(report, "Test: `adds`") == {"adds": "passed"}
    assert named(report, "Test: `adds_more`, of `add_all`") == {"adds_more": None}


@pytest.mark.parametrize(("runner", "brackets"), [("maven", ""), ("gradle", "()")])
def test_java(runner, brackets):
    file = "app/src/test/java/com/x/CartTest.java"
    report = real(runner, [file, "app/src/test/java/com/y/CartTest.java"])
    assert [case.id for case in report.failed] == [f"{file}::fails{brackets}"]
    assert named(report, "Test: CartTest#later") == {"CartTest#later": "skipped"}
    # Both parameters belong to one test.
    assert len({case.plain_name for case in report.cases if "[" in case.name}) == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encodings(encoding):
    assert outcomes(parse_report([XML.encode(encoding)], CHECKOUT)) == {"é": "passed"}


@pytest.mark.parametrize(
    "text",
    [
        "",
        XML[:-3],
        "<html><testcase name='a'/></html>",
        "<!DOCTYPE a [<!ENTITY b 'c'>]>" + XML,
        "<?xml version='1.0' encoding='absent'?>" + XML,
        "<testsuite>" * 3000 + "</testsuite>" * 3000,
    ],
    ids=range(6),
)
def test_one_bad_document_spoils_the_report(text):
    assert parse_report([XML.encode(), text.encode()], CHECKOUT) is None


def test_an_empty_or_huge_report_is_none(monkeypatch):
    assert parse_report([b"<testsuites><testsuite/></testsuites>"], CHECKOUT) is None
    monkeypatch.setattr(junit, "MOST_BYTES", 50)
    assert parse_report([XML.encode()] * 2, CHECKOUT) is None


def test_a_report_can_be_stored(tmp_path):
    write_stored(tmp_path / "report.json", real("node"))
    assert read_stored(tmp_path / "report.json", TestReport) == real("node")


FILE = "tests/test_a.py"
PYTHON = TestReport(
    (
        TestCase(f"{FILE}::TestX::test_y[1]", "test_y[1]", FILE),
        TestCase(f"{FILE}::TestX::test_y[2]", "test_y[2]", FILE, "skipped"),
        TestCase(f"{FILE}::test_z", "test_z", FILE),
    )
)


def named(report, text):
    return {name: case and case.outcome for name, case in report.tests_named_in(text)}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Met in src/a.py:3. Test: test_z.", {"test_z": "passed"}),
        ("`test_y` and `test_y[1]`", {"test_y": "skipped", "test_y[1]": "passed"}),
        (f"Test: {FILE}::TestX::test_y", {f"{FILE}::TestX::test_y": "skipped"}),
        ("see TestX.test_y, in TestX", {"TestX.test_y": "skipped", "TestX": "passed"}),
        ("Test: `test_a.py:12`", {"test_a.py:12": "passed"}),
        ('**Test:** `test_absent`, which calls `add` with "a b"', {"test_absent": None}),
        ("covered by test_absent", {"test_absent": None}),
        ("tests/test_b.py::test_z", {"tests/test_b.py::test_z": None}),
        ("Test: tests/test_b.py", {"tests/test_b.py": None}),
        ("`src/a.py::parse`, `add()`, tests/conftest.py and `TestClient`. Test: none", {}),
        ("`test_connection()`, the `test_mode` flag, and `test_link` in src/db.py", {}),
        ("reads `test_command`. Test: test_z", {"test_z": "passed"}),
    ],
)
def test_python_tests_named(text, expected):
    assert named(PYTHON, text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Test: starts empty", {"starts empty": "passed"}),
        ("Test: test/a.test.js > is skipped", {"is skipped": "skipped"}),
        ("Test: `test/a.test.js::fails`", {"test/a.test.js::fails": "failed"}),
        ("it's in 'cart > starts empty'", {"cart > starts empty": "passed"}),
        ('Test: "starts full" in test/a.test.js', {"starts full": None}),
        ('Test: "starts empty" expects "no such item"', {"starts empty": "passed"}),
        ('src/cart.js throws "no such item". Test: `add(1, 2) === 3`', {}),
    ],
)
def test_node_tests_named(text, expected):
    assert named(real("node"), text) == expected
