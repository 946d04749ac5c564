"""Finds the numbers and strings on a file's added lines."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from factory.mutants.ignored import inline_tests, is_generated
from factory.mutants.source import ChangedSource
from factory.mutants.syntax import (
    NUMBERS,
    STRINGS,
    ParsedFile,
    is_docstring,
    parse,
    parts,
    string_content,
)
from factory.mutants.tokens import LEXERS
from factory.mutants.walk import places

if TYPE_CHECKING:
    from tree_sitter import Node

_LONGEST_LINE = 1000
_LITERAL = re.compile(r""""[^"]*"|'[^']*'|(?<![\w.$])\d+(\.\d+)?\b""")
_IMPORTS = ("import_statement", "import_declaration")


def code_literals(source: ChangedSource) -> Iterator[tuple[int, str]]:
    """The line and value of each literal that is not part of an import, a log or an error."""
    if is_generated(source.path, source.after):
        return
    file = parse(source.path, source.after)
    if file is not None:
        yield from _values(_code_nodes(file), file, source)
    elif PurePosixPath(source.path).suffix in LEXERS:
        yield from _unparsed_literals(source)


def literals_of_tests(
    sources: Iterable[ChangedSource], tests: Iterable[ChangedSource]
) -> Iterator[tuple[int, str]]:
    """The same for test files, and for the tests inside Rust sources."""
    for test in tests:
        file = parse(test.path, test.after)
        if file is None:
            yield from _unparsed_literals(test)
        else:
            yield from _values(_descendants([file.root], file), file, test)
    for source in sources:
        if source.path.endswith(".rs") and (file := parse(source.path, source.after)):
            roots = [test for place in places(file) for test in inline_tests(place.node, file)]
            yield from _values(_descendants(roots, file), file, source)


def _code_nodes(file: ParsedFile) -> Iterator[Node]:
    for place in places(file):
        node = place.node
        yield node
        # A case label gets no mutant, but it is where a special case would be.
        if node.type in ("switch_case", "expression_case", "match_arm", "case_clause"):
            yield from _descendants(parts(node)[:1], file)
        if node.type in ("switch_block_statement_group", "switch_rule", "pair"):
            yield from _descendants(parts(node)[:1], file)


def _descendants(roots: list[Node], file: ParsedFile) -> Iterator[Node]:
    stack = list(roots)
    while stack:
        node = stack.pop()
        if node.type not in _IMPORTS and not is_docstring(node, file):
            yield node
            stack += parts(node)


def _values(
    nodes: Iterable[Node], file: ParsedFile, source: ChangedSource
) -> Iterator[tuple[int, str]]:
    for node in nodes:
        line = file.line_at(node.start_byte)
        if line in source.added and (node.type in NUMBERS or node.type in STRINGS):
            yield line, _value(file.head(node))


def _unparsed_literals(source: ChangedSource) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(source.after.split("\n"), start=1):
        if number in source.added and not line.lstrip().startswith(("#", "//")):
            for literal in _LITERAL.finditer(line[:_LONGEST_LINE]):
                yield number, _value(literal[0])


def _value(literal: str) -> str:
    """One spelling for a value, whatever its quotes, separators or suffix."""
    number = re.fullmatch(r"(\d[\d_]*(?:\.\d+)?)(?:[iuf]\d+|[iu]size|[lLfFdDn])?", literal)
    if number:
        return number[1].replace("_", "").removesuffix(".0")
    if re.match(r"[\d.]", literal):
        return literal
    return f'"{string_content(literal)}"'
