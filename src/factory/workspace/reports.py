"""Collects the JUnit XML of one test run, wherever its runners write it."""

import os
import re
import selectors
import shlex
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path

from factory.suites.junit import MOST_BYTES, parse_report, read_document
from factory.suites.pytest_options import configured_options, decides_on_report, own_reports
from factory.suites.report import TestReport

# pytest expands variables in the path, and leaves an unset one as it is. Only a pytest that a
# test has started has this one set, so its report goes elsewhere.
_PYTEST_PIPE = "pytest/${PYTEST_CURRENT_TEST}.xml"
# `PYTEST_ADDOPTS=-q pytest`, which would replace the loop's option.
_ASSIGNMENT = re.compile(r"""^((?:[^"']*[\s;&])?PYTEST_ADDOPTS=)""")

_Stamps = dict[Path, tuple[int, int, int]]


class ReportCollector:
    """Make it just before the tests start. `folder` is new, and they may write to it."""

    def __init__(
        self, folder: Path, checkout: Path, command: str, glob: str | None, pytest_options: str
    ) -> None:
        self._folder = folder
        self._checkout = checkout
        self._glob = glob
        self._file = folder / "report.xml"
        self._pipe = folder / _PYTEST_PIPE
        self._piped = bytearray()
        self._users_options = pytest_options

        options = f"{configured_options(checkout)} {pytest_options}"
        self.asks_pytest = not decides_on_report(options) and "no:junitxml" not in command
        self._own = own_reports(checkout, command, options)
        self._stale = self._stamps([*self._matches(), *self._own])

    @property
    def variables(self) -> dict[str, str]:
        variables = {"LOOP_TEST_REPORT": str(self._file)}
        if self.asks_pytest:
            option = shlex.quote(f"--junitxml={self._pipe}")
            variables["PYTEST_ADDOPTS"] = f"{option} {self._users_options}".rstrip()
        return variables

    def command_for(self, command: str) -> str:
        """Puts the loop's option in front of those that the command itself assigns."""
        if not self.asks_pytest:
            return command
        option = shlex.quote(f"--junitxml={self._pipe}")
        return _ASSIGNMENT.sub(lambda match: match[1] + shlex.quote(f"{option} "), command)

    def was_refused(self, output: str) -> bool:
        """True if a pytest without its JUnit plugin stopped at the loop's option."""
        return f"unrecognized arguments: --junitxml={self._folder}" in output

    def without_own_lines(self, output: str) -> str:
        line = rf"(?m)^-* ?generated xml file: {re.escape(str(self._pipe))}.*\n?"
        return re.sub(line, "", output)

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Reads pytest's reports from a pipe. In a file, a second run would replace the first's."""
        self._pipe.parent.mkdir()
        os.mkfifo(self._pipe)
        # Being a writer too, this end never sees the pipe close between two runs.
        pipe = os.open(self._pipe, os.O_RDWR | os.O_NONBLOCK)
        ended, end = os.pipe()
        reader = threading.Thread(target=self._read_pipe, args=(pipe, ended), daemon=True)
        reader.start()
        try:
            yield
        finally:
            os.close(end)
            reader.join()
            os.close(ended)
            os.close(pipe)

    def _read_pipe(self, pipe: int, ended: int) -> None:
        # On macOS, only select() is sure to work on a named pipe.
        kind = selectors.SelectSelector if sys.platform == "darwin" else selectors.DefaultSelector
        with kind() as selector:
            selector.register(pipe, selectors.EVENT_READ)
            selector.register(ended, selectors.EVENT_READ)
            while True:
                ready = [key.fd for key, _ in selector.select()]
                is_full = len(self._piped) > MOST_BYTES
                if ended in ready and (is_full or pipe not in ready):
                    return
                with suppress(BlockingIOError):
                    chunk = os.read(pipe, 1 << 16)
                    self._piped += b"" if is_full else chunk

    def report(self, tracked_files: Callable[[], Sequence[str]]) -> TestReport | None:
        if os.path.lexists(self._file):
            paths = [self._file, *self._fresh(self._own)]
        else:
            paths = self._fresh([*self._matches(), *self._own])
        piped = [part for part in re.split(rb"(?=<\?xml )", bytes(self._piped)) if part]
        if not paths and not piped:
            return None
        documents = chain(piped, map(read_document, paths))
        return parse_report(documents, self._checkout, tracked_files())

    def _matches(self) -> list[Path]:
        if not self._glob:
            return []
        try:
            return sorted(self._checkout.glob(self._glob))
        except (OSError, ValueError):  # ValueError: `**` inside a name
            return []

    def _fresh(self, paths: list[Path]) -> list[Path]:
        """Those that this run wrote: not one that is committed, or that set-up left."""
        stamps = self._stamps(paths)
        return [path for path in stamps if stamps[path] != self._stale.get(path)]

    def _stamps(self, paths: list[Path]) -> _Stamps:
        stamps = {}
        checkout = self._checkout.resolve()
        for path in paths:
            with suppress(OSError):
                # The tests may have made a link to a folder that the sandbox hides from them.
                if Path(os.path.realpath(path.parent)).is_relative_to(checkout):
                    status = path.lstat()
                    stamps[path] = (status.st_ino, status.st_size, status.st_mtime_ns)
        return stamps
