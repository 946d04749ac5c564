"""Finds out from the base how the repo writes its titles and its pull requests."""

import re

from factory.issues.run.context import StepContext
from factory.text.markdown import inert_line
from factory.workspace.store import Store

# A subject such as `fix(parser)!: keep the last line`.
_CONVENTIONAL_SUBJECT = re.compile(
    r"(feat|fix|docs|chore|refactor|test|perf|build|ci|style|revert)(\([^)]*\))?!?: \S"
)
_PREFIXES = {"bug": "fix", "enhancement": "feat", "documentation": "docs", "chore": "chore"}
# The settings of commitlint, Semantic Pull Requests and Commitizen.
_CONVENTION_FILE = re.compile(r"commitlint|(^|/)semantic\.ya?ml$|^\.czrc$|^\.cz\.")
_TEMPLATE_FILE = re.compile(r"(\.github/|docs/)?pull_request_template(\.md|\.txt)?", re.IGNORECASE)
_LONGEST_TEMPLATE = 10_000


def title_for(context: StepContext) -> str:
    """The ticket's title, as a Conventional Commit if the repo writes those."""
    title = inert_line(context.completed.ticket.title, 200) or f"Issue {context.number}"
    return in_convention(context.store, context.run.start.base, title, context.completed.type or "")


def in_convention(store: Store, base: str, title: str, ticket_type: str) -> str:
    """A title or a commit's subject, with a prefix for that type if the repo writes those."""
    if (
        not title
        or _CONVENTIONAL_SUBJECT.match(title)
        or not _uses_conventional_commits(store, base)
    ):
        return title

    if title.split()[0].istitle():  # a name such as `API` keeps its capitals
        title = title[0].lower() + title[1:]
    prefix = _PREFIXES.get(ticket_type, "chore")
    return f"{prefix}: {title}"


def pull_template(context: StepContext) -> str:
    """The repo's template for pull requests. Empty if it has none."""
    base = context.run.start.base
    for path in context.store.files(base, ".github/", ".", "docs/"):
        if _TEMPLATE_FILE.fullmatch(path):
            return context.store.read(base, path).replace("\r\n", "\n")[:_LONGEST_TEMPLATE]
    return ""


def _uses_conventional_commits(store: Store, base: str) -> bool:
    subjects = store.git("log", "--no-merges", "--max-count=20", "--format=%s", base).splitlines()
    conventional = [subject for subject in subjects if _CONVENTIONAL_SUBJECT.match(subject)]
    if len(conventional) > len(subjects) / 2:
        return True
    return any(map(_CONVENTION_FILE.search, store.files(base, ".github/", ".")))
