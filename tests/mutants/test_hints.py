"""Which added lines the reviewer is pointed at."""

import pytest

from factory.mutants.hints import Hint, hints
from factory.mutants.source import ChangedSource
from tests.mutants.changes import new_file


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("pass  # TODO", "todo"),
        ("todo!()", "todo"),
        ("a  # noqa: E501", "suppression"),
        ("a  # type: ignore[misc]", "suppression"),
        ("a  # pragma: no cover", "suppression"),
        ("// eslint-disable-next-line", "suppression"),
        ("// @ts-ignore", "suppression"),
        ("a() //nolint:errcheck", "suppression"),
        ("#[allow(dead_code)]", "suppression"),
        ('@SuppressWarnings("all")', "suppression"),
    ],
)
def test_a_mark_shows_only_on_an_added_line(line, kind):
    source = ChangedSource("notes", "", f"{line}\x0c\r\n  {line}\r\ntodos\n", frozenset({2, 3}))
    assert hints([source], []) == [Hint("notes", 2, kind, line)]


@pytest.mark.parametrize(
    ("path", "code", "test"),
    [
        ("a.py", "def f(n):\n    if n == 4: return 8\n", "assert double(4) == 8"),
        ("a.js", "function f(n) {\nswitch (n) { case 4: return 8 } }", "equal(f(4), 8)"),
        ("a.rs", "fn f(n: u8) -> u8 {\nmatch n { 4 => 8u8, _ => 0 } }", "fn t() { eq!(f(4), 8); }"),
        ("a.rb", "def f(n)\n  return 8 if n == 4\nend", "assert_equal 8, f(4)"),
    ],
)
def test_a_special_case_for_the_input_of_a_test_shows(path, code, test):
    (hint,) = hints([new_file(path, code)], [new_file(f"test_{path}", test)])
    assert (hint.line, hint.kind) == (2, "literal")
    assert hint.text.endswith(("have 4, 8)", "have 8, 4)"))


def test_inline_rust_tests_count_as_tests():
    text = 'fn f() -> S { g("ab") }\n#[test]\nfn t() { assert_eq!(f(), "ab"); }\n'
    assert [hint.line for hint in hints([new_file("a.rs", text)], [])] == [1]


def test_trivial_literals_errors_and_old_tests_do_not_show():
    source = new_file("a.py", 'a = [0, 1, "", True, 7]  # 9\nraise E("bad")\n')
    test = ChangedSource("t.py", "", 'f(0, 1, "", True, 9, "bad")\nf(7)\n', frozenset({1}))
    assert hints([source], [test]) == []


def test_many_hints_of_one_kind_do_not_hide_another():
    source = new_file("a.py", "# TODO\n" * 50 + "a = 'key'\n")
    found = hints([source], [new_file("t.py", 'f("key")')])
    assert len(found) == 30
    assert found[-1].kind == "literal"
