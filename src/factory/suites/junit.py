"""Reads JUnit XML, as pytest, Node, Vitest, Jest, gotestsum, nextest, Maven and Gradle write it."""

import os
import re
import stat
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree.ElementTree import ParseError

from factory.suites.report import Outcome, TestCase, TestReport
from factory.text.plain import excerpt, one_line, printable

if TYPE_CHECKING:
    import junitparser

MOST_BYTES = 50_000_000  # of one run's XML, all files together
_LONGEST_MESSAGE = 1000
_LONGEST_NAME = 500
_CLASS_FILES = ("py", "java", "kt", "scala", "groovy")
_SCRIPT = re.compile(r"\S+\.[cm]?[jt]sx?")
_PYTEST_LOAD = ("collection failure", "collection skipped")
_SAYS_NOTHING = ("", "true", "Failed", *_PYTEST_LOAD)
_WEIGHT = {"skipped": 0, "passed": 1, "failed": 2}


def read_document(path: Path) -> bytes:
    """Returns nothing for a link, for what is no regular file, and for a file over the limit."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return b""
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode) or status.st_size > MOST_BYTES:
            return b""
        with open(descriptor, "rb", closefd=False) as file:
            return file.read(MOST_BYTES)
    finally:
        os.close(descriptor)


def parse_report(
    documents: Iterable[bytes], checkout: Path, files: Sequence[str] = ()
) -> TestReport | None:
    """Joins one run's documents. `files` are the checkout's tracked files.

    None if they hold no test, or if any is unreadable: a part would make the rest look gone.
    """
    reader = _Reader(checkout, files)
    cases: dict[str, TestCase] = {}
    size = 0
    for document in documents:
        size += len(document)
        if size > MOST_BYTES:
            return None
        try:
            found = list(_number_twins(reader.cases(document)))
        except (ParseError, ValueError, LookupError, RecursionError):
            return None
        for case in found:
            earlier = cases.get(case.id)
            if not earlier or _WEIGHT[case.outcome] > _WEIGHT[earlier.outcome]:
                cases[case.id] = case
    return TestReport(tuple(cases.values())) if cases else None


def _number_twins(cases: Iterable[TestCase]) -> Iterator[TestCase]:
    """Tells tests of one title apart. pytest has no twins: it lists a failed teardown again."""
    seen: Counter[str] = Counter()
    for case in cases:
        seen[case.id] += 1
        if seen[case.id] == 1 or case.is_load_error or case.file.endswith(".py"):
            yield case
        else:
            yield replace(case, id=f"{case.id} #{seen[case.id]}")


class _Reader:
    def __init__(self, checkout: Path, files: Sequence[str]) -> None:
        self._roots = sorted({f"{checkout}/", f"{checkout.resolve()}/"}, key=len, reverse=True)
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for path in files:
            self._by_name[path.rpartition("/")[2]].append(path)
        self._classes: dict[str, tuple[str, list[str]]] = {}

    def cases(self, document: bytes) -> Iterator[TestCase]:
        import junitparser
        from defusedxml.ElementTree import fromstring

        root = fromstring(document, forbid_dtd=True)
        if root.tag not in ("testsuites", "testsuite"):
            raise ValueError("not JUnit XML")
        # Node puts tests straight into <testsuites>, so that is read as a suite too.
        return self._walk(junitparser.TestSuite.fromelem(root), [])

    def _walk(self, suite: "junitparser.TestSuite", groups: list[str]) -> Iterator[TestCase]:
        import junitparser

        for element in suite.iterchildren(junitparser.TestCase):
            if element.name:
                yield self._case(element, groups)
        for inner in suite.testsuites():
            yield from self._walk(inner, [*groups, self._line(inner.name)])

    def _case(self, element: "junitparser.TestCase", groups: list[str]) -> TestCase:
        name = self._line(element.name)
        classname = self._line(element.classname)
        stated_file = self._line(element._elem.get("file"))  # junitparser has no name for it
        outcome, message = self._result(element)

        if file := self._whole_file(element, name, classname):
            return TestCase(file, file, file, outcome, message, outcome != "passed")
        if any(result.message in _PYTEST_LOAD for result in element.result):
            module = ".".join(filter(None, [classname, name]))
            file, classes = self._class_file(module)
            label = "::".join([file or module, *classes])
            return TestCase(label, label, file, outcome, message, is_load_error=True)
        if name == "TestMain" and outcome == "failed":  # a Go package that did not compile
            label = classname or "".join(groups[-1:]) or name
            return TestCase(label, label, "", outcome, message, is_load_error=True)

        if classname == "test":  # Node gives each test this class, and escapes quotes twice
            *groups, name = (part.replace("&quot;", '"') for part in [*groups, name])
            file, parts = self._tracked(stated_file), [" > ".join([*groups, name])]
        else:
            file, classes = self._locate(classname, stated_file)
            parts = [*(part for part in classes if part != name), name]
        return TestCase("::".join(filter(None, [file, *parts])), name, file, outcome, message)

    def _whole_file(self, element: "junitparser.TestCase", name: str, classname: str) -> str:
        """The JavaScript file that stands in for its tests, because it reported none."""
        if classname in (name, "Test suite failed to run") and element.result:
            return self._tracked(name) if _SCRIPT.fullmatch(name) else ""
        is_absolute = (element.name or "").startswith(tuple(self._roots))
        is_path = is_absolute or name in self._by_name.get(name.rpartition("/")[2], [])
        if classname == "test" and is_path and _SCRIPT.search(name):
            return self._tracked(name)
        return ""

    def _locate(self, classname: str, stated_file: str) -> tuple[str, list[str]]:
        """Returns a test's file, and the classes around it."""
        is_path = classname in self._by_name.get(classname.rpartition("/")[2], [])
        if (is_path and "." in classname) or _SCRIPT.fullmatch(classname):
            return self._tracked(stated_file or classname), []
        # The class comes first: for an inherited test, pytest states the file of the base class.
        if not _SCRIPT.fullmatch(stated_file):
            file, classes = self._class_file(classname)
            if file:
                return file, classes
        return self._tracked(stated_file), [classname]

    def _class_file(self, classname: str) -> tuple[str, list[str]]:
        if classname not in self._classes:
            self._classes[classname] = self._find_class_file(classname)
        return self._classes[classname]

    def _find_class_file(self, classname: str) -> tuple[str, list[str]]:
        """Splits `tests.test_a.TestX` into `tests/test_a.py` and `TestX`, if that is sure."""
        parts = re.split(r"[.$]", classname)
        for length in range(len(parts), 0, -1):
            module = ".".join(parts[:length])
            dotted = {
                path: path.rpartition(".")[0].replace("/", ".")
                for extension in _CLASS_FILES
                for path in self._by_name.get(f"{parts[length - 1]}.{extension}", [])
            }
            exact = [path for path in dotted if dotted[path] == module]
            found = exact or [path for path in dotted if dotted[path].endswith(f".{module}")]
            if found:
                return (found[0], parts[length:]) if len(found) == 1 else ("", [])
        return "", []

    def _tracked(self, path: str) -> str:
        """A runner that was started in a subfolder gives paths from there."""
        path = path.removeprefix("./")
        same_name = self._by_name.get(path.rpartition("/")[2], [])
        found = [each for each in same_name if each.endswith(f"/{path}")]
        return found[0] if len(found) == 1 and path not in same_name else path

    def _result(self, element: "junitparser.TestCase") -> tuple[Outcome, str]:
        results = element.result
        if not results:
            return "passed", ""

        outcome: Outcome = "skipped"
        is_todo = any(result.type == "todo" for result in results)  # Node lists its failure too
        if (element.is_failure or element.is_error) and not is_todo:
            outcome = "failed"
        result = results[0]
        summary = "" if (result.message or "") in _SAYS_NOTHING else result.message
        message = printable(self._relative(summary or result.text or "")).strip()
        return outcome, excerpt(message, _LONGEST_MESSAGE)

    def _line(self, text: str | None) -> str:
        return one_line(self._relative(text or ""), _LONGEST_NAME)

    def _relative(self, text: str) -> str:
        for root in self._roots:
            text = text.replace(f"file://{root}", "").replace(root, "")
        return text
