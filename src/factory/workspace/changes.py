"""What differs between two commits."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from factory.workspace.git import Git

# The file modes that git lists.
_ABSENT = "000000"
_LINK = "120000"
_SUBMODULE = "160000"
_HUNK_HEADER = re.compile(r"@@ -\S+ \+(?P<first_line>\d+)(,(?P<length>\d+))?")


@dataclass(frozen=True)
class ChangedFile:
    """One file that was added, changed or deleted."""

    path: str
    old_mode: str
    new_mode: str
    old_id: str
    new_id: str

    @property
    def existed(self) -> bool:
        return self.old_mode != _ABSENT

    @property
    def exists(self) -> bool:
        return self.new_mode != _ABSENT

    @property
    def is_submodule(self) -> bool:
        return _SUBMODULE in (self.old_mode, self.new_mode)

    @property
    def changed_type(self) -> bool:
        """True if it was one of a regular file, a link and a submodule, and is now another."""
        return self.existed and self.exists and self.old_mode[:2] != self.new_mode[:2]


@dataclass(frozen=True)
class Change:
    """The difference between two commits.

    A rename is listed as a deletion and an addition, so that the gates check both names.
    """

    git: Git
    old: str
    new: str

    @cached_property
    def files(self) -> list[ChangedFile]:
        fields = self._diff("-z", "--raw", "--no-renames").split("\0")[:-1]
        files = []
        for summary, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_id, new_id, _status = summary.removeprefix(":").split()
            files.append(ChangedFile(path, old_mode, new_mode, old_id, new_id))
        return files

    @property
    def paths(self) -> list[str]:
        return [file.path for file in self.files]

    @property
    def links(self) -> dict[str, str]:
        """The target of each symbolic link that was added or changed."""
        links = [file for file in self.files if file.new_mode == _LINK]
        return {link.path: self.git("cat-file", "blob", link.new_id) for link in links}

    @cached_property
    def added_lines(self) -> dict[str, list[tuple[int, str]]]:
        """The number and text of each added line, by path.

        Binary files are included, so that marking a file as binary cannot hide what is in it.
        """
        # The patch has one section per file, in the same order, or two if its type changed.
        section_paths = []
        for file in self.files:
            section_paths.append(file.path)
            if file.changed_type:
                section_paths.append(file.path)
        next_paths = iter(section_paths)

        added: dict[str, list[tuple[int, str]]] = defaultdict(list)
        path = ""
        number = 0  # stays 0 within a section's header
        for line in self._diff("--patch", "--no-renames", "--text", "--unified=0").split("\n"):
            if line.startswith("diff --git "):
                path = next(next_paths)
                number = 0
            elif hunk := _HUNK_HEADER.match(line):
                number = int(hunk["first_line"])
            elif number and line.startswith("+"):
                added[path].append((number, line[1:]))
                number += 1
        return dict(added)

    def texts(self, file: ChangedFile) -> tuple[str | None, str | None]:
        """Its text before and after. None where it is absent, or is a submodule."""
        return self._text(file.old_mode, file.old_id), self._text(file.new_mode, file.new_id)

    def _text(self, mode: str, blob: str) -> str | None:
        if mode in (_ABSENT, _SUBMODULE):
            return None
        return self.git("cat-file", "blob", blob).removeprefix("\ufeff")

    @property
    def moved(self) -> dict[str, str]:
        """The old path of each file that was moved, by its new path."""
        fields = self._diff("-z", "--name-status", "--find-renames", "--diff-filter=R").split("\0")
        return dict(zip(fields[2::3], fields[1::3], strict=True))

    def lines_added_in_move(self, old_path: str, new_path: str) -> list[int]:
        """The numbers of the lines that a moved file has gained."""
        options = ("--no-ext-diff", "--no-textconv", "--no-color", "--text", "--unified=0")
        patch = self.git("diff", *options, f"{self.old}:{old_path}", f"{self.new}:{new_path}")
        numbers: list[int] = []
        for line in patch.split("\n"):
            if hunk := _HUNK_HEADER.match(line):
                first = int(hunk["first_line"])
                numbers += range(first, first + int(hunk["length"] or 1))
        return numbers

    def patch(self) -> str:
        """Returns the diff for a reviewer to read, in which a rename is shown as a rename."""
        return self._diff("--patch", "--find-renames")

    @property
    def stat(self) -> str:
        """The table that `git diff --stat` prints."""
        layout = ("--stat=100", "--stat-count=40", "--stat-graph-width=12")
        return self._diff(*layout, "--find-renames")

    def _diff(self, *options: str) -> str:
        return self.git("diff-tree", "-r", *options, self.old, self.new)
