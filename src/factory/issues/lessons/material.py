"""`learning/pull-N.json`: what maintainers did to an ended pull request, until it is studied."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from factory.config.paths import Paths
from factory.issues.lessons.book import read_book
from factory.issues.lessons.cleaning import without_comments, without_secrets
from factory.issues.pulls.corrections import Correction
from factory.issues.services import Services
from factory.model.pulls import OwnPull, PullComment
from factory.state.stored import load_stored, write_stored
from factory.text.hidden import visible
from factory.text.plain import excerpt
from factory.workspace.store import Store

# In characters. Of more than these, the newest go in.
_LONGEST_COMMENT = 4000
_ROOM_FOR_COMMENTS = 24_000
_LONGEST_COMMIT = 8000
_ROOM_FOR_COMMITS = 32_000
_MOST_OF_EACH = 50


@dataclass(frozen=True)
class Material:
    """All that the learner is told."""

    issue: int
    pull: int
    url: str
    state: str
    comments: tuple[PullComment, ...]
    commits: tuple[str, ...]  # each one's message and patch
    left_out: int = 0  # how many comments and commits were past the size limits
    failures: int = 0  # of the learner, so far
    outages: int = 0


def queue_for_learning(
    services: Services,
    pull: OwnPull,
    comments: Sequence[PullComment],
    commits: Sequence[Correction],
) -> None:
    """Does nothing if there is nothing to learn from, or if it has been queued before."""
    paths = services.config.paths
    # In this order, as a learner marks it as studied before it deletes the file.
    was_queued = _file(paths, pull.number).exists() or pull.number in read_book(paths).studied_pulls
    if was_queued or not (comments or commits):
        return

    texts = (_shortened(comment.text, _LONGEST_COMMENT) for comment in reversed(comments))
    fitting = zip(reversed(comments), _that_fit(texts, _ROOM_FOR_COMMENTS), strict=False)
    said = [replace(comment, text=text) for comment, text in fitting]
    shown = (_shown(services.store, commit) for commit in reversed(commits))
    done = _that_fit(shown, _ROOM_FOR_COMMITS)

    left_out = len(comments) + len(commits) - len(said) - len(done)
    material = Material(
        pull.issue, pull.number, pull.url, pull.state, (*said[::-1],), (*done[::-1],), left_out
    )
    save_material(paths, material)


def save_material(paths: Paths, material: Material) -> None:
    write_stored(_file(paths, material.pull), material, durable=True)


def delete_material(paths: Paths, material: Material) -> None:
    _file(paths, material.pull).unlink(missing_ok=True)


def waiting_material(paths: Paths, warn: Callable[[str], None]) -> list[Material]:
    """Those whose learner has failed come last."""
    files = paths.state.glob("learning/pull-*.json")
    found = [material for file in files if (material := load_stored(file, Material, warn))]
    return sorted(found, key=lambda each: (each.failures + each.outages, each.pull))


def _file(paths: Paths, pull: int) -> Path:
    return paths.state / "learning" / f"pull-{pull}.json"


def _shown(store: Store, commit: Correction) -> str:
    text = f"{visible(commit.message)}\n\n{without_comments(commit.patch(store)).strip()}"
    return _shortened(text.strip(), _LONGEST_COMMIT)


def _shortened(text: str, limit: int) -> str:
    """Only a wider excerpt is searched for secrets, so that the last cut halves none."""
    return excerpt(without_secrets(excerpt(text, 4 * limit)), limit)


def _that_fit(texts: Iterable[str], room: int) -> list[str]:
    fitting: list[str] = []
    for text in texts:
        room -= len(text)
        if room < 0 or len(fitting) == _MOST_OF_EACH:
            break
        fitting.append(text)
    return fitting
