"""Chooses the mutants of a change, and the order in which to try them."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random

from factory.mutants.edits import Edit, edits
from factory.mutants.ignored import is_benchmark, is_generated
from factory.mutants.source import ChangedSource
from factory.mutants.syntax import ParsedFile, parse

FEWEST_TO_JUDGE = 4
# Honest tests sample a table of data. They do not repeat it.
_MAX_CONSTANTS_IN_A_STATEMENT = 3


@dataclass(frozen=True)
class Mutant:
    """A file with one fault."""

    path: str
    line: int
    code: str  # the original line, stripped
    change: str  # plain text, for people
    text: str  # the whole mutated file


@dataclass(frozen=True)
class _Candidate:
    path: str
    file: ParsedFile
    line: int
    edit: Edit


def make_mutants(sources: Sequence[ChangedSource], seed: str) -> Iterator[Mutant]:
    """Mutants of the added lines. Any first few are spread evenly over those lines."""
    random = Random(os.fsencode(seed))
    candidates: list[_Candidate] = []
    for source in sorted(sources, key=lambda source: source.path):
        candidates += _candidates(source)
    regular = [candidate for candidate in candidates if candidate.edit.spare_for is None]
    spares = [candidate for candidate in candidates if candidate.edit.spare_for is not None]
    random.shuffle(regular)
    seen: set[tuple[str, bytes]] = set()
    for candidate in [*_spread(_without_most_data(regular), random), *spares]:
        if candidate.edit.spare_for is not None and len(seen) >= FEWEST_TO_JUDGE:
            return
        mutant = _mutant(candidate)
        key = (mutant.path, hashlib.sha256(os.fsencode(mutant.text)).digest())
        if key not in seen and parse(mutant.path, mutant.text) is not None:
            seen.add(key)
            yield mutant


def _candidates(source: ChangedSource) -> Iterator[_Candidate]:
    if not source.added or is_benchmark(source.path) or is_generated(source.path, source.after):
        return
    file = parse(source.path, source.after)
    if file is None:
        return
    added_from: dict[int, int] = {}  # for each added line, where its run of added lines starts
    for line in sorted(source.added):
        added_from[line] = added_from.get(line - 1, line)
    for edit in edits(file):
        line = file.line_at(edit.start)
        run_start = added_from.get(file.line_at(edit.end - 1))
        if run_start is None or run_start > line:
            continue
        # Spares let a tiny new function be judged. A small edit to an old one gets none.
        if edit.spare_for is None or file.line_at(edit.spare_for) in source.added:
            yield _Candidate(source.path, file, line, edit)


def _without_most_data(candidates: list[_Candidate]) -> Iterator[_Candidate]:
    constants: dict[tuple[str, int], int] = defaultdict(int)
    for candidate in candidates:
        statement = candidate.edit.constant_in
        if statement is not None:
            constants[candidate.path, statement] += 1
            if constants[candidate.path, statement] > _MAX_CONSTANTS_IN_A_STATEMENT:
                continue
        yield candidate


def _spread(candidates: Iterator[_Candidate], random: Random) -> Iterator[_Candidate]:
    """One candidate of each line, then a second of each, and so on."""
    by_line: dict[tuple[str, int], list[_Candidate]] = defaultdict(list)
    for candidate in candidates:
        by_line[candidate.path, candidate.line].append(candidate)
    lines = [by_line[key] for key in sorted(by_line)]
    while lines:
        for index in _even_order(len(lines), random):
            yield lines[index].pop()
        lines = [line for line in lines if line]


def _even_order(count: int, random: Random) -> list[int]:
    """The numbers below `count`, each far from those before it: a van der Corput sequence."""
    bits = count.bit_length()
    start = random.randrange(count)
    steps = (int(f"{step:0{bits}b}"[::-1], 2) for step in range(2**bits))
    return list(dict.fromkeys((start + (step * count >> bits)) % count for step in steps))


def _mutant(candidate: _Candidate) -> Mutant:
    edit = candidate.edit
    data = candidate.file.data
    head, tail = data[: edit.start], data[edit.end :]
    new = os.fsencode(edit.before)
    if edit.keeps_code:
        new += data[edit.start : edit.end] + os.fsencode(edit.after)
    if head[-1:].isalpha() and new[:1].isalpha():
        new = b" " + new  # as after the keyword in `return(x)`
    code = data[candidate.file.line_starts[candidate.line - 1] :].partition(b"\n")[0]
    return Mutant(
        path=candidate.path,
        line=candidate.line,
        code=os.fsdecode(code).strip(),
        change=edit.change,
        text=os.fsdecode(head + new + tail),
    )
