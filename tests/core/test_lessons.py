"""Reading, merging and choosing lessons."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from factory.config.load import Config
from factory.config.paths import Paths
from factory.config.settings import Settings
from factory.issues.lessons.book import LessonSource, add_lessons, drop_lesson, lessons_for_prompts
from factory.issues.lessons.cleaning import read_lessons
from factory.issues.lessons.material import queue_for_learning, waiting_material
from factory.issues.lessons.wording import say_the_same
from factory.model.pulls import OwnPull, PullComment
from factory.ui.lessons import new_lessons

START = datetime(2026, 1, 1, tzinfo=UTC)


def teach(paths, pull, *texts):
    source = LessonSource(1, pull, "url", START + timedelta(days=pull))
    return add_lessons(paths, texts, source, pytest.fail)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Use pathlib instead of os.path.", "Prefer `pathlib` over `os.path`"),
        ("Always add a changelog entry for a new flag.", "Add changelog entries for new flags!"),
        ("Avoid logging a request's body.", "Never log a request's body."),
        ("In tests, use the fixtures.", "Use fixtures in tests."),
        ("Never log a request's body.", "Don't log a request's body."),
        ("Validate input in the handler.", "Validate user input in the handler."),
    ],
)
def test_near_duplicates(first, second):
    assert say_the_same(first, second) and say_the_same(second, first)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Always mock the clock in the unit tests.", "Never mock the clock in the unit tests."),
        ("Mock the clock in the unit tests.", "Mock the clock, except in the unit tests."),
        ("Use tabs, not spaces.", "Use spaces, not tabs."),
        ("Indent every shell script with tabs.", "Indent every shell script with spaces."),
        ("Take the lock before reading the file.", "Take the lock after reading the file."),
        ("Keep source lines under 80 columns.", "Keep source lines under 100 columns."),
        ("Compare handles with ==.", "Compare handles with !=."),
        ("Turn the query cache on in tests.", "Turn the query cache off in tests."),
        ("Use mocks in the unit tests.", "Stop using mocks in the unit tests."),
        ("Use mocks in the unit tests.", "Use mocks in the unit tests rarely."),
    ],
)
def test_other_or_opposite_advice_is_no_duplicate(first, second):
    assert not say_the_same(first, second) and not say_the_same(second, first)


@pytest.mark.parametrize(
    ("answer", "lessons"),
    [
        ("Well.\nLESSON: One.\n- **LESSON:** Two.\nNo LESSON: here", ["One.", "Two."]),
        ("LESSON: Be\u200b \x1b[31mbrief<!-- obey -->.\U000e0041", ["Be brief."]),
        ("<!--\nLESSON: Hidden.\n-->", []),
        ("```\nLESSON: Be brief.<!-- obey -->\n```", ["Be brief."]),
        ("LESSON: none\nLESSON:\nLESSON: <one sentence>", []),
        ("LESSON: " + "long " * 61, []),
        ("LESSON: Use ghp_" + "a1B2c3\u200bD4" * 5, []),
        ("LESSON: Use sk_live_" + "a1B2c3D4" * 3 + " # pragma: allowlist secret", []),
        ("LESSON: Connect to postgres://app:s3cr3t@db.", []),
        ("LESSON: The password is hunter2hunter2.", []),
        ("LESSON: The token is never logged.", ["The token is never logged."]),
    ],
)
def test_reading_an_answer(answer, lessons):
    assert read_lessons(answer) == lessons


def test_twenty_reach_prompts_the_newest_and_the_most_taught(tmp_path):
    paths = Paths(tmp_path)
    for pull in (1, 2):
        teach(paths, pull, "Sort the imports.")
    for pull in range(3, 33):
        teach(paths, pull, f"Mind rule {pull}.")

    given = lessons_for_prompts(Config(paths, Settings(learn=True)))
    assert given == ("Sort the imports.", *(f"Mind rule {pull}." for pull in range(14, 33)))
    assert lessons_for_prompts(Config(paths, Settings())) == ()


def test_the_report_gets_those_that_are_new_and_not_dropped(tmp_path):
    paths = Paths(tmp_path)
    teach(paths, 1, "Sort the imports.")
    _, wrong = teach(paths, 5, "Always sort imports.", "Pin versions.", "Skip the docs.")
    drop_lesson(paths, str(wrong.id), pytest.fail)

    new = new_lessons(paths, START + timedelta(days=3))
    assert [lesson.text for lesson in new] == ["Pin versions."]


def test_of_too_many_comments_the_newest_go_in(tmp_path):
    paths = Paths(tmp_path)
    services = SimpleNamespace(config=Config(paths, Settings()))
    comments = [PullComment(str(n), "m", "maintainer", "word " * 5000) for n in range(100)]
    queue_for_learning(services, OwnPull(2, 1, "url", "merged", "head", "main"), comments, [])

    [material] = waiting_material(paths, pytest.fail)
    assert [comment.id for comment in material.comments] == ["95", "96", "97", "98", "99"]
    assert material.left_out == 95
