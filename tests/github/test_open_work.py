"""What a reading of the open issues and pull requests costs, and what it does without access."""

import pytest


@pytest.fixture
def pull(fake_github):
    fake_github.commit("fix", {"a": "a"})
    number = fake_github.add_pull("fix")
    fake_github.check("fix", "tests", "success")
    fake_github.review(number, "APPROVED", "Good")
    return number


def test_a_second_reading_pays_little_and_misses_no_change(fake_github, tracker, pull):
    [first] = tracker.open_work(trusted_only=False).pull_requests
    assert (first.checks.state, first.review_state) == ("passing", "approved")

    fake_github.log.clear()
    tracker.open_work(trusted_only=False)
    paid = [request.path.rpartition("/")[2] for request in fake_github.log if request.status != 304]
    assert sorted(paid) == ["issues", "main", "permission", "pulls"]

    fake_github.check("fix", "tests", None)
    fake_github.review(pull, "CHANGES_REQUESTED")
    [third] = tracker.open_work(trusted_only=False).pull_requests
    assert (third.checks.running, third.review_state) == (["tests"], "changes_requested")


def test_beyond_the_limit_an_issue_is_listed_without_details(fake_github, tracker, monkeypatch):
    monkeypatch.setattr("factory.trackers.github.open_work._MOST_DETAILED", 1)
    for title in ("Old", "New"):
        fake_github.tick()
        fake_github.add_issue(title, "A body")

    work = tracker.open_work(trusted_only=False)
    assert [(issue.title, issue.body) for issue in work.issues] == [
        ("New", "A body"),
        ("Old", None),
    ]
    assert "in detail" in work.left_out[0]
    assert [issue.title for issue in tracker.open_work(trusted_only=True).issues] == ["New", None]


def test_what_the_token_may_not_read_is_not_taken_for_none(fake_github, tracker, pull):
    fake_github.faults.inject("403", "check-runs|actions/runs|/reviews|/permission", times=None)
    work = tracker.open_work(trusted_only=True)
    [seen] = work.pull_requests
    assert (seen.checks.state, seen.review_state, seen.title) == ("unreadable", None, None)
    assert len(work.left_out) == 4
