"""What one agent run may do, and which paths it may read and write."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

# Relative to the home folder: `.ssh/id_ed25519`, `.config/gh`, and `.claude` as a whole.
_CREDENTIALS_IN_HOME = re.compile(
    r"\.(ssh|aws|azure|gnupg|kube|netrc|git-credentials|npmrc|pypirc|claude\.json"
    r"|docker/config\.json|config/(gh|gcloud|git/credentials)|cargo/credentials(\.toml)?)(/|$)"
    r"|\.(claude|codex)$"
)
# Where the agent CLIs' own sign-in can be found: `/proc/1/environ`, `/a/.codex/auth.json`.
_SIGN_IN = re.compile(r"/proc/.+/environ|.*/\.credentials\.json|.*codex[^/]*/auth\.json")
# Writing to these changes no file: `/dev/null`, `/dev/fd/3`.
_DEVICES = re.compile(r"/dev/(null|stdout|stderr|tty|fd/\d+)")


class Refused(Exception):
    """The guard refuses a tool call. The message tells the agent what to do instead."""


class Policy(NamedTuple):
    """The limits of one agent run. The hook receives it as JSON on its command line."""

    worktree: str
    scratch: Sequence[str] = ()  # temporary folders that it may write to
    # Each is a regex, and True if it denies a path or False if it allows it. The last match wins.
    denied: Sequence[tuple[str, bool]] = ()
    secrets: Sequence[str] = ()  # files that it may not read, besides the well-known ones
    edits: bool = True
    installs: bool = False
    any_command: bool = True  # if False, only granted commands and read-only ones may run
    commands: Sequence[str] = ()  # the granted commands, where * stands for anything
    tools: Sequence[str] = ()  # the granted tools, written as claude's permission rules
    test_command: str = ""
    investigates: bool = False  # a reader that has a shell, for git's history and the tests

    def check_read(self, path: Path) -> None:
        """Raises Refused if `path` is outside the worktree and holds credentials."""
        real = path.resolve()
        home = Path.home().resolve()
        if real.is_relative_to(Path(self.worktree).resolve()):
            return

        in_home = [p.relative_to(home).as_posix() for p in (path, real) if p.is_relative_to(home)]
        if (
            any(map(_CREDENTIALS_IN_HOME.match, in_home))
            or _SIGN_IN.fullmatch(str(real))
            or str(real) in self.secrets
        ):
            raise Refused(
                f"{path} holds credentials. Work without them: tests can use made-up values."
            )

    def check_write(self, path: Path, *, follow: bool = True) -> None:
        """Raises Refused if `path` may not be changed.

        Pass `follow=False` where a symbolic link itself changes, and not its target.
        """
        if _DEVICES.fullmatch(str(path)):
            return
        real = path.resolve() if follow or path.name == ".." else path.parent.resolve() / path.name

        worktree = Path(self.worktree).resolve()
        if not real.is_relative_to(worktree):
            if any(real.is_relative_to(Path(folder).resolve()) for folder in self.scratch):
                return
            raise Refused(
                f"{real} is outside the worktree. Write in {worktree}, "
                "or in $TMPDIR for scratch files."
            )

        if not self.edits:
            raise Refused("this step only reads. Put what should change in your answer.")
        name = real.relative_to(worktree).as_posix()
        if real.is_dir():
            name += "/"
        if self._is_denied(name):
            raise Refused(
                f"{name} may not be changed. Leave it, "
                "and say in your answer if the ticket needs it."
            )

    def _is_denied(self, name: str) -> bool:
        for pattern, denies in reversed(self.denied):
            if re.search(pattern, name):
                return denies
        return False
