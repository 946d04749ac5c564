"""Finds the commits that people have put on one of the loop's branches."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from factory.issues.pulls.commit_message import RUN_TRAILER
from factory.issues.run.model import Run, StartPoint
from factory.issues.run.results import Step
from factory.workspace.store import Store

_MOST_COMMITS = 500
_BOT = re.compile(r"(?i)\[bot\]|<(actions?|github-actions)@github\.com>|\+copilot@")
_TRAILER = re.compile(rf"(?m)^{RUN_TRAILER}: (\S+)$")
_PATCH = ("--patch", "--find-renames", "--no-color", "--no-ext-diff", "--no-textconv")


@dataclass(frozen=True)
class Correction:
    """A person's commit."""

    commit: str
    message: str  # empty if it is still the loop's own
    amends: str = ""  # the loop's commit that it replaces

    def patch(self, store: Store) -> str:
        """For a merge, only how its conflicts were resolved."""
        if self.amends:
            command = ["diff-tree", "-r", *_PATCH, self.amends]
        else:
            command = ["log", "-1", "--format=", "--remerge-diff", "--no-show-signature", *_PATCH]
        return store.git.maybe(*command, self.commit, "--") or ""


@dataclass(frozen=True)
class _Commit:
    id: str
    parents: list[str]
    author: str
    message: str

    @property
    def run_ids(self) -> list[str]:
        return _TRAILER.findall(self.message)


def corrections(
    store: Store, head: str, runs: Sequence[Run], base: str, earlier_heads: Collection[str]
) -> list[Correction]:
    """Oldest first. `earlier_heads` are those of the issue's earlier pull requests."""
    records = [record for run in runs for record in run.records]
    starts = [record.start for record in records if record.start]
    own = {start.commit for start in starts if start.commit != start.head}
    own |= {record.commit for record in records if record.step is Step.COMMIT and record.commit}

    found = []
    for commit in reversed(_on_the_branch(store, head, runs, starts, base, earlier_heads)):
        if commit.id in own or _BOT.search(commit.author):
            continue
        correction = Correction(commit.id, commit.message)
        if commit.run_ids:
            if original := _amended(store, commit, runs):
                found.append(Correction(commit.id, "", original))
        elif len(commit.parents) < 2 or correction.patch(store).strip():
            found.append(correction)
    return found


def _on_the_branch(
    store: Store,
    head: str,
    runs: Sequence[Run],
    starts: Sequence[StartPoint],
    base: str,
    earlier_heads: Collection[str],
) -> list[_Commit]:
    """The branch's own commits, newest first. Once it is merged, the base has them too."""
    restarts = [start.commit for start in starts if start.restores]
    before = {*(start.base for start in starts), *restarts, *earlier_heads} - {head}
    commits = _log(store, head, before)

    run_ids = {run.id for run in runs}
    ours = [place for place, commit in enumerate(commits) if run_ids.intersection(commit.run_ids)]
    if not ours:  # a person has replaced the branch
        return _log(store, head, {*before, base}) or commits[:1]

    # After a rebase, what lies under the loop's first commit is the base's.
    under = commits[ours[-1] + 1 :]
    heads = {start.head for start in starts if start.head}
    were_there = bool(under) and any(store.contains(each, under[0].id) for each in heads)
    return commits if were_there else commits[: ours[-1] + 1]


def _log(store: Store, head: str, without: Collection[str]) -> list[_Commit]:
    options = ("-z", "--first-parent", "--ignore-missing", "--no-show-signature")
    layout = "--format=%H%n%P%n%an <%ae>%n%B"
    listing = store.git("log", *options, f"-{_MOST_COMMITS}", layout, head, "--not", *without, "--")
    commits = []
    for entry in filter(None, listing.split("\0")):
        id, parents, author, message = entry.split("\n", 3)
        commits.append(_Commit(id, parents.split(), author, message.strip()))
    return commits


def _amended(store: Store, commit: _Commit, runs: Sequence[Run]) -> str:
    """The loop's commit whose files a person has changed in place, if this is such a copy."""
    for run in runs:
        if run.id in commit.run_ids and run.has_started and store.has(run.candidate):
            is_in_place = list(run.start.parents) == commit.parents
            if is_in_place and store.tree(run.candidate) != store.tree(commit.id):
                return run.candidate
    return ""
