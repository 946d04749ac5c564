"""Compares the base's report with a change's: which tests are gone, skipped or never run."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from factory.suites.definitions import Definition, definitions_in, language_of
from factory.suites.mentions import is_test_file
from factory.suites.report import TestCase, TestReport
from factory.text.plain import count, excerpt

LONGEST_SUMMARY = 6000  # characters
_MOST_MESSAGES = 10

Texts = Mapping[str, tuple[str | None, str | None]]  # a file's text before and after


@dataclass(frozen=True)
class SuiteChanges:
    skipped: list[str] = field(default_factory=list)  # new tests, skipped or expected to fail
    never_ran: list[str] = field(default_factory=list)  # new test files of which nothing ran
    gone: list[str] = field(default_factory=list)  # tests that ran on the base
    newly_skipped: list[str] = field(default_factory=list)  # likewise


@dataclass
class _Test:
    """A test with all its parameters, or several tests that the report cannot tell apart."""

    name: str
    file: str
    has_parameters: bool = False
    cases: list[TestCase] = field(default_factory=list)

    @property
    def ran(self) -> list[str]:
        return [case.id for case in self.cases if case.outcome != "skipped"]

    @property
    def skipped(self) -> list[str]:
        return [case.id for case in self.cases if case.outcome == "skipped"]


_Tests = dict[tuple[str, str], _Test]  # by scope and name


class _Sources:
    """What the changed test files define, before and after the change."""

    def __init__(self, texts: Texts) -> None:
        self.texts = texts
        self.before = {path: definitions_in(path, old) for path, (old, _) in texts.items()}
        self.after = {path: definitions_in(path, new) for path, (_, new) in texts.items()}
        self.names_before = _count_names(self.before.values())
        self.names_after = _count_names(self.after.values())
        self._templates = [
            (path, each)
            for side in (self.before, self.after)
            for path, definitions in side.items()
            for each in definitions
            if each.pattern
        ]

    def name_of(self, case: TestCase) -> tuple[str, bool]:
        """The name under which the text defines a case, and whether the case is a parameter."""
        if case.plain_name != case.name:
            return case.plain_name, case.name != f"{case.plain_name}()"

        # Vitest, Jest and Rust put the groups around a test in front of its name.
        starts = [0, *(match.end() for match in re.finditer(" |::", case.name))]
        has_groups = case.file in self.texts or "::" in case.name
        endings = [case.name[start:] for start in starts] if has_groups else [case.name]
        for ending in endings:
            if ending in self.names_before or ending in self.names_after:
                return ending, False
        for path, template in self._templates:
            # Without a file, a title that is all placeholders would match every test.
            is_near = case.file == path if case.file else re.search(r"\w", template.pattern)
            if is_near and any(re.fullmatch(template.pattern, ending) for ending in endings):
                return template.name, True
        return case.name, False

    def files_of(self, test: _Test) -> list[str]:
        """The changed files that held the test, or its base class, before the change."""
        if test.file in self.texts:
            return [test.file]
        return [
            path
            for path, definitions in self.before.items()
            if any(each.name == test.name for each in definitions)
            if not test.file or path.endswith(".py")
        ]

    def loses_lines(self, path: str) -> bool:
        old, new = (Counter((text or "").splitlines()) for text in self.texts[path])
        return bool(old - new)

    def still_defines(self, test: _Test) -> bool:
        """True if the test's own file has as many tests of its name as before."""
        if test.file not in self.texts:
            has_left_a_base_class = any(map(self.loses_lines, self.files_of(test)))
            return is_test_file(test.file) and not has_left_a_base_class
        old, new = (_count_names([side[test.file]]) for side in (self.before, self.after))
        return 0 < old[test.name] <= new[test.name]


def _count_names(files: Iterable[list[Definition]]) -> Counter[str]:
    return Counter(each.name for definitions in files for each in definitions)


def compare_suites(
    base: TestReport | None, change: TestReport, changed_tests: Texts
) -> SuiteChanges:
    """Both reports are of the whole suite. Without the base's, no test can be found gone."""
    sources = _Sources(changed_tests)
    change = _with_todos_skipped(change, sources.after)
    new = _group(change, sources)
    old = _group(_with_todos_skipped(base, sources.before), sources) if base else {}
    found = SuiteChanges(never_ran=list(_never_ran(old, new, change, sources)))

    # Each test of the base takes at most one of these for its own, moved or renamed.
    arrived = [test for key, test in new.items() if key not in old]
    arrived += _added_twins(old, new)
    skipped_groups = _skipped_groups(change, arrived)
    for key, test in old.items():
        successor = new.get(key)
        if not successor and _may_go(test, sources):
            continue
        if successor and not test.has_parameters:
            successor = replace(successor, cases=_twins_kept(test, successor))
        _follow(test, successor, arrived, skipped_groups, sources, found)

    for test in arrived:
        if _is_new(test, base, sources) and not _explains(test, found.newly_skipped):
            found.skipped.extend(test.skipped)
    found.skipped.extend(_new_skipped_files(change, sources, found.newly_skipped))
    return found


def _with_todos_skipped(report: TestReport, defined: Mapping[str, list[Definition]]) -> TestReport:
    """jest-junit lists a `test.todo` as passed."""

    def is_todo(case: TestCase) -> bool:
        todos = (each.name for each in defined.get(case.file, []) if each.is_todo)
        return any(f" {case.name}".endswith(f" {name}") for name in todos)

    cases = (replace(case, outcome="skipped") if is_todo(case) else case for case in report.cases)
    return TestReport(tuple(cases))


def _group(report: TestReport, sources: _Sources) -> _Tests:
    tests: _Tests = {}
    for case in report.cases:
        if case.is_load_error:
            continue
        name, is_parameter = sources.name_of(case)
        groups = "" if is_parameter else case.plain_name.removesuffix(name)
        test = tests.setdefault((case.scope + groups, name), _Test(name, case.file))
        test.has_parameters |= is_parameter
        test.cases.append(case)
    return tests


def _twins_kept(old: _Test, new: _Test) -> list[TestCase]:
    """Which of several tests of one title stand for the base's. Their order may have changed."""
    if new.has_parameters:
        return new.cases
    ran = [case for case in new.cases if case.outcome != "skipped"]
    skipped = [case for case in new.cases if case.outcome == "skipped"]
    return [*ran[: len(old.ran)], *skipped, *ran[len(old.ran) :]][: len(old.cases)]


def _added_twins(old: _Tests, new: _Tests) -> Iterator[_Test]:
    for key, test in new.items():
        if key in old and not old[key].has_parameters:
            kept = _twins_kept(old[key], test)
            if added := [case for case in test.cases if case not in kept]:
                yield replace(test, cases=added)


def _skipped_groups(change: TestReport, arrived: list[_Test]) -> tuple[str, ...]:
    """How the ids begin of tests whose file or group is now skipped as a whole."""
    files = [case.id for case in change.cases if case.is_load_error and case.outcome == "skipped"]
    groups = [label for test in arrived for label in test.skipped]
    return (*(f"{file}::" for file in files), *(f"{group} > " for group in groups))


def _explains(group: _Test, newly_skipped: list[str]) -> bool:
    return any(label.startswith(f"{group.cases[0].id} > ") for label in newly_skipped)


def _follow(
    test: _Test,
    successor: _Test | None,
    arrived: list[_Test],
    skipped_groups: tuple[str, ...],
    sources: _Sources,
    found: SuiteChanges,
) -> None:
    """Adds to `found` what became of one test of the base."""
    cases = list(successor.cases) if successor else []
    wanted = 1 if test.has_parameters else len(test.cases)
    while len(cases) < wanted and (moved := _moved_to(test, arrived, sources)):
        arrived.remove(moved)
        cases += moved.cases
    now = replace(test, cases=cases)

    lost = len(test.ran) - len(now.ran)
    more_skipped = len(now.skipped) - len(test.skipped)
    if more_skipped > 0:
        were_skipped = set(test.skipped)
        labels = [label for label in now.skipped if label not in were_skipped]
        (found.newly_skipped if lost > 0 else found.skipped).extend(labels)
        lost -= more_skipped
    if lost <= 0 or (cases and test.has_parameters and _parameters_changed(test, now, sources)):
        return

    present = {case.id for case in cases}
    for label in [label for label in test.ran if label not in present][-lost:]:
        (found.newly_skipped if label.startswith(skipped_groups) else found.gone).append(label)


def _parameters_changed(old: _Test, new: _Test, sources: _Sources) -> bool:
    """False if parameters were only left out, and no test file lost a line to explain it."""
    has_new_ids = {case.id for case in new.cases} - {case.id for case in old.cases}
    return bool(has_new_ids) or any(map(sources.loses_lines, sources.files_of(old)))


def _moved_to(test: _Test, arrived: list[_Test], sources: _Sources) -> _Test | None:
    """The new test that is this one in another place, or under another name."""
    stays = sources.still_defines(test)
    for other in arrived:
        if other.name == test.name and (other.file == test.file or not stays):
            return other

    bodies = {
        each.body
        for path in sources.files_of(test)
        for each in sources.before[path]
        if each.name == test.name
    }
    after = (each for definitions in sources.after.values() for each in definitions)
    renamed = {each.name for each in after if each.body in bodies} - {test.name}
    is_written_out = test.name in sources.names_before or " " not in test.name
    for other in arrived:
        if other.name in renamed and not stays:
            return other
        # A title that is made at run time may hold a date or a random number.
        is_near = not is_written_out and other.cases[0].scope == test.cases[0].scope
        if is_near and _without_numbers(other.name) == _without_numbers(test.name):
            return other
    return None


def _without_numbers(title: str) -> str:
    return re.sub(r"[\w.-]*\d[\w.-]*", "0", title)


def _is_new(test: _Test, base: TestReport | None, sources: _Sources) -> bool:
    is_added = sources.names_after[test.name] > sources.names_before[test.name]
    if base is None:
        return is_added and (not test.file or test.file in sources.texts)
    was_hidden = test.skipped and any(
        case.is_load_error and case.file == test.file for case in base.cases
    )
    return is_added or not was_hidden


def _is_renamed(path: str, sources: _Sources) -> bool:
    """True for a new file that defines only tests which other changed files have lost."""
    names = {each.name for each in sources.after[path]}
    return all(sources.names_after[name] <= sources.names_before[name] for name in names)


def _is_an_unused_python_file(path: str, sources: _Sources) -> bool:
    """True if it has no test or fixture, and is no other changed file's helper or new name."""
    text = sources.texts[path][1]
    if language_of(path) != "py" or sources.after[path] or not text or "fixture" in text:
        return False
    module = path.rpartition("/")[2].rpartition(".")[0]
    others = [texts for other, texts in sources.texts.items() if other != path]
    return not any(before == text or module in (after or "") for before, after in others)


def is_rewritten(case: TestCase, changed_tests: Texts) -> bool:
    """True if the change alters that test's own body."""
    sources = _Sources(changed_tests)
    name, _ = sources.name_of(case)

    def bodies(side: Mapping[str, list[Definition]]) -> set[str]:
        paths = [path for path in side if case.file in ("", path)]
        return {each.body for path in paths for each in side[path] if each.name == name}

    return bodies(sources.before) != bodies(sources.after)


def _new_skipped_files(
    change: TestReport, sources: _Sources, newly_skipped: list[str]
) -> Iterator[str]:
    """The changed files that gained a test, and are skipped as a whole."""
    for case in change.cases:
        is_skipped = case.is_load_error and case.outcome == "skipped" and case.file in sources.texts
        is_named = any(label.startswith(f"{case.id}::") for label in newly_skipped)
        if is_skipped and not is_named and not _is_renamed(case.file, sources):
            yield case.id


def _never_ran(old: _Tests, new: _Tests, change: TestReport, sources: _Sources) -> Iterator[str]:
    # Node lists a file that reported no test as one passing test.
    listed = {case.file for case in change.cases if case.id != case.file or case.is_load_error}
    languages = {language_of(case.file) for case in change.cases}
    gained: dict[str, list[_Test]] = defaultdict(list)
    for key, test in new.items():
        if key not in old or len(test.cases) > len(old[key].cases):
            gained[test.name].append(test)

    for path, (before, _) in sources.texts.items():
        # A file whose tests all came from other files is judged by whether those are gone.
        if before is not None or path in listed:
            continue
        if _is_renamed(path, sources) and not _is_an_unused_python_file(path, sources):
            continue
        if not languages & {language_of(path), ""}:
            continue  # another runner, which writes no report, may have run it
        tests = [test for each in sources.after[path] for test in gained[each.name]]
        if any(_may_come_from(test, path, sources) for test in tests):
            continue
        if not _may_hold_title(path, gained, sources):
            yield path


def _may_come_from(test: _Test, path: str, sources: _Sources) -> bool:
    """True if the report gives no file, or one that imports `path`, as for a mixin."""
    if not test.file:
        return True
    module = path.rpartition("/")[2].rpartition(".")[0]
    text = sources.texts.get(test.file, (None, None))[1] or ""
    if re.search(rf"\b{re.escape(module)}\b", text):
        return True
    is_its_own = any(each.name == test.name for each in sources.after.get(test.file, []))
    return test.file in sources.texts and not is_its_own


def _may_hold_title(path: str, gained: Mapping[str, list[_Test]], sources: _Sources) -> bool:
    """True if the report has a new title without a file, and `path` may have made it."""
    text = sources.texts[path][1] or ""
    makes_titles = any(each.pattern for each in sources.after[path])
    titles = [name for name, tests in gained.items() if any(not test.file for test in tests)]
    if makes_titles and any(title not in sources.names_after for title in titles):
        return True
    return any(f"{quote}{title}{quote}" in text for title in titles for quote in "'\"`")


def _may_go(test: _Test, sources: _Sources) -> bool:
    """Node lists each file without tests as a test: a helper, or a script that only asserts."""
    if test.name != test.file:
        return False
    if test.file not in sources.texts:
        return not is_test_file(test.file)
    before, after = sources.texts[test.file]
    return after is not None or (None, before) in sources.texts.values()


def failure_summary(report: TestReport) -> str:
    """The failing tests, the first with their messages, in at most `LONGEST_SUMMARY` characters.

    Empty if none failed.
    """
    failed = sorted(report.failed, key=lambda case: not case.is_load_error)
    lines: list[str] = []
    room = LONGEST_SUMMARY - 50  # the last line needs the rest
    for index, case in enumerate(failed):
        line = f"{'FAILED TO LOAD' if case.is_load_error else 'FAILED'} {case.id}"
        if case.message and index < _MOST_MESSAGES:
            line += "\n    " + excerpt(case.message, 400).replace("\n", "\n    ")
        room -= len(line) + 1
        if room < 0:
            lines.append(f"… and {count(len(failed) - index, 'more failing test')}")
            break
        lines.append(line)
    return "\n".join(lines)
