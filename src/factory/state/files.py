"""Writes files so that a crash cannot leave half of one."""

import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Literal

from factory.config.paths import Paths

VERSION = 1  # of every stored format
_LARGEST_LOG = 5_000_000  # bytes


def make_state_folder(paths: Paths) -> None:
    paths.state.mkdir(parents=True, exist_ok=True)
    ignore = paths.root / ".loop" / ".gitignore"
    if not ignore.exists():
        write_whole(ignore, "*\n")


def issue_files(paths: Paths, name: str) -> Iterator[tuple[int, float]]:
    """The issues whose folder holds that file, each with the time when it was last written.

    Over thousands of folders, `Path.glob` takes several times as long.
    """
    with suppress(FileNotFoundError), os.scandir(paths.state) as folders:
        for folder in folders:
            number = folder.name.removeprefix("issue-")
            if number != folder.name and number.isdecimal():
                with suppress(OSError):
                    yield int(number), os.stat(f"{folder.path}/{name}").st_mtime  # noqa: PTH116


def write_whole(path: Path, text: str, *, durable: bool = False) -> None:
    """A reader sees the old file or the new one. A `durable` one outlives a power cut too."""
    draft = path.with_name(f".{path.name}.{os.getpid()}-{threading.get_ident()}.tmp")
    try:
        with _open_making_folder(draft, "wb") as file:
            file.write(text.encode(errors="replace"))
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def _open_making_folder(path: Path, mode: Literal["wb", "a+b"]) -> BinaryIO:
    try:
        return path.open(mode)
    except FileNotFoundError:
        path.parent.mkdir(parents=True, exist_ok=True)
        return path.open(mode)


def append_line(path: Path, line: str) -> None:
    """Starts on a line of its own, even after one that a crash tore."""
    with _open_making_folder(path, "a+b") as file:
        if file.tell() > 0:
            file.seek(-1, os.SEEK_END)
            if file.read(1) != b"\n":
                line = "\n" + line
        file.write(line.encode(errors="replace") + b"\n")


def append_to_log(path: Path, line: str) -> None:
    """A full log moves to `<name>.1`, replacing the one there."""
    with suppress(FileNotFoundError):
        if path.stat().st_size > _LARGEST_LOG:
            path.replace(path.with_name(f"{path.name}.1"))
    append_line(path, line)
