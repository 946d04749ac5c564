"""`lessons.json`: what the loop has learned. Any process may read or change it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime

from filelock import FileLock

from factory.config.load import Config
from factory.config.paths import Paths
from factory.issues.lessons.wording import say_the_same
from factory.model.errors import UsageError
from factory.state.stored import load_stored, read_stored, write_stored

MOST_IN_PROMPTS = 20
_FILE = "lessons.json"

Warn = Callable[[str], None]


@dataclass(frozen=True)
class LessonSource:
    """The pull request that taught a lesson."""

    issue: int
    pull: int
    url: str
    at: datetime  # when the loop learned from it


@dataclass
class Lesson:
    id: int
    text: str
    sources: list[LessonSource]  # oldest first
    other_wordings: list[str] = field(default_factory=list)  # those that were merged into it
    is_dropped: bool = False  # it stays here, so that it is not learned again

    def says(self, text: str) -> bool:
        return any(say_the_same(text, each) for each in (self.text, *self.other_wordings))


@dataclass
class Book:
    lessons: list[Lesson] = field(default_factory=list)  # oldest first
    studied_pulls: list[int] = field(default_factory=list)  # none of them gets another run

    @property
    def kept(self) -> list[Lesson]:
        return [lesson for lesson in self.lessons if not lesson.is_dropped]

    @property
    def for_prompts(self) -> list[Lesson]:
        """The newest half of the limit, and of the others those that were taught most often."""
        newest_first = sorted(self.kept, key=_when_last_taught, reverse=True)
        half = MOST_IN_PROMPTS // 2
        older = sorted(newest_first[half:], key=lambda lesson: -len(lesson.sources))
        chosen = [*newest_first[:half], *older][:MOST_IN_PROMPTS]
        return sorted(chosen, key=_when_last_taught)

    def add(self, text: str, source: LessonSource) -> Lesson | None:
        """Returns the lesson if it is a new one."""
        similar = [lesson for lesson in self.lessons if lesson.says(text)]
        if not similar:
            id = max((lesson.id for lesson in self.lessons), default=0) + 1
            self.lessons.append(Lesson(id, text, [source]))
            return self.lessons[-1]

        known = similar[0]
        if source not in known.sources:
            known.sources.append(source)
        if text not in (known.text, *known.other_wordings):
            known.other_wordings.append(text)
        return None


def read_book(paths: Paths) -> Book:
    """It changes nothing, and gives an empty book for a damaged file."""
    return read_stored(paths.state / _FILE, Book) or Book()


def lessons_for_prompts(config: Config) -> tuple[str, ...]:
    if not config.settings.learn:
        return ()
    return tuple(lesson.text for lesson in read_book(config.paths).for_prompts)


def add_lessons(
    paths: Paths, texts: Sequence[str], source: LessonSource, warn: Warn
) -> list[Lesson]:
    """One write saves them, and that the pull request is done with. Returns the new ones."""
    with _editing(paths, warn) as book:
        if source.pull in book.studied_pulls:
            return []
        book.studied_pulls.append(source.pull)
        return [lesson for text in texts if (lesson := book.add(text, source))]


def drop_lesson(paths: Paths, given_id: str, warn: Warn) -> Lesson:
    """Raises UsageError if there is no such lesson."""
    if (paths.state / _FILE).exists():
        with _editing(paths, warn) as book:
            for lesson in book.lessons:
                if str(lesson.id) == given_id.strip():
                    lesson.is_dropped = True
                    return lesson
    raise UsageError(
        f"there is no lesson {given_id!r}: `loop lessons{paths.project_flag}` lists their IDs"
    )


@contextmanager
def _editing(paths: Paths, warn: Warn) -> Iterator[Book]:
    file = paths.state / _FILE
    with FileLock(paths.state / f"{_FILE}.lock"):
        book = load_stored(file, Book, warn) or Book()
        yield book
        write_stored(file, book, durable=True)


def _when_last_taught(lesson: Lesson) -> tuple[float, int]:
    return lesson.sources[-1].at.timestamp(), lesson.id
