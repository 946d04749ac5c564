"""Runs failed Actions jobs again, once."""

from collections.abc import Callable, Sequence
from functools import partial

from factory.model.errors import PermanentError
from factory.model.pulls import FailedCheck
from factory.trackers.github.api import PAGE, Api
from factory.trackers.github.ci import JOBS, RUNS, CiRun, job_id


class Reruns:
    """Starts second attempts. `on_rerun` is told of each failure that a new attempt replaces."""

    def __init__(self, api: Api, on_rerun: Callable[[Sequence[FailedCheck]], None]) -> None:
        self._api = api
        self._on_rerun = on_rerun
        self._started: set[int] = set()  # workflow runs, as GitHub's lists may lag
        self._unconfirmed: set[int] = set()  # those whose request got no answer

    def start(self, checks: Sequence[FailedCheck]) -> bool:
        """Returns True if it has started any."""
        jobs = [check for check in checks if job_id(check) and check.commit]
        started = False
        for commit in {job.commit for job in jobs}:
            url = self._api.url("actions", "runs", head_sha=commit, per_page=PAGE)
            for run in self._list(RUNS, url):
                started |= self._start_run(run, jobs)
        return started

    def _start_run(self, run: CiRun, checks: Sequence[FailedCheck]) -> bool:
        is_repeated = (run.run_attempt or 1) > 1
        if run.conclusion == "success" and not is_repeated:
            return False
        url = self._api.url("actions", "runs", run.id, "jobs", filter="all", per_page=PAGE)
        jobs = self._list(JOBS, url)
        ids = {job.id for job in jobs}
        failed = [check for check in checks if job_id(check) in ids]
        if not failed:
            return False

        names = [job.name for job in jobs]
        has_namesakes = any(names.count(check.name) > 1 for check in failed)
        if is_repeated or has_namesakes or run.id in self._started:
            # A person or another loop may have run it again since the watch last looked.
            self._on_rerun([check for check in failed if _is_outdated(check, run, jobs)])
            is_ours = run.id in self._unconfirmed
            self._unconfirmed.discard(run.id)
            return is_ours
        if not self._request(run):
            return False
        self._on_rerun(failed)
        return True

    def _request(self, run: CiRun) -> bool:
        url = self._api.url("actions", "runs", run.id, "rerun-failed-jobs")
        self._unconfirmed.add(run.id)
        try:
            self._api.confirming_refusal(partial(self._api.write, object, "POST", url, {}))
            self._started.add(run.id)
        except PermanentError:  # the token may not, or the run is too old or has not ended
            pass
        self._unconfirmed.discard(run.id)
        return run.id in self._started

    def _list(self, shape: type[list[CiRun]], url: str) -> list[CiRun]:
        """Returns nothing if the token may not read it."""
        try:
            return self._api.confirming_refusal(lambda: list(self._api.get_all(shape, url)))
        except PermanentError:
            return []


def _is_outdated(check: FailedCheck, run: CiRun, jobs: Sequence[CiRun]) -> bool:
    """True if the job failed in an earlier attempt than the run's latest."""
    job = next(job for job in jobs if job.id == job_id(check))
    return job.run_attempt is not None and job.run_attempt < (run.run_attempt or 1)
