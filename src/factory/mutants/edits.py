"""The kinds of fault.

Each aims to give a wrong answer without a crash, since any test that merely runs the code
notices a crash. None moves a boundary (`<` to `<=`), which often changes nothing.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from factory.mutants.languages import JAVA, PYTHON, RUST
from factory.mutants.syntax import (
    BOOLEANS,
    NUMBERS,
    STRINGS,
    ParsedFile,
    parts,
    string_content,
    unwrapped,
)
from factory.mutants.walk import Place, places

if TYPE_CHECKING:
    from tree_sitter import Node

_OPPOSITES = {"==": "!=", "===": "!==", "<": ">=", ">": "<=", "is": "is not", "in": "not in"}
_COMPARISONS = _OPPOSITES | {right: left for left, right in _OPPOSITES.items()}
_LOGIC = {"and": "or", "or": "and", "&&": "||", "||": "&&"}
_ARITHMETIC = {
    "+": "-",
    "-": "+",
    "*": "+",
    "/": "*",
    "//": "*",
    "%": "*",
    "**": "*",
    "+=": "-=",
    "-=": "+=",
    "*=": "+=",
    "/=": "*=",
    "<<": ">>",
    ">>": "<<",
}
_BOOLEANS = {"True": "False", "False": "True", "true": "false", "false": "true"}
_OPERATIONS = {
    *("binary_operator", "boolean_operator", "comparison_operator", "augmented_assignment"),
    *("binary_expression", "augmented_assignment_expression", "assignment_statement"),
    *("compound_assignment_expr", "assignment_expression"),
}
_SEQUENCES = STRINGS | {"concatenated_string", "list", "list_comprehension", "tuple"}
_BRANCHES = {"if_statement", "elif_clause", "if_expression", "ternary_expression"}
_BRANCHES |= {"while_statement", "while_expression"}
_NOTHING = {"none", "null", "undefined", "nil", "null_literal"}
_NUMBER = re.compile(r"(0|[1-9][\d_]{0,17})(\.\d*)?(_?[iuf]\d+|_?[iu]size|[lLfFdDn])?")
_LARGEST_OF_A_TYPE = {2**bits - 1 for bits in (7, 8, 15, 16, 31, 32)}
_PROSE_WORDS = 4
_LONGEST_QUOTE = 40


@dataclass(frozen=True)
class Edit:
    """Puts `before` and `after` around the code from `start` to `end`, or in its place."""

    start: int
    end: int
    change: str
    before: str
    after: str = ""
    keeps_code: bool = False
    constant_in: int | None = None  # for a changed constant, where its statement starts
    spare_for: int | None = None  # for a spare edit, where its function starts


def edits(file: ParsedFile) -> Iterator[Edit]:
    """Every fault that could be made in the file."""
    bound_until: dict[str, int] = {}
    skip_until = 0
    for place in places(file):
        if place.node.start_byte < skip_until:
            continue
        if place.advances_loop(place.node, file):
            skip_until = place.node.end_byte  # an endless loop costs time and shows nothing
            continue
        yield from _flip_operator(place, file)
        yield from _negate_condition(place.node, file)
        yield from _change_constant(place, file)
        yield from _change_return_value(place, file)
        if not _is_needed_binding(place, file, bound_until):
            yield from _drop_statement(place, file)


def _replace(node: Node, text: str, change: str, constant_in: int | None = None) -> Edit:
    return Edit(node.start_byte, node.end_byte, change, text, constant_in=constant_in)


def _fill(node: Node, template: str, change: str, spare_for: int | None = None) -> Edit:
    before, code, after = template.partition("@")
    return Edit(node.start_byte, node.end_byte, change, before, after, bool(code), None, spare_for)


def _operators(node: Node) -> list[Node]:
    if node.type not in _OPERATIONS:
        return []
    return node.children_by_field_name("operator") or node.children_by_field_name("operators")


def _is_comparison(node: Node) -> bool:
    return [operator.type in _COMPARISONS for operator in _operators(unwrapped(node))] == [True]


def _holds_sequence(node: Node) -> bool:
    """Whether a string or a list is among the nearest operands, so that this is no arithmetic."""
    operands = parts(node)
    for _ in range(3):
        if any(operand.type in _SEQUENCES for operand in operands):
            return True
        operands = [part for nested in operands if _operators(nested) for part in parts(nested)]
    return False


def _flip_operator(place: Place, file: ParsedFile) -> Iterator[Edit]:
    for operator in _operators(place.node):
        old = operator.type
        new = _COMPARISONS.get(old) or _LOGIC.get(old)
        if old in _ARITHMETIC and not _holds_sequence(place.node):
            new = _ARITHMETIC[old]
        if old == "in" and file.language is not PYTHON:
            continue
        if new is not None:
            quote = '"' if old[0].isalpha() else ""  # or it would read: is not becomes is
            yield _replace(operator, new, f"{quote}{old}{quote} becomes {quote}{new}{quote}")


def _negate_condition(node: Node, file: ParsedFile) -> Iterator[Edit]:
    condition = None
    if node.type in _BRANCHES:
        condition = node.child_by_field_name("condition")
    elif node.type == "conditional_expression":
        condition = parts(node)[1]
    elif node.type == "if_clause":
        condition = parts(node)[0]
    if condition is None:
        return
    condition = unwrapped(condition)
    has_same_mutant = _is_comparison(condition) or condition.type in BOOLEANS
    binds_names = condition.type in ("let_condition", "let_chain", "instanceof_expression")
    if not has_same_mutant and not binds_names:
        yield _fill(condition, file.language.negated, "the condition is negated")


def _change_constant(place: Place, file: ParsedFile) -> Iterator[Edit]:
    node = place.node
    old = file.head(node)
    new = None
    if node.type in BOOLEANS:
        new = _BOOLEANS.get(old)
    elif node.type in NUMBERS:
        new = _other_number(old)
    elif node.type in STRINGS and len(old) <= _LONGEST_QUOTE and _is_value(place, old):
        new = _other_string(old)
    if new is not None:
        yield _replace(node, new, f"{old} becomes {new}", place.statement.start_byte)


def _other_number(literal: str) -> str | None:
    if re.fullmatch(r"0[xX][\da-fA-F]+", literal):
        return hex(int(literal, 16) ^ 1)
    number = _NUMBER.fullmatch(literal)
    if number is None:
        return None
    value = int(number[1].replace("_", ""))
    other = value + 1
    if value in _LARGEST_OF_A_TYPE:
        other = value - 1
    return f"{other}{literal[number.end(1) :]}"


def _is_value(place: Place, literal: str) -> bool:
    """Whether a string is a value, and neither a key, a type's name nor a sentence for people."""
    if place.parent.type in ("subscript", "subscript_expression", "concatenated_string"):
        return False
    if any(part.type == "unary_expression" for part in _operands(place.parent)):
        return False  # typeof x === "string"
    is_returned = place.parent.type == "return_statement"
    is_prose = len(string_content(literal).split()) >= _PROSE_WORDS
    return "\n" not in literal and (is_returned or not is_prose)


def _operands(node: Node) -> list[Node]:
    if node.type in _OPERATIONS:
        return parts(node)
    return []


def _other_string(literal: str) -> str | None:
    opening = re.match(r"\w*#*(\"\"\"|'''|[\"'`])", literal)
    if opening is None:
        return None
    return f"{opening[0]}X{literal[opening.end() :]}"


def _returned(place: Place, file: ParsedFile) -> Node | None:
    """The expression that the node returns from its function."""
    node = place.node
    if node.type in ("return_statement", "return_expression"):
        return next(iter(parts(node)), None)
    if place.parent != place.function or place.parent.child_by_field_name("body") != node:
        return None
    if place.parent.type == "arrow_function" and node.type != "statement_block":
        return node
    if file.language is RUST and node.type == "block" and parts(node):
        last = parts(node)[-1]
        if last.type == "expression_statement" and last.child_count == 1:
            return parts(last)[0]  # an `if` or a `match` with no semicolon
        if not last.type.endswith(("_statement", "_declaration", "_item", "return_expression")):
            return last
    return None


def _value_and_type(value: Node, function: Node, file: ParsedFile) -> tuple[Node, str]:
    """A returned value and its declared type, without Go's error or Rust's `Ok` and `Some`."""
    declared = file.head(function.child_by_field_name(file.language.return_type_field))
    declared = declared.removeprefix(":").strip()
    if value.type == "expression_list" and file.language is not PYTHON:
        first = re.match(r"\((?:\w+ )?([^,)]+)", declared)
        is_success = file.head(parts(value)[-1]) in ("nil", "true")
        if first and len(parts(value)) > 1 and is_success:
            declared = first[1]
        return parts(value)[0], declared
    wrapped = re.match(r"(?:\w+::)*(?:Option|Result)<([^,]+)[,>]", declared)
    arguments = value.child_by_field_name("arguments")
    if wrapped and arguments and parts(arguments) and file.callee(value) in ("Ok", "Some"):
        return parts(arguments)[0], wrapped[1]
    return value, declared


def _change_return_value(place: Place, file: ParsedFile) -> Iterator[Edit]:
    value = _returned(place, file)
    if value is None or place.function is None:
        return
    value, declared = _value_and_type(value, place.function, file)
    language = file.language
    if value.type in _NOTHING:
        if language.other_untyped_value is not None:
            yield _fill(value, language.other_untyped_value, "another value is returned")
        return
    for spare in language.spare_values:
        shown = spare.removeprefix("(").removesuffix(" as any)")
        yield _fill(value, spare, f"the return value becomes {shown}", place.function.start_byte)
    is_constant = value.type in NUMBERS | BOOLEANS or (
        value.type in STRINGS and not re.search(r"[{]", file.head(value))
    )
    if is_constant or _is_comparison(value):
        return  # the mutant of the constant or the operator is the same
    template = language.other_untyped_value
    for pattern, other_value in language.other_values.items():
        if re.fullmatch(pattern, declared):
            template = other_value
    if template is not None:
        yield _fill(value, template, "another value is returned")


def _is_needed_binding(place: Place, file: ParsedFile, bound_until: dict[str, int]) -> bool:
    """Whether the statement gives a variable its first value. It notes the name as bound."""
    node = place.node
    if node.type == "parameters":
        for parameter in parts(node):
            name = re.split(r"[:=\s]", file.head(parameter).lstrip("*"))[0]
            bound_until[name] = place.block.end_byte
    if node.type != "expression_statement" or not parts(node):
        return False
    assignment = parts(node)[0]
    if file.language is JAVA and place.function and assignment.type == "assignment_expression":
        return place.function.type == "constructor_declaration"  # the field may be final
    if assignment.type != "assignment":
        return False
    target = parts(assignment)[0]
    name = file.head(target)
    is_bound = bound_until.get(name, 0) > node.start_byte
    if target.type == "subscript" or is_bound:
        return False
    if target.type == "attribute":
        return file.head(place.function).startswith("def __init__")
    if place.function is not None:
        bound_until[name] = place.block.end_byte
    return True


def _drop_statement(place: Place, file: ParsedFile) -> Iterator[Edit]:
    node = place.node
    action = node
    if node.type == "expression_statement" and parts(node):
        action = parts(node)[0]
    elif not node.type.endswith("_statement"):
        return
    if action.type not in file.language.droppable or place.advances_loop(action, file):
        return
    only_declares = re.match(r"(module\.)?exports\b|raise NotImplementedError", file.head(node))
    is_in_header = place.parent.type in ("for_clause", "if_statement") and (
        place.parent.child_by_field_name("initializer") == node
    )
    if not only_declares and not is_in_header:
        yield _fill(node, file.language.dropped, "the statement is dropped")
