"""Chooses the commit that a run builds on."""

from factory.gates.lockfiles import lockfiles
from factory.issues.pulls.conventions import in_convention
from factory.issues.pulls.stack import Target
from factory.issues.run.causes import BlockCause
from factory.issues.run.context import StepContext
from factory.issues.run.model import Record, Run, StartPoint
from factory.issues.run.results import Interruption
from factory.issues.services import Services


def find_start_point(context: StepContext, target: Target, discard: str | None) -> StartPoint:
    """The target's tip or, if the issue's branch is on the remote, that with the target merged in.

    If the branch's head is the commit to `discard`, the run starts from the target's files again.
    """
    store = context.store
    head = store.tip(context.branch)
    base = target.tip
    if head is None or store.contains(base, head):
        return StartPoint(base, base, (base,), target.branch, head)

    is_up_to_date = store.contains(head, base)
    if head == discard:
        # A new commit goes on top, so that no push has to be forced.
        parents = [head] if is_up_to_date else [head, base]
        subject = in_convention(store, base, f"Start again from {target.branch}", "chore")
        message = f"{subject}\n\nThe earlier pull request has ended, so this restores the files.\n"
        commit = store.commit(store.tree(base), parents, message, public=True)
        return StartPoint(commit, base, (commit,), target.branch, head, restores=True)
    if is_up_to_date:
        has_work = store.tree(head) != store.tree(base)
        return StartPoint(head, base, (head,), target.branch, head, has_work=has_work)

    merged = store.merge(head, base, already_merged=target.merged_commits)
    message = f"Merge {target.branch} into {context.branch}\n\nThe work goes on from its tip.\n"
    commit = store.commit(merged.tree, [head, base], message, public=True)
    if merged.conflicts:
        return StartPoint(commit, base, (head, base), target.branch, head, merged.conflicts)
    has_work = merged.tree != store.tree(base)
    return StartPoint(commit, base, (commit,), target.branch, head, has_work=has_work)


def refusal_for_lockfiles(context: StepContext, start: StartPoint) -> Record | None:
    """A record that blocks the issue, if a lockfile has a conflict. No agent may resolve that."""
    paths = ", ".join(lockfiles(start.conflicts))
    if not paths:
        return None
    reason = f"{context.branch} has a conflict in {paths}, and a lockfile is a person's to resolve"
    return context.record(Interruption.REFUSED, reason, cause=BlockCause.CONFLICT)


def withdrawn_commits(services: Services, number: int, run: Run, commit: str) -> list[str]:
    """The remote's commits under `commit` that were no longer on the remote at the last fetch.

    A person removed them on purpose, perhaps with a private file. No push may bring them back.
    """
    store = services.store
    starts = [record.start for record in run.records if record.start]
    built_on = {each for start in starts for each in (start.base, start.head) if each}
    # Another issue's branch does not count: it may only have been pushed before the removal.
    branches = (services.config.settings.base, run.start.target, services.branch_for(number))
    tips = {tip for branch in branches if (tip := store.tip(branch))}
    gone = [
        each
        for each in sorted(built_on - tips)
        if not any(store.contains(tip, each) for tip in tips)
    ]
    return [each for each in gone if store.contains(commit, each)]
