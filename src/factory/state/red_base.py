"""`red-base.json`: it is there while the tests are known to fail on the base."""

from dataclasses import dataclass

from factory.config.paths import Paths
from factory.model.clock import iso, now
from factory.state.files import write_whole
from factory.state.stored import read_stored, write_stored
from factory.text.plain import tail

OUTPUT_FILE = "base-output.txt"

_FILE = "red-base.json"
_LONGEST_OUTPUT = 4000


@dataclass(frozen=True)
class RedBase:
    branch: str
    commit: str
    output: str  # its end; OUTPUT_FILE has all of it
    at: str


def read_red_base(paths: Paths) -> RedBase | None:
    return read_stored(paths.state / _FILE, RedBase)


def write_red_base(paths: Paths, branch: str, commit: str, output: str) -> None:
    write_whole(paths.state / OUTPUT_FILE, output)
    red = RedBase(branch, commit, tail(output, _LONGEST_OUTPUT), iso(now()))
    write_stored(paths.state / _FILE, red)


def delete_red_base(paths: Paths) -> None:
    (paths.state / _FILE).unlink(missing_ok=True)
