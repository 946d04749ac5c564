"""Lets a sandboxed CLI use the user's sign-in, without letting it change the user's settings.

In the sandbox a CLI gets a throwaway home for its session state. The user's folder is writable as
well, because a token refresh takes a lock and renames a file there. All else in it is read-only.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from factory.model.hosts import Host
from factory.process.child import Child

_LOCK_OR_TEMP_FILE = re.compile(r"\.(lock|tmp)\b")


@dataclass(frozen=True)
class SignIn:
    """Where a CLI keeps its sign-in and its settings. A CLI with special needs subclasses it."""

    default_folder: str  # relative to the user's home
    folder_variable: str  # the variable that moves the folder
    token_file: str  # in the folder
    passed_variables: tuple[str, ...]  # a name may end in *
    # What the CLI loads from its folder; a subfolder's name ends in a slash. Each missing one is
    # created empty, because the sandbox can only protect a path that exists.
    settings: tuple[str, ...] = ()
    # Files that must stay missing, because even an empty one has an effect.
    forbidden_files: tuple[str, ...] = ()

    @property
    def folder(self) -> Path:
        moved_to = os.environ.get(self.folder_variable)
        return Path(moved_to or Path.home() / self.default_folder).absolute()

    def variables(self) -> list[str]:
        """Returns the names of the variables that the CLI inherits."""
        return [self.folder_variable, *self.passed_variables]

    def hosts(self, words: Sequence[str]) -> list[Host]:
        """Returns the hosts of the model and the sign-in, for a CLI with this command line."""
        return []

    def is_stored(self) -> bool:
        """True if the user has a stored token, which the CLI may have to refresh."""
        return (self.folder / self.token_file).exists()

    def token_folders(self) -> list[Path]:
        """Returns the folders that a refresh of the stored token writes to."""
        return [self.folder]

    def settings_paths(self) -> list[Path]:
        """Returns the user's settings that exist. They are linked into the throwaway home."""
        paths = [self.folder / name for name in self.settings]
        return [path for path in paths if os.path.lexists(path)]

    def prepare_home(self, home: Path) -> dict[str, str]:
        """Gives the throwaway home the token. Returns any further variables that the CLI needs."""
        if self.is_stored():
            (home / self.token_file).symlink_to(self.folder / self.token_file)
        return {}

    @contextmanager
    def shared_with(self, child: Child, home: Path) -> Iterator[Child]:
        """Yields a copy of `child` that is signed in, and uses `home` as the CLI's folder."""
        stored = self.is_stored()
        if stored:
            self._create_missing_settings()
        settings = self.settings_paths()
        for path in settings:
            (home / path.name).symlink_to(path)

        variables = {**child.variables, self.folder_variable: str(home), **self.prepare_home(home)}
        child = replace(child, variables=variables, writable=[*child.writable, home])
        if not stored:
            yield replace(child, readable=[*child.readable, *settings])
            return

        read_only = [path for path in self.folder.glob("*") if not self._refresh_writes(path.name)]
        forbidden = [self.folder / name for name in self.forbidden_files]
        with _restore_afterwards(read_only, forbidden):
            yield replace(
                child,
                readable=[*child.readable, *read_only],
                writable=[*child.writable, *self.token_folders()],
            )

    def _refresh_writes(self, name: str) -> bool:
        return name.startswith(self.token_file) or bool(_LOCK_OR_TEMP_FILE.search(name))

    def _create_missing_settings(self) -> None:
        for name in self.settings:
            with suppress(OSError):  # it is there already, or nobody can create it
                if name.endswith("/"):
                    (self.folder / name).mkdir()
                else:
                    with (self.folder / name).open("x") as file:
                        file.write("{}\n" if name.endswith(".json") else "")


@contextmanager
def _restore_afterwards(read_only: list[Path], forbidden: list[Path]) -> Iterator[None]:
    """Undoes what a mount cannot prevent: a replaced link, and a forbidden file that is new."""
    links = {path: path.readlink() for path in read_only if path.is_symlink()}
    missing = [path for path in forbidden if not os.path.lexists(path)]
    try:
        yield
    finally:
        for path in missing:
            _set_aside(path)
        for path, target in links.items():
            if not path.is_symlink() or path.readlink() != target:
                _set_aside(path)
                with suppress(OSError):
                    path.symlink_to(target)


def _set_aside(path: Path) -> None:
    with suppress(OSError):
        path.rename(path.with_name(f"{path.name}.set-aside"))
