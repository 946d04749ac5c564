"""The lessons as `loop lessons` and the report show them."""

from datetime import datetime
from typing import Any

from factory.config.load import Config
from factory.config.paths import Paths
from factory.issues.lessons.book import Lesson, read_book
from factory.model.clock import iso
from factory.text.plain import one_line


def new_lessons(paths: Paths, since: datetime) -> list[Lesson]:
    """Those first learned since then, oldest first. Their text is an agent's: escape it."""
    return [lesson for lesson in read_book(paths).kept if lesson.sources[0].at >= since]


def lesson_rows(config: Config) -> list[dict[str, Any]]:
    """As `loop lessons --json` lists them."""
    book = read_book(config.paths)
    in_prompts = book.for_prompts if config.settings.learn else []
    return [
        {
            "id": lesson.id,
            "text": lesson.text,
            "in_prompts": lesson in in_prompts,
            "sources": [{**vars(source), "at": iso(source.at)} for source in lesson.sources],
        }
        for lesson in book.kept
    ]


def lesson_lines(config: Config) -> list[str]:
    lines = []
    for row in lesson_rows(config):
        note = "" if row["in_prompts"] else " (not in prompts)"
        lines.append(f"{row['id']:>3}  {one_line(row['text'])}{note}")
        for source in row["sources"]:
            lines.append(f"     from #{source['issue']}, {one_line(source['url'])}")
    lines = lines or ["No lessons yet."]
    if not config.settings.learn:
        lines.append('Nothing is learned or given to agents without "learn": true in loop.json.')
    return lines
