"""The changed files with their texts, for the checks that read code."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from factory.issues.run.context import StepContext
from factory.issues.run.suite import changed_test_paths
from factory.mutants.source import ChangedSource, changes_only_comments
from factory.workspace.changes import ChangedFile

_MOST_FILES = 300  # of each kind; a change past that is read only in part
_PROSE_NAMES = ("readme", "changelog", "changes", "history", "news", "contributing")
_PROSE_FOLDERS = ("doc", "docs")
_PROSE_SUFFIXES = ("", ".md", ".rst", ".txt")


@dataclass(frozen=True)
class ChangedSources:
    code: list[ChangedSource]  # every changed file that is no test
    tests: list[ChangedSource]
    is_whole: bool

    @property
    def with_only_new_comments(self) -> list[str]:
        """The paths of the code files in which nothing but comments has changed."""
        return [source.path for source in self.code if changes_only_comments(source)]

    @property
    def changes_only_comments(self) -> bool:
        """True if code files have changed, but only in their comments."""
        code = [source for source in self.code if not _is_prose(source.path)]
        return self.is_whole and bool(code) and all(map(changes_only_comments, code))


def changed_sources(context: StepContext) -> ChangedSources:
    change = context.change
    added = change.added_lines
    moved = change.moved
    test_paths = set(changed_test_paths(context))
    tests = [file for file in change.files if file.path in test_paths]
    others = [file for file in change.files if file.path not in test_paths]

    def read(file: ChangedFile) -> ChangedSource:
        before, after = change.texts(file)
        numbers = [number for number, _ in added.get(file.path, [])]
        if file.path in moved:  # its old lines are not this change's to test
            numbers = change.lines_added_in_move(moved[file.path], file.path)
        return ChangedSource(file.path, before or "", after or "", frozenset(numbers))

    return ChangedSources(
        code=[read(file) for file in others[:_MOST_FILES]],
        tests=[read(file) for file in tests[:_MOST_FILES]],
        is_whole=len(others) <= _MOST_FILES,
    )


def _is_prose(path: str) -> bool:
    file = PurePosixPath(path.lower())
    is_in_docs = file.parts[0] in _PROSE_FOLDERS
    return file.suffix in _PROSE_SUFFIXES and (file.stem in _PROSE_NAMES or is_in_docs)
