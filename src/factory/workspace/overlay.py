"""Other text for some of a checkout's tracked files, for the length of one test run."""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def overlaid(checkout: Path, texts: Mapping[str, str], tracked: Collection[str]) -> Iterator[None]:
    """Deletes the files at the end, so that the next check-out must write them again."""
    for path in texts:
        if path not in tracked or not _is_plain_file(checkout, path):
            raise ValueError(f"{path!r} is not a regular file of the commit")
    try:
        for path, text in texts.items():
            _replace(checkout / path, os.fsencode(text))
        yield
    finally:
        for path in texts:
            with suppress(OSError):
                if _is_plain_file(checkout, path):
                    (checkout / path).unlink()


def _is_plain_file(checkout: Path, path: str) -> bool:
    file = checkout.resolve() / path
    return file.is_file() and file.resolve() == file


def _replace(file: Path, content: bytes) -> None:
    # A new inode shows git the change even if the loop is killed, whatever the size and the time.
    with tempfile.NamedTemporaryFile(dir=file.parent, delete=False) as new:
        new.write(content)
    shutil.copymode(file, new.name)
    Path(new.name).replace(file)
