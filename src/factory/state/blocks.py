"""`blocks.json`: the open issues that are blocked, as the loop last saw them."""

from dataclasses import dataclass

from factory.config.paths import Paths
from factory.state.stored import read_stored, write_stored

_FILE = "blocks.json"


@dataclass(frozen=True)
class _BlocksFile:
    links: dict[int, str]


def read_blocks(paths: Paths) -> dict[int, str] | None:
    """Each issue's address, by its number. None if no loop has written the list."""
    stored = read_stored(paths.state / _FILE, _BlocksFile)
    return stored.links if stored else None


def write_blocks(paths: Paths, links: dict[int, str]) -> None:
    write_stored(paths.state / _FILE, _BlocksFile(links))
