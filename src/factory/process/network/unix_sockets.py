"""The machine's Unix sockets. A network namespace leaves them open, and any may lead out."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_TABLE = Path("/proc/net/unix")
_PATH_COLUMN = 7
# These look names up. Their whole folders are hidden, since a restart makes a new socket.
_RESOLVERS = ("/run/systemd/resolve", "/run/nscd", "/var/run/nscd", "/run/avahi-daemon")
# The table lacks a socket that was renamed, or bound by a relative path or in a container.
_USUAL_FOLDERS = ("/run", "/tmp")


def sockets_to_hide(opened: list[Path]) -> list[Path]:
    """Returns real paths. A socket stays open if it, or the folder that holds it, is `opened`."""
    bound = set(_paths_in_table())
    folders = {*map(Path, _USUAL_FOLDERS), *(path.parent for path in bound)}
    candidates = bound.union(*map(_special_files_in, folders))
    found = [path for path in candidates if os.access(path, os.F_OK) and path.is_socket()]
    found += [Path(folder) for folder in _RESOLVERS if os.access(folder, os.F_OK)]

    real = {path.resolve() for path in found}
    return [path for path in real if not _stays(path, opened)]


def _stays(path: Path, opened: list[Path]) -> bool:
    is_out_of_sight = path.is_relative_to("/dev") or path.is_relative_to("/proc")
    return is_out_of_sight or path in opened or path.parent in opened


def _paths_in_table() -> Iterator[Path]:
    for line in _TABLE.read_bytes().split(b"\n"):
        columns = line.split(maxsplit=_PATH_COLUMN)
        if len(columns) > _PATH_COLUMN and columns[-1].startswith(b"/"):
            yield Path(os.fsdecode(columns[-1]))


def _special_files_in(folder: Path) -> Iterator[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if not (entry.is_symlink() or entry.is_file() or entry.is_dir()):
                yield Path(entry.path)
