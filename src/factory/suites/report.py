"""The result of each test in one run of a suite. `junit.py` reads it from a runner's XML."""

import re
from dataclasses import dataclass
from typing import Literal

from factory.suites.mentions import Mention, is_test_file, mentions_in

Outcome = Literal["passed", "failed", "skipped"]

_WORST_FIRST = ("failed", "skipped", "passed")
# One skipped test does not make a whole file or class a skipped one.
_TELLING_FIRST = ("failed", "passed", "skipped")
_WITH_PARAMETERS = re.compile(
    r"(\w+)(?:\([^)]*\))?(?:\[.*\])?"  # pytest and JUnit: `test_a[1]`, `adds(int)[1]`
    r"|((?:Test|Fuzz)\w*)/.*",  # Go: `TestAdd/zero`
    re.DOTALL,
)
_SEPARATOR = re.compile(r"::| > |[./$#]")


@dataclass(frozen=True)
class TestCase:
    """One test, or one parameter of a test."""

    __test__ = False  # pytest would collect a class of this name

    id: str  # `tests/test_a.py::TestX::test_y[1]`; it ends with `name`, or with ` #2` for a twin
    name: str
    file: str = ""  # relative to the checkout; empty if the runner does not tell
    outcome: Outcome = "passed"
    message: str = ""
    is_load_error: bool = False  # a whole file that failed or was skipped before any test ran

    @property
    def plain_name(self) -> str:
        """The name without its parameters."""
        if re.match(r"\[\d+\] ", self.name):  # Gradle leaves the method's name out: `[1] 2, 3`
            return "[]"
        match = _WITH_PARAMETERS.fullmatch(self.name)
        return match[1] or match[2] if match else self.name

    @property
    def scope(self) -> str:
        """The start of the id: the file, and the classes or groups around the test."""
        return re.sub(r" #\d+$", "", self.id).removesuffix(re.sub(r" #\d+$", "", self.name))


@dataclass(frozen=True)
class TestReport:
    __test__ = False

    cases: tuple[TestCase, ...]

    @property
    def failed(self) -> list[TestCase]:
        return [case for case in self.cases if case.outcome == "failed"]

    def tests_named_in(self, text: str) -> list[tuple[str, TestCase | None]]:
        """The tests that free text names, each with its case, or None if the report lacks it.

        A test with parameters gives its worst case. A file or a class gives a failed case if it
        has one, and a skipped one only if all are skipped.
        """
        titles = {case.name for case in self.cases if " " in case.plain_name}
        found: dict[str, TestCase | None] = {}
        for mention in mentions_in(text, titles):
            case = self._find(mention)
            if case or self._would_be_listed(mention):
                found.setdefault(mention.text, case)
        return list(found.items())

    def _find(self, mention: Mention) -> TestCase | None:
        cases = [case for case in self.cases if _may_be_in(case, mention.file)]
        if not mention.name:
            return _first([case for case in cases if case.file], _TELLING_FIRST)

        if named := _called(mention.name, cases):
            return _first(named, _WORST_FIRST)
        if mention.is_labelled or mention.looks_like_test:
            return _first(_inside(mention.name, cases), _TELLING_FIRST)
        return None

    def _would_be_listed(self, mention: Mention) -> bool:
        """True if the mention is plainly of a test, of a kind that this report would show."""
        if not mention.name:
            extension = mention.file.rpartition(".")[2]
            files = (case.file for case in self.cases if case.id != case.file)
            return is_test_file(mention.file) and any(file.endswith(extension) for file in files)
        if mention.file:
            return is_test_file(mention.file) or (mention.looks_like_test and mention.is_labelled)
        if mention.is_title:
            return mention.is_labelled and any(" " in case.plain_name for case in self.cases)
        if not mention.looks_like_test:
            # In Rust and Java, a test may have any name.
            is_compound = re.fullmatch(r"[a-z][a-z0-9]*[_A-Z]\w+", mention.name)
            return mention.is_labelled and bool(is_compound) and self._has_free_names
        if mention.is_labelled:
            return True
        # `TestClient` is no test where all are called `test_...`.
        style = re.compile(r"\btest_" if "test_" in mention.name else r"\b[Tt]est[A-Z]")
        return not mention.is_aside and any(style.match(case.name) for case in self.cases)

    @property
    def _has_free_names(self) -> bool:
        names = [case.plain_name.rpartition("::")[2] for case in self.cases]
        return not any(" " in name or name.lower().startswith("test") for name in names)


def _may_be_in(case: TestCase, file: str) -> bool:
    if not file:
        return True
    if not case.file:
        return is_test_file(file) or file.endswith(".rs")
    return f"/{case.file}".endswith(f"/{file}") or file.endswith(f"/{case.file}")


def _called(name: str, cases: list[TestCase]) -> list[TestCase]:
    """The cases of this name. It may begin with the classes or groups around the test."""
    if exact := [case for case in cases if name in (case.name, case.plain_name, case.id)]:
        return exact

    ending = f" {_words(name)}"
    if " " not in ending.strip():  # a single word is too little to tell the end of a title by
        return [case for case in cases if case.name.endswith((f" > {name}", f"::{name}"))]
    return [case for case in cases if any(each.endswith(ending) for each in _spellings(case))]


def _spellings(case: TestCase) -> list[str]:
    """The id in words: with and without the file's extension, and the parameters."""
    scopes = (case.scope, re.sub(r"\.\w+::", "::", case.scope, count=1))
    return [f" {_words(scope + name)}" for scope in scopes for name in (case.name, case.plain_name)]


def _inside(name: str, cases: list[TestCase]) -> list[TestCase]:
    """The cases in the class or group of this name. Jest joins a group and a title by a space."""
    return [
        case
        for case in cases
        if name in _SEPARATOR.split(case.scope.removeprefix(case.file))
        or case.file.rpartition("/")[2].partition(".")[0] == name
        or case.name.startswith(f"{name} > ")
        or (case.file and case.name.endswith(f" {name}"))
    ]


def _words(name: str) -> str:
    return " ".join(_SEPARATOR.sub(" ", name).split())


def _first(cases: list[TestCase], order: tuple[str, ...]) -> TestCase | None:
    return min(cases, key=lambda case: order.index(case.outcome), default=None)
