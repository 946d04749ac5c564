"""Finds the tests that a file's text defines, without running it."""

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

_LONGEST_BODY = 20_000
_STRING = r"""'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*"|`(?:\\.|[^`\\])*`"""
_STRING_OR_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?\*/", re.DOTALL)
_STRING_OR_BRACKET = re.compile(rf"{_STRING}|[(){{}}]", re.DOTALL)
# `test(`, `it.skip(`, `t.test(`, `test.each(`; but not `pattern.test(`.
_JAVASCRIPT_CALL = re.compile(
    rf"{_STRING}|(?<![\w.$])(?:t\.)?x?(?:test|it)(?P<modifiers>(?:\.\w+)*)\s*\(", re.DOTALL
)
_TITLE = re.compile(rf"\s*({_STRING})\s*(?=[,)+])")
_TAKES_ARGUMENTS = (".each", ".for", ".skipIf", ".runIf")
_PLACEHOLDER = re.compile(r"\$\{[^}]*\}|%[sdifjop#]|\$[\w.]+")
_FUNCTIONS = {
    "go": re.compile(r"^func (Test(?!Main\b)\w*)\(", re.MULTILINE),
    "rs": re.compile(r"#\[(?:\w+::)*(?:test|rstest)\b[^{]{0,500}?\bfn (\w+)"),
    "java": re.compile(r"@(?:Parameterized|Repeated)?Test\b[^;]{0,500}?\bvoid (\w+)"),
    "kt": re.compile(r"@(?:Parameterized|Repeated)?Test\b[^;]{0,500}?\bfun (\w+)"),
}


@dataclass(frozen=True)
class Definition:
    name: str  # a function's name, or a title
    body: str  # equal for two tests that differ only in name and layout
    pattern: str = ""  # for a title with placeholders, a regex for the titles that it makes
    is_todo: bool = False


def language_of(path: str) -> str:
    return re.sub(r"^[cm]?[jt]sx?$", "js", path.rpartition(".")[2])


def definitions_in(path: str, text: str | None) -> list[Definition]:
    """Empty for a language that is not known here."""
    language = language_of(path)
    if not text:
        return []
    if language == "py":
        return _python(text)

    code = _STRING_OR_COMMENT.sub(lambda match: match[1] or "", text)
    if language == "js":
        return list(_javascript(code))
    if language not in _FUNCTIONS:
        return []
    return [_function(code, match) for match in _FUNCTIONS[language].finditer(code)]


def _python(text: str) -> list[Definition]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(_python_functions(ast.parse(text.removeprefix("\ufeff"))))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        # The project's Python may be newer than the loop's.
        names = re.findall(r"^[ \t]*(?:async )?def (test\w*)\(", text, re.MULTILINE)
        return [Definition(name, body=name) for name in names]


def _python_functions(parent: ast.AST) -> Iterator[Definition]:
    for node in ast.iter_child_nodes(parent):
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            if isinstance(node, ast.stmt):
                yield from _python_functions(node)
            continue
        is_fixture = any("fixture" in ast.unparse(each) for each in node.decorator_list)
        if node.name.startswith("test") and not is_fixture:
            statements = node.body[1:] if ast.get_docstring(node) else node.body
            yield Definition(node.name, "\n".join(map(ast.unparse, statements)))


def _javascript(code: str) -> Iterator[Definition]:
    for call in _JAVASCRIPT_CALL.finditer(code):
        modifiers = call["modifiers"]
        if modifiers is None or ".describe" in modifiers:
            continue
        start = call.end()
        if modifiers.endswith(_TAKES_ARGUMENTS):
            start = code.find("(", _closing(code, start)) + 1
        title = _TITLE.match(code, start)
        if not title:
            continue

        name = " ".join(re.sub(r"\\(.)", r"\1", title[1][1:-1]).split())
        body = code[title.end() : _closing(code, start)]
        pattern = ""
        if "${" in name or modifiers.endswith((".each", ".for")):
            pattern = ".*".join(map(re.escape, _PLACEHOLDER.split(name, maxsplit=4)))
        elif body.startswith("+"):
            pattern = f"{re.escape(name)}.*"
        yield Definition(name, _without_layout(body), pattern, ".todo" in modifiers)


def _function(code: str, match: re.Match[str]) -> Definition:
    start = code.find("{", match.end()) + 1
    return Definition(match[1], _without_layout(code[start : _closing(code, start)]))


def _closing(code: str, start: int) -> int:
    """Where the bracket that was opened just before `start` closes."""
    depth = 1
    for token in _STRING_OR_BRACKET.finditer(code, start, start + _LONGEST_BODY):
        depth += (token[0] in ("(", "{")) - (token[0] in (")", "}"))
        if not depth:
            return token.start()
    return start + _LONGEST_BODY


def _without_layout(body: str) -> str:
    return re.sub(r"[\s;,]", "", body).replace("'", '"')
