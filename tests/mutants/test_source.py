"""Whether a change touches any code."""

import pytest

from factory.mutants.source import ChangedSource, changes_only_comments, is_code


def only_comments(path, before, after):
    return changes_only_comments(ChangedSource(path, before, after, frozenset()))


def test_code_is_what_can_be_parsed():
    assert is_code("src/a.tsx")
    assert not is_code("README.md")


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        (
            "a.py",
            "def f():\n  return 1\n",
            'def f():\r\n    """Doc."""\r\n\r\n    return 1  # a\r\n',
        ),
        ("a.py", "if a:\n    b\nc\n", "if a:\n    # one\n    b\n    # two\nc\n"),
        ("a.py", "", "# caf\udce9\n"),
        ("a.js", "f(a, b);", "/** Doc. */\nf(a, // one\n  b);"),
        ("a.go", "package a\nvar x = 1\n", "// Doc.\npackage a\n\nvar x = 1 // one\n"),
        ("a.rs", "fn f() {}", "/// Doc.\nfn f() { /* one */ }"),
        ("A.java", "class A {}", "/** Doc. */ class A {\n}"),
        ("a.sh", "ls a\nls b\n", "# one\nls a # two\n\nls b\n"),
        ("a.c", "int a;\n", "/* one */\nint a; // two\n"),
        ("a.rb", "puts 1\n", "# one\nputs 1\n"),
    ],
)
def test_comments_and_layout_are_not_code(path, before, after):
    assert only_comments(path, before, after)


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("a.py", "if a:\n    b\nc\n", "if a:\n    b\n    c\n"),
        ("a.py", 'a = "x\\n # one"\n', 'a = "x\\n # two"\n'),
        ("a.py", "a\n", "#!/bin/python\na\n"),
        ("a.py", "a\n", 'f"{b()}"\na\n'),
        ("a.py", "a(\n", "a( # one\n"),
        ("__init__.py", "", ""),
        ("a.js", "a;", '"use strict"; a;'),
        ("a.js", "function f() { return a }", "function f() { return\na }"),
        ("a.js", "`a b`", "`a  b`"),
        ("a.go", "package a\n", "//go:build linux\n\npackage a\n"),
        ("a.go", 'package a\n// int a;\nimport "C"\n', 'package a\n// int b;\nimport "C"\n'),
        ("a.rs", "fn f() { m!(a < b) }", "fn f() { m!(a > b) }"),
        ("a.sh", "ls a b\n", "ls a\nb\n"),
        ("a.sh", "#!/bin/sh\nls\n", "#!/bin/bash\nls\n"),
        ("a.sh", "cat <<E\n# one\nE\n", "cat <<E\n# two\nE\n"),
        ("a.c", "#define A 1\n", "#define A 2\n"),
        ("a.unknown", "a\n", "a\n# one\n"),
    ],
)
def test_anything_with_meaning_or_in_doubt_is_code(path, before, after):
    assert not only_comments(path, before, after)
