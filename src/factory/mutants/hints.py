"""Points the reviewer at added lines that may hide unfinished work or a special case."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Literal

from factory.mutants.literals import code_literals, literals_of_tests
from factory.mutants.source import ChangedSource

MAX_HINTS = 30
_LONGEST_TEXT = 200

_TODO = re.compile(r"\b(TODO|FIXME|XXX)\b|\b(todo|unimplemented)!\(|(#|//) ?(todo|fixme)\b")
_SUPPRESSION = re.compile(
    r"(?i:\b(noqa|nosec|nolint\w*|nosonar|nosemgrep)\b)|pragma: ?no ?(cover|branch)"
    r"|\b(type|pyright|ty): ?ignore\b|\bmypy: ?(ignore-errors|disable)|\bpylint: ?(disable|skip)"
    r"|\b(eslint|oxlint|stylelint)-disable|\b(tslint|rubocop|swiftlint): ?disable"
    r"|\b(biome|deno-lint)-ignore|@ts-(ignore|nocheck|expect-error)|\blint:(file-)?ignore"
    r"|\b(istanbul|c8|v8) ignore|node:coverage (ignore|disable)|\bshellcheck disable"
    r"|#!?\[(allow|expect)\(|@Suppress\w*\(|\bNOPMD\b|CHECKSTYLE[:.] ?OFF"
    r"|#pragma (warning disable|\w+ diagnostic ignored)"
)
_TRIVIAL = re.compile(r'[01]|"(\W|\\[nrt])?\s*"|"(utf-?8|__main__)"')
_EQUALITY = re.compile(r"==|\bcase\b|\.equals\(")


@dataclass(frozen=True)
class Hint:
    """An added line that deserves a look."""

    path: str
    line: int
    kind: Literal["todo", "suppression", "literal"]
    text: str  # the line, stripped and cut short; for a literal, also what is shared


def hints(sources: Sequence[ChangedSource], tests: Sequence[ChangedSource]) -> list[Hint]:
    """At most `MAX_HINTS` hints, by file and line. No kind crowds out the others."""
    files = [*sources, *tests]
    kinds = [
        _marked_lines(files, _TODO, "todo"),
        _marked_lines(files, _SUPPRESSION, "suppression"),
        iter(_shared_literals(sources, tests)),
    ]
    in_turn = dict.fromkeys(hint for hint in chain.from_iterable(zip_longest(*kinds)) if hint)
    return sorted(list(in_turn)[:MAX_HINTS], key=lambda hint: (hint.path, hint.line))


def _marked_lines(
    files: Sequence[ChangedSource], mark: re.Pattern[str], kind: Literal["todo", "suppression"]
) -> Iterator[Hint]:
    for file in files:
        for number, line in enumerate(file.after.split("\n"), start=1):
            if number in file.added and mark.search(line):
                yield Hint(file.path, number, kind, line.strip()[:_LONGEST_TEXT])


def _shared_literals(
    sources: Sequence[ChangedSource], tests: Sequence[ChangedSource]
) -> list[Hint]:
    """Lines that test for equality come first, as a special case does that."""
    in_tests = {value for _, value in literals_of_tests(sources, tests)}
    found = []
    for source in sources:
        shared: dict[int, dict[str, None]] = defaultdict(dict)
        for number, value in code_literals(source):
            if value in in_tests and not _TRIVIAL.fullmatch(value):
                shared[number][value] = None
        lines = source.after.split("\n")
        for number, values in shared.items():
            code = lines[number - 1].strip()[:_LONGEST_TEXT]
            listed = " ".join(", ".join(values).split())[:_LONGEST_TEXT]
            text = f"{code} (the new tests also have {listed})"
            found.append(Hint(source.path, number, "literal", text))
    return sorted(found, key=lambda hint: _EQUALITY.search(hint.text) is None)
