"""Finds out, without the network, how an issue's pull requests have ended."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from factory.config.paths import Paths
from factory.issues.outcomes.tally import pull_of
from factory.issues.run.model import Run
from factory.issues.run.results import DeliverResult
from factory.model.issues import branch_for
from factory.state.events import read_named_events
from factory.state.pull_ends import PullEnd, read_pull_ends, save_pull_end
from factory.state.pulls import read_pull_state
from factory.state.stored import read_stored
from factory.trackers.local.merges import BranchWork, MergeDetector


@dataclass(frozen=True)
class _LocalDelivery:
    """What is needed here of the local tracker's `tracker.json`."""

    work: BranchWork | None = None


class PullEnds:
    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._detectors: dict[str, MergeDetector] = {}  # by base

    def of(self, issue: int, runs: Sequence[Run]) -> list[PullEnd]:
        """Oldest first."""
        folder = self._paths.issue_folder(issue)
        ends = read_pull_ends(folder)
        delivered = {pull_of(each): run for run in runs if (each := run.latest(DeliverResult.OK))}
        unknown = delivered.keys() - {end.pull for end in ends}
        if None in unknown:
            return [*ends, *self._local_merge(issue, delivered[None])]

        if still_open := read_pull_state(folder):  # perhaps reopened
            unknown.discard(still_open.pull)
            ends = [end for end in ends if end.state == "merged" or end.pull != still_open.pull]
        return [*self._logged.get(issue, []), *ends] if unknown else ends

    @cached_property
    def _logged(self) -> dict[int, list[PullEnd]]:
        """By issue. The history is all that earlier releases kept of an end."""
        ends = defaultdict(list)
        for entry in read_named_events(self._paths, ("merged", "closed")):
            state, number = entry.get("event"), entry.get("number")
            if state in ("merged", "closed") and isinstance(number, int):
                ends[number].append(PullEnd(entry.get("pull"), state, str(entry.get("at"))))
        return ends

    def _local_merge(self, issue: int, run: Run) -> list[PullEnd]:
        """A merge that is found is saved, as finding it takes several git commands."""
        base = run.start.target
        if base not in self._detectors:
            self._detectors[base] = MergeDetector(self._paths.clone, base)
            self._detectors[base].read_branches()
        detector = self._detectors[base]

        folder = self._paths.issue_folder(issue)
        delivery = read_stored(folder / "tracker.json", _LocalDelivery) or _LocalDelivery()
        present = detector.work_on(branch_for(issue))
        if not (detector.is_merged(delivery.work) or detector.is_merged(present)):
            return []

        person_committed = present.commit != run.candidate if present else None
        end = PullEnd(None, "merged", person_committed=person_committed, changes_requested=False)
        with suppress(OSError):
            save_pull_end(folder, end)
        return [end]
