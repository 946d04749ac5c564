"""Parses a file, and answers the questions about its nodes that hold in every language."""

from __future__ import annotations

import importlib
import os
import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from factory.mutants.languages import Language, language_of

if TYPE_CHECKING:
    from tree_sitter import Language as Grammar
    from tree_sitter import Node

MAX_FILE_BYTES = 500_000
# Reading no more of each node keeps the cost linear where nodes nest deeply.
_GLANCE_BYTES = 120

COMMENTS = {"comment", "line_comment", "block_comment", "html_comment"}
BOOLEANS = {"true", "false", "boolean_literal"}
NUMBERS = {
    *("integer", "float", "number", "int_literal", "float_literal", "integer_literal"),
    *("decimal_integer_literal", "hex_integer_literal", "decimal_floating_point_literal"),
}
STRINGS = {
    *("string", "template_string", "string_literal"),
    *("interpreted_string_literal", "raw_string_literal"),
}


@dataclass(frozen=True)
class ParsedFile:
    """A file without syntax errors. Positions are offsets into `data`."""

    language: Language
    data: bytes
    root: Node
    line_starts: list[int]

    def text(self, node: Node) -> str:
        return os.fsdecode(self.data[node.start_byte : node.end_byte])

    def head(self, node: Node | None) -> str:
        """The start of the node's text."""
        if node is None:
            return ""
        end = min(node.end_byte, node.start_byte + _GLANCE_BYTES)
        return os.fsdecode(self.data[node.start_byte : end])

    def callee(self, node: Node) -> str:
        """The end of the text before a call's arguments, or "" for any other node."""
        arguments = node.child_by_field_name("arguments")
        if node.type == "macro_invocation":
            arguments = node.children[-1]
        if arguments is None:
            return ""
        start = max(node.start_byte, arguments.start_byte - _GLANCE_BYTES)
        return "".join(os.fsdecode(self.data[start : arguments.start_byte]).split())

    def line_at(self, offset: int) -> int:
        return bisect_right(self.line_starts, offset)


def parse(path: str, text: str) -> ParsedFile | None:
    """The file's syntax, or None if its language is unknown, it is too large or it has an error."""
    language = language_of(path)
    data = os.fsencode(text)
    if language is None or len(data) > MAX_FILE_BYTES:
        return None
    from tree_sitter import Parser

    root = Parser(_grammar(language.grammar)).parse(data).root_node
    if root.has_error:
        return None
    line_starts = [0, *(newline.end() for newline in re.finditer(b"\n", data))]
    return ParsedFile(language, data, root, line_starts)


@cache
def _grammar(name: str) -> Grammar:
    from tree_sitter import Language as Grammar

    module, function = name.split(":")
    return Grammar(getattr(importlib.import_module(module), function)())


def parts(node: Node) -> list[Node]:
    """The node's children, without punctuation, keywords and comments."""
    return [child for child in node.named_children if not child.is_extra]


def unwrapped(node: Node) -> Node:
    """The expression inside any parentheses."""
    while node.type == "parenthesized_expression" and parts(node):
        node = parts(node)[0]
    return node


def is_docstring(node: Node, file: ParsedFile) -> bool:
    """Whether the node is a string that stands as a statement, as a docstring or "use strict"."""
    if node.type != "expression_statement" or len(parts(node)) != 1:
        return False
    is_interpolated = re.match(r"(?i)r?f|`", file.head(node))
    return parts(node)[0].type in ("string", "concatenated_string") and not is_interpolated


def string_content(literal: str) -> str:
    """What stands between a string's quotes."""
    return re.sub(r"^\w*#*", "", literal).rstrip("#").strip("\"'`")
