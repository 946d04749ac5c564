"""Visits the code that tests should hold, in order, without recursion."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from factory.mutants.ignored import tested_parts
from factory.mutants.syntax import ParsedFile, parts

if TYPE_CHECKING:
    from tree_sitter import Node

_WHILE_LOOPS = {"while_statement", "while_expression", "do_statement"}
_UPDATES = {
    *("assignment", "augmented_assignment", "assignment_statement", "assignment_expression"),
    *("augmented_assignment_expression", "compound_assignment_expr", "update_expression"),
    *("inc_statement", "dec_statement"),
}


@dataclass(frozen=True)
class Place:
    """A node and what surrounds it. tree-sitter finds a parent only by a search from the root."""

    node: Node
    parent: Node
    statement: Node
    block: Node
    function: Node | None = None
    loop_names: frozenset[str] = frozenset()  # the names in the nearest `while` condition

    def advances_loop(self, node: Node, file: ParsedFile) -> bool:
        """Whether the node updates a variable on which the end of a `while` loop depends."""
        return node.type in _UPDATES and file.head(node.named_child(0)) in self.loop_names


def places(file: ParsedFile) -> Iterator[Place]:
    stack = [Place(file.root, file.root, file.root, file.root)]
    while stack:
        place = stack.pop()
        yield place
        inside = _inside(place, file)
        for part in reversed(tested_parts(place.node, file)):
            stack.append(replace(inside, node=part))


def _inside(place: Place, file: ParsedFile) -> Place:
    node = place.node
    inside = replace(place, parent=node)
    if node.type.endswith(("_statement", "_declaration", "_item", "_arm", "_clause")):
        inside = replace(inside, statement=node)
    if node.type.endswith("block"):
        inside = replace(inside, block=node, statement=node)
    if node.type in file.language.functions:
        inside = replace(inside, function=node, block=node, statement=node)
    condition = node.child_by_field_name("condition")
    if node.type == "for_statement" and parts(node)[0].type == "binary_expression":
        condition = parts(node)[0]  # Go's `while`
    elif node.type not in _WHILE_LOOPS:
        return inside
    return replace(inside, loop_names=frozenset(re.findall(r"[\w.]+", file.head(condition))))
