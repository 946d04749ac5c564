"""The checks on a pull request's head as they are now, and running failed jobs again."""

import pytest

from factory.model.errors import TemporaryError
from factory.model.issues import PullText
from factory.trackers.protocol import FULL_POLL_INTERVAL
from tests.github.test_own_pulls import polled

HEAD = "loop/issue-1"


@pytest.fixture(autouse=True, params=["check runs", "Actions runs only"])
def pull(request, fake_github, tracker):
    fake_github.checks_api = request.param == "check runs"
    fake_github.rerun_ends = None
    fake_github.add_issue("A title")
    fake_github.commit(HEAD, {"new.txt": "text"})
    tracker.ensure_pull(1, PullText(HEAD, "main", "A title", "Closes #1"))
    fake_github.check(HEAD, "tests", "failure")


def checks(pull):
    return [check.name for check in pull.failed_checks], pull.failing_checks, pull.running_checks


def test_a_failure_shows_while_others_run_and_where_the_base_fails_too(fake_github, tracker):
    fake_github.check(HEAD, "lint", None)
    fake_github.check("main", "tests", "failure")
    assert not tracker.own_pulls()[1].checks_known
    assert checks(polled(fake_github, tracker)) == ([], ("tests",), ("lint",))
    fake_github.check(HEAD, "lint", "success")
    assert checks(polled(fake_github, tracker, 4)) == ([], ("tests",), ())
    assert tracker.own_pulls()[1].checks_known


@pytest.mark.parametrize("path", ["/check-runs|/actions/runs", "/status"])
def test_checks_that_cannot_be_read_are_not_known(fake_github, tracker, path):
    fake_github.faults.inject("403", path, times=None)
    assert not polled(fake_github, tracker).checks_known


@pytest.mark.parametrize("ending", ["success", "failure"])
def test_a_job_is_run_again_once_and_its_end_is_noticed(fake_github, tracker, build, ending):
    assert tracker.rerun_failed(polled(fake_github, tracker).failed_checks)
    assert checks(tracker.own_pulls()[1]) == ([], (), ("tests",))
    assert checks(polled(fake_github, tracker, 20)) == ([], (), ("tests",))

    fake_github.check(HEAD, "tests", ending)
    pull = polled(fake_github, tracker, 2)
    failed = ["tests"] * (ending == "failure")
    assert checks(pull) == (failed, tuple(failed), ())
    assert not build().rerun_failed(pull.failed_checks)
    assert fake_github.reruns == ["tests"]


def test_the_old_failure_stays_hidden_while_github_still_lists_it(
    fake_github, tracker, monkeypatch
):
    failed = polled(fake_github, tracker).failed_checks
    monkeypatch.setattr(fake_github, "rerun", lambda commit: None)
    assert tracker.rerun_failed(failed)
    assert not tracker.rerun_failed(failed)
    fake_github.commit("release", {"other.txt": "text"})
    fake_github.retarget(2, "release")
    assert checks(polled(fake_github, tracker, FULL_POLL_INTERVAL)) == ([], (), ("tests",))


def test_a_job_that_keeps_its_id_is_seen_to_end(fake_github, tracker, monkeypatch):
    job = fake_github.check(HEAD, "tests", "failure")
    monkeypatch.setattr(fake_github, "rerun", lambda commit: setattr(job, "conclusion", "success"))
    assert tracker.rerun_failed(polled(fake_github, tracker).failed_checks)
    assert checks(polled(fake_github, tracker)) == ([], (), ())


def test_a_lost_reply_does_not_hide_that_it_runs_again(fake_github, tracker):
    failed = polled(fake_github, tracker).failed_checks
    fake_github.faults.inject("lost", "rerun")
    with pytest.raises(TemporaryError):
        tracker.rerun_failed(failed)
    assert tracker.rerun_failed(failed)
    assert (fake_github.reruns, tracker.own_pulls()[1].failed_checks) == (["tests"], ())


def test_a_job_that_a_person_has_run_again_is_awaited(fake_github, tracker):
    failed = polled(fake_github, tracker).failed_checks
    fake_github.rerun(HEAD)
    assert not tracker.rerun_failed(failed)
    assert (fake_github.reruns, tracker.own_pulls()[1].failed_checks) == (["tests"], ())


@pytest.mark.parametrize("obstacle", ["token", "no job", "namesake"])
def test_what_cannot_be_run_again_stays_failed(fake_github, tracker, obstacle):
    fake_github.may_rerun = obstacle != "token"
    if obstacle == "no job":
        fake_github.check(HEAD, "tests", "success")
        fake_github.check(HEAD, "deploy", "failure", kind="status")
    if obstacle == "namesake":
        fake_github.check(HEAD, "tests", "failure", beside=True)
    assert not tracker.rerun_failed(polled(fake_github, tracker).failed_checks)
    assert polled(fake_github, tracker).failed_checks
    assert not fake_github.reruns


def test_a_cancelled_check_is_named_but_is_no_failure_to_mend(fake_github, tracker):
    fake_github.check(HEAD, "tests", "cancelled")
    to_mend, [named], running = checks(polled(fake_github, tracker, 4))
    assert named in ("tests (cancelled)", "CI (cancelled)")
    assert not to_mend and not running


def test_a_request_for_changes_stands_until_its_writer_approves(fake_github, tracker):
    fake_github.review(2, "CHANGES_REQUESTED", "Not so")
    assert len(polled(fake_github, tracker).changes_requested_by) == 1
    fake_github.review(2, "APPROVED", "Fine")
    assert polled(fake_github, tracker).changes_requested_by == ()
