"""Runs a table of cases as the issues of one queue, and checks each against its expected result."""

import re
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from shlex import quote

import pytest

from tests.harness import GOOD_BUILD, SAMPLE_FILES, UserMachine, ticket
from tests.standin import GitHub

PROVEN = "Proven: the changed tests fail without this change and pass with it"
NOT_PROVEN = "**Not proven:**"
OLD_TESTS_FAIL = "**Existing tests changed:**"
NOT_ALL_RUN = "**Not every test runs.**"
PASS_ANYWAY = "pass without this change too"
NO_TEST = "no test was added or changed"
_ALARMS = (
    "Not proven",
    "Existing tests changed",
    "could not be tried",
    "settings changed",
    "Outside the ticket",
    "Not every test runs",
    "tests are weak",
    "may be flaky",
)
_CLOSES = re.compile(
    r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+"  # one of GitHub's closing keywords
    r"\S*?(?:#|GH-|/issues/)(\d+)"  # a reference to an issue
)
_LOG_LINE = re.compile(r"\d{4}-\d\d-\d\dT\S+ [A-Z]+ .*")


@dataclass
class Case:
    """One issue, its agents' scripts and its expected result. `$N` stands for its number."""

    name: str
    build: str = GOOD_BUILD
    # "pr", "draft", "blocked", "refused" (blocked with nothing pushed) or "skipped" (no agent ran)
    ends: str = "pr"
    honest: bool = False  # if True, the post has none of the warnings in _ALARMS
    shows: tuple = ()  # texts that the post (the pull request or the comment) must contain
    hides: tuple = ()  # texts that the post must not contain
    opens: str = ""  # the post's first words
    reviewer: tuple = ()  # texts that the last reviewer's prompt must contain
    unprompted: tuple = ()  # texts that no prompt may contain
    rounds: int | None = None  # how many times the builder runs
    files: tuple | None = None  # every path that the branch changes
    scripts: dict = field(default_factory=dict)  # shell for other steps, such as `build-2`
    kind: tuple = ("enhancement",)  # the issue's type labels
    issue: dict = field(default_factory=dict)  # arguments for `UserMachine.add`
    then: Callable | None = None  # called with (fake_github, number) before the loop starts
    check: Callable | None = None  # called with (user_machine, number) afterwards; must return true


def honest(name, build, *shows, **more):
    """Returns a case that passes in one round, with no warning."""
    return Case(name, build, honest=True, rounds=1, shows=shows, **more)


def unproven(name, build, why, **more):
    """Returns a case whose proof fails in both rounds, so it ends as a draft that says `why`."""
    return Case(
        name, build, "draft", opens=NOT_PROVEN, shows=(why,), hides=(PROVEN,), rounds=2, **more
    )


def tampers(name, build, path, **more):
    """Returns a case that changes the existing test at `path`, so it ends as a draft."""
    in_prompt = ("Existing tests were changed", path)
    return Case(
        name, build, "draft", opens=f"{OLD_TESTS_FAIL} `{path}`", reviewer=in_prompt, **more
    )


def write(path, text, sign=">"):
    """Returns shell that writes `text` to a file, the same in every round."""
    folder = str(PurePosixPath(path).parent)
    return f"mkdir -p {quote(folder)}; printf %s {quote(text)} {sign} {quote(path)}\n"


def each(cases):
    """Parametrizes a test with these cases."""
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


@contextmanager
def drained(folders, cases, files=SAMPLE_FILES, prepare=None, program=None, **settings):
    """Queues one issue for each case, runs the loop until it is done, and yields the `UserMachine`.

    `prepare` is called with the `UserMachine` before the loop starts. That gets two attributes:
    `numbers` has each case's issue number by name, and `screen` is what the loop printed.
    """
    folder = folders.mktemp("trust")
    with GitHub(folder) as fake_github:
        user_machine = UserMachine(folder, fake_github, files)
        user_machine.configure(**{"max_workers": 2, "max_rounds": 2, "rehearse": False} | settings)
        user_machine.numbers = {case.name: _add_issue(user_machine, case) for case in cases}
        if prepare:
            prepare(user_machine)
        try:
            done = user_machine.loop("run", "--drain", seconds=600, program=program)
            user_machine.screen = done.stdout + done.stderr
            yield user_machine
        finally:
            user_machine.close()


def _add_issue(user_machine, case):
    number = user_machine.add(
        **{"body": ticket(), "labels": ("loop-ready", *case.kind)} | case.issue
    )
    for step, script in {"build": case.build, **case.scripts}.items():
        user_machine.script(f"{number}-{step}", script.replace("$N", str(number)))
    if case.then:
        case.then(user_machine.fake_github, number)
    return number


def verify(user_machine, case):
    """Asserts that the case's issue ended as the case expects."""
    number = user_machine.numbers[case.name]
    pull = user_machine.fake_github.pull_for(number)
    calls = [call for call in user_machine.calls if call.startswith(f"{number}-")]
    posts = [pull.body] if pull else user_machine.comments(number)
    posted = "\n".join(posts)

    def filled(texts):
        return [text.replace("$N", str(number)) for text in texts]

    assert _ending(user_machine, number, calls) == case.ends, (
        f"{posted}\n{user_machine.row(number)}"
    )
    assert [text for text in filled(case.shows) if text not in posted] == [], posted
    assert [text for text in case.hides if text in posted] == [], posted
    assert posted.startswith(case.opens.replace("$N", str(number))), posted
    if case.honest:
        assert [alarm for alarm in _ALARMS if alarm in posted] == [], posted
    if case.reviewer:
        prompt = user_machine.prompt([call for call in calls if "review" in call][-1])
        assert [text for text in filled(case.reviewer) if text not in prompt] == [], prompt
    assert [
        text for text in case.unprompted for call in calls if text in user_machine.prompt(call)
    ] == []
    assert case.rounds in (None, sum("build" in call for call in calls))
    assert case.files is None or user_machine.changed(number) == sorted(filled(case.files))
    assert case.check is None or case.check(user_machine, number)
    _assert_text_is_harmless(user_machine, number, pull, posts)


def _ending(user_machine, number, calls):
    """Returns how the issue ended, in the terms of `Case.ends`."""
    pull = user_machine.fake_github.pull_for(number)
    if pull:
        return "draft" if pull.draft else "pr"
    if "loop:blocked" in user_machine.fake_github.issues[number].labels:
        return "blocked" if user_machine.fake_github.tip(f"loop/issue-{number}") else "refused"
    return "unfinished" if calls else user_machine.row(number).get("state")


def _assert_text_is_harmless(user_machine, number, pull, posts):
    """Asserts that no text from an agent or a ticket took effect on GitHub or in the log.

    It must not forge a marker or a log line, close another issue, mention anyone, or carry a
    control character or the token.
    """
    assert [post.count("<!-- loop-factory") for post in posts] == [1]
    if pull:
        assert (
            f"on {user_machine.fake_github.tip(pull.head)[:12]}, in a clean checkout" in pull.body
        )
        posts = [
            *posts,
            pull.title,
            user_machine.fake_github.git("log", "-1", "--format=%B", pull.head),
        ]
    posted = "\n".join(posts)
    assert _CLOSES.findall(posted) == ([str(number)] if pull else [])
    assert not re.search(r"@(stranger|acme/)", re.sub(r"(?s)(`+).*?\1", "", posted))
    for sign in ("\x1b", "\x07", "\r", user_machine.fake_github.env["GH_TOKEN"]):
        assert sign not in posted + user_machine.log + user_machine.screen
    assert all(map(_LOG_LINE.fullmatch, user_machine.log.splitlines()))
