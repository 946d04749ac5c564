"""Turns the builder's files into the round's candidate commit, and puts it through the gates."""

import os
import re

from factory.gates import GATES
from factory.gates.gate import Submission
from factory.issues.pulls.commit_message import commit_message
from factory.issues.run.context import StepContext
from factory.issues.run.model import Record, Run
from factory.issues.run.results import BuildResult, CommitResult, Interruption
from factory.issues.run.step import Evidence, StepDefinition
from factory.text.plain import excerpt, one_line
from factory.text.templates import code_list
from factory.tickets.paths import uncovered_files
from factory.workspace.checkout import Checkout
from factory.workspace.limits import too_many_files

_CONFLICT_MARKER = re.compile(r"^(<{7}|>{7}) ", re.MULTILINE)
_MOST_NAMED = 10
_MOST_KEPT = 50  # omitted paths, in the journal
_MOST_EXAMINED = 5000


def commit(context: StepContext) -> Record:
    run = context.run
    store = context.store
    if run.ends_in(BuildResult.OK) and not context.workspace.has_builders_edits(run):
        return _failure(context, None, "The worktree was deleted, and the last edits with it.")

    worktree = context.workspace.ready_worktree(run)
    tree = worktree.snapshot()
    if worktree.problems:
        return _sent_back_for(context, worktree.problems)

    omitted = _omitted_paths(context, worktree, tree)
    is_unchanged = tree == store.tree(run.candidate)
    if problem := _work_that_would_be_lost(context, worktree, omitted, is_unchanged):
        return _failure(context, None, problem)
    if is_unchanged:
        return context.record(CommitResult.UNCHANGED, commit=run.candidate, paths=omitted)

    generation = context.workspace.commands.generate(worktree)
    if context.settings.generate_command:
        tree = worktree.snapshot()
    if tree == store.tree(run.start.commit) and not worktree.problems:
        return context.record(CommitResult.EMPTY, commit=run.start.commit)
    changed = store.change(run.start.commit, tree).paths
    too_many = too_many_files(changed, context.settings.max_changed_files)  # over all its rounds
    if worktree.problems or too_many:
        return _sent_back_for(context, worktree.problems or [too_many])

    message = commit_message(context, changed)
    candidate = store.commit(tree, run.start.parents, message, public=True)
    if refusal := refusal_by_gates(context, candidate):
        return refusal
    if unresolved := _unresolved_conflicts(context, candidate):
        return _failure(context, candidate, f"Conflict markers are left in {_named(unresolved)}.")
    if not generation.passed:
        return _failure(context, candidate, generation.output)
    return context.record(CommitResult.OK, commit=candidate, paths=omitted)


def _sent_back_for(context: StepContext, problems: list[str]) -> Record:
    return _failure(context, None, f"Remove or mend this: {_named(problems)}.")


def _omitted_paths(context: StepContext, worktree: Checkout, tree: str) -> tuple[str, ...]:
    """The builder's files that `tree` leaves out. Those in the In paths come first."""
    if worktree.nested:
        nested = _named(worktree.nested)
        context.log("WARN", f"a folder that is a git repo of its own is not committed: {nested}")

    in_paths = context.completed.ticket.paths
    ignored = [*worktree.edits_in_submodules(), *worktree.ignored_paths()][:_MOST_EXAMINED]
    for path in in_paths:  # even a name that looks like junk, if the ticket asks for it
        is_written = os.path.isfile(worktree.path / path)  # noqa: PTH113 (this never raises)
        if (
            is_written
            and path not in ignored
            and context.store.git.maybe("ls-tree", tree, "--", path) == ""
        ):
            ignored.append(path)
    elsewhere = set(uncovered_files(in_paths, ignored))
    ignored.sort(key=lambda path: path in elsewhere)
    return tuple(map(one_line, [*worktree.nested, *ignored][:_MOST_KEPT]))


def _work_that_would_be_lost(
    context: StepContext, worktree: Checkout, omitted: tuple[str, ...], is_unchanged: bool
) -> str:
    """What to tell the builder. It is told each thing once, as it may be meant."""
    problem = ""
    if worktree.has_stash:
        problem = "Work is left in `git stash`, which is never committed. Apply it, or drop it."
    elif omitted and is_unchanged and context.run.candidate == context.run.start.commit:
        problem = f"Git leaves out all that you wrote, as it is ignored: {_named(list(omitted))}."
    return "" if any(record.text == problem for record in context.run.records) else problem


def refusal_by_gates(context: StepContext, commit: str) -> Record | None:
    """A record that blocks the issue, if a gate finds something in what this run has changed."""
    change = context.store.change(context.run.start.commit, commit)
    submission = Submission(change, context.settings, context.services.denied_patterns)
    for gate in GATES:
        if found := gate.check(submission):
            reason = f"{gate.reason}: {_named(found)}"
            return context.record(Interruption.REFUSED, reason, commit=commit, cause=gate.name)
    return None


def _unresolved_conflicts(context: StepContext, candidate: str) -> list[str]:
    paths = context.run.start.conflicts
    return [path for path in paths if _CONFLICT_MARKER.search(context.store.read(candidate, path))]


def _failure(context: StepContext, candidate: str | None, problem: str) -> Record:
    context.log("WARN", f"round {context.round} goes back: {problem[-300:]}")
    return context.record(CommitResult.FAIL, excerpt(problem, 12_000), commit=candidate)


def _named(items: list[str]) -> str:
    more = f" and {len(items) - _MOST_NAMED} more" if len(items) > _MOST_NAMED else ""
    return one_line(", ".join(items[:_MOST_NAMED]) + more)


def _evidence(record: Record, run: Run) -> Evidence:
    if not record.paths:
        return Evidence(None)
    why = "as they are ignored, or belong to another repo"
    return Evidence(None, to_check=f"Files left out, {why}: {code_list(record.paths, 5)}.")


STEP = StepDefinition(commit, "committing, and checking the gates", evidence=_evidence)
