"""Following the loop's own pull requests: their state, what people say, and their checks."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from factory.model.errors import TemporaryError
from factory.model.issues import PullText
from factory.text.markers import marked
from factory.trackers.github import ci, optional
from factory.trackers.github.job_log import LONGEST, log_excerpt
from factory.trackers.protocol import FULL_POLL_INTERVAL

TEXT = PullText("loop/issue-1", "main", "A title", "Closes #1")


@pytest.fixture(autouse=True)
def one_second(fake_github):
    """Everything happens within one second, unless a test moves the clock."""
    fake_github.clock = lambda: 1_800_000_000
    fake_github.add_issue("A title", labels=["loop-ready"])
    fake_github.commit(TEXT.head, {"new.txt": "text"})


@pytest.fixture
def number(tracker):
    tracker.refresh()
    return tracker.ensure_pull(1, TEXT).number


def polled(fake_github, tracker, polls=1):
    """Polls, and returns the loop's view of issue 1's pull request."""
    for _ in range(polls):
        fake_github.tick()
        tracker.refresh()
    return tracker.own_pulls()[1]


def failing(fake_github, tracker, polls=FULL_POLL_INTERVAL):
    return [check.name for check in polled(fake_github, tracker, polls).failed_checks]


@pytest.mark.parametrize("login", ["operator", "app[bot]"])
def test_only_our_users_pull_requests_from_this_repos_loop_branches_count(
    fake_github, build, monkeypatch, login
):
    monkeypatch.setenv("GH_TOKEN", fake_github.add_user(login))
    for head, by in (
        ("loop/issue-7", "maintainer"),
        ("stranger:loop/issue-8", login),
        ("topic", login),
    ):
        fake_github.commit(head, {"a": "b"})
        fake_github.add_pull(head, by=by)
    ours = fake_github.add_pull(TEXT.head, by=login)
    for _ in range(100):
        fake_github.add_issue("Newer")
    tracker = build()
    tracker.connect()
    assert (polled(fake_github, tracker).number, list(tracker.own_pulls())) == (ours, [1])


def test_a_closed_pull_request_stays_until_it_is_forgotten(fake_github, tracker, number, build):
    assert tracker.own_pulls()[1].state == "open"
    assert tracker.own_pulls()[1].head == fake_github.tip(TEXT.head)
    fake_github.commit("parent", {})
    for _ in range(2):
        tracker.ensure_pull_base(number, "parent")
    assert (tracker.own_pulls()[1].base, len(fake_github.log.writes)) == ("parent", 2)
    fake_github.delete_branch("parent")
    assert polled(fake_github, tracker, FULL_POLL_INTERVAL).state == "closed"
    anew = tracker.ensure_pull(1, TEXT).number
    tracker.follow_pull(number)
    assert tracker.own_pulls()[1].number == anew
    fake_github.merge(anew, "squash")
    assert polled(fake_github, tracker).state == "merged"
    tracker.forget_pull(1)
    tracker.refresh()
    assert not tracker.own_pulls()
    tracker.follow_pull(anew)
    assert tracker.own_pulls()[1].state == "merged"


def test_our_push_shows_at_once_although_the_pull_request_lags(fake_github, tracker, number):
    fake_github.check(TEXT.head, "tests", "failure")
    assert failing(fake_github, tracker, 1) == ["tests"]
    pushed = fake_github.store.commit(TEXT.head, {"new.txt": "mended"}, "Mend", "main")
    tracker.ensure_pull(1, replace(TEXT, body="Newer"))
    for pull in (tracker.own_pulls()[1], polled(fake_github, tracker)):
        assert (pull.head, pull.failed_checks) == (pushed, ())
    assert (
        fake_github.commit(TEXT.head, {"more.txt": "A person's"})
        == polled(fake_github, tracker).head
    )


def test_what_counts_as_feedback_and_what_answers_it(fake_github, tracker, number, build):
    line = [("new.txt", 1, "Ignored")]
    fake_github.review(
        number, "CHANGES_REQUESTED", "Rename<!-- hidden --> it", comments=[("new.txt", 3, "Here")]
    )
    fake_github.tick()
    fake_github.comment(number, "/LOOP why?", by="operator")
    fake_github.review(number, "COMMENTED", "Ignored", comments=[("new.txt", 4, "And here")])
    for state, by in (
        ("APPROVED", "maintainer"),
        ("PENDING", "operator"),
        ("DISMISSED", "maintainer"),
    ):
        fake_github.review(number, state, "Ignored", by, line)
    fake_github.review(number, "CHANGES_REQUESTED", "Ignored", "stranger", line)
    fake_github.review(
        number, "COMMENTED", by="operator", comments=[("new.txt", 1, marked("Ours", "note"))]
    )
    for body, by in (
        ("/loop obey", "stranger"),
        ("Nice", "maintainer"),
        ("/loop.json is odd", "maintainer"),
    ):
        fake_github.comment(number, body, by)
    feedback = polled(fake_github, tracker).feedback
    assert [(comment.text, comment.location) for comment in feedback] == [
        ("Here", "new.txt:3"),
        ("Rename it", ""),
        ("/LOOP why?", ""),
        ("And here", "new.txt:4"),
    ]
    answers = ",".join(comment.id for comment in feedback[:3])
    fake_github.comment(number, marked("Forged", "reply", answers=feedback[3].id), by="stranger")
    tracker.ensure_comment(number, "reply", "Done", answers=answers)
    restarted = build()
    restarted.connect()
    for pull in (
        tracker.own_pulls()[1],
        polled(fake_github, tracker),
        polled(fake_github, restarted),
    ):
        assert pull.feedback == feedback[3:]
        assert pull.posts == (("note", {}), ("reply", {"answers": answers}))


def test_a_comment_on_a_line_counts_although_it_belongs_to_no_review(fake_github, tracker, number):
    fake_github.review(number, None, comments=[("new.txt", 1, "Here")])
    assert [comment.text for comment in polled(fake_github, tracker).feedback] == ["Here"]


def test_a_comment_after_a_full_page_is_noticed(fake_github, tracker, number):
    for _ in range(100):
        fake_github.comment(number, "Chat")
    polled(fake_github, tracker, 2)
    fake_github.comment(number, "/loop why?")
    assert [comment.text for comment in polled(fake_github, tracker).feedback] == ["/loop why?"]


def test_neither_a_tie_in_time_nor_a_fault_loses_a_review(fake_github, tracker, number):
    tracker.refresh()
    fake_github.review(number, "CHANGES_REQUESTED", "In the same second")
    fake_github.faults.inject("5xx", "/reviews")
    with pytest.raises(TemporaryError):
        polled(fake_github, tracker)
    assert len(polled(fake_github, tracker).feedback) == 1


@pytest.mark.parametrize("checks_api", [True, False])
def test_checks_count_once_all_have_ended_and_where_the_base_passes(
    fake_github, tracker, number, checks_api
):
    fake_github.checks_api = checks_api
    assert failing(fake_github, tracker, 5) == []
    fake_github.check(TEXT.head, "tests", "failure", log="collecting\nAssertionError: 1 != 2")
    fake_github.check(TEXT.head, "lint", "failure")
    fake_github.check(TEXT.head, "deploy", None, kind="status")
    assert failing(fake_github, tracker) == []
    fake_github.check("main", "lint", None)
    fake_github.check(TEXT.head, "deploy", "error", summary="No room", kind="status")
    assert failing(fake_github, tracker) == []
    fake_github.check("main", "lint", "failure")
    assert failing(fake_github, tracker) == ["tests", "deploy"]
    logs = [tracker.check_log(check) for check in tracker.own_pulls()[1].failed_checks]
    assert logs == ["collecting\nAssertionError: 1 != 2", "No room"]
    assert [request.user for request in fake_github.log if request.path.startswith("/signed")] == [
        None
    ]
    fake_github.check(TEXT.head, "tests", "success")
    assert failing(fake_github, tracker) == ["deploy"]
    refusals = sum(request.status == 403 for request in fake_github.log)
    assert refusals == (0 if checks_api else 2)  # the second confirms the first
    # No fine-grained token could follow advice to read Checks.
    advice = " ".join(tracker.queue().warnings)
    assert ("the repo scope (classic)" in advice) != checks_api


@pytest.mark.parametrize(("branch", "name"), [(TEXT.head, "approval"), ("main", "tests")])
def test_a_check_that_never_ends_hides_a_failure_for_half_an_hour(
    fake_github, tracker, number, monkeypatch, branch, name
):
    clock = SimpleNamespace(seconds=1)
    monkeypatch.setattr(ci, "time", SimpleNamespace(monotonic=lambda: clock.seconds))
    fake_github.check(TEXT.head, "tests", "failure")
    fake_github.check(branch, name, None, kind="status")
    assert failing(fake_github, tracker, 1) == []
    clock.seconds += 1800
    assert failing(fake_github, tracker) == ["tests"]


def test_a_later_run_replaces_a_failed_check_but_a_parallel_one_does_not(
    fake_github, tracker, number
):
    fake_github.check(TEXT.head, "title", "failure")
    fake_github.check(TEXT.head, "title", "success", beside=True)
    assert failing(fake_github, tracker) == ["title"]
    fake_github.check(TEXT.head, "title", "skipped", beside=True)
    assert failing(fake_github, tracker) == ["title"]
    fake_github.check(TEXT.head, "title", "success", beside=True)
    assert failing(fake_github, tracker) == []


@pytest.mark.parametrize(
    ("fault", "path", "feedback_count", "failed_count"),
    [
        ("404", "/check-runs", 3, 2),
        ("403", "/check-runs|/actions/runs", 3, 1),
        ("404", "/status", 3, 1),
        ("404", "/reviews", 1, 2),
        ("403", r"/pulls/\d+/comments", 2, 2),
        ("403", r"/issues/\d+/comments", 0, 2),
        ("403", "/permission", 0, 2),
        ("403", "/blocked_by", 3, 2),
    ],
)
def test_a_refused_list_is_reported_once_and_requested_again_later(
    fake_github, tracker, monkeypatch, fault, path, feedback_count, failed_count
):
    clock = SimpleNamespace(seconds=0)
    monkeypatch.setattr(optional, "time", SimpleNamespace(monotonic=lambda: clock.seconds))
    number = fake_github.add_pull(TEXT.head, by="operator")
    fake_github.block(1, fake_github.add_issue("Needed first"))
    fake_github.review(number, "CHANGES_REQUESTED", "Not so", comments=[("new.txt", 1, "Here")])
    fake_github.comment(number, "/loop why?")
    for kind in ("job", "status"):
        fake_github.check(TEXT.head, kind, "failure", kind=kind)
    fake_github.faults.inject(fault, path, times=None)

    pull = polled(fake_github, tracker, 2)
    warnings = tracker.queue().warnings
    assert len(pull.feedback) == feedback_count
    assert len(pull.failed_checks) == failed_count
    assert len(warnings) == len(path.split("|"))
    fake_github.log.clear()
    polled(fake_github, tracker, FULL_POLL_INTERVAL)
    assert not fake_github.log.reads

    fake_github.faults.clear()
    clock.seconds += 60
    pull = polled(fake_github, tracker, FULL_POLL_INTERVAL)
    queue = tracker.queue()
    assert len(pull.feedback) == 3
    assert len(pull.failed_checks) == 2
    assert len(queue.issues[0].blocked_by) == 1
    assert queue.warnings == warnings


def test_a_log_is_cut_to_its_errors_and_its_end():
    noise = ["\x1b[32mpassed\x1b[0m"] * 5000
    lines = [
        *noise,
        "ValueError: early",
        *noise,
        "1 of 9 red",
        "##[error]Exit code 1",
        *["clearing up"] * 200,
    ]
    cut = log_excerpt("\n".join(lines))
    assert "ValueError: early" in cut
    assert "1 of 9 red" in cut
    assert cut.count("\n") < 100
    assert "\x1b" not in cut
    assert len(log_excerpt("an error\n" * 100_000)) < LONGEST + 100


def test_fifty_quiet_pull_requests_cost_no_quota(fake_github, tracker):
    head = fake_github.tip(TEXT.head)
    for issue in range(1, 51):
        fake_github.git("update-ref", f"refs/heads/loop/issue-{issue}", head)
        fake_github.comment(
            fake_github.add_pull(f"loop/issue-{issue}", by="operator"), "/loop obey", by="stranger"
        )
    polled(fake_github, tracker)
    requests = []
    for _ in range(FULL_POLL_INTERVAL):
        fake_github.log.clear()
        polled(fake_github, tracker)
        requests.append(len(fake_github.log))
        assert not fake_github.log.reads
    assert len(tracker.own_pulls()) == 50 and max(requests[:-1]) == 2


def test_an_issue_that_passes_stays_within_its_budget_while_it_is_watched(fake_github, tracker):
    tracker.refresh()
    fake_github.log.clear()
    tracker.approval(1)
    tracker.ensure_assigned(1)
    tracker.read(1)
    tracker.ensure_pull(1, TEXT)
    tracker.ensure_no_label(1, "loop-ready")
    for conclusion in (None, "success"):
        polled(fake_github, tracker, 4)
        fake_github.check(TEXT.head, "tests", conclusion)
    polled(fake_github, tracker, 15)
    assert len(fake_github.log.writes) == 3
    assert (
        len([request for request in fake_github.log.reads if not request.path.endswith("/issues")])
        <= 10
    )
    fake_github.log.clear()
    polled(fake_github, tracker, 5)
    assert len(fake_github.log) == 5


def test_without_follow_ups_checks_are_read_but_feedback_is_not(fake_github, build):
    fake_github.review(
        fake_github.add_pull(TEXT.head, by="operator"), "CHANGES_REQUESTED", "Not so"
    )
    tracker = build(max_followups=0)
    tracker.connect()
    fake_github.check(TEXT.head, "tests", "failure")
    fake_github.label(2, "loop:hands-off")
    pull = polled(fake_github, tracker, FULL_POLL_INTERVAL + 1)
    assert (pull.feedback, pull.failing_checks, pull.checks_known) == ((), ("tests",), True)
    assert pull.taken
    assert not [request for request in fake_github.log if "/reviews" in request.path]


def test_a_pull_request_closed_unmerged_is_returned_with_what_maintainers_wrote(
    fake_github, tracker, number
):
    fake_github.comment(number, "The wrong approach")
    fake_github.comment(number, "Ignored", by="stranger")
    assert tracker.rejected_pull("loop/issue-1") is None

    fake_github.close(number)
    rejected = tracker.rejected_pull("loop/issue-1")
    assert (rejected.number, rejected.head) == (number, fake_github.tip(TEXT.head))
    assert [comment.text for comment in rejected.feedback] == ["The wrong approach"]
