"""A changed file, and whether its change touches any code."""

from dataclasses import dataclass

from factory.mutants.languages import language_of
from factory.mutants.tokens import code_tokens


@dataclass(frozen=True)
class ChangedSource:
    """A file before and after a change. The texts come from `os.fsdecode`."""

    path: str
    before: str
    after: str
    added: frozenset[int]  # line numbers in `after`, from 1, as git counts them


def is_code(path: str) -> bool:
    """Whether the file is in a language for which mutants can be made."""
    return language_of(path) is not None


def changes_only_comments(source: ChangedSource) -> bool:
    """Whether the texts differ, and only in comments, docstrings or layout. False if in doubt."""
    if source.before == source.after:
        return False  # what changed is the file's mode, name or existence, which can matter
    before = code_tokens(source.path, source.before)
    return before is not None and before == code_tokens(source.path, source.after)
