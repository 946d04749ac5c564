"""One table for each language: its tree-sitter grammar, and how to write a fault in it.

In a template, `@` stands for the original code.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath


@dataclass(frozen=True)
class Language:
    """What differs between languages. Sets hold the grammar's names for kinds of node."""

    grammar: str  # module:function
    functions: frozenset[str]
    return_type_field: str
    droppable: frozenset[str]  # statements, and the expressions that stand as one
    never_mutated: frozenset[str]  # imports, types, decorators, patterns and assertions
    dropped: str
    negated: str = "!(@)"
    # A pattern for the declared return type, and another value of that type.
    other_values: Mapping[str, str] = field(default_factory=dict)
    other_untyped_value: str | None = None
    spare_values: tuple[str, ...] = ()  # for a function too small to have other mutants


def _kinds(names: str) -> frozenset[str]:
    return frozenset(names.split())


PYTHON = Language(
    grammar="tree_sitter_python:language",
    functions=_kinds("function_definition lambda"),
    return_type_field="return_type",
    droppable=_kinds(
        "call await yield assignment augmented_assignment raise_statement delete_statement "
        "continue_statement"
    ),
    never_mutated=_kinds(
        "import_statement import_from_statement future_import_statement type decorator "
        "type_alias_statement case_pattern assert_statement format_specifier"
    ),
    dropped="pass",
    negated="(not (@))",
    other_values={"int|float": "(@) + 1", "str": '(@) + "X"', r"(list|tuple)\b[^|]*": "(@)[:-1]"},
    # Not None, which a test that only asserts `is not None` would notice.
    other_untyped_value="(not (@))",
    spare_values=("-7", '"X"', "None"),
)

JAVASCRIPT = Language(
    grammar="tree_sitter_javascript:language",
    functions=_kinds(
        "function_declaration function_expression arrow_function method_definition "
        "generator_function generator_function_declaration"
    ),
    return_type_field="return_type",
    droppable=_kinds(
        "call_expression await_expression yield_expression assignment_expression "
        "augmented_assignment_expression update_expression throw_statement continue_statement"
    ),
    never_mutated=_kinds("import_statement export_clause decorator jsx_attribute"),
    dropped="{}",
    other_untyped_value="!(@)",
    spare_values=("-7", '"X"', "null"),
)

TYPESCRIPT = replace(
    JAVASCRIPT,
    grammar="tree_sitter_typescript:language_typescript",
    never_mutated=JAVASCRIPT.never_mutated
    | _kinds(
        "type_annotation type_arguments type_parameters literal_type type_alias_declaration "
        "interface_declaration ambient_declaration enum_declaration"
    ),
    other_values={"number": "(@) + 1", "string": '(@) + "X"'},
    other_untyped_value="(!Boolean(@) as any)",
    spare_values=("(-7 as any)", '("X" as any)', "(null as any)"),
)

TSX = replace(TYPESCRIPT, grammar="tree_sitter_typescript:language_tsx")

GO = Language(
    grammar="tree_sitter_go:language",
    functions=_kinds("function_declaration method_declaration func_literal"),
    return_type_field="result",
    droppable=_kinds(
        "call_expression assignment_statement inc_statement dec_statement continue_statement"
    ),
    never_mutated=_kinds("import_declaration type_declaration array_type field_declaration"),
    dropped="if false { @ }",  # Go refuses a variable or an import that is no longer used
    other_values={
        r"u?int\d*|float\d+": "(@) + 1",
        "string": '(@) + "X"',
        "bool": "!(@)",
        r"\[\].+": "(@)[:0]",
    },
)

RUST = Language(
    grammar="tree_sitter_rust:language",
    functions=_kinds("function_item closure_expression"),
    return_type_field="return_type",
    droppable=_kinds(
        "call_expression try_expression await_expression assignment_expression "
        "compound_assignment_expr continue_expression"
    ),
    never_mutated=_kinds(
        "use_declaration attribute_item inner_attribute_item macro_definition token_tree "
        "array_type type_arguments type_item enum_item extern_modifier"
    ),
    dropped="if false { @ }",  # the statement may be what gives a variable its type
    other_values={
        r"[iu](\d+|size)": "((@) + 1)",
        "f32|f64": "((@) + 1.0)",
        "bool": "!(@)",
        "String": 'String::from("X")',
        r"&('\w+ )?str": '"X"',
        "Vec<.+>": "Vec::new()",
    },
)

JAVA = Language(
    grammar="tree_sitter_java:language",
    functions=_kinds("method_declaration constructor_declaration lambda_expression"),
    return_type_field="type",
    droppable=_kinds(
        "method_invocation assignment_expression update_expression throw_statement "
        "continue_statement"
    ),
    never_mutated=_kinds(
        "import_declaration annotation annotation_type_declaration switch_label assert_statement"
    ),
    dropped="{ if (false) @ }",  # a `catch` needs the call that throws its exception
    other_values={
        "int|long|float|double|Integer|Long|Double": "(@) + 1",
        "String": '(@) + "X"',
        "[bB]oolean": "!(@)",
        "(List|Collection)<.+>": "new java.util.ArrayList<>()",
        "Set<.+>": "new java.util.HashSet<>()",
        "Map<.+>": "new java.util.HashMap<>()",
    },
)

_BY_SUFFIX = {
    ".py": PYTHON,
    **dict.fromkeys([".js", ".jsx", ".mjs", ".cjs"], JAVASCRIPT),
    **dict.fromkeys([".ts", ".mts", ".cts"], TYPESCRIPT),
    ".tsx": TSX,
    ".go": GO,
    ".rs": RUST,
    ".java": JAVA,
}


def language_of(path: str) -> Language | None:
    """The language that the file's name stands for."""
    return _BY_SUFFIX.get(PurePosixPath(path).suffix)
