"""The REST endpoints around a pull request: reviews, checks, logs and search."""

import shlex

from tests.standin import shapes
from tests.standin.records import Refused
from tests.standin.rest import REPO, first_found, found, route

PULL = REPO + "/pulls/{pull_number}"


def _reviews(fake_github, call):
    """Only its author sees a pending review."""
    pull = found(fake_github.pulls.get(int(call.parts["pull_number"])))
    return pull, [
        review
        for review in pull.reviews
        if review.state != "PENDING" or review.by == call.user.login
    ]


def _checks(fake_github, commit, *kinds):
    return [check for check in fake_github.checks.get(commit, {}).values() if check.kind in kinds]


def _job(fake_github, number):
    jobs = (job for commit in fake_github.checks for job in _checks(fake_github, commit, "job"))
    return first_found(job for job in jobs if job.id == number)


def _run(fake_github, call):
    """Returns the commit and its run."""
    wanted = int(call.parts["run_id"])
    return first_found(pair for pair in fake_github.runs.items() if pair[1].id == wanted)


def _line_comment(pulls, call):
    """Returns the pull request and the comment."""
    wanted = int(call.parts["comment_id"])
    lines = ((pull, line) for pull in pulls for each in pull.reviews for line in each.comments)
    return first_found(pair for pair in lines if pair[1].id == wanted)


def _counted(fake_github, call, key, items, shape):
    return {"total_count": len(items), key: call.page(fake_github, items, shape)}


@route("GET", PULL + "/reviews")
def list_reviews(fake_github, call):
    pull, reviews = _reviews(fake_github, call)
    return call.page(
        fake_github,
        [review for review in reviews if review.state],
        lambda fake_github, review: shapes.review(fake_github, pull, review),
    )


@route("GET", PULL + "/comments")
def list_line_comments(fake_github, call):
    pull, reviews = _reviews(fake_github, call)
    lines = [(review, line) for review in reviews for line in review.comments]
    return call.page(
        fake_github, lines, lambda fake_github, pair: shapes.line_comment(fake_github, pull, *pair)
    )


@route("POST", PULL + "/comments/{comment_id}/replies", 201)
def add_reply(fake_github, call):
    pull, reviews = _reviews(fake_github, call)
    _, first = _line_comment([pull], call)
    if first.reply_to:
        raise Refused(422, "Validation Failed", "Replies to replies are not supported")
    if any(review.state == "PENDING" for review in reviews):
        problem = "user_id can only have one pending review per pull request"
        raise Refused(422, "Validation Failed", problem)
    reply = fake_github.reply(pull.number, first, call.text("body"), by=call.user.login)
    return shapes.line_comment(fake_github, pull, pull.reviews[-1], reply)


@route("DELETE", REPO + "/pulls/comments/{comment_id}", 204)
def delete_line_comment(fake_github, call):
    pull, line = _line_comment(fake_github.pulls.values(), call)
    fake_github.delete_comment(pull.number, line)


@route("POST", PULL + "/requested_reviewers", 201)
def request_reviewers(fake_github, call):
    """One name that is refused fails the whole request."""
    pull, _ = _reviews(fake_github, call)
    logins = [login.lower() for login in call.request.body.get("reviewers", [])]
    teams = call.request.body.get("team_reviewers", [])
    able = {name.lower(): name for name, user in fake_github.users.items() if user.writes}
    if pull.by.lower() in logins:
        raise Refused(422, "Review cannot be requested from pull request author.")
    if not (able.keys() >= set(logins) and fake_github.teams >= set(teams)):
        raise Refused(422, "Reviews may only be requested from collaborators.")
    owner = fake_github.repo.partition("/")[0]
    for name in (*map(able.get, logins), *(f"{owner}/{team}" for team in teams)):
        fake_github.request_review(pull.number, name, by=call.user.login)
    return shapes.pull(fake_github, pull)


@route("GET", REPO + "/commits/{ref}/check-runs")
def list_check_runs(fake_github, call):
    if not fake_github.checks_api:
        raise Refused(403, "Resource not accessible by personal access token")
    return _counted(
        fake_github,
        call,
        "check_runs",
        _checks(fake_github, call.parts["ref"], "job", "app"),
        shapes.check_run,
    )


@route("GET", REPO + "/commits/{ref}/status")
def get_combined_status(fake_github, call):
    statuses = _checks(fake_github, call.parts["ref"], "status")
    states = {status.conclusion for status in statuses}
    if states & {"failure", "error"}:
        state = "failure"
    elif states == {"success"}:
        state = "success"
    else:
        state = "pending"
    where = {
        "sha": call.parts["ref"],
        "repository": shapes.repository(fake_github),
        "url": fake_github.api,
        "commit_url": fake_github.api,
    }
    return {
        "state": state,
        **where,
        **_counted(fake_github, call, "statuses", statuses, shapes.status),
    }


@route("GET", REPO + "/actions/runs")
def list_runs(fake_github, call):
    """A commit's jobs make up one run."""
    jobs = _checks(fake_github, call.request.query["head_sha"], "job")
    return _counted(fake_github, call, "workflow_runs", [jobs] if jobs else [], shapes.workflow_run)


@route("GET", REPO + "/actions/runs/{run_id}/jobs")
def list_jobs(fake_github, call):
    commit, run = _run(fake_github, call)
    earlier = run.earlier_jobs if call.request.query.get("filter") == "all" else []
    jobs = [*earlier, *_checks(fake_github, commit, "job")]
    return _counted(fake_github, call, "jobs", jobs, shapes.job)


@route("POST", REPO + "/actions/runs/{run_id}/rerun-failed-jobs", 201)
def rerun_failed_jobs(fake_github, call):
    commit, _ = _run(fake_github, call)
    if not fake_github.may_rerun:
        raise Refused(403, "Resource not accessible by personal access token")
    if any(job.conclusion is None for job in _checks(fake_github, commit, "job")):
        raise Refused(403, "This workflow is already running")
    fake_github.rerun(commit)
    return {}


@route("GET", REPO + "/actions/jobs/{job_id}/logs", 302)
def get_log(fake_github, call):
    job = _job(fake_github, int(call.parts["job_id"]))
    lines = found(job.log).splitlines()
    fake_github.downloads[f"/signed/{job.id}"] = "\ufeff" + "".join(
        f"2026-01-01T00:00:00.1234567Z {line}\r\n" for line in lines
    )
    call.headers["Location"] = f"{fake_github.web}/signed/{job.id}?signature=made-up"


@route("GET", "/search/issues")
def search(fake_github, call):
    """Finds only pull requests. It refuses an unknown qualifier, so no test passes by accident."""
    pulls = [fake_github.stale.get(number, pull) for number, pull in fake_github.pulls.items()]
    for term in shlex.split(call.request.query["q"]):
        name, _, value = term.removeprefix("-").partition(":")
        if name not in _QUALIFIERS:
            raise Refused(
                422, "Validation Failed", {"resource": "Search", "field": "q", "code": "invalid"}
            )
        value = call.user.login if value == "@me" else value
        pulls = [
            pull for pull in pulls if (value in _QUALIFIERS[name](pull)) != term.startswith("-")
        ]
    result = _counted(
        fake_github,
        call,
        "items",
        pulls,
        lambda fake_github, pull: shapes.issue(fake_github, pull) | {"score": 1.0},
    )
    return result | {"incomplete_results": False, "search_type": "lexical"}


_QUALIFIERS = {
    "repo": lambda pull: {pull.repo},
    "is": lambda pull: {"pr", pull.state},
    "author": lambda pull: {pull.by},
    "label": lambda pull: pull.labels,
    "review-requested": lambda pull: pull.reviewers,
}
