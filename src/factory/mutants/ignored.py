"""Knows the code that honest tests rightly ignore, and the code that is itself a test."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from factory.mutants.syntax import ParsedFile, is_docstring, parts

if TYPE_CHECKING:
    from tree_sitter import Node

_MAX_MEAN_LINE_LENGTH = 200
_GENERATED_PATH = re.compile(
    r"(^|/)(vendor|node_modules|__generated__)/"
    r"|(\.min\.[cm]?js|\.pb\.go|_pb2(_grpc)?\.py|[._]generated\.\w+)$"
)
_BENCHMARK_PATH = re.compile(r"^bench(marks?)?/|(^|/)benches/|\.bench(mark)?\.\w+$")
_GENERATED_HEADER = re.compile(
    r"(?im)^[ \t]*(#|//|/?\*|\"\"\").*"
    r"(@generated|do not edit|(auto-?|automatically |code )generated\b)"
)
_LOGGING = re.compile(
    r"(?i)((\b|_)(s?log|logging|logrus|console|tracing|warnings)|logger(\(\w*\))?)(\.|::)"
    r"(trace|debug|info|warn(ing)?|error|exception|critical|fatal|fine|severe|log|print)"
    r"(f|ln|w|context)?!?$"
    r"|(getLogger|basicConfig|printStackTrace|System\.err\.print\w*)$"
    r"|^(trace|debug|info|warn|error|dbg|eprintln)!$"
)
_IMPORT_OR_TUNING = re.compile(
    r"^(require|import|__import__|TypeVar|NewType|super|super\(.*\)\.__init__)$"
    r"|\b(import_module|[sS]leep|with_capacity|reserve|[cC]lose|[fF]lush)$"
)
# Their arguments are wording, or names that no other value could stand for.
_IGNORED_ARGUMENTS = re.compile(
    r"(Error|Exception|Warning|Errorf|errors\.(New|Wrapf?))$"
    r"|(?i:(errors?|problems|warnings)\.(append|push|add))$"
    r"|\b(Err|panic|expect|context|map_err|ok_or|ok_or_else|error|fail|requireNonNull|make"
    r"|open|split|encode|decode|getattr|cast)$"
)
_IGNORED_NAME = re.compile(
    r"(?i)__\w+__|serialVersionUID|encoding|metavar|usage|help|description"
    r"|(\w*_)?(timeout|delay)(_\w+)?|err(or)?_?(msg|message)"
)
_NOT_RUN_BY_TESTS = re.compile(
    r"__name__\s*==|==\s*__name__|\bTYPE_CHECKING\b|require\.main\s*==|==\s*require\.main"
    r"|import\.meta\.(main|vitest)|import\.meta\.url\s*==|process\.argv\[1\]\s*=="
)
# Nobody reads the zero values that are returned beside an error.
_GO_FAILURE = re.compile(r'((0|""|false|nil), )+(err$|Err|fmt\.Errorf|errors\.)')
_TEST_ATTRIBUTE = re.compile(r"#!?\[\s*(cfg\(\s*(all\((\w+,\s*)*)?test\b|(\w+::)*(rs)?test\b)")


def is_generated(path: str, text: str) -> bool:
    """Whether a program wrote the file, or it is a copy of another project's."""
    lines = text.split("\n")
    header = "\n".join(line[:200] for line in lines[:10])
    is_minified = len(text) > _MAX_MEAN_LINE_LENGTH * len(lines)
    return is_minified or bool(_GENERATED_PATH.search(path) or _GENERATED_HEADER.search(header))


def is_benchmark(path: str) -> bool:
    return bool(_BENCHMARK_PATH.search(path))


def inline_tests(node: Node, file: ParsedFile) -> list[Node]:
    """The node's children that a Rust attribute marks as tests."""
    if node.type not in ("source_file", "declaration_list"):
        return []
    tests = []
    is_marked = False
    for child in parts(node):
        is_mark = _TEST_ATTRIBUTE.match(file.head(child)) is not None
        if child.type == "inner_attribute_item" and is_mark:
            return parts(node)
        if child.type == "attribute_item":
            is_marked = is_marked or is_mark
        elif is_marked:
            tests.append(child)
            is_marked = False
    return tests


def tested_parts(node: Node, file: ParsedFile) -> list[Node]:
    """The node's children whose behaviour a test should hold."""
    if node.type in ("raise_statement", "throw_statement"):
        return []
    left_out = {test.id for test in inline_tests(node, file)}
    for name in _ignored_fields(node, file):
        left_out.update(child.id for child in node.children_by_field_name(name))
    return [part for part in parts(node) if part.id not in left_out and not _is_ignored(part, file)]


def _ignored_fields(node: Node, file: ParsedFile) -> list[str]:
    match node.type:
        case "for_statement" | "for_clause":
            return ["increment", "update"]  # a fault there only makes the loop endless
        case "pair" | "keyed_element":
            return ["key"]
        case "export_statement":
            return ["source"]
        case "array_expression":
            return ["length"]
        case "field_expression":
            return ["field"]
        case "switch_case" | "expression_case":
            return ["value"]
        case "match_arm":
            return ["pattern"]
    if _IGNORED_ARGUMENTS.search(file.callee(node)):
        return ["arguments"]
    return []


def _is_ignored(node: Node, file: ParsedFile) -> bool:
    if node.type in file.language.never_mutated or is_docstring(node, file):
        return True
    if node.type in ("if_statement", "if_expression"):
        condition = file.head(node.child_by_field_name("condition"))
        return bool(_NOT_RUN_BY_TESTS.search(condition)) or _only_guards_logging(node, file)
    if node.type == "expression_list" and _GO_FAILURE.match(file.head(node)):
        return True
    if node.type in ("keyword_argument", "assignment", "variable_declarator", "pair"):
        return bool(_IGNORED_NAME.fullmatch(file.head(node.child(0))))
    return _is_logging(node, file) or bool(_IMPORT_OR_TUNING.search(_callee_of(node, file)))


def _callee_of(node: Node, file: ParsedFile) -> str:
    """The function that a call calls, also when it is awaited or stands as a statement."""
    for wrappers in (["expression_statement"], ["await", "await_expression"]):
        if node.type in wrappers and parts(node):
            node = parts(node)[0]
    return file.callee(node)


def _is_logging(node: Node, file: ParsedFile) -> bool:
    return bool(_LOGGING.search(_callee_of(node, file)))


def _only_guards_logging(node: Node, file: ParsedFile) -> bool:
    body = node.child_by_field_name("consequence")
    if body is None or node.child_by_field_name("alternative"):
        return False
    statements = [body]
    while len(statements) == 1 and statements[0].type.endswith(("block", "statement_list")):
        statements = parts(statements[0])
    return all(_is_logging(statement, file) for statement in statements)
