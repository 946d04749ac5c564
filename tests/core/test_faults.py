"""Whose fault a failure is."""

import errno
from datetime import UTC, datetime, timedelta

import pytest

from factory.engine.faults import TRIES, FailureStreak, Fault, FaultLog, whose_fault
from factory.engine.outages import Attempt, Outages
from factory.model.errors import PermanentError, TemporaryError, UsageError
from factory.workspace.git import GitError
from factory.workspace.git_errors import fetch_error, push_error
from tests.standin import refusals

FAULT_OF_PUSH = {
    "push-protection": Fault.TICKET,
    "large-file": Fault.TICKET,
    "413": Fault.TICKET,
    "ruleset-creation": Fault.UNKNOWN,
    "ruleset-signatures": Fault.UNKNOWN,
    "ruleset-pull-request": Fault.UNKNOWN,
    "workflow-token": Fault.UNKNOWN,
    "workflow-app": Fault.UNKNOWN,
    "workflow-oauth": Fault.UNKNOWN,
    "forbidden": Fault.UNKNOWN,
    "workflow-timeout": Fault.PASSING,
    "expired-token": Fault.MACHINE,
}


def failed_push(stderr):
    return push_error(GitError("push", 1, "", stderr), "loop/issue-1")


@pytest.mark.parametrize("name", FAULT_OF_PUSH)
def test_githubs_refusals_of_a_push(name):
    assert whose_fault(failed_push(refusals.PUSHES[name].stderr())) is FAULT_OF_PUSH[name]


def test_a_long_refusal_is_quoted_at_both_ends():
    message = str(failed_push(refusals.PUSH_PROTECTION.stderr() * 3))

    assert "GH013" in message
    assert message.endswith("app.git'")


@pytest.mark.parametrize(
    ("error", "fault"),
    [
        (failed_push("fatal: unable to access 'x': Could not resolve host"), Fault.PASSING),
        (failed_push("something that nobody has seen yet"), Fault.UNKNOWN),
        (failed_push("error: object file objects/ab/cd is empty"), Fault.STORE),
        (fetch_error(GitError("fetch", 1, "", "remote: bad object abc")), Fault.PASSING),
        (fetch_error(GitError("fetch", 1, "", refusals.EXPIRED_TOKEN_NO_PROMPT)), Fault.MACHINE),
        (GitError("write-tree", 1, "", "fatal: No space left on device"), Fault.MACHINE),
        (OSError(errno.EDQUOT, "Disk quota exceeded"), Fault.MACHINE),
        (OSError(errno.EIO, "Input/output error"), Fault.UNKNOWN),
        (UsageError("origin has no branch 'main'"), Fault.MACHINE),
        (ZeroDivisionError(), Fault.TICKET),
    ],
)
def test_other_failures(error, fault):
    assert whose_fault(error) is fault


def keeps_trying(log, job, error):
    """Fails one job's push until the verdict is due."""
    streak = FailureStreak(log, job, "push")
    return all(streak.add(error, now=1) for _ in range(TRIES))


def test_a_lasting_refusal_is_the_first_tickets_fault_and_then_the_repos():
    log = FaultLog()

    assert not keeps_trying(log, "#1", PermanentError("loop/issue-1 at 4f0c1d7 is refused"))
    assert log.pauses == []
    assert keeps_trying(log, "#2", PermanentError("loop/issue-2 at 9d2f6c1 is refused"))
    assert "is refused" in log.pauses[0].reason


def test_two_refusals_are_not_the_repos_fault_if_they_differ_or_a_push_came_between():
    log = FaultLog()
    assert not keeps_trying(log, "#1", PermanentError("one thing"))
    assert not keeps_trying(log, "#2", PermanentError("another thing"))
    log.note_success("push")
    assert not keeps_trying(log, "#3", PermanentError("another thing"))


def test_a_passing_fault_becomes_a_pause_after_ten_minutes_which_ends_with_it():
    log = FaultLog()
    streak = FailureStreak(log, "#1", "push")

    for second in (1, 300, 600):
        assert streak.add(TemporaryError("offline"), now=second)
    assert log.pauses == []
    assert streak.add(TemporaryError("offline"), now=601)
    assert log.pauses[0].needs_person_since is None  # so `--drain` waits it out
    streak.end(succeeded=True)
    assert log.pauses == []


def minute(number):
    return datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=number)


@pytest.mark.parametrize(
    ("between", "gives_up"),
    [
        (lambda outages: None, True),
        (lambda outages: outages.note_success(Attempt("#3", "build", minute(5))), True),
        (lambda outages: outages.note_success(Attempt("#3", "review", minute(5))), False),
        (
            lambda outages: outages.note_outage(Attempt("#3", "plan", minute(5)), minute(5), ""),
            False,
        ),
    ],
    ids=["nothing", "a build", "a review", "an outage"],
)
def test_a_reviewers_crashes_last_until_a_review_or_an_outage(between, gives_up):
    outages = Outages()
    outages.note_crashes(Attempt("#1", "review", minute(0)), minute(0), "it crashes")
    between(outages)
    outages.note_crashes(Attempt("#2", "review", minute(9)), minute(9), "it crashes")

    patience = timedelta(minutes=10)
    assert outages.pause(minute(9)).reason == "it crashes"
    assert not outages.lasting_crashes(minute(9), patience)
    assert bool(outages.lasting_crashes(minute(10), patience)) == gives_up


def test_an_agents_outage_is_waited_out_however_long_it_lasts():
    outages = Outages()
    for at in map(minute, range(0, 120, 15)):
        outages.note_outage(Attempt("#1", "build", at), at, "overloaded")
        assert outages.pause(at)
        assert not outages.lasting_crashes(at, timedelta(minutes=10))
