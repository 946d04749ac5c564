"""Reduces a file to what has meaning for its compiler or interpreter."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from factory.mutants.languages import PYTHON
from factory.mutants.syntax import COMMENTS, STRINGS, ParsedFile, is_docstring, parse

if TYPE_CHECKING:
    from tree_sitter import Node

_MAX_LEXED_CHARACTERS = 100_000
# Pygments' lexers, for languages in which indentation has no meaning.
LEXERS = {
    ".sh": "bash",
    ".bash": "bash",
    ".rb": "ruby",
    ".php": "php",
    ".lua": "lua",
    ".c": "c",
    ".h": "cpp",
    ".cc": "cpp",
    ".cpp": "cpp",
    ".hpp": "cpp",
    ".cs": "csharp",
    ".kt": "kotlin",
    ".swift": "swift",
    ".dart": "dart",
    ".css": "css",
    ".sql": "sql",
}
_DIRECTIVE = re.compile(
    r"#!|//(go:|line |export )|// ?\+build|///\s*<reference|/\*[+!]\s*[A-Z\d]"
    r"|#\s*(-\*-.*)?((en)?coding[:=]|frozen_string_literal:)"
    r"|/[/*]+\s*(@(ts-|jsx|flow)|[@#]__PURE__|webpack[A-Z]|swift-tools-version)"
)


def code_tokens(path: str, text: str) -> list[str] | None:
    """The file without comments, docstrings and layout, or None if it cannot be read."""
    lexer = LEXERS.get(PurePosixPath(path).suffix)
    if lexer is not None and len(text) <= _MAX_LEXED_CHARACTERS:
        return _lexed_tokens(lexer, text)
    file = parse(path, text.replace("\r\n", "\n"))
    if file is None:
        return None
    return list(_parsed_tokens(file))


def _parsed_tokens(file: ParsedFile) -> Iterator[str]:
    """Each node with its depth, so that a statement which leaves its block shows as a change."""
    comments_hold_c = re.search(rb'(?m)^import "C"', file.data) is not None
    stack: list[tuple[Node, int]] = [(child, 0) for child in reversed(file.root.children)]
    while stack:
        node, depth = stack.pop()
        is_python_docstring = file.language is PYTHON and is_docstring(node, file)
        if is_python_docstring or node.type == "line_continuation":
            continue
        if node.type in COMMENTS:
            if comments_hold_c or _DIRECTIVE.match(file.head(node)):
                yield file.text(node).strip()
        elif node.type == "jsx_text":
            yield re.sub(r"\n\s*", "\n", file.text(node))
        elif node.type in STRINGS or not node.children:
            yield f"{depth} {node.type} {file.text(node)}"
        else:
            yield f"{depth} {node.type}"
            stack += [(child, depth + 1) for child in reversed(node.children)]


def _lexed_tokens(lexer: str, text: str) -> list[str] | None:
    from pygments.lexers import get_lexer_by_name
    from pygments.token import Comment, Error, Other, String, is_token_subtype

    code_in_comments = (Comment.Preproc, Comment.PreprocFile, Comment.Hashbang)
    tokens: list[str] = []
    gap = ""
    for kind, value in get_lexer_by_name(lexer).get_tokens(text):
        if is_token_subtype(kind, Error):
            return None
        is_comment = is_token_subtype(kind, Comment) and kind not in code_in_comments
        is_quoted = is_token_subtype(kind, String) or is_token_subtype(kind, Other)
        is_layout = not value.strip() and not is_quoted
        if is_layout or (is_comment and not _DIRECTIVE.match(value)):
            gap += value
            continue
        # A space or a line break can have meaning, as in a shell. Their number has none.
        if tokens and "\n" in gap:
            tokens.append("\n")
        elif tokens and gap:
            tokens.append(" ")
        tokens.append(value)
        gap = ""
    return tokens
