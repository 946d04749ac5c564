"""Builds the changes that these tests examine."""

from factory.mutants.make import Mutant, make_mutants
from factory.mutants.source import ChangedSource


def new_file(path: str, text: str) -> ChangedSource:
    return ChangedSource(path, "", text, frozenset(range(1, text.count("\n") + 2)))


def mutants_of(path: str, text: str, seed: str = "seed") -> list[Mutant]:
    return list(make_mutants([new_file(path, text)], seed))
