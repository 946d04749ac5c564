"""Lists the loop's open pull requests. On the local tracker, those are the delivered branches."""

from dataclasses import dataclass

from factory.issues.run.journal import read_runs
from factory.issues.run.model import latest_in
from factory.issues.run.results import DeliverResult
from factory.issues.services import Services
from factory.model.issues import Ref, issue_of_branch


@dataclass(frozen=True)
class OpenPull:
    issue: int
    head: str
    number: int | None = None  # None on a tracker without pull requests
    parent: int | None = None  # the issue on whose branch it is stacked


def open_pulls(services: Services) -> dict[int, OpenPull]:
    """Those on their way to the base, by issue. It makes no request."""
    tracker = services.tracker
    if not tracker.is_hosted:
        return _delivered_branches(services)

    pulls = {}
    for issue, pull in tracker.own_pulls().items():
        parent = issue_of_branch(pull.base)
        if pull.state == "open" and (parent or pull.base == services.config.settings.base):
            pulls[issue] = OpenPull(issue, pull.head, pull.number, parent)
    # One whose parent has ended must be restacked first.
    while orphans := [n for n, pull in pulls.items() if pull.parent and pull.parent not in pulls]:
        pulls = {issue: pull for issue, pull in pulls.items() if issue not in orphans}
    return pulls


def issues_with_open_pulls(services: Services) -> set[int]:
    """Whichever branch they target."""
    tracker = services.tracker
    if not tracker.is_hosted:
        return set(_delivered_branches(services))
    return {issue for issue, pull in tracker.own_pulls().items() if pull.state == "open"}


def _delivered_branches(services: Services) -> dict[int, OpenPull]:
    pulls = {}
    for branch, head in services.store.tips().items():
        issue = issue_of_branch(branch)
        if issue and services.tracker.dependency(Ref(issue)).state == "open":
            runs = read_runs(services.config.paths, issue)
            if latest_in(runs[-1:], DeliverResult.OK):
                pulls[issue] = OpenPull(issue, head)
    return pulls
