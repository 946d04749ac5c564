"""What to start, and how it ended."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from factory.model.hosts import Host


@dataclass(frozen=True)
class Child:
    """A command for the launcher to run."""

    command: str | Sequence[str]  # a shell line, or a program and its arguments
    cwd: Path
    timeout: float
    sandboxed: bool
    stdin: str = ""
    variables: Mapping[str, str] = field(default_factory=dict)
    sign_in: Sequence[str] = ()  # further variables to pass on; a name may end in *
    readable: Sequence[Path] = ()  # read-only, even if the sandbox would hide them
    writable: Sequence[Path] = ()  # in addition to the checkout, the temp folder and the caches
    hosts: Sequence[Host] = ()  # open to it on a closed network, in addition to `network_allow`
    on_stdout: Callable[[str], None] | None = None  # gets each line, without its newline
    on_stderr: Callable[[str], None] | None = None
    answered: Callable[[], bool] = lambda: False  # once true, the child must exit soon
    halted: Callable[[], bool] = lambda: False  # once true, the child is killed


@dataclass(frozen=True)
class Exit:
    """How a child ended."""

    code: int | None  # None if the loop killed it
    output: str  # stdout and stderr together; the middle is left out if it is very long
    timed_out: bool = False
    halted: bool = False
